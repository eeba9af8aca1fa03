/*
 * Programs move their text onto huge pages by copying it to anonymous memory, a memfd or hugetlbfs,
 * and mapping that over the original. Such memory keeps its binary, marked as an unproven copy
 * until its bytes have been compared with the file's.
 */
#ifndef JL_TARGET_MOVED_TEXT_H
#define JL_TARGET_MOVED_TEXT_H

#include "target/binaries.h"

/* Adds an event's mapping, around any text that it may be a copy of. Returns as jl_mappings_add. */
bool jl_map_keeping_text(struct jl_address_space *space, struct jl_mapping mapping,
                         const struct jl_event *event);

/* ptrace, like an attach, sees only lists of mappings. The events from one list share a time. */
bool jl_is_from_listing(const struct jl_address_space *space, const struct jl_event *event);

#endif
