/*
 * Rules for the x86-64 code of one address space, from the code alone. An answer is a short list of
 * candidates, each with how far it can be trusted; stepper.h checks them against a real stack.
 * Everything is worked out on first use and kept until it is forgotten.
 */
#ifndef JL_ARCH_X86_64_ANALYSIS_ANALYSER_H
#define JL_ARCH_X86_64_ANALYSIS_ANALYSER_H

#include "unwind/code_source.h"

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
    uint32_t used_stack; /* bytes above rsp that the code writes or drops, so are its own */
    bool uses_rbp;       /* it reaches memory through the rbp that it finds, as in its own frame */
};

/* The best rule, if it is at least likely and none as likely contradicts it; otherwise NULL. */
const struct jl_rule *jl_answer_rule(const struct jl_answer *answer);

struct jl_analyser;

/* Copies source and borrows rules. */
struct jl_analyser *jl_analyser_create(const struct jl_code_source *source,
                                       struct jl_rule_set *rules);
void jl_analyser_destroy(struct jl_analyser *analyser); /* accepts NULL */

/*
 * For a return address, callee is the pc of the frame that returns to it, if that is known: a
 * callee may drop its arguments. The answer lasts until the next grant.
 */
const struct jl_answer *jl_analyser_answer(struct jl_analyser *analyser, struct jl_pc pc,
                                           const struct jl_pc *callee);

/* A rule that needs only rsp, for when the register that the usual one needs is lost; or NULL. */
const struct jl_rule *jl_analyser_rule_by_rsp(struct jl_analyser *analyser, struct jl_pc pc);

/*
 * The function around a frame that has no name, or else a run of code that belongs together. The
 * address is the frame's pc, or the last byte of its call. False if the code cannot be read.
 */
bool jl_analyser_group(struct jl_analyser *analyser, uint64_t address, struct jl_range *group);

/* Drops all that was worked out for the pages of a range, since its code has changed. */
void jl_analyser_forget(struct jl_analyser *analyser, struct jl_range range);

/*
 * Work is measured in instructions decoded. It is unlimited until the first grant; from then on,
 * code that is new gets no answer while the credit is used up.
 */
void jl_analyser_grant(struct jl_analyser *analyser, uint64_t instructions);
uint64_t jl_analyser_work(const struct jl_analyser *analyser);

#endif
