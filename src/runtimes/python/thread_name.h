/* The name of a threading.Thread, which the kernel has only in part or not at all. */
#ifndef JL_RUNTIMES_PYTHON_THREAD_NAME_H
#define JL_RUNTIMES_PYTHON_THREAD_NAME_H

#include "runtimes/python/chain.h"

/* The Thread object whose chain this is, or 0. */
uint64_t jl_python_thread_object(const struct jl_python_chain *chain);

/* NULL if it cannot be read. The caller frees it. */
char *jl_python_thread_name(struct jl_python_memory *memory, uint64_t thread_object);

#endif
