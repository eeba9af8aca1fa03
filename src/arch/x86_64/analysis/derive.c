#include "arch/x86_64/analysis/derive.h"

#include "support/must.h"

static const uint8_t callee_saved[] = {JL_X86_RBX, JL_X86_RBP, JL_X86_R12,
                                       JL_X86_R13, JL_X86_R14, JL_X86_R15};

static void begin_rule(struct jl_rule *rule)
{
    memset(rule, 0, offsetof(struct jl_rule, saves));
    rule->method = JL_BY_ANALYSIS;
}

static void add_save(struct jl_rule *rule, unsigned target, struct jl_formula formula)
{
    formula.target = (uint8_t)target;
    rule->saves[rule->save_count++] = formula;
}

/* A function that keeps its old rsp somewhere may have moved to any other memory. */
static void allow_switch(struct jl_rule *rule)
{
    if (rule->cfa.loads || (rule->cfa.base != JL_X86_RSP && rule->cfa.base != JL_X86_RBP))
        rule->flags |= JL_RULE_SWITCHES;
}

/* The order in which registers are searched for a value: callee-saved ones come first. */
static const uint8_t search_order[JL_X86_GENERAL_COUNT] = {
    JL_X86_RSP, JL_X86_RBP, JL_X86_RBX, JL_X86_R12, JL_X86_R13, JL_X86_R14, JL_X86_R15, JL_X86_RAX,
    JL_X86_RDX, JL_X86_RCX, JL_X86_RSI, JL_X86_RDI, JL_X86_R8,  JL_X86_R9,  JL_X86_R10, JL_X86_R11};

static bool find_in_register(const struct jl_state *state, struct jl_value wanted,
                             struct jl_formula *formula)
{
    for (size_t i = 0; i < JL_COUNT_OF(search_order); i++) {
        struct jl_value held = state->registers[search_order[i]];
        if (jl_value_same_base(held, wanted)) {
            *formula = jl_formula_sum(search_order[i], (int32_t)(wanted.offset - held.offset));
            return true;
        }
    }
    return false;
}

static bool is_below_stack(const struct jl_state *state, struct jl_value address)
{
    struct jl_value sp = state->registers[JL_X86_RSP];
    return jl_value_same_base(address, sp) && address.offset < sp.offset;
}

static bool find_in_slot(const struct jl_state *state, struct jl_value wanted, bool has_cfa,
                         bool may_be_below_stack, struct jl_formula *formula)
{
    for (unsigned i = 0; i < state->slot_count; i++) {
        const struct jl_stack_slot *slot = &state->slots[i];
        if (!jl_value_same_base(slot->value, wanted) ||
            (!may_be_below_stack && is_below_stack(state, slot->address)))
            continue;
        if (has_cfa && jl_is_entry_stack(slot->address))
            *formula = jl_formula_sum(JL_BASE_CFA, (int32_t)slot->address.offset - 8);
        else if (!find_in_register(state, slot->address, formula))
            continue;
        formula->loads = 1;
        formula->offset[1] = (int32_t)(wanted.offset - slot->value.offset);
        return true;
    }
    return false;
}

/* rbp is a frame pointer only if this function saved its caller's rbp where it now points. */
static bool has_frame_pointer(const struct jl_state *state)
{
    struct jl_value rbp = state->registers[JL_X86_RBP];
    return jl_is_entry_stack(rbp) && !is_below_stack(state, rbp) &&
           jl_value_equal(jl_state_load(state, rbp), jl_value_of(JL_X86_RBP, 0)) &&
           rbp.offset == -8;
}

static bool find_cfa(const struct jl_state *state, bool prefers_rsp, struct jl_formula *cfa)
{
    struct jl_value wanted = jl_value_of(JL_X86_RSP, 8);
    if (!prefers_rsp && has_frame_pointer(state)) {
        *cfa = jl_formula_sum(JL_X86_RBP, 16);
        return true;
    }
    bool is_in_register = find_in_register(state, wanted, cfa);
    if (is_in_register && (cfa->base == JL_X86_RSP || jl_is_callee_saved(cfa->base)))
        return true;
    struct jl_formula slot;
    if (!find_in_slot(state, wanted, false, false, &slot))
        return is_in_register;
    *cfa = slot;
    return true;
}

