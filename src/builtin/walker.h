/* Walks a stack of this process. It allocates nothing, takes no lock and cannot fault. */
#ifndef JL_BUILTIN_WALKER_H
#define JL_BUILTIN_WALKER_H

#include "builtin/images.h"

enum {
    JL_DEEPEST_STACK = 1024
};

/* All the code that is known. */
struct jl_code_space {
    struct jl_regions registered;
    struct jl_images images;
    uint64_t thread_entry; /* where a thread's function returns to in libc; 0 if not needed */
    bool has_sought_roots;
};

struct jl_found_frame {
    uintptr_t address;        /* within the instruction */
    struct jl_region *region; /* NULL: unknown code, or with no address the kernel's signal frame */
};

struct jl_found_stack {
    const struct jl_found_frame *frames; /* innermost first */
    size_t count;
    enum jl_ending ending;
};

/* Safe in a signal handler. Registered code comes before the image that it may lie in. */
struct jl_region *jl_code_space_find(struct jl_code_space *space, uintptr_t address);

/* The rest is only where JL_SAMPLES is not JL_SAMPLES_NOWHERE. */

/* Fills in thread_entry once. That takes a thread for a moment, if libc marks no roots. */
void jl_code_space_find_roots(struct jl_code_space *space);

/* One thread at a time may use a walker. */
struct jl_walker *jl_walker_create(struct jl_code_space *space); /* NULL: see errno */
void jl_walker_destroy(struct jl_walker *walker);                /* accepts NULL */

/* Safe in a signal handler, but for errno. The frames last until the next walk. */
struct jl_found_stack jl_walker_walk(struct jl_walker *walker,
                                     const struct jl_registers *registers);

#endif
