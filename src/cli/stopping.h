/*
 * When a recording ends. A launched command is asked to end first and is followed until it has,
 * since runtimes write out their names as they exit.
 */
#ifndef JL_CLI_STOPPING_H
#define JL_CLI_STOPPING_H

#include "capture/live.h"

struct jl_stopping {
    const struct jl_target *target;
    uint64_t deadline;      /* from -d; UINT64_MAX for none */
    uint64_t patience_ends; /* for a command that was asked to end; 0 until then */
    unsigned signals_seen;
    bool has_sent_terminate;
    bool ended_by_deadline;
};

/* From here on a closed pipe or a file size limit gives an error, and does not end the process. */
void jl_survive_failed_writes(void);

/* Catches SIGINT, SIGTERM and SIGHUP from here on. A duration of 0 means no limit. */
void jl_stopping_begin(struct jl_stopping *stopping, const struct jl_target *target,
                       uint64_t duration);

bool jl_stopping_was_signalled(void);

/* The status to exit with for a launched command's sake, or 0. Warns if it is left running. */
int jl_stopping_status(const struct jl_stopping *stopping);

/* Passes signals on to a launched command. Returns whether the recording should end now. */
bool jl_stopping_is_due(struct jl_stopping *stopping);

#endif
