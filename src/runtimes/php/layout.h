/* Where the Zend engine keeps what is read. PHP exports no offsets, so they go by its version. */
#ifndef JL_RUNTIMES_PHP_LAYOUT_H
#define JL_RUNTIMES_PHP_LAYOUT_H

#include "runtimes/ops.h"

/* The same in every version. */
enum {
    JL_PHP_TRACE_NUMBER = 16, /* from EG(current_execute_data) */
    JL_PHP_FRAME_OPLINE = 0,  /* zend_execute_data */
    JL_PHP_FRAME_FUNCTION = 24,
    JL_PHP_FRAME_THIS = 32,
    JL_PHP_FRAME_FLAGS = 40,
    JL_PHP_FRAME_CALLER = 48,
    JL_PHP_FRAME_SIZE = 56,
    JL_PHP_OPLINE_LINE = 24, /* zend_op, where the opcode follows the line */
    JL_PHP_OPLINE_SIZE = 32,
    JL_PHP_FUNCTION_FLAGS = 4, /* zend_function */
    JL_PHP_FUNCTION_NAME = 8,
    JL_PHP_FUNCTION_CLASS = 16,
    JL_PHP_MAX_FUNCTION_SIZE = 184,
    JL_PHP_CLASS_NAME = 8,
    JL_PHP_STRING_LENGTH = 16,
    JL_PHP_STRING_TEXT = 24,
    JL_PHP_GENERATOR_FRAME = 56,
    JL_PHP_GENERATOR_DELEGATE = 152 /* the generator that it yields from */
};

struct jl_php_layout {
    unsigned minor;
    uint64_t current_frame; /* the address of EG(current_execute_data) */
    struct {
        uint32_t opline_count, oplines, reference_count;
        uint32_t file; /* its first and last lines follow */
    } function;
};

/* False if this is no PHP, or with a warning if it is one that cannot be read. */
bool jl_php_find_layout(const struct jl_runtime_host *host, struct jl_php_layout *layout);

#endif
