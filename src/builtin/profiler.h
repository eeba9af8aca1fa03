/*
 * A profiler's life. The agents' lock covers starting, stopping and changes to registered code.
 * The profiler's own mutex, which is taken second, covers the recorder and the images. A profiler
 * that has stopped never changes, and so needs neither.
 */
#ifndef JL_BUILTIN_PROFILER_H
#define JL_BUILTIN_PROFILER_H

#include "agent/agent.h"
#include "builtin/platform.h"
#include "profile/profile.h"

/* With the agents' lock held. The options are of this version. */
enum jitlens_status jl_profiler_start(struct jitlens_agent *agent,
                                      const struct jitlens_profiler_options *options,
                                      struct jitlens_profiler **started);
enum jitlens_status jl_profiler_join(struct jitlens_profiler *profiler,
                                     struct jitlens_agent *agent);
void jl_profiler_leave_all(struct jitlens_profiler *profiler); /* which may destroy it */

void jl_profiler_destroy(struct jitlens_profiler *profiler); /* one that has no agent */

/* Takes over a profiler that has no handle, once its last agent has left it. */
struct jl_profiler_heir {
    void (*take)(struct jitlens_profiler *profiler, struct jl_profiler_heir heir);
    int descriptor;
    enum jitlens_format format;
};
void jl_profiler_set_heir(struct jitlens_profiler *profiler, struct jl_profiler_heir heir);

bool jl_profiler_is_inherited(const struct jitlens_profiler *profiler); /* through a fork */

/* Of a profiler that has stopped. With samples that were added by hand, it goes by weight. */
const struct jl_profile *jl_profiler_result(const struct jitlens_profiler *profiler,
                                            bool *is_by_weight);

/* Keeps errno, and holds off cancellation, for the length of a public call. */
struct jl_host_state {
    int error_number, cancel_state;
};
struct jl_host_state jl_host_state_save(void);
void jl_host_state_restore(struct jl_host_state state);

#define jl_refuse_null_profiler() jl_refuse(JITLENS_INVALID, "the profiler is NULL")

#endif
