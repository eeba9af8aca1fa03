/* The prologues and epilogues of Erlang functions on x86-64. */
#include "arch/x86_64/analysis/instruction.h"
#include "arch/x86_64/registers.h"
#include "runtimes/erlang/cpu.h"

enum {
    MAX_INSTRUCTIONS_AHEAD = 48
};

static bool begins_with_frame(const struct jl_runtime_host *host, uint64_t address)
{
    static const unsigned char prologue[] = {0x55, 0x48, 0x89, 0xe5}; /* push rbp; mov rbp, rsp */
    unsigned char bytes[sizeof prologue];
    return host->read_code(host->context, address, bytes, sizeof bytes) == sizeof bytes &&
           memcmp(bytes, prologue, sizeof bytes) == 0;
}

static bool is_register(const struct jl_operand *operand, unsigned number)
{
    return operand->kind == JL_OPERAND_REGISTER && operand->base == number;
}

/*
 * A function has no frame on entry, nor between `leave` and its return or tail call. A return
 * address on top of the stack does not prove that, since a new slot may still hold an old one.
 */
static bool is_without_frame(const struct jl_runtime_host *host, uint64_t pc)
{
    struct jl_code_source source = {.context = host->context, .read = host->read_code};
    struct jl_decoder decoder = {.source = &source};
    struct jl_x86_instruction next;
    for (unsigned i = 0; i < MAX_INSTRUCTIONS_AHEAD && jl_decode(&decoder, pc, &next); i++) {
        bool is_jump = next.operation == JL_OP_JUMP;
        if (next.operation == JL_OP_RETURN || next.operation == JL_OP_POP ||
            (next.operation == JL_OP_PUSH && is_register(&next.source, JL_X86_RBP)) ||
            (is_jump && next.source.kind != JL_OPERAND_CONSTANT))
            return true;
        if (next.operation == JL_OP_LEAVE || next.operation == JL_OP_CALL ||
            (next.target.kind == JL_OPERAND_MEMORY && next.target.base == JL_X86_RSP) ||
            is_register(&next.target, JL_X86_RSP))
            return false;
        pc = is_jump ? (uint64_t)next.source.number : jl_instruction_end(&next);
    }
    return false;
}

static uint64_t frameless_return_slot(const struct jl_runtime_host *host,
                                      const struct jl_walk *walk)
{
    uint64_t sp = jl_walk_sp(walk), fp = walk->registers.value[JL_X86_RBP], top;
    if (sp == fp || !jl_memory_word(walk->memory, sp, &top))
        return 0;
    if (top == fp) /* rbp was just pushed */
        return sp + 8;
    return host->is_generated(host->context, top) &&
                   is_without_frame(host, walk->registers.pc.address)
               ? sp
               : 0;
}

struct flow_path {
    uint64_t offset;
    int64_t size;
    bool is_on_other_stack;
};

static void follow_stack_pointer(const struct jl_x86_instruction *next, struct flow_path *path)
{
    const struct jl_operand *source = &next->source;
    bool adds = (next->operation == JL_OP_ADD && source->kind == JL_OPERAND_CONSTANT) ||
                (next->operation == JL_OP_ADDRESS && source->base == JL_X86_RSP &&
                 source->index == JL_NO_REGISTER);
    int64_t change = next->operation == JL_OP_PUSH ? 8 : next->operation == JL_OP_POP ? -8 : 0;
    if (!change && is_register(&next->target, JL_X86_RSP)) {
        if (adds)
            change = -source->number;
        else if (next->operation == JL_OP_MOVE || next->operation == JL_OP_ADDRESS)
            path->is_on_other_stack = !path->is_on_other_stack;
    }
    path->size += path->is_on_other_stack ? 0 : change;
}

/* A call that raises an error falls into other code, so what follows a call is looked at last. */
static void measure_frames(const struct jl_piece *code, size_t entry, uint16_t *depths)
{
    JL_ARRAY(struct flow_path) sure = {0}, after_calls = {0};
    bool *is_seen = jl_must_alloc(code->size, sizeof *is_seen);
    JL_PUSH(&sure, (struct flow_path){entry});
    for (size_t taken = 0; sure.count || taken < after_calls.count;) {
        struct flow_path path = sure.count ? sure.items[--sure.count] : after_calls.items[taken++];
        struct jl_x86_instruction next;
        if (path.offset >= code->size || is_seen[path.offset] || path.size < 0 ||
            path.size / 8 >= UINT16_MAX ||
            !jl_decode_bytes(code->bytes + path.offset, code->size - path.offset, path.offset,
                             &next))
            continue;
        is_seen[path.offset] = true;
        depths[path.offset] = (uint16_t)(path.is_on_other_stack ? 0 : 1 + path.size / 8);
        follow_stack_pointer(&next, &path);
        if ((next.operation == JL_OP_JUMP || next.operation == JL_OP_BRANCH) &&
            next.source.kind == JL_OPERAND_CONSTANT)
            JL_PUSH(&sure, (struct flow_path){(uint64_t)next.source.number, path.size,
                                              path.is_on_other_stack});
        path.offset += next.length;
        if (next.operation == JL_OP_CALL)
            JL_PUSH(&after_calls, path);
        else if (next.operation < JL_OP_CALL || next.operation == JL_OP_BRANCH)
            JL_PUSH(&sure, path);
    }
    JL_ARRAY_FREE(&sure);
    JL_ARRAY_FREE(&after_calls);
    free(is_seen);
}

const struct jl_erlang_cpu jl_erlang_x86_64 = {begins_with_frame, frameless_return_slot,
                                               measure_frames};
