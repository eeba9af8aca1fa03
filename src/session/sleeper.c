#include "session/sleeper.h"

#include "support/must.h"

struct jl_sleeper *jl_sleeper_create(void)
{
    return jl_must_copy(&(struct jl_sleeper){{.ending = JL_END_NO_STACK}},
                        sizeof(struct jl_sleeper));
}

static void free_trace(const struct jl_trace *trace)
{
    free((void *)trace->frames);
    free((void *)trace->extents);
}

void jl_sleeper_destroy(struct jl_sleeper *sleeper)
{
    if (sleeper)
        free_trace(&sleeper->trace);
    free(sleeper);
}

void jl_sleeper_set_trace(struct jl_sleeper *sleeper, const struct jl_trace *trace)
{
    free_trace(&sleeper->trace);
    sleeper->trace = *trace;
    sleeper->trace.frames = jl_must_copy(trace->frames, trace->count * sizeof *trace->frames);
    sleeper->trace.extents = jl_must_copy(trace->extents, trace->count * sizeof *trace->extents);
}

uint32_t jl_sleeper_add_wait(struct jl_sleeper *sleeper, uint64_t duration, uint64_t interval)
{
    sleeper->uncounted += duration;
    uint64_t count = JL_MIN(sleeper->uncounted / interval, UINT32_MAX);
    sleeper->uncounted -= count * interval;
    return (uint32_t)count;
}
