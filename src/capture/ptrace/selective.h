/*
 * Tracing beside the perf sampler, for the processes whose frames are not on their stacks. perf
 * events still report all forks and mappings. Each thread is sampled by one of the two, and passes
 * between them while it is off its CPU, so no time counts twice.
 *
 * What a traced process starts is not traced with it. It may be about to run a set-uid program, or
 * to ask for a debugger.
 */
#ifndef JL_CAPTURE_PTRACE_SELECTIVE_H
#define JL_CAPTURE_PTRACE_SELECTIVE_H

#include "capture/source.h"
#include "capture/waits.h"

struct jl_selective;

/* What it needs of the perf sampler. */
struct jl_selective_host {
    struct jl_live_threads *threads;
    struct jl_source_facts *facts; /* the sampler's name changes once a thread is traced */
    struct jl_waits *waits;        /* or NULL */
    bool is_paced;
    void *context;
    void (*catch_up)(void *context, const struct jl_event_sink *sink); /* delivers all up to now */
};

struct jl_selective *jl_selective_create(struct jl_selective_host host);

/* All that follow accept NULL. */
void jl_selective_destroy(struct jl_selective *selective);

/* Holds for the process and for those that it forks, until they exec. */
void jl_selective_want(struct jl_selective *selective, uint32_t pid);

/* Call it before each of perf's events is delivered. False for a sample that is to be dropped. */
bool jl_selective_follow(struct jl_selective *selective, struct jl_event *event);
/* Call it when all of perf's events have been delivered. */
void jl_selective_seize_wanted(struct jl_selective *selective);

/* Lets the tracer sample while the caller waits. Returns when to end the wait, by until at most. */
uint64_t jl_selective_begin_wait(struct jl_selective *selective, uint64_t until);
/* Readable when there is a report to serve; or -1. */
int jl_selective_descriptor(const struct jl_selective *selective);
void jl_selective_serve(struct jl_selective *selective, const struct jl_event_sink *sink);

void jl_selective_finish(struct jl_selective *selective, const struct jl_event_sink *sink);

#endif
