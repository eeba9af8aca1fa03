/*
 * From an address in the JVM's code cache to the code that is there. A blob is copied when it is
 * first met, so that its name outlasts it and the JVM.
 */
#ifndef JL_RUNTIMES_HOTSPOT_CODE_CACHE_H
#define JL_RUNTIMES_HOTSPOT_CODE_CACHE_H

#include "runtimes/hotspot/cpu.h"

/* Borrows all three. */
struct jl_code_cache *jl_code_cache_create(struct jl_jvm *jvm, struct jl_java_methods *methods,
                                           const struct jl_jvm_cpu *cpu);
void jl_code_cache_destroy(struct jl_code_cache *cache); /* before its methods */

/* NULL if there is no code there. The site lasts until the cache is next tidied or swept. */
struct jl_jvm_site *jl_code_cache_site(struct jl_code_cache *cache, struct jl_pc pc);
struct jl_blob *jl_code_cache_blob_by_serial(const struct jl_code_cache *cache, uint32_t serial);
/* A copy of a rule that lasts as long as the cache, or NULL. */
const struct jl_rule *jl_code_cache_keep_rule(struct jl_code_cache *cache,
                                              const struct jl_rule *rule);

/* Once for each look, frees the sites of replaced code or, if too much is held, of all code. */
void jl_code_cache_tidy(struct jl_code_cache *cache);
/* Frees the blobs that are not marked as in use. Unmarks the others, and marks their methods. */
void jl_code_cache_sweep(struct jl_code_cache *cache);

#endif
