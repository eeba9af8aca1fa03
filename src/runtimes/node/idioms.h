#ifndef JL_RUNTIMES_NODE_IDIOMS_H
#define JL_RUNTIMES_NODE_IDIOMS_H

#include "runtimes/idioms.h"

extern const struct jl_idioms jl_node_idioms;

#endif
