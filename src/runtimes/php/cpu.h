/* What PHP's reader needs to know about a CPU. */
#ifndef JL_RUNTIMES_PHP_CPU_H
#define JL_RUNTIMES_PHP_CPU_H

#include "runtimes/ops.h"

struct jl_php_cpu {
    uint8_t frame_register, opline_register; /* of the interpreter and of compiled code */
};

extern const struct jl_php_cpu jl_php_x86_64;

/* NULL for a CPU of which nothing is known. */
static inline const struct jl_php_cpu *jl_php_cpu_for(enum jl_arch arch)
{
    return arch == JL_ARCH_X86_64 ? &jl_php_x86_64 : NULL;
}

#endif
