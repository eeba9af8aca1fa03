/* The list of objects that a JIT keeps for debuggers. It is read while the JIT may be changing it.
 */
#ifndef JL_TARGET_GDB_INTERFACE_H
#define JL_TARGET_GDB_INTERFACE_H

#include "target/placed_objects.h"

#define JL_GDB_DESCRIPTOR "__jit_debug_descriptor"

/* A look at the process, on behalf of a sample. */
struct jl_object_look {
    struct jl_placed_objects *objects;
    const struct jl_memory *process;
    uint64_t sample_time, now, batch;
};

struct jl_gdb_list {
    uint64_t descriptor;
    uint64_t next_whole_walk;
};

/* Whether a live object is still there. Retires it if not. It is read once in a batch. */
bool jl_check_object(const struct jl_object_look *look, struct jl_placed_object *placed);

/* Adds the objects that are new in the list, and retires those that have left it. */
void jl_gdb_list_read(struct jl_gdb_list *list, const struct jl_object_look *look);

#endif
