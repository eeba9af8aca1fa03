#ifndef JL_RUNTIMES_RUBY_IDIOMS_H
#define JL_RUNTIMES_RUBY_IDIOMS_H

#include "runtimes/idioms.h"

extern const struct jl_idioms jl_ruby_idioms;

#endif
