/* PHP's frames, read from its memory. */
#ifndef JL_RUNTIMES_PHP_READER_H
#define JL_RUNTIMES_PHP_READER_H

#include "runtimes/ops.h"

extern const struct jl_runtime_ops jl_php_ops;

#endif
