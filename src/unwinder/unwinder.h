/* A sample in, a raw trace out. It owns its caches, and knows nothing of names or profiles. */
#ifndef JL_UNWINDER_UNWINDER_H
#define JL_UNWINDER_UNWINDER_H

#include "runtimes/runtime_set.h"
#include "target/space_view.h"
#include "trace/trace.h"

struct jl_unwinder;

/* For a CPU that it does not know, it only follows call chains. It sets the host's trap_byte. */
struct jl_unwinder *jl_unwinder_create(enum jl_arch arch, size_t max_frames, struct jl_host *host);
void jl_unwinder_destroy(struct jl_unwinder *unwinder); /* accepts NULL */

struct jl_unwound {
    struct jl_trace trace;           /* it lasts until the next call */
    uint64_t missing_address;        /* memory that the sample lacked, or 0 */
    struct jl_runtime_set *runtimes; /* which gave its frames and its thread */
    struct jl_runtime_thread thread;
    bool has_new_plan; /* a runtime has learned where more is to be copied */
};

struct jl_unwound jl_unwind(struct jl_unwinder *unwinder, const struct jl_space_view *view,
                            struct jl_runtime_set *runtimes, const struct jl_sample_event *sample);

/* Call it for each space before workers unwind its samples, with how many of them will. */
void jl_unwinder_prepare(struct jl_unwinder *unwinder, const struct jl_space_view *view,
                         unsigned workers);

struct jl_worker_turn {
    unsigned worker;
    bool shares_space; /* with other workers; then the runtimes must be this worker's own */
};

/*
 * As jl_unwind, from any worker. In a shared space it gives up on a sample that tables and runtimes
 * do not lead to the root. The trace lasts until that worker's next call.
 */
bool jl_unwind_on_worker(struct jl_unwinder *unwinder, struct jl_worker_turn turn,
                         const struct jl_space_view *view, struct jl_runtime_set *runtimes,
                         const struct jl_sample_event *sample, struct jl_unwound *unwound);

/* Whether the bytes at an address may be other code than the last sample of that space ran. */
bool jl_unwinder_is_code_lost(struct jl_unwinder *unwinder, const struct jl_address_space *space,
                              uint64_t address);

/* Call it now and then in a long recording. It keeps what was learned, unless that has piled up. */
void jl_unwinder_trim(struct jl_unwinder *unwinder);

void jl_unwinder_drop_space(struct jl_unwinder *unwinder, const struct jl_address_space *space);

#endif
