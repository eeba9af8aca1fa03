#ifndef JL_RUNTIMES_PYTHON_IDIOMS_H
#define JL_RUNTIMES_PYTHON_IDIOMS_H

#include "runtimes/idioms.h"

extern const struct jl_idioms jl_python_idioms;

#endif
