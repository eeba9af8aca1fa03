/* The JVM's interned texts: the names of classes, methods and fields. */
#ifndef JL_RUNTIMES_HOTSPOT_SYMBOLS_H
#define JL_RUNTIMES_HOTSPOT_SYMBOLS_H

#include "runtimes/hotspot/jvm.h"

/* Each returns NULL unless there is a symbol at that place. The caller frees it. */
char *jl_jvm_symbol(const struct jl_jvm *jvm, uint64_t address);
char *jl_jvm_pool_symbol(const struct jl_jvm *jvm, uint64_t pool, uint64_t index);

#endif
