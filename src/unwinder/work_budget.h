/*
 * How much code analysis a recording may do, for all its processes. It grows with the samples'
 * time, so that no number of threads or new processes can make the recorder fall behind, and so
 * that a replay spends it alike.
 */
#ifndef JL_UNWINDER_WORK_BUDGET_H
#define JL_UNWINDER_WORK_BUDGET_H

#include "base/array.h"
#include "support/clock.h"

/* Work is measured in instructions decoded. */
enum {
    JL_WORK_PER_MILLISECOND = 600,
    JL_MAX_SAVED_WORK = 4000000
};

struct jl_work_budget {
    int64_t left; /* an analysis that has begun runs to its end, and may leave a debt */
    uint64_t millisecond;
};

/* A zeroed budget is full after its first refill. */
static inline void jl_work_budget_refill(struct jl_work_budget *budget, uint64_t time)
{
    uint64_t now = time / JL_MILLISECOND + JL_MAX_SAVED_WORK;
    if (now <= budget->millisecond)
        return;
    int64_t earned = (int64_t)(now - budget->millisecond) * JL_WORK_PER_MILLISECOND;
    budget->left = JL_MIN(budget->left + earned, (int64_t)JL_MAX_SAVED_WORK);
    budget->millisecond = now;
}

#endif
