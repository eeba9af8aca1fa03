#ifndef JL_RUNTIMES_HOTSPOT_IDIOMS_H
#define JL_RUNTIMES_HOTSPOT_IDIOMS_H

#include "runtimes/idioms.h"

extern const struct jl_idioms jl_hotspot_idioms;

#endif
