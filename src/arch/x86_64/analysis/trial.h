/* Tries one rule on a walk without moving it, and sees where the stack would lead from there. */
#ifndef JL_ARCH_X86_64_ANALYSIS_TRIAL_H
#define JL_ARCH_X86_64_ANALYSIS_TRIAL_H

#include "arch/x86_64/analysis/parts.h"
#include "arch/x86_64/analysis/stepper.h"

enum {
    JL_TRIAL_DEPTH = 8,   /* of look-aheads inside look-aheads */
    JL_TRIAL_FRAMES = 192 /* a look-ahead that gets this far is as good as one to the root */
};

struct jl_trials {
    uint64_t sample; /* counts from 1 */
    unsigned depth;
    unsigned left; /* look-aheads that this sample may still make */
    const struct jl_rule *settled_rule;
    struct jl_frame frames[JL_TRIAL_DEPTH][JL_TRIAL_FRAMES];
};

/* The frame that is to be stepped over. */
struct jl_question {
    struct jl_analyser *analyser;
    struct jl_walk *walk;
    const struct jl_walk_callbacks *callbacks;
};

enum jl_verdict {
    JL_VERDICT_REFUTED,
    JL_VERDICT_UNDECIDED, /* the caller's own frame has no rule, or there was no time to look */
    JL_VERDICT_PLAUSIBLE, /* went on until the captured memory ended, or for several frames */
    JL_VERDICT_ROOTED,
};

struct jl_trial {
    const struct jl_rule *rule;
    struct jl_walk caller; /* the walk after the step */
    enum jl_ending ending; /* of the step itself */
    const struct jl_call_site *site;
    enum jl_verdict verdict;
    bool rests_on_learning; /* the caller's own frame has only a learned size */
    uint64_t chain[3];      /* the stack pointers of the next callers, or 0 */
};

/* Makes the step. False if it fails, or leads to no code. */
bool jl_trial_begin(const struct jl_question *question, const struct jl_rule *rule,
                    struct jl_trial *trial);

/* Sets the verdict. When strict, each of the next few calls must be able to lead to its callee. */
void jl_trial_look_ahead(const struct jl_question *question, struct jl_trial *trial,
                         bool is_strict);

enum jl_ending jl_trial_accept(const struct jl_question *question, const struct jl_trial *trial);

/* What happened at one pc in earlier samples. */
struct jl_history {
    const struct jl_rule *rule; /* the one that was last found right */
    uint32_t confirmations;     /* samples in a row in which a look-ahead bore it out */
    uint32_t uses, failures;
    bool has_varied; /* so every sample is looked into afresh */
};

void jl_history_confirm(struct jl_history *history, const struct jl_rule *rule);

/* learning.c: finds the caller on the stack itself: by a frame record, or else by a search. */
enum jl_ending jl_step_by_learning(const struct jl_question *question,
                                   const struct jl_answer *answer, struct jl_history *history,
                                   bool may_search);

#endif
