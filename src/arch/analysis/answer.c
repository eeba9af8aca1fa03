#include "arch/analysis/answer.h"

#include "support/must.h"

bool jl_rules_agree(const struct jl_rule *a, const struct jl_rule *b)
{
    return memcmp(&a->cfa, &b->cfa, sizeof a->cfa) == 0 &&
           memcmp(&a->return_address, &b->return_address, sizeof a->return_address) == 0;
}

const struct jl_rule *jl_rule_keep(struct jl_rule_set *rules, const struct jl_rule *rule)
{
    uint32_t number = jl_rule_intern(rules, rule);
    JL_MUST(number);
    return jl_rule_numbered(rules, number);
}

static unsigned lost_registers(const struct jl_rule *rule)
{
    unsigned count = 0;
    for (size_t i = 0; i < rule->save_count; i++)
        count += rule->saves[i].base == JL_BASE_UNKNOWN;
    return count;
}

void jl_answer_add(struct jl_answer *answer, const struct jl_rule *rule, enum jl_trust trust)
{
    if (!rule || trust == JL_TRUST_NONE)
        return;
    struct jl_candidate *candidates = answer->candidates;
    size_t at = 0;
    while (at < answer->count && !jl_rules_agree(candidates[at].rule, rule))
        at++;
    if (at == JL_MAX_CANDIDATES)
        at--;
    if (at == answer->count)
        answer->count++;
    else if (candidates[at].trust > trust ||
             (candidates[at].trust == trust &&
              lost_registers(candidates[at].rule) <= lost_registers(rule)))
        return;
    for (; at > 0 && candidates[at - 1].trust < trust; at--)
        candidates[at] = candidates[at - 1];
    candidates[at] = (struct jl_candidate){rule, trust};
}

const struct jl_rule *jl_answer_rule(const struct jl_answer *answer)
{
    const struct jl_candidate *best = answer->candidates;
    if (jl_answer_trust(answer) < JL_TRUST_LIKELY)
        return NULL;
    for (size_t i = 1; i < answer->count; i++)
        if (best[i].trust == best->trust && best[i].rule->cfa.base == best->rule->cfa.base)
            return NULL;
    return best->rule;
}
