/* An address space as it was at the time of one sample: what lay where, and its bytes. */
#ifndef JL_TARGET_SPACE_VIEW_H
#define JL_TARGET_SPACE_VIEW_H

#include "target/binaries.h"

struct jl_space_view {
    struct jl_address_space *space;
    uint64_t time;
    bool is_stopped; /* the thread has not run since, so the code on its stack is as it was */
};

enum jl_place_kind {
    JL_PLACE_NOWHERE,
    JL_PLACE_BINARY,
    JL_PLACE_MISSING_BINARY,
    JL_PLACE_GENERATED
};

/* What lies at an address. */
struct jl_place {
    enum jl_place_kind kind;
    const struct jl_mapping *mapping; /* valid until the next mapping event */
    struct jl_binary *binary;
    uint64_t linked; /* the address as linked; in a missing binary, its offset in the file */
};

struct jl_place jl_space_locate(struct jl_address_space *space, uint64_t address);

/* The generated code at an address, as the process's map and dumps tell it so far. */
static inline struct jl_code_match jl_view_generated(const struct jl_space_view *view,
                                                     uint64_t address)
{
    jl_generated_update(view->space->generated);
    return jl_generated_find(view->space->generated, address, view->time);
}

/* Whether there was code at an address: in a mapping, or named by a dump. */
bool jl_view_has_code(const struct jl_space_view *view, uint64_t address);

/* The function around an address, if a binary, a map or a dump gives its bounds. */
bool jl_view_function(const struct jl_space_view *view, uint64_t address, struct jl_range *bounds);

/*
 * Copies code as nearly as it can be known: from the binary, the live process, or the jitdump.
 * Returns how many of the bytes could be had.
 */
size_t jl_view_read_code(const struct jl_space_view *view, uint64_t address, void *out,
                         size_t size);

/* Whether some bytes are all the trap with which runtimes fill dead code. */
bool jl_view_is_trap_fill(const struct jl_space_view *view, const unsigned char *bytes,
                          size_t size);

#endif
