/* The Firefox Profiler's processed format, as profile/firefox.c writes it. */
#ifndef JL_READERS_FIREFOX_H
#define JL_READERS_FIREFOX_H

#include "profile/profile.h"
#include "support/message.h"

/* Adds to an empty profile. The error does not name the file. */
bool jl_read_firefox(const char *json, struct jl_profile *profile, struct jl_error *error);

#endif
