/*
 * How code is addressed in a Firefox Profiler export. Each binary is a library, and its code
 * keeps its address as linked. The generated code of all processes is one library, because they
 * share functions, and a function has only one. It is laid end to end, so that reused addresses
 * cannot collide and real ones are not given away; so is code whose address is too high for the
 * format.
 */
#ifndef JL_PROFILE_FIREFOX_ADDRESSES_H
#define JL_PROFILE_FIREFOX_ADDRESSES_H

#include "profile/export.h"

#define JL_FIREFOX_NO_ADDRESS UINT32_MAX

enum {
    JL_FIREFOX_DEBUG_ID_BYTES = 34
};

/* The address of each code. The caller frees the result; NULL when memory runs out. */
uint32_t *jl_firefox_addresses(const struct jl_profile *profile);

/* A library's "breakpadId". Returns id. */
const char *jl_firefox_debug_id(const struct jl_profile *profile, uint32_t module,
                                char id[JL_FIREFOX_DEBUG_ID_BYTES]);

/* The code that a request from the Firefox Profiler means, and the offset in it; 0 if none. */
uint32_t jl_firefox_find_code(const struct jl_profile *profile, const char *debug_id,
                              uint64_t address, uint32_t *offset);

#endif
