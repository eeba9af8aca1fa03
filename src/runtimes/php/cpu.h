/* What PHP's reader needs to know about a CPU. */
#ifndef JL_RUNTIMES_PHP_CPU_H
#define JL_RUNTIMES_PHP_CPU_H

#include "runtimes/php/functions.h"

struct jl_php_cpu {
    uint8_t frame_register, opline_register; /* of the interpreter and of compiled code */
    uint8_t padding; /* of compiled code below the interpreter's frame, if that reserves none */
    /* The last address of one of a function's oplines that some code holds, or 0. */
    uint64_t (*last_opline_in)(const struct jl_piece *code, const struct jl_php_function *function);
};

extern const struct jl_php_cpu jl_php_x86_64, jl_php_aarch64;

/* NULL for a CPU of which nothing is known. */
static inline const struct jl_php_cpu *jl_php_cpu_for(enum jl_arch arch)
{
    return arch == JL_ARCH_X86_64    ? &jl_php_x86_64
           : arch == JL_ARCH_AARCH64 ? &jl_php_aarch64
                                     : NULL;
}

#endif
