/* The names of the threads that have a java.lang.Thread, which the JVM's compilers have too. */
#ifndef JL_RUNTIMES_HOTSPOT_THREADS_H
#define JL_RUNTIMES_HOTSPOT_THREADS_H

#include "runtimes/hotspot/cpu.h"

/* Borrows the JVM, which must be ready before anything else here is called. */
struct jl_java_threads *jl_java_threads_create(const struct jl_jvm *jvm,
                                               const struct jl_jvm_cpu *cpu);
void jl_java_threads_destroy(struct jl_java_threads *threads);

/* Whether a name could be read from where its String no longer is. */
bool jl_java_threads_may_misread(struct jl_java_threads *threads);

/* The name of the thread whose stack holds an address, or NULL. The caller frees it. */
char *jl_java_thread_name(struct jl_java_threads *threads, uint64_t sp);

#endif
