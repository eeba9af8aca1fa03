/*
 * Runs the target's command. The child is made before anything else changes in this process, and
 * held until a sampler is ready, so it starts with the signals, limits and descriptors that it
 * would have had without us.
 */
#ifndef JL_CAPTURE_LAUNCH_H
#define JL_CAPTURE_LAUNCH_H

#include "capture/request.h"
#include "support/message.h"

struct jl_launch {
    struct jl_target *target;
    int channel; /* a byte lets the child go; it answers with errno if it cannot run the command */
};

bool jl_launch_hold(struct jl_launch *launch, struct jl_target *target, struct jl_error *error);

/* Exactly one of these two follows. Under Yama, only a traceable command can be seized later. */
void jl_launch_release(struct jl_launch *launch, bool stays_traceable);
void jl_launch_abandon(struct jl_launch *launch);

/* Waits for the exec. If the command could not be run, the target's exit status says so. */
bool jl_launch_confirm(struct jl_launch *launch, struct jl_error *error);

/* Reaps a command if it has ended. */
bool jl_target_command_has_ended(struct jl_target *target);

#endif
