/* What CPython's reader needs to know about a CPU. */
#ifndef JL_RUNTIMES_PYTHON_CPU_H
#define JL_RUNTIMES_PYTHON_CPU_H

#include "arch/cpu.h"

/* From the thread pointer to the value of glibc's first thread key, or 0 if that is not known. */
static inline uint32_t jl_python_first_key_slot(enum jl_arch arch)
{
    return arch == JL_ARCH_X86_64 ? 792 : 0;
}

#endif
