/* Writing the profile of a profiler that has stopped. */
#ifndef JL_BUILTIN_SAVING_H
#define JL_BUILTIN_SAVING_H

#include "builtin/profiler.h"

/* Leaves what the file holds until there is something to replace it. -1: see errno. */
int jl_profile_file_open(const char *path);

/* Closes the descriptor. name is for the error line. */
enum jitlens_status jl_profile_file_write(const struct jitlens_profiler *profiler,
                                          enum jitlens_format format, int descriptor,
                                          const char *name);

#endif
