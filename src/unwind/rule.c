#include "unwind/rule.h"

#include "arch/aarch64/registers.h"
#include "arch/x86_64/registers.h"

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
    begin_rule(rule, JL_BY_ANALYSIS, jl_formula_sum(cpu->sp, cpu->has_link_register ? 0 : 8));
    rule->return_address = cpu->has_link_register ? jl_formula_sum(cpu->return_column, 0)
                                                  : jl_formula_slot(0, JL_BASE_CFA, -8);
}

bool jl_rule_signal_return(const struct jl_cpu *cpu, const unsigned char *code, size_t size,
                           struct jl_rule *rule)
{
    /* Each loads the number of rt_sigreturn and makes the system call. */
    static const unsigned char x86_code[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    static const unsigned char arm_code[] = {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4};
    static const uint8_t x86_order[] = {JL_X86_R8,  JL_X86_R9,  JL_X86_R10, JL_X86_R11, JL_X86_R12,
                                        JL_X86_R13, JL_X86_R14, JL_X86_R15, JL_X86_RDI, JL_X86_RSI,
                                        JL_X86_RBP, JL_X86_RBX, JL_X86_RDX, JL_X86_RAX, JL_X86_RCX};
    bool is_x86 = cpu->arch == JL_ARCH_X86_64;
    size_t length = is_x86 ? sizeof x86_code : sizeof arm_code;
    if (size < length || memcmp(code, is_x86 ? x86_code : arm_code, length) != 0)
        return false;

    /* The signal frame holds the general registers, then the stack pointer, then the pc. */
    int32_t slot = is_x86 ? 40 : 312;
    unsigned count = is_x86 ? JL_COUNT_OF(x86_order) : JL_ARM_SP;
    begin_rule(rule, JL_BY_TABLE, jl_formula_slot(0, cpu->sp, slot + 8 * (int32_t)count));
    for (unsigned i = 0; i < count; i++, slot += 8)
        rule->saves[rule->save_count++] = jl_formula_slot(is_x86 ? x86_order[i] : i, cpu->sp, slot);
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
