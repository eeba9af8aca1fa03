/* Reading the JVM's x86-64 code. See struct jl_jvm_cpu for the contracts. */
#ifndef JL_RUNTIMES_HOTSPOT_X86_64_CODE_H
#define JL_RUNTIMES_HOTSPOT_X86_64_CODE_H

#include "runtimes/hotspot/blob.h"

/* Whether the code at an address is like a pattern: hex bytes, and ".." for any byte. */
bool jl_x86_blob_matches(const struct jl_blob *blob, uint64_t address, const char *pattern);

void jl_x86_java_examine_return(struct jl_jvm_site *site);
uint64_t jl_x86_java_next_pc(const struct jl_blob *blob, uint64_t pc, bool *is_jump);

#endif
