#include "unwind/rule.h"

static void begin_rule(struct jl_rule *rule, enum jl_method method, struct jl_formula cfa)
{
    memset(rule, 0, offsetof(struct jl_rule, saves));
    rule->method = (uint8_t)method;
    rule->cfa = cfa;
}

void jl_rule_frame_pointer(const struct jl_cpu *cpu, struct jl_rule *rule)
{
    begin_rule(rule, JL_BY_FRAME_POINTER, jl_formula_sum(cpu->fp, 16));
    rule->return_address = jl_formula_slot(0, JL_BASE_CFA, -8);
    rule->saves[rule->save_count++] = jl_formula_slot(cpu->fp, JL_BASE_CFA, -16);
}

void jl_rule_at_entry(const struct jl_cpu *cpu, struct jl_rule *rule)
{
    begin_rule(rule, JL_BY_ANALYSIS, jl_formula_sum(cpu->sp, jl_cpu_entry_frame_size(cpu)));
    rule->return_address = cpu->has_link_register ? jl_formula_sum(cpu->return_column, 0)
                                                  : jl_formula_slot(0, JL_BASE_CFA, -8);
}

bool jl_rule_signal_return(const struct jl_cpu *cpu, const unsigned char *code, size_t size,
                           struct jl_rule *rule)
{
    const struct jl_signal_return *frame = &cpu->signal_return;
    if (size < frame->code_size || memcmp(code, frame->code, frame->code_size) != 0)
        return false;
    int32_t slot = frame->first_slot;
    begin_rule(rule, JL_BY_TABLE, jl_formula_slot(0, cpu->sp, slot + 8 * frame->register_count));
    for (unsigned i = 0; i < frame->register_count; i++, slot += 8)
        rule->saves[rule->save_count++] =
            jl_formula_slot(frame->order ? frame->order[i] : i, cpu->sp, slot);
    rule->return_address = jl_formula_slot(0, cpu->sp, slot + 8);
    rule->flags = JL_RULE_SIGNAL;
    return true;
}

static bool is_slot_below_cfa(const struct jl_formula *formula, uint32_t *depth)
{
    if (formula->base != JL_BASE_CFA || formula->loads != 1 || formula->offset[1] != 0 ||
        formula->offset[0] > -8)
        return false;
    *depth = JL_MAX(*depth, 0 - (uint32_t)formula->offset[0]);
    return true;
}

void jl_rule_classify(struct jl_rule *rule)
{
    uint32_t depth = 0;
    bool is_plain = !(rule->flags & (JL_RULE_ROOT | JL_RULE_SIGNAL)) &&
                    rule->cfa.base < JL_REGISTER_COUNT && rule->cfa.loads == 0 &&
                    is_slot_below_cfa(&rule->return_address, &depth);
    for (size_t i = 0; is_plain && i < rule->save_count; i++)
        is_plain = is_slot_below_cfa(&rule->saves[i], &depth);
    rule->flags = (uint8_t)((rule->flags & ~JL_RULE_PLAIN) | (is_plain ? JL_RULE_PLAIN : 0));
    rule->plain_depth = is_plain ? depth : 0;
}

uint32_t jl_rule_intern(struct jl_rule_set *set, const struct jl_rule *rule)
{
    struct jl_rule wanted;
    size_t size = offsetof(struct jl_rule, saves) + rule->save_count * sizeof rule->saves[0];
    memcpy(&wanted, rule, size);
    jl_rule_classify(&wanted);

    uint64_t hash = jl_hash_bytes(&wanted, size);
    struct jl_index_search search = jl_index_search_for(hash);
    for (uint32_t number; (number = jl_index_next(&set->index, &search));) {
        const struct jl_rule *known = jl_rule_numbered(set, number);
        if (known->save_count == wanted.save_count && memcmp(known, &wanted, size) == 0)
            return number;
    }
    const struct jl_rule *copy = jl_arena_copy(&set->arena, &wanted, size);
    if (!copy || !JL_ARRAY_PUSH(&set->rules, copy))
        return 0;
    uint32_t number = (uint32_t)set->rules.count;
    return jl_index_add(&set->index, hash, number) ? number : 0;
}

void jl_rule_set_deinit(struct jl_rule_set *set)
{
    jl_arena_deinit(&set->arena);
    jl_index_deinit(&set->index);
    JL_ARRAY_FREE(&set->rules);
}
