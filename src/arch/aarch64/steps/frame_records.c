#include "arch/aarch64/steps/frame_records.h"

#include "arch/aarch64/analysis/entries.h"
#include "arch/aarch64/registers.h"
#include "arch/aarch64/steps/state.h"

enum {
    NEAR_CODE = 4096, /* stands in for the bounds of a function that has none */
    MAX_FRAME_SIZE = 1 << 20,
    RECORD_SIZE = 16
};

struct known_depth {
    int32_t depth;
    bool is_known;
};

/* From the CFA down to the frame record of the native function around a call; 0 if it has none. */
static int32_t record_depth_at(struct jl_stepping *stepping, struct jl_pc pc)
{
    struct jl_arm_analyser *analyser = jl_arm_analyser_of(stepping);
    struct known_depth *known =
        jl_cache_get(analyser->cache, JL_CACHED_FRAME_SIZES, pc, sizeof *known);
    struct jl_range bounds;
    if (!known->is_known && jl_view_function(&stepping->view, jl_pc_for_lookup(pc), &bounds))
        known->depth = jl_arm_record_depth(&analyser->decoder, bounds);
    known->is_known = true;
    return known->depth;
}

/*
 * A record may lie anywhere in its frame, so it does not tell the caller's sp. A caller whose table
 * counts from sp needs that, and its own record tells it. False if sp may be wrong.
 */
static bool settle_sp(struct jl_stepping *stepping, struct jl_walk *walk, bool needs_record)
{
    struct jl_pc pc = walk->registers.pc;
    const struct jl_rule *rule = jl_source_table_rule(&stepping->code, jl_pc_for_lookup(pc));
    if (!rule || rule->cfa.base != JL_ARM_SP || !(rule->flags & JL_RULE_PLAIN))
        return !needs_record;
    int32_t depth = record_depth_at(stepping, pc);
    if (depth && jl_register_known(&walk->registers, JL_ARM_FP)) {
        uint64_t sp = walk->registers.value[JL_ARM_FP] + (uint64_t)(depth - rule->cfa.offset[0]);
        if (sp - jl_walk_sp(walk) > MAX_FRAME_SIZE)
            return false;
        walk->registers.value[JL_ARM_SP] = sp;
        return true;
    }
    struct jl_walk next = *walk;
    return !needs_record && jl_walk_step(&next, rule) == JL_STEPPED &&
           jl_arm_may_return_to(stepping, pc, next.registers.pc.address);
}

static enum jl_ending step_by(struct jl_stepping *stepping, struct jl_walk *walk,
                              const struct jl_rule *rule, bool needs_record)
{
    struct jl_walk caller = *walk;
    enum jl_ending ending = jl_step_to_code(&stepping->view, &caller, rule);
    walk->missing_address = caller.missing_address;
    if (ending != JL_STEPPED)
        return ending;
    if (!settle_sp(stepping, &caller, needs_record))
        return JL_END_CHECK_FAILED;
    caller.registers.known &= 1u << JL_ARM_FP | 1u << JL_ARM_SP; /* the rest may have been saved */
    *walk = caller;
    return JL_STEPPED;
}

/* A return address below the frame record means that the record may be an ancestor's. */
static bool passes_over_caller(struct jl_stepping *stepping, const struct jl_walk *walk)
{
    uint64_t end = walk->registers.value[JL_ARM_FP], word;
    if (end - jl_walk_sp(walk) > MAX_FRAME_SIZE)
        return true;
    for (uint64_t at = jl_walk_sp(walk);
         !stepping->keeps_frame_pointers && at < end && jl_memory_word(walk->memory, at, &word);
         at += sizeof word)
        if (jl_arm_may_return_to(stepping, walk->registers.pc, jl_walk_code_address(walk, word)))
            return true;
    return false;
}

enum link_meaning {
    LINK_IS_SPENT, /* it is in the record, or left from a call that has returned */
    LINK_IS_CALLER,
    LINK_IS_UNCLEAR
};

/* Until a function has made a call, the link register holds the address that it returns to. */
static enum link_meaning meaning_of_link(struct jl_stepping *stepping, const struct jl_walk *walk)
{
    const struct jl_registers *registers = &walk->registers;
    uint64_t pc = registers->pc.address, recorded;
    uint64_t link = jl_walk_code_address(walk, registers->value[JL_ARM_LR]);
    if (registers->pc.is_return)
        return LINK_IS_SPENT;
    if (!jl_register_known(registers, JL_ARM_LR))
        return LINK_IS_UNCLEAR;
    if (!jl_arm_may_return_to(stepping, registers->pc, link) ||
        (jl_memory_word(walk->memory, registers->value[JL_ARM_FP] + 8, &recorded) &&
         jl_walk_code_address(walk, recorded) == link))
        return LINK_IS_SPENT;
    struct jl_range bounds;
    if (jl_view_function(&stepping->view, pc, &bounds))
        return jl_range_holds(bounds, link - 1) ? LINK_IS_SPENT : LINK_IS_CALLER;
    if (link - (pc - NEAR_CODE) < 2 * NEAR_CODE)
        return stepping->keeps_frame_pointers ? LINK_IS_SPENT : LINK_IS_UNCLEAR;
    /* Without bounds, generated code that is far away may still be this function's own. */
    return stepping->keeps_frame_pointers ||
                   !jl_source_facts(&stepping->code, link - 1).is_generated
               ? LINK_IS_CALLER
               : LINK_IS_UNCLEAR;
}

enum jl_ending jl_arm_step_by_frame_record(struct jl_stepping *stepping, struct jl_walk *walk)
{
    struct jl_rule rule;
    enum link_meaning meaning = meaning_of_link(stepping, walk);
    if (meaning == LINK_IS_UNCLEAR ||
        (meaning == LINK_IS_SPENT && passes_over_caller(stepping, walk)))
        return JL_END_NO_RULE;
    if (meaning == LINK_IS_CALLER)
        jl_rule_at_entry(walk->cpu, &rule);
    else
        jl_rule_frame_pointer(walk->cpu, &rule);
    rule.method = JL_BY_FRAME_POINTER;
    return step_by(stepping, walk, &rule, false);
}

bool jl_arm_step_without_link(struct jl_stepping *stepping, struct jl_walk *walk)
{
    const struct jl_registers *registers = &walk->registers;
    const struct jl_rule *own = jl_source_table_rule(&stepping->code, registers->pc.address);
    if (registers->pc.is_return || jl_register_known(registers, JL_ARM_LR) || !own ||
        own->cfa.base != JL_ARM_SP || own->cfa.loads || own->return_address.base != JL_ARM_LR ||
        walk->count == walk->capacity)
        return false;
    struct jl_walk caller = *walk;
    struct jl_rule rule;
    jl_rule_frame_pointer(walk->cpu, &rule);
    rule.cfa = jl_formula_sum(JL_ARM_SP, own->cfa.offset[0] + RECORD_SIZE);
    if (step_by(stepping, &caller, &rule, true) != JL_STEPPED ||
        !jl_arm_follows_call(stepping, caller.registers.pc.address))
        return false;
    *walk = caller;
    jl_walk_add_gap(walk);
    return true;
}
