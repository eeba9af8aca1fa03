/* What analysis says of one pc: a few candidate rules, each with how far it can be trusted. */
#ifndef JL_ARCH_ANALYSIS_ANSWER_H
#define JL_ARCH_ANALYSIS_ANSWER_H

#include "unwind/rule.h"

enum jl_trust {
    JL_TRUST_NONE,
    JL_TRUST_GUESS,   /* one reading of the code, among others */
    JL_TRUST_LIKELY,  /* rests on a convention, such as that an unknown callee returns */
    JL_TRUST_CERTAIN, /* the code was followed to a return, and all that it does is known */
};

enum {
    JL_MAX_CANDIDATES = 4
};

struct jl_candidate {
    const struct jl_rule *rule;
    enum jl_trust trust;
};

struct jl_answer {
    struct jl_candidate candidates[JL_MAX_CANDIDATES]; /* the most trusted first */
    uint32_t count;
    uint32_t used_stack; /* bytes above sp that the code writes or drops, so are its own */
    bool uses_fp;        /* it reaches memory through the frame pointer that it finds */
};

/* Whether two rules find the same caller, whatever they say of its other registers. */
bool jl_rules_agree(const struct jl_rule *a, const struct jl_rule *b);

/* Interns a rule. The result lasts as long as the set. */
const struct jl_rule *jl_rule_keep(struct jl_rule_set *rules, const struct jl_rule *rule);

/* The best rule, if it is at least likely and none as likely contradicts it; otherwise NULL. */
const struct jl_rule *jl_answer_rule(const struct jl_answer *answer);

static inline enum jl_trust jl_answer_trust(const struct jl_answer *answer)
{
    return answer->count ? answer->candidates[0].trust : JL_TRUST_NONE;
}

/* The rule is an interned one, or NULL to add nothing. Of rules that agree, the best is kept. */
void jl_answer_add(struct jl_answer *answer, const struct jl_rule *rule, enum jl_trust trust);

#endif
