/*
 * Notes how to recognise the source files that locations name, so that a reader can tell later
 * whether a file still holds the text that ran.
 */
#ifndef JL_SYMBOLIZE_SOURCE_STAMPS_H
#define JL_SYMBOLIZE_SOURCE_STAMPS_H

#include "symbolize/period.h"
#include "target/address_space.h"
#include "target/binary.h"

/* Empty when zeroed, but for the first two. */
struct jl_source_stamps {
    const struct jl_period *period;
    const struct jl_host *host;
    struct jl_map seen;      /* by file, and the process or binary that named it */
    struct jl_map stamped;   /* by file and checksum; for a file without one, its earliest time */
    struct jl_map checksums; /* by the version of a file. It outlasts a period. */
};

void jl_source_stamps_clear(struct jl_source_stamps *stamps); /* at the end of a period */
void jl_source_stamps_deinit(struct jl_source_stamps *stamps);

/* Each takes a new location that has its lines: from a runtime, a map or dump, or debug data. */
void jl_stamp_script_sources(struct jl_source_stamps *stamps, const struct jl_address_space *space,
                             uint32_t location);
void jl_stamp_generated_sources(struct jl_source_stamps *stamps,
                                const struct jl_address_space *space, uint32_t location);
void jl_stamp_native_sources(struct jl_source_stamps *stamps, const struct jl_binary *binary,
                             uint32_t location);

/* For a file that a script's source map names. Call it before those, for the same location. */
void jl_stamp_original_source(struct jl_source_stamps *stamps, const struct jl_address_space *space,
                              uint32_t file, const char *script);

#endif