static bool find_return_address(const struct jl_state *state, struct jl_formula *formula)
{
    struct jl_value slot = jl_value_of(JL_X86_RSP, 0);
    if (!is_below_stack(state, slot) &&
        jl_value_equal(jl_state_load(state, slot), JL_ENTRY_RETURN_ADDRESS)) {
        *formula = jl_formula_slot(0, JL_BASE_CFA, -8);
        return true;
    }
    return find_in_slot(state, JL_ENTRY_RETURN_ADDRESS, true, false, formula) ||
           find_in_register(state, JL_ENTRY_RETURN_ADDRESS, formula);
}

bool jl_rule_from_entry(const struct jl_state *state, bool prefers_rsp, struct jl_rule *rule)
{
    begin_rule(rule);
    if (!find_cfa(state, prefers_rsp, &rule->cfa) ||
        !find_return_address(state, &rule->return_address))
        return false;
    allow_switch(rule);
    for (size_t i = 0; i < JL_COUNT_OF(callee_saved); i++) {
        unsigned number = callee_saved[i];
        struct jl_value wanted = jl_value_of(number, 0);
        struct jl_formula place;
        bool is_kept = jl_value_equal(state->registers[number], wanted);
        /* While rsp is on a moved stack, nothing tells whether a slot was popped. */
        if (is_kept && !jl_is_entry_stack(state->registers[JL_X86_RSP]))
            continue;
        if (find_in_slot(state, wanted, true, !is_kept, &place) ||
            (!is_kept && find_in_register(state, wanted, &place)))
            add_save(rule, number, place);
        else if (!is_kept)
            add_save(rule, number, jl_formula_sum(JL_BASE_UNKNOWN, 0));
    }
    return true;
}

static bool is_cfa_slot(const struct jl_formula *formula)
{
    return formula->base == JL_BASE_CFA && formula->loads == 1 && formula->offset[1] == 0;
}

static bool has_usual_return(const struct jl_rule *rule)
{
    return is_cfa_slot(&rule->return_address) && rule->return_address.offset[0] == -8;
}

bool jl_state_from_rule(const struct jl_rule *rule, struct jl_state *state)
{
    if (rule->cfa.base >= JL_X86_GENERAL_COUNT || rule->cfa.loads || !has_usual_return(rule))
        return false;
    jl_state_begin(state, false);
    for (unsigned number = 0; number < JL_X86_GENERAL_COUNT; number++)
        if (!jl_is_callee_saved(number))
            state->registers[number] = jl_value_of(JL_VALUE_UNKNOWN, 0);
    state->registers[JL_X86_RSP] = jl_value_of(JL_VALUE_MOVED_STACK, 0);
    for (size_t i = 0; i < rule->save_count; i++) {
        const struct jl_formula *save = &rule->saves[i];
        if (!jl_is_callee_saved(save->target))
            continue;
        state->registers[save->target] = jl_value_of(JL_VALUE_UNKNOWN, 0);
        if (is_cfa_slot(save))
            jl_state_store(state, jl_value_of(JL_X86_RSP, (int64_t)save->offset[0] + 8),
                           jl_value_of(save->target, 0), 8);
    }
    state->registers[rule->cfa.base] = jl_value_of(JL_X86_RSP, 8 - (int64_t)rule->cfa.offset[0]);
    return true;
}

static struct jl_value evaluate(const struct jl_state *state, const struct jl_formula *formula,
                                struct jl_value cfa)
{
    struct jl_value value = formula->base == JL_BASE_CFA ? cfa : jl_value_of(JL_VALUE_UNKNOWN, 0);
    if (formula->base < JL_X86_GENERAL_COUNT)
        value = state->registers[formula->base];
    value = jl_value_plus(value, formula->offset[0]);
    for (unsigned i = 1; i <= formula->loads; i++)
        value = jl_value_plus(jl_state_load(state, value), formula->offset[i]);
    return value;
}

/* The address that a value was loaded from. */
static struct jl_value origin_of(struct jl_value value)
{
    if (value.loads == 0 || value.offset != 0)
        return jl_value_of(JL_VALUE_UNKNOWN, 0);
    if (value.loads == 1)
        return jl_value_of(value.base, value.first);
    return (struct jl_value){value.second, value.first, 0, value.base, 1};
}

