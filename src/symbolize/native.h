/* Locations in binaries. */
#ifndef JL_SYMBOLIZE_NATIVE_H
#define JL_SYMBOLIZE_NATIVE_H

#include "symbolize/source_stamps.h"
#include "target/binaries.h"
#include "trace/trace.h"

/* Empty when zeroed, but for the first three. */
struct jl_native_names {
    const struct jl_period *period;
    struct jl_binaries *binaries;
    struct jl_source_stamps *stamps;
    JL_ARRAY(struct jl_binary_rows *) all;
    struct jl_map by_binary; /* by id */
};

void jl_native_names_clear(struct jl_native_names *names);

/*
 * For a native or missing frame; the extent may be NULL. A new location has no function or lines
 * while debug data is read, so call the second before the profile is looked at.
 */
uint32_t jl_native_location(struct jl_native_names *names, const struct jl_raw_frame *frame,
                            const struct jl_extent *extent);
/* With a deadline other than 0, it waits for nothing and may give false: some are left. */
bool jl_native_names_describe(struct jl_native_names *names, uint64_t deadline);

/* Starts to bring the frame's location into the CPU's cache. */
void jl_native_prefetch(const struct jl_native_names *names, const struct jl_raw_frame *frame);

#endif
