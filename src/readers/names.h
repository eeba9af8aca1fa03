/* What both formats say only through names. */
#ifndef JL_READERS_NAMES_H
#define JL_READERS_NAMES_H

#include "profile/profile.h"

/* Whether it is like "[incomplete: REASON]". */
bool jl_is_mark_name(const char *name);

/* Whether it was made up for code that has none, like "[libz.so 0x1200]". */
bool jl_is_made_up_name(const char *name);

/* Finds or adds it. Events past the first 1,000 are all event 0. */
uint16_t jl_event_named(struct jl_profile *profile, const char *name, const char *unit);

void jl_set_endings_from_marks(struct jl_profile *profile);

#endif
