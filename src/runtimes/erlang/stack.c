#include "runtimes/erlang/stack.h"

#include "arch/x86_64/analysis/instruction.h"
#include "arch/x86_64/registers.h"
#include "base/text.h"
#include "support/must.h"

enum {
    LAYOUT_WITH_FRAME_POINTERS = 1, /* of erts_frame_layout, which +JPperf true chooses */
    TERM_TAG_BITS = 3,              /* no term on a stack has both clear */
    LARGEST_FRAME = 1025 * 8,       /* a function has at most 1024 slots */
    MOST_INSTRUCTIONS_AHEAD = 48,
};

struct beam {
    const struct jl_runtime_host *host;
    uint64_t exit_address; /* at the bottom of every process's stack; 0 until it is set */
    uint64_t look_time;
    bool has_frame_pointers;
};

static void *create(const struct jl_runtime_host *host)
{
    return jl_must_copy(&(struct beam){.host = host}, sizeof(struct beam));
}

static bool read_variable(const struct jl_runtime_host *host, const char *name, void *out,
                          size_t size)
{
    uint64_t address = host->find_symbol(host->context, name);
    return address && host->read(host->context, address, out, size);
}

static bool is_ready(struct beam *beam)
{
    const struct jl_runtime_host *host = beam->host;
    if (!beam->exit_address && beam->look_time != host->look_time) {
        uint32_t layout;
        beam->look_time = host->look_time;
        read_variable(host, "beam_normal_exit", &beam->exit_address, sizeof beam->exit_address);
        if (read_variable(host, "erts_frame_layout", &layout, sizeof layout))
            beam->has_frame_pointers = layout == LAYOUT_WITH_FRAME_POINTERS;
    }
    return beam->exit_address != 0;
}

/* In an import there is no process to ask, but the dump has the code. */
static bool begins_with_frame(const struct jl_runtime_host *host, const char *name,
                              struct jl_range code)
{
    static const unsigned char prologue[] = {0x55, 0x48, 0x89, 0xe5};
    unsigned char bytes[sizeof prologue];
    return name && strchr(name, '/') &&
           host->read_code(host->context, code.start, bytes, sizeof bytes) == sizeof bytes &&
           memcmp(bytes, prologue, sizeof bytes) == 0;
}

static bool is_exit(const char *name)
{
    return name && jl_ends_with(name, "erts_beamasm:normal_exit/0");
}

static bool is_return_address(const struct beam *beam, uint64_t word)
{
    return beam->host->is_generated(beam->host->context, word);
}

static enum jl_ending return_through(const struct beam *beam, struct jl_walk *walk, uint64_t slot,
                                     uint64_t fp)
{
    uint64_t address;
    if (!jl_memory_word(walk->memory, slot, &address))
        return jl_walk_missed(walk, slot);
    struct jl_range code;
    if (beam->exit_address ? address == beam->exit_address
                           : is_exit(beam->host->spelling_at(beam->host->context, address, &code)))
        return JL_END_ROOT;
    if (!is_return_address(beam, address))
        return JL_END_CHECK_FAILED;
    jl_runtime_set_caller(walk, address, slot + 8, fp);
    return JL_STEPPED;
}

static bool is_register(const struct jl_operand *operand, unsigned number)
{
    return operand->kind == JL_OPERAND_REGISTER && operand->base == number;
}

/*
 * A function has no frame on entry, nor between `leave` and its return or tail call. A return
 * address on top of the stack does not prove that, since a new slot may still hold an old one.
 */
static bool is_without_frame(const struct beam *beam, uint64_t pc)
{
    struct jl_code_source source = {.context = beam->host->context, .read = beam->host->read_code};
    struct jl_decoder decoder = {.source = &source};
    struct jl_x86_instruction next;
    for (unsigned i = 0; i < MOST_INSTRUCTIONS_AHEAD && jl_decode(&decoder, pc, &next); i++) {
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

static enum jl_ending step_by_frame_pointer(const struct beam *beam, struct jl_walk *walk)
{
    uint64_t sp = jl_walk_sp(walk), fp = walk->registers.value[JL_X86_RBP], top, outer_fp;
    struct jl_pc pc = walk->registers.pc;
    if (!pc.is_return && sp != fp && jl_memory_word(walk->memory, sp, &top)) {
        if (top == fp) /* just pushed */
            return return_through(beam, walk, sp + 8, fp);
        if (is_return_address(beam, top) && is_without_frame(beam, pc.address))
            return return_through(beam, walk, sp, fp);
    }
    if (!fp) /* between processes */
        return JL_END_NO_RULE;
    if (!jl_memory_word(walk->memory, fp, &outer_fp))
        return jl_walk_missed(walk, fp);
    /* The collector moves stacks, and may have reused this one's memory. */
    if (outer_fp && outer_fp - fp - 1 >= LARGEST_FRAME + 16)
        return JL_END_CHECK_FAILED;
    return return_through(beam, walk, fp + 8, outer_fp);
}

/* At a call every slot holds a term, so the first word that is none is the return address. */
static enum jl_ending step_by_tags(const struct beam *beam, struct jl_walk *walk)
{
    uint64_t sp = jl_walk_sp(walk), slot = sp, word;
    while (slot - sp < LARGEST_FRAME && jl_memory_word(walk->memory, slot, &word) &&
           (word & TERM_TAG_BITS))
        slot += 8;
    return return_through(beam, walk, slot, 0);
}

static bool was_called_by_erlang(const struct beam *beam, const struct jl_walk *walk)
{
    return walk->count > 1 && is_return_address(beam, walk->frames[walk->count - 2].pc.address);
}

static bool step(void *reader, struct jl_walk *walk, enum jl_ending *ending)
{
    struct beam *beam = reader;
    struct jl_range code = {0};
    const char *name =
        beam->host->spelling_at(beam->host->context, jl_pc_for_lookup(walk->registers.pc), &code);
    if (!is_ready(beam) && !beam->has_frame_pointers) {
        beam->has_frame_pointers = begins_with_frame(beam->host, name, code);
        if (!beam->has_frame_pointers)
            return false;
    }
    /* Neither returns, and the scheduler's loop keeps neither its caller's rsp nor any register. */
    if (is_exit(name) || (name && jl_ends_with(name, "global::process_main")))
        *ending = JL_END_ROOT;
    else if (beam->has_frame_pointers && jl_register_known(&walk->registers, JL_X86_RBP))
        *ending = step_by_frame_pointer(beam, walk);
    else if (!beam->has_frame_pointers && was_called_by_erlang(beam, walk))
        *ending = step_by_tags(beam, walk);
    else
        return false;
    return true;
}

const struct jl_frame_reader jl_erlang_frames = {create, free, step};
