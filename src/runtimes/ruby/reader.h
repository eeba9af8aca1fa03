/* The reader of CRuby's frames. */
#ifndef JL_RUNTIMES_RUBY_READER_H
#define JL_RUNTIMES_RUBY_READER_H

#include "runtimes/ops.h"

extern const struct jl_runtime_ops jl_ruby_ops;

#endif
