/* Turns stacks into the rows of a profile, within a limit on memory. One thread at a time. */
#ifndef JL_BUILTIN_RECORDER_H
#define JL_BUILTIN_RECORDER_H

#include "builtin/naming.h"

struct jl_recorder {
    struct jl_profile *profile;
    struct jl_safe_reader reader;
    bool is_guest_only;
    size_t memory_limit;
    struct jitlens_profiler_counts counts;
    uint64_t unsampled; /* of counts.lost, those that have a marked row */
    struct jl_namer namer;
};

/* A stack that is being built, from its root. */
struct jl_growing_stack {
    uint32_t row;
    enum jl_ending ending;
    bool has_unnamed;
};

/* Fill in is_guest_only and memory_limit first. Deinit it even if this fails. */
enum jitlens_status jl_recorder_init(struct jl_recorder *recorder);
void jl_recorder_deinit(struct jl_recorder *recorder);

/* Frees all that only adding needs, and notes what the user should know. */
void jl_recorder_finish(struct jl_recorder *recorder, uint64_t duration);

/* Ask before adding anything. If there is no room, count samples are lost. */
bool jl_recorder_admits(struct jl_recorder *recorder, uint64_t count);
size_t jl_recorder_memory(const struct jl_recorder *recorder);

struct jl_growing_stack jl_recorder_begin_stack(struct jl_recorder *recorder,
                                                struct jl_found_stack found);
void jl_recorder_add_found(struct jl_recorder *recorder, struct jl_growing_stack *stack,
                           struct jl_found_frame frame);
void jl_recorder_add_named(struct jl_recorder *recorder, struct jl_growing_stack *stack,
                           const struct jitlens_frame *frame);

/* Time with no stack is a marked row, so that the shares of the other rows are true. */
void jl_recorder_add_unsampled(struct jl_recorder *recorder, const char *reason,
                               struct jl_sample sample);

/* These give false, and count the loss, if memory has run out. */
bool jl_recorder_add_sample(struct jl_recorder *recorder, struct jl_growing_stack stack,
                            struct jl_sample sample);
bool jl_recorder_add_marker(struct jl_recorder *recorder, struct jl_marker marker);

#endif
