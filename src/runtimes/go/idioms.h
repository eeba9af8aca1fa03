#ifndef JL_RUNTIMES_GO_IDIOMS_H
#define JL_RUNTIMES_GO_IDIOMS_H

#include "runtimes/idioms.h"

extern const struct jl_idioms jl_go_idioms;

#endif
