/* Writing a file so that a failure leaves the old one: a draft beside it is renamed when whole. */
#ifndef JL_SUPPORT_REPLACE_H
#define JL_SUPPORT_REPLACE_H

#include "support/message.h"

struct jl_replacement {
    char *path;  /* with symbolic links resolved */
    char *draft; /* NULL once it is in place */
    int fd;      /* the draft, open for writing */
};

/* Fails if path is there and is not a regular file that the user may write. */
bool jl_replacement_begin(struct jl_replacement *replacement, const char *path,
                          struct jl_error *error);
bool jl_replacement_commit(struct jl_replacement *replacement, struct jl_error *error);

/* Closes the file, and removes it if it is still a draft. */
void jl_replacement_end(struct jl_replacement *replacement);

/* Whether both paths lead to one file, so that writing one would destroy the other. */
bool jl_is_same_file(const char *first, const char *second);

#endif
