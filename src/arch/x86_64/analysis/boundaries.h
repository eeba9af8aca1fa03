/* Signs of where x86-64 functions begin and end, which need no analysis: bytes and names. */
#ifndef JL_ARCH_X86_64_ANALYSIS_BOUNDARIES_H
#define JL_ARCH_X86_64_ANALYSIS_BOUNDARIES_H

#include "unwind/code_source.h"

/* Whether what follows a call, past any padding, is plainly the start of another function. */
bool jl_is_function_next(const struct jl_code_source *source, uint64_t address);

enum {
    JL_ENTRY_CHUNK = 256,
    JL_ENTRY_MARGIN = 8 /* bytes looked at on each side of a start */
};

/* Reads code backwards, a chunk at a time. Zero all but the first two members. */
struct jl_entry_scan {
    const struct jl_code_source *source;
    uint64_t region_start; /* counts as an entry, whatever its bytes */
    uint64_t chunk;
    unsigned char bytes[JL_ENTRY_MARGIN + JL_ENTRY_CHUNK + JL_ENTRY_MARGIN];
};

/* The highest address from `highest` down to `lowest` that looks like an entry, or 0. */
uint64_t jl_likely_entry(struct jl_entry_scan *scan, uint64_t highest, uint64_t lowest);

/* For abort and its like, whose code is often behind a PLT slot that is not bound yet. */
bool jl_is_noreturn_name(const char *name);

#endif
