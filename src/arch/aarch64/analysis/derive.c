#include "arch/aarch64/analysis/derive.h"

static const struct jl_formula unknown = {.base = JL_BASE_UNKNOWN};

static void begin_rule(struct jl_rule *rule, struct jl_formula cfa,
                       struct jl_formula return_address)
{
    jl_rule_at_entry(&jl_cpu_aarch64, rule);
    rule->cfa = cfa;
    rule->return_address = return_address;
}

static void add_saves(struct jl_rule *rule, const struct jl_arm_state *state,
                      struct jl_formula (*find)(const struct jl_arm_state *state, unsigned number,
                                                struct jl_formula cfa))
{
    for (uint32_t left = jl_cpu_aarch64.callee_saved; left; left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctz(left);
        struct jl_formula save = find(state, number, rule->cfa);
        if (jl_arm_is_first_value(save, number))
            continue;
        save.target = (uint8_t)number;
        rule->saves[rule->save_count++] = save;
    }
}

/* For a slot of the moved stack. */
static struct jl_formula slot_by_sp(const struct jl_arm_state *state,
                                    const struct jl_arm_slot *slot)
{
    struct jl_formula sp = state->values[JL_ARM_SP];
    return jl_arm_is_sum(sp, slot->base)
               ? jl_formula_slot(0, JL_ARM_SP, slot->offset - sp.offset[0])
               : unknown;
}

/* Where a register's value from the entry is now. */
static struct jl_formula find_first_value(const struct jl_arm_state *state, unsigned number,
                                          struct jl_formula cfa)
{
    (void)cfa;
    const struct jl_arm_slot *slot = jl_arm_slot_with(state, number);
    if (slot)
        return slot->base == JL_ARM_SP ? jl_formula_slot(0, JL_BASE_CFA, slot->offset)
                                       : slot_by_sp(state, slot);
    if (number == JL_ARM_LR && jl_arm_keeper_of_link(state) != JL_ARM_NONE)
        return jl_formula_sum(jl_arm_keeper_of_link(state), 0);
    if (jl_arm_is_first_value(state->values[number], number))
        return jl_formula_sum(number, 0);
    for (unsigned other = JL_ARM_SP; other-- > 0;)
        if (jl_arm_is_first_value(state->values[other], number))
            return jl_formula_sum(other, 0);
    return unknown;
}

static bool cfa_by(const struct jl_arm_state *state, unsigned number, struct jl_formula *cfa)
{
    *cfa = jl_formula_sum(number, -state->values[number].offset[0]);
    return jl_arm_is_sum(state->values[number], JL_ARM_SP);
}

static bool find_cfa(const struct jl_arm_state *state, enum jl_arm_sp_use use,
                     struct jl_formula *cfa)
{
    if ((use == JL_ARM_SP_FIRST && cfa_by(state, JL_ARM_SP, cfa)) || cfa_by(state, JL_ARM_FP, cfa))
        return true;
    if (use == JL_ARM_SP_NEVER)
        return false;
    if (cfa_by(state, JL_ARM_SP, cfa))
        return true;
    for (const struct jl_arm_slot *slot = state->slots; slot < state->slots + state->slot_count;
         slot++) {
        *cfa = slot_by_sp(state, slot);
        cfa->offset[1] = -slot->value.offset[0];
        if (cfa->base != JL_BASE_UNKNOWN && jl_arm_is_sum(slot->value, JL_ARM_SP))
            return true;
    }
    for (unsigned number = JL_ARM_FP; number-- > 0;) /* the callee-saved ones come first */
        if (cfa_by(state, number, cfa))
            return true;
    return false;
}

bool jl_arm_rule_from_entry(const struct jl_arm_state *state, enum jl_arm_sp_use use,
                            struct jl_rule *rule)
{
    struct jl_formula cfa;
    if (!find_cfa(state, use, &cfa))
        return false;
    begin_rule(rule, cfa, find_first_value(state, JL_ARM_LR, cfa));
    rule->flags = state->values[JL_ARM_SP].base == JL_ARM_BASE_MOVED ? JL_RULE_SWITCHES : 0;
    add_saves(rule, state, find_first_value);
    return rule->return_address.base != JL_BASE_UNKNOWN;
}

/* A register's value at the return, as a slot below the CFA where it can be. */
static struct jl_formula find_last_value(const struct jl_arm_state *state, unsigned number,
                                         struct jl_formula cfa)
{
    struct jl_formula value = state->values[number];
    if (value.base >= JL_REGISTER_COUNT)
        return unknown;
    bool is_slot = value.base == cfa.base && value.loads == cfa.loads + 1 &&
                   value.offset[value.loads] == 0 &&
                   (!cfa.loads || value.offset[0] == cfa.offset[0]);
    return is_slot
               ? jl_formula_slot(0, JL_BASE_CFA, value.offset[cfa.loads] - cfa.offset[cfa.loads])
               : value;
}

bool jl_arm_rule_from_return(const struct jl_arm_state *state, unsigned link, struct jl_rule *rule)
{
    /* A function that drops a varying number of arguments does so last, and its caller has a frame
     * pointer. */
    bool drops_arguments = state->values[JL_ARM_SP].base == JL_ARM_BASE_MOVED;
    struct jl_formula cfa = drops_arguments ? state->sp_before_move : state->values[JL_ARM_SP];
    if (cfa.base >= JL_REGISTER_COUNT || link == JL_ARM_SP)
        return false;
    struct jl_formula return_address = find_last_value(state, link, cfa);
    if (return_address.base == JL_BASE_UNKNOWN ||
        (jl_arm_is_sum(cfa, JL_ARM_SP) && cfa.offset[0] < 0) ||
        (drops_arguments && !jl_arm_is_same(return_address, jl_formula_slot(0, JL_BASE_CFA, -8))))
        return false;
    begin_rule(rule, cfa, return_address);
    rule->flags = cfa.loads || cfa.base < JL_ARM_FP ? JL_RULE_SWITCHES : 0;
    add_saves(rule, state, find_last_value);
    return true;
}
