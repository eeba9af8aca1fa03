/*
 * A profiler's life. The agents' lock covers starting, stopping and changes to registered code.
 * The profiler's own mutex, which is taken second, covers the recorder and the images. A profiler
 * that has stopped never changes, and so needs neither.
 */
#ifndef JL_BUILTIN_PROFILER_H
#define JL_BUILTIN_PROFILER_H

#include "agent/agent.h"
#include "builtin/recorder.h"
#include "builtin/sampler.h"

struct jitlens_profiler {
    uint64_t start_time, period;
    atomic_bool has_stopped;
    bool is_inherited;
    struct jitlens_agent *agent; /* that a handle is attached to */
    size_t agent_count, fork_depth;
    /* Takes over a profiler that has no handle, once its last agent has left it. */
    void (*when_left)(struct jitlens_profiler *profiler);
    int descriptor; /* these two are when_left's */
    enum jitlens_format format;

    pthread_mutex_t mutex;
    struct jl_code_space space;
    struct jl_region *cooling[2]; /* retired code and images, which a handler may still be using */
    struct jl_recorder recorder;
    struct jl_sampler *sampler;
    struct jl_walker *hand_walker;
    uint16_t clock_event, hand_event;
    bool has_hand_samples;
};

/* With the agents' lock held. The options are of this version. */
enum jitlens_status jl_profiler_start(struct jitlens_agent *agent,
                                      const struct jitlens_profiler_options *options,
                                      struct jitlens_profiler **started);
enum jitlens_status jl_profiler_join(struct jitlens_profiler *profiler,
                                     struct jitlens_agent *agent);
void jl_profiler_leave_all(struct jitlens_profiler *profiler); /* which may destroy it */
void jl_profiler_halt(struct jitlens_profiler *profiler);      /* when its last agent leaves */
void jl_profiler_halt_in_child(struct jitlens_profiler *profiler);

void jl_profiler_destroy(struct jitlens_profiler *profiler); /* one that has no agent */

/* Keeps errno, and holds off cancellation, for the length of a public call. */
struct jl_host_state {
    int error_number, cancel_state;
};
struct jl_host_state jl_host_state_save(void);
void jl_host_state_restore(struct jl_host_state state);

/* Takes the mutex, unless the profiler has stopped. */
bool jl_profiler_lock_if_running(struct jitlens_profiler *profiler);

/* With the mutex held: records the samples that are waiting, and frees code that is gone. */
void jl_profiler_collect(struct jitlens_profiler *profiler);

#define jl_refuse_null_profiler() jl_refuse(JITLENS_INVALID, "the profiler is NULL")

#endif
