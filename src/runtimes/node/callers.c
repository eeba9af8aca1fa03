#include "runtimes/node/callers.h"

#include "support/clock.h"

enum {
    KNOWN_COUNT = 512,
    MAX_FRAME_SIZE = 8 << 20 /* with the arguments of a call */
};

/* A copy of the builtins goes with its worker, and other code may take its place. */
#define KNOWN_LIFETIME (250 * JL_MILLISECOND)

struct jl_v8_known_caller {
    struct jl_pc pc;
    uint64_t expiry;
    bool is_found;
    struct jl_v8_caller caller;
};

void jl_v8_callers_deinit(struct jl_v8_callers *callers)
{
    free(callers->known);
}

enum jl_ending jl_v8_step_to_caller(const struct jl_v8_callers *callers, struct jl_walk *walk,
                                    const struct jl_v8_caller *caller)
{
    const struct jl_cpu *cpu = walk->cpu;
    const uint32_t link = UINT32_C(1) << cpu->return_column;
    unsigned base_register = caller->is_from_fp ? cpu->fp : cpu->sp;
    struct jl_registers next = walk->registers;
    uint64_t base = next.value[base_register];
    if (!jl_register_known(&next, base_register) || base - jl_walk_sp(walk) > MAX_FRAME_SIZE)
        return JL_END_CHECK_FAILED;
    /* V8's code preserves only these two, but an entry from C has saved all that C needs. */
    next.known &= UINT32_C(1) << cpu->fp | UINT32_C(1) << callers->cpu->registers.root |
                  (next.pc.is_return ? 0 : link);
    for (unsigned number = 0; number < JL_REGISTER_COUNT; number++) {
        uint64_t slot = base + (uint64_t)(int64_t)caller->slots[number], value;
        if (!(caller->saved >> number & 1))
            continue;
        if (!jl_memory_word(walk->memory, slot, &value))
            return jl_walk_missed(walk, slot);
        jl_register_set(&next, number, value);
    }
    next.pc = (struct jl_pc){jl_walk_code_address(walk, next.value[cpu->return_column]), true};
    /* A step that took nothing off the stack could be repeated for ever. */
    bool is_stuck = walk->count > 1 && walk->frames[walk->count - 2].sp == jl_walk_sp(walk) &&
                    base + (uint32_t)caller->sp == jl_walk_sp(walk);
    if (!(next.known & link) || is_stuck ||
        !callers->host->is_code(callers->host->context, jl_pc_for_lookup(next.pc)))
        return JL_END_CHECK_FAILED;
    next.known &= ~link;
    jl_register_set(&next, cpu->sp, base + (uint32_t)caller->sp);
    walk->registers = next;
    walk->method = JL_BY_RUNTIME;
    return JL_STEPPED;
}

enum jl_ending jl_v8_step_over_stub(struct jl_v8_callers *callers, struct jl_walk *walk)
{
    const struct jl_runtime_host *host = callers->host;
    struct jl_pc pc = walk->registers.pc;
    if (!callers->known)
        callers->known = jl_must_alloc(KNOWN_COUNT, sizeof *callers->known);
    struct jl_v8_known_caller *known = &callers->known[jl_hash_word(pc.address) % KNOWN_COUNT];
    if (known->pc.address != pc.address || known->pc.is_return != pc.is_return ||
        host->sample_time >= known->expiry) {
        known->pc = pc;
        known->expiry = host->sample_time + KNOWN_LIFETIME;
        known->is_found = callers->cpu->find_caller(host, pc, &known->caller);
    }
    return known->is_found ? jl_v8_step_to_caller(callers, walk, &known->caller) : JL_END_NO_RULE;
}

enum jl_ending jl_v8_step_over_regexp(const struct jl_v8_callers *callers, struct jl_walk *walk,
                                      const struct jl_piece *code)
{
    struct jl_v8_caller caller;
    uint32_t offset = (uint32_t)(walk->registers.pc.address - code->address);
    return callers->cpu->find_regexp_caller(code, offset, &caller)
               ? jl_v8_step_to_caller(callers, walk, &caller)
               : JL_END_NO_RULE;
}
