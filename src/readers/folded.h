/* Folded stacks, as profile/folded.c writes them. */
#ifndef JL_READERS_FOLDED_H
#define JL_READERS_FOLDED_H

#include "profile/profile.h"
#include "support/message.h"

/* Takes the first 64 KiB or so of a file. */
bool jl_begins_like_folded(const char *text);

/* Adds to an empty profile, and spoils the text. The error does not name the file. */
bool jl_read_folded(char *text, struct jl_profile *profile, struct jl_error *error);

#endif
