/* The profile's location for each kind of frame. Lack of memory shows in the profile. */
#ifndef JL_BUILTIN_NAMING_H
#define JL_BUILTIN_NAMING_H

#include "builtin/recorder.h"

uint32_t jl_location_of_found(struct jl_recorder *recorder, struct jl_found_frame frame);
uint32_t jl_location_of_named(struct jl_recorder *recorder, const struct jitlens_frame *frame);

#endif
