/*
 * Finds the ELF objects that JITs keep in memory for their code: the image that Wasmtime runs a
 * module in, and the objects that any JIT lists for GDB. It needs no switch, and only reads.
 */
#ifndef JL_TARGET_OBJECT_SEARCH_H
#define JL_TARGET_OBJECT_SEARCH_H

#include "target/space_view.h"

/* For a frame of the sample in hand. Afterwards jl_view_generated knows what an object says. */
void jl_seek_object(const struct jl_space_view *view, const struct jl_place *place,
                    uint64_t address);

/* For every executable mapping. */
void jl_object_search_note_mapping(struct jl_address_space *space, const struct jl_event *event);

/* Whether a sample has been in a module of Wasmtime's, which may run it on a fiber. */
static inline bool jl_space_runs_wasmtime(const struct jl_address_space *space)
{
    return space->generated->search.has_found_wasmtime;
}

#endif
