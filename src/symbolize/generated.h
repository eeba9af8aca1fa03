/* Locations in generated code, which perf maps, jitdumps and objects in memory name. */
#ifndef JL_SYMBOLIZE_GENERATED_H
#define JL_SYMBOLIZE_GENERATED_H

#include "symbolize/source_stamps.h"
#include "symbolize/task_rows.h"
#include "target/space_view.h"
#include "trace/trace.h"

/* Empty when zeroed, but for the first four. */
struct jl_generated_names {
    const struct jl_period *period;
    const struct jl_tasks *tasks;
    struct jl_task_rows *task_rows;
    struct jl_source_stamps *stamps;
    struct jl_map codes;           /* by serial, or for unnamed ones by space and extent */
    struct jl_map locations;       /* by code row and offset */
    struct jl_map renamable_codes; /* rows that a map or dump may yet correct */
};

/* The stack that is being named, and what has been found out about it. */
struct jl_naming {
    struct jl_space_view view;
    const struct jl_thread *thread; /* NULL once the sample is in the profile */
    bool has_renamable;             /* a map or dump could still change a frame */
    bool has_unnamed;               /* generated code, that is */
    bool is_doubtful, is_early;
};

void jl_generated_names_clear(struct jl_generated_names *names);

/* For a generated or unmapped frame. The extent may be NULL. */
uint32_t jl_generated_location(struct jl_generated_names *names, struct jl_naming *naming,
                               const struct jl_raw_frame *frame, const struct jl_extent *extent);

/* The address of a location that the function above gave, or 0 for any other. */
uint64_t jl_generated_address(const struct jl_generated_names *names, uint32_t location);

/* Any location, by what the maps and dumps say now. */
uint32_t jl_renamed_location(struct jl_generated_names *names, struct jl_naming *naming,
                             uint32_t location);

#endif
