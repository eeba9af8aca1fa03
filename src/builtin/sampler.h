/*
 * The signal handler, and the queues in which it leaves stacks. A copy of the library has at most
 * one sampler, since a handler has no context. Hold the agents' lock to start or stop it.
 */
#ifndef JL_BUILTIN_SAMPLER_H
#define JL_BUILTIN_SAMPLER_H

#include "builtin/ticker.h"
#include "builtin/walker.h"

struct jl_taken_sample {
    struct jl_sample_request request;
    uint64_t time; /* on the monotonic clock */
    struct jl_found_stack stack;
    const char *unsampled_reason; /* NULL unless there is no stack */
};

struct jl_sampler;

enum jitlens_status jl_sampler_start(const struct jl_ticker_plan *plan, struct jl_code_space *space,
                                     struct jl_sampler **started);

/* Afterwards no handler is running. is_inherited: in the child of a fork. */
void jl_sampler_stop(struct jl_sampler *sampler, bool is_inherited);
void jl_sampler_destroy(struct jl_sampler *sampler); /* a stopped one; accepts NULL */

/* The rest is for one thread at a time. */

/* Empties the queues, and returns how many samples have been lost since the last call. */
typedef void jl_sample_visitor(void *context, const struct jl_taken_sample *sample);
uint64_t jl_sampler_drain(struct jl_sampler *sampler, jl_sample_visitor *visit, void *context);

/* Notes the walks that are under way, and tells later whether they have all ended. */
void jl_sampler_note_walks(struct jl_sampler *sampler);
bool jl_sampler_noted_walks_ended(const struct jl_sampler *sampler);

#endif
