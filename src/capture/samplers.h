/* The live samplers, as live.c and `jitlens doctor` see them. */
#ifndef JL_CAPTURE_SAMPLERS_H
#define JL_CAPTURE_SAMPLERS_H

#include "capture/live_threads.h"
#include "capture/source.h"

/*
 * Each sets out to watch a target, or returns NULL and leaves it as it was. A command is being held
 * before its exec. Each borrows the empty table of threads, and fills in the facts that differ
 * between samplers.
 */
typedef struct jl_source *jl_sampler_start(struct jl_target *target,
                                           struct jl_live_threads *threads,
                                           const struct jl_live_options *options,
                                           struct jl_error *error);

jl_sampler_start jl_bpf_sampler_start, jl_perf_sampler_start, jl_ptrace_sampler_start;
/* The perf sampler, with ptrace for the processes that need their heap. */
jl_sampler_start jl_tracing_perf_sampler_start;

#endif