static struct jl_formula formula_for(struct jl_value value, struct jl_value cfa)
{
    if (value.base >= JL_X86_GENERAL_COUNT)
        return jl_formula_sum(JL_BASE_UNKNOWN, 0);
    struct jl_value origin = origin_of(value);
    if (jl_value_same_base(origin, cfa))
        return jl_formula_slot(0, JL_BASE_CFA, (int32_t)(origin.offset - cfa.offset));
    struct jl_formula formula = {0, value.base, value.loads, {value.first, value.second}};
    formula.offset[value.loads] = (int32_t)value.offset;
    return formula;
}

/*
 * In a prologue, a register may be about to be saved through rsp in a slot that the epilogue reads
 * through rbp. The two cannot be related from here, so that slot may not be filled yet.
 */
static bool may_be_saved_on_the_way(const struct jl_state *state, unsigned number,
                                    struct jl_value restored)
{
    for (unsigned i = 0; restored.loads && restored.base != number && i < state->slot_count; i++)
        if (jl_value_equal(state->slots[i].value, jl_value_of(number, 0)) &&
            !jl_value_same_base(state->slots[i].address, origin_of(restored)))
            return true;
    return false;
}

static void add_saves_before_path(const struct jl_state *state, const struct jl_rule *later,
                                  struct jl_value later_cfa, struct jl_value cfa,
                                  struct jl_rule *rule, struct jl_path_notes *notes)
{
    for (size_t i = 0; i < JL_COUNT_OF(callee_saved); i++) {
        unsigned number = callee_saved[i];
        struct jl_value restored = state->registers[number];
        for (size_t j = 0; j < later->save_count; j++)
            if (later->saves[j].target == number)
                restored = evaluate(state, &later->saves[j], later_cfa);
        if (may_be_saved_on_the_way(state, number, restored)) {
            restored = jl_value_of(JL_VALUE_UNKNOWN, 0);
            notes->loses_register = true;
        }
        if (!jl_value_equal(restored, jl_value_of(number, 0)))
            add_save(rule, number, formula_for(restored, cfa));
    }
}

bool jl_rule_before_path(const struct jl_state *state, const struct jl_rule *later,
                         struct jl_rule *rule, struct jl_path_notes *notes)
{
    struct jl_value unknown = jl_value_of(JL_VALUE_UNKNOWN, 0);
    if (later->flags & (JL_RULE_ROOT | JL_RULE_SIGNAL))
        return false;
    struct jl_value later_cfa = evaluate(state, &later->cfa, unknown), cfa = later_cfa;
    struct jl_value return_address = evaluate(state, &later->return_address, later_cfa);
    if (return_address.base >= JL_X86_GENERAL_COUNT || return_address.offset != 0)
        return false;

    /* Code that drops its arguments moves the return address up; the CFA is where that was. */
    struct jl_value above_return = jl_value_plus(origin_of(return_address), 8);
    *notes = (struct jl_path_notes){0};
    if (jl_value_same_base(above_return, cfa) && cfa.offset > above_return.offset) {
        notes->popped = (uint32_t)(cfa.offset - above_return.offset);
        cfa = above_return;
    } else if (cfa.base >= JL_X86_GENERAL_COUNT) {
        cfa = return_address.loads ? above_return : jl_value_of(JL_X86_RSP, 0);
    }
    if (cfa.base >= JL_X86_GENERAL_COUNT || (jl_is_entry_stack(cfa) && cfa.offset < 0))
        return false;
    begin_rule(rule);
    rule->cfa = formula_for(cfa, unknown);
    rule->return_address = formula_for(return_address, cfa);
    allow_switch(rule);
    add_saves_before_path(state, later, later_cfa, cfa, rule, notes);
    return true;
}

static uint32_t input_of(const struct jl_formula *formula)
{
    return formula->base < JL_X86_GENERAL_COUNT ? 1u << formula->base : 0;
}

uint32_t jl_rule_inputs(const struct jl_rule *rule)
{
    uint32_t kept = jl_cpu_for(JL_ARCH_X86_64)->callee_saved;
    uint32_t read = input_of(&rule->cfa) | input_of(&rule->return_address);
    for (size_t i = 0; i < rule->save_count; i++) {
        kept &= ~(1u << rule->saves[i].target);
        read |= input_of(&rule->saves[i]);
    }
    return kept | read;
}

uint32_t jl_rule_frame_size(const struct jl_rule *rule)
{
    bool is_plain = rule->cfa.base == JL_X86_RSP && !rule->cfa.loads && has_usual_return(rule);
    return is_plain && rule->cfa.offset[0] > 0 ? (uint32_t)rule->cfa.offset[0] : 0;
}
