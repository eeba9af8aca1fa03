/* The code of YJIT on AArch64. It keeps the context in x20 and the control frame in x19. */
#include <elf.h>

#include "arch/aarch64/registers.h"
#include "runtimes/ruby/cpu.h"

enum {
    WORD = 8,
    FRAME = 19,
    CONTEXT = 20,
    SLOT = 16,       /* each push takes as much */
    SAVED_COUNT = 3, /* its entry pushes a frame record, and then x19, x20 and x21 */
    MAX_PUSHED = 24  /* slots, with those around a call to the compiler */
};

static bool follows_indirect_call(const struct jl_runtime_host *host, uint64_t address)
{
    uint32_t word;
    return host->read_code(host->context, address - sizeof word, &word, sizeof word) ==
               sizeof word &&
           (word & 0xfffffc1f) == 0xd63f0000; /* blr */
}

/* In the entry and the exit less is pushed, and those are left to the general unwinder. */
static bool step_over_jit(const struct jl_runtime_host *host, struct jl_range ruby_code,
                          struct jl_walk *walk)
{
    uint64_t fp = walk->registers.value[JL_ARM_FP], size = fp - jl_walk_sp(walk), back;
    if (!jl_register_known(&walk->registers, JL_ARM_FP) || size < (uint64_t)SAVED_COUNT * SLOT ||
        size > (uint64_t)MAX_PUSHED * SLOT || !jl_memory_word(walk->memory, fp + WORD, &back))
        return false;
    back = jl_walk_code_address(walk, back);
    if (!jl_range_holds(ruby_code, back) || !follows_indirect_call(host, back))
        return false;
    struct jl_rule rule;
    jl_rule_frame_pointer(walk->cpu, &rule);
    rule.method = JL_BY_RUNTIME;
    for (unsigned i = 0; i < SAVED_COUNT; i++)
        rule.saves[rule.save_count++] =
            jl_formula_slot(FRAME + i, JL_ARM_FP, -SLOT * (int32_t)(i + 1));
    return jl_walk_step(walk, &rule) == JL_STEPPED;
}

const struct jl_ruby_cpu jl_ruby_aarch64 = {
    R_AARCH64_TLS_DTPMOD, R_AARCH64_TLSDESC, {0, -WORD}, CONTEXT, FRAME, step_over_jit};
