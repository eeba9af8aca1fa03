/* A perf.data or a replay file as a profile. */
#ifndef JL_SESSION_IMPORT_H
#define JL_SESSION_IMPORT_H

#include "session/session.h"

/* Prints what it has to warn of. options may be NULL. Returns NULL on failure. */
struct jl_profile *jl_import_profile(const char *path, const struct jl_session_options *options,
                                     struct jl_error *error);

#endif
