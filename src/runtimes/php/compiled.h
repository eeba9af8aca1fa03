/*
 * Lines in the code of OPcache's JIT, which keeps no table of them. The code has an opline's
 * address as a constant wherever it calls or may raise an error, and a trace knows its first
 * opline.
 */
#ifndef JL_RUNTIMES_PHP_COMPILED_H
#define JL_RUNTIMES_PHP_COMPILED_H

#include "runtimes/php/functions.h"

/* Empty when zeroed. */
struct jl_php_traces {
    uint64_t table; /* zend_jit_traces, which has no symbol in a stripped build */
    uint32_t entry_size;
    unsigned searches;
};

/* The line of the last such place before the pc, or 0. The function must have its code. */
uint32_t jl_php_compiled_line(struct jl_php_traces *traces, struct jl_php_finder *finder,
                              const struct jl_php_function *function, uint64_t pc);

#endif
