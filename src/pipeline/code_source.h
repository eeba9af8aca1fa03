/* Gives code analysis its view of an address space, and tells it when code that it read changes. */
#ifndef JL_PIPELINE_CODE_SOURCE_H
#define JL_PIPELINE_CODE_SOURCE_H

#include "pipeline/state.h"
#include "unwind/code_source.h"

/* Empty when zeroed. */
struct jl_code_watch {
    struct jl_moment *moment;  /* set before each use of the source */
    struct jl_map pages;       /* the generated pages that have been read, by number */
    struct jl_map seen_codes;  /* the serial of the named code last seen to start at an address */
    struct jl_map first_reads; /* when each page of a missing binary was first read */
    struct jl_checked_address {
        uint64_t address, batch;
    } checked[2048];
};

struct jl_code_source jl_code_source_over(struct jl_code_watch *watch);
void jl_code_watch_deinit(struct jl_code_watch *watch);

/* Whether the code at an address has been looked at, and holds for the rest of the batch. */
bool jl_code_watch_is_steady(const struct jl_code_watch *watch, uint64_t address);

/* Whether the bytes that can be read at an address may be other code than the moment's sample ran.
 */
bool jl_code_watch_is_lost(struct jl_code_watch *watch, uint64_t address);

#endif
