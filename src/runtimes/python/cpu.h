/* What CPython's reader needs to know about a CPU. */
#ifndef JL_RUNTIMES_PYTHON_CPU_H
#define JL_RUNTIMES_PYTHON_CPU_H

#include "arch/cpu.h"

/* A pthread_t is the address of the C library's control block of the thread. */
struct jl_python_cpu {
    /* How far that may lie below the thread pointer. Its size depends on the library's version. */
    uint32_t max_block_distance;
    uint32_t first_key; /* from the block to the value of glibc's first thread key; 0: not known */
};

static inline struct jl_python_cpu jl_python_cpu_for(enum jl_arch arch)
{
    return arch == JL_ARCH_X86_64    ? (struct jl_python_cpu){0, 792}
           : arch == JL_ARCH_AARCH64 ? (struct jl_python_cpu){4096, 280}
                                     : (struct jl_python_cpu){0};
}

#endif
