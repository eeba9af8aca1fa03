/* Gives code analysis its view of an address space, and tells it when code that it read changes. */
#ifndef JL_UNWINDER_CODE_WATCH_H
#define JL_UNWINDER_CODE_WATCH_H

#include "target/space_view.h"

/* Empty when zeroed, but for the view. */
struct jl_code_watch {
    const struct jl_space_view *view; /* of the sample in hand */
    struct jl_map pages;              /* the generated pages that have been read, by number */
    struct jl_map seen_codes;  /* the serial of the named code last seen to start at an address */
    struct jl_map first_reads; /* when each page of a missing binary was first read */
    struct jl_checked_address *checked; /* a cache */
};

struct jl_code_source jl_code_source_over(struct jl_code_watch *watch);
void jl_code_watch_clear(struct jl_code_watch *watch); /* it stays usable */

/* Whether the code at an address has been looked at, and holds for the rest of the batch. */
bool jl_code_watch_is_steady(struct jl_code_watch *watch, uint64_t address);

/* Whether the bytes that can be read at an address may be other code than the sample ran. */
bool jl_code_watch_is_lost(struct jl_code_watch *watch, uint64_t address);

#endif
