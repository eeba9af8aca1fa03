/* Files that a process made itself, as against older files of the same name. */
#ifndef JL_RUNTIMES_OWN_FILE_H
#define JL_RUNTIMES_OWN_FILE_H

#include "target/jit_file.h"

/* Fails for a file that was there before the process. Frees the path. */
bool jl_own_file_open(struct jl_jit_file *file, const struct jl_identity *identity,
                      struct jl_host *host, char *path);

/* Removes a file that the process made, in the folder of another of its files. */
void jl_own_file_remove_beside(const struct jl_jit_file *file, const struct jl_identity *identity,
                               const char *name);

#endif
