/* The code of YJIT on x86-64. It keeps the context in r12 and the control frame in r13. */
#include <elf.h>

#include "arch/x86_64/analysis/instruction.h"
#include "runtimes/ruby/cpu.h"

enum {
    WORD = 8,
    SAVED_COUNT = 3, /* its entry pushes r13, r12 and rbx */
    MAX_PUSHED = 24, /* words, with those around a call to the compiler */
    MAX_FRAME_RECORD_DISTANCE = 64 << 10,
    MAX_CALL_SIZE = 7,
    SAVE_REACH = 96, /* bytes from the saving of a pc to the end of the call that needs it */
    MAX_AHEAD = 96,
    MAX_EXIT = 32 /* instructions */
};

static bool follows_indirect_call(const struct jl_runtime_host *host, uint64_t address)
{
    unsigned char bytes[MAX_CALL_SIZE];
    struct jl_x86_instruction call;
    if (host->read_code(host->context, address - sizeof bytes, bytes, sizeof bytes) != sizeof bytes)
        return false;
    for (size_t size = 2; size <= sizeof bytes; size++)
        if (jl_decode_bytes(bytes + sizeof bytes - size, size, address - size, &call) &&
            call.length == size && call.operation == JL_OP_CALL)
            return call.source.kind == JL_OPERAND_REGISTER ||
                   (call.source.kind == JL_OPERAND_MEMORY && call.source.base != JL_NO_REGISTER);
    return false;
}

/* ZJIT's frames have slots that may hold old return addresses, but it keeps frame pointers. */
static bool has_generated_caller(const struct jl_runtime_host *host, const struct jl_walk *walk)
{
    uint64_t fp = walk->registers.value[JL_X86_RBP], return_address;
    return fp - jl_walk_sp(walk) < MAX_FRAME_RECORD_DISTANCE &&
           jl_memory_word(walk->memory, fp + WORD, &return_address) &&
           host->is_generated(host->context, return_address);
}

/* ZJIT's stub that calls its compiler leaves by a jump, where analysis loses its way. */
static bool step_over_stub(struct jl_walk *walk)
{
    struct jl_rule rule;
    jl_rule_frame_pointer(walk->cpu, &rule);
    rule.method = JL_BY_RUNTIME;
    return walk->registers.pc.is_return &&
           walk->registers.value[JL_X86_RBP] - jl_walk_sp(walk) <= (uint64_t)MAX_PUSHED * WORD &&
           jl_walk_step(walk, &rule) == JL_STEPPED;
}

static bool step_over_jit(const struct jl_runtime_host *host, struct jl_range ruby_code,
                          struct jl_walk *walk)
{
    struct jl_registers *registers = &walk->registers;
    uint64_t sp = jl_walk_sp(walk), words[MAX_PUSHED];
    size_t count = 0;
    if (!jl_register_known(registers, JL_X86_RBP))
        return false;
    if (has_generated_caller(host, walk))
        return step_over_stub(walk);
    for (;; count++) {
        if (count == MAX_PUSHED || !jl_memory_word(walk->memory, sp + count * WORD, &words[count]))
            return false;
        if (jl_range_holds(ruby_code, words[count]) && follows_indirect_call(host, words[count]))
            break;
    }
    uint64_t slot = sp + count * WORD;
    /* With a frame record there are more words, and the usual ways know how to step. */
    if (count < SAVED_COUNT || registers->value[JL_X86_RBP] == slot - WORD ||
        (!registers->pc.is_return && host->is_generated(host->context, words[0])))
        return false;
    registers->pc = (struct jl_pc){words[count], true};
    registers->known &= walk->cpu->callee_saved;
    jl_register_set(registers, JL_X86_R13, words[count - 1]);
    jl_register_set(registers, JL_X86_R12, words[count - 2]);
    jl_register_set(registers, JL_X86_RBX, words[count - 3]);
    jl_register_set(registers, JL_X86_RSP, slot + WORD);
    walk->method = JL_BY_RUNTIME;
    return true;
}

/* The pc is a constant in the code, of which a low address has only four bytes. */
static bool has_saved_pc(const struct jl_runtime_host *host, uint64_t return_address, uint64_t pc)
{
    unsigned char code[SAVE_REACH];
    uint32_t low = (uint32_t)pc;
    return host->read(host->context, return_address - sizeof code, code, sizeof code) &&
           memmem(code, sizeof code, &low, sizeof low);
}

static size_t read_now(void *context, uint64_t address, void *out, size_t size)
{
    const struct jl_runtime_host *host = context;
    return host->read(host->context, address, out, size) ? size : 0;
}

/* One way through the code, and the last pc that it has come upon. */
struct course {
    struct jl_decoder decoder;
    struct jl_range bytecode;
    uint64_t address, constant, saved_pc;
    struct jl_x86_instruction last;
};

/* False where the way ends, or cannot be followed. */
static bool advance(struct course *course)
{
    struct jl_x86_instruction *next = &course->last;
    if (!jl_decode(&course->decoder, course->address, next) || next->operation == JL_OP_RETURN ||
        next->operation == JL_OP_TRAP)
        return false;
    bool is_constant = next->source.kind == JL_OPERAND_CONSTANT;
    uint64_t number = (uint64_t)next->source.number;
    if (next->operation == JL_OP_MOVE && is_constant)
        course->constant = jl_range_holds(course->bytecode, number) ? number : 0;
    if (next->operation == JL_OP_MOVE && next->target.kind == JL_OPERAND_MEMORY &&
        next->target.base == JL_X86_R13 && !next->target.number)
        course->saved_pc = course->constant;
    course->address = next->operation == JL_OP_JUMP ? number : jl_instruction_end(next);
    return next->operation != JL_OP_JUMP || is_constant;
}

/* A side exit saves the pc of the instruction whose guard failed, and leaves the code. */
static uint64_t pc_of_side_exit(struct course course)
{
    for (unsigned i = 0; i < MAX_EXIT && advance(&course); i++) {
        if (course.last.operation == JL_OP_POP || course.last.operation == JL_OP_LEAVE)
            return course.saved_pc;
        if (course.last.operation == JL_OP_CALL || course.last.operation == JL_OP_BRANCH)
            break;
    }
    return 0;
}

static uint64_t next_bytecode(const struct jl_runtime_host *host, uint64_t address,
                              struct jl_range bytecode)
{
    struct jl_runtime_host own = *host;
    struct jl_code_source source = {.context = &own, .read = read_now};
    struct course course = {{.source = &source}, bytecode, address};
    uint64_t pc = pc_of_side_exit(course);
    for (unsigned i = 0; !pc && i < MAX_AHEAD && advance(&course); i++) {
        if (course
                .saved_pc) /* before a call, which saves the pc that follows its own instruction */
            return course.saved_pc - WORD;
        if (course.last.operation == JL_OP_BRANCH) {
            struct course taken = course;
            taken.address = (uint64_t)course.last.source.number;
            pc = pc_of_side_exit(taken);
        }
    }
    return pc;
}

const struct jl_ruby_cpu jl_ruby_x86_64 = {
    R_X86_64_DTPMOD64, 0, {WORD, WORD}, JL_X86_R12, JL_X86_R13, step_over_jit, has_saved_pc,
    next_bytecode};
