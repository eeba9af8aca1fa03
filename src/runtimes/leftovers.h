/*
 * Finds by their names the JIT files that our switches caused in a process, and removes them. This
 * is for files that the recorder has not opened, and for when it has been killed.
 */
#ifndef JL_RUNTIMES_LEFTOVERS_H
#define JL_RUNTIMES_LEFTOVERS_H

#include "target/jit_file.h"

struct jl_jit_writer {
    const struct jl_identity *identity;
    uint32_t present, caused; /* sets of runtimes: in the process, and switched on by us */
    bool has_stale_map;       /* another process began the map, so it is not ours */
};

void jl_leftovers_remove_dumps(const struct jl_jit_writer *writer, struct jl_host *host);

/* Sets the owner's task for the cleaner: to remove the process's map and dumps. */
void jl_leftovers_entrust(const void *owner, const struct jl_jit_writer *writer,
                          const struct jl_host *host);

/* False if the process has ended, even if another now has its pid. */
bool jl_is_still_running(const struct jl_identity *process);

#endif
