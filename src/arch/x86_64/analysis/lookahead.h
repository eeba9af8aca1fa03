/* Tries one rule on a walk without moving it, and sees where the stack would lead from there. */
#ifndef JL_ARCH_X86_64_ANALYSIS_LOOKAHEAD_H
#define JL_ARCH_X86_64_ANALYSIS_LOOKAHEAD_H

#include "arch/x86_64/analysis/reach.h"
#include "unwind/walk.h"

/* The budget and the frames for the look-aheads of one sample, and how its last step was taken. */
struct jl_lookahead_pool;

struct jl_lookahead_pool *jl_lookahead_pool_create(void);
void jl_lookahead_pool_destroy(struct jl_lookahead_pool *pool);

void jl_lookahead_begin_sample(struct jl_lookahead_pool *pool);
uint64_t jl_lookahead_sample(const struct jl_lookahead_pool *pool); /* counts from 1 */
bool jl_lookahead_is_running(const struct jl_lookahead_pool *pool);
const struct jl_rule *jl_lookahead_settled_rule(const struct jl_lookahead_pool *pool);

/* The frame that is to be stepped over: the last one of the walk. */
struct jl_step_request {
    struct jl_walk *walk;
    const struct jl_walk_callbacks *callbacks;
    const struct jl_call_checker *calls;
    struct jl_lookahead_pool *pool;
};

enum jl_verdict {
    JL_VERDICT_REFUTED,
    JL_VERDICT_UNDECIDED, /* the caller's own frame has no rule, or the budget ran out */
    JL_VERDICT_PLAUSIBLE, /* the walk went on to the end of captured memory, or for several frames
                           */
    JL_VERDICT_ROOTED,
};

struct jl_lookahead {
    const struct jl_rule *rule;
    struct jl_walk caller; /* the walk after the step */
    enum jl_ending ending; /* of the step itself */
    const struct jl_call_site *site;
    enum jl_verdict verdict;
    bool rests_on_learning; /* the caller's own frame has only a learned size */
    uint64_t chain[3];      /* the stack pointers of the next callers, or 0 */
};

/* Makes the first step. False if that fails, or leads to no code. */
bool jl_lookahead_begin(const struct jl_step_request *request, const struct jl_rule *rule,
                        struct jl_lookahead *step);

/* Sets the verdict. When strict, each of the next few calls must be able to lead to its callee. */
void jl_lookahead_run(const struct jl_step_request *request, struct jl_lookahead *step,
                      bool is_strict);

/* Moves the request's walk by the first step. Returns JL_STEPPED. */
enum jl_ending jl_lookahead_accept(const struct jl_step_request *request,
                                   const struct jl_lookahead *step);

/* The same, for a step that rests on the code alone, and not on what else this stack holds. */
enum jl_ending jl_lookahead_settle(const struct jl_step_request *request,
                                   const struct jl_lookahead *step);

#endif
