/* Tells the JIT files that our own switches caused from all others, and removes those alone. */
#ifndef JL_SESSION_JIT_FILE_CLEANUP_H
#define JL_SESSION_JIT_FILE_CLEANUP_H

#include "runtimes/attachment.h"
#include "runtimes/runtime_set.h"
#include "runtimes/setup.h"

/* For one address space. Zeroed, it has nothing switched on; the pointers are borrowed. */
struct jl_jit_file_cleanup {
    const struct jl_setup *setup;           /* or NULL */
    const struct jl_attachment *attachment; /* or NULL */
    struct jl_address_space *space;
    struct jl_runtime_set *runtimes;
    uint32_t switched_on;     /* the runtimes that we switched on, whose files we delete */
    bool has_unread_switches; /* so that set is only assumed */
};

void jl_jit_files_note_exec(struct jl_jit_file_cleanup *cleanup);

/*
 * An exec is reported before its arguments can be read, so this tries again at later events. It
 * also keeps the cleaner up to date with the runtimes that the space has loaded.
 */
void jl_jit_files_read_switches(struct jl_jit_file_cleanup *cleanup);

/* Marks the files that are ours. */
void jl_jit_files_claim(struct jl_jit_file_cleanup *cleanup);

/* The last call. After an exec a runtime may still write to them, and they are then left to it. */
void jl_jit_files_remove(struct jl_jit_file_cleanup *cleanup, bool has_successor);

#endif
