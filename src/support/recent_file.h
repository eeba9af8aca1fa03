/*
 * A mapped file changes under us when it is written over. That mostly happens to what was written
 * lately, such as the output of a build, so those files are copied and only the others are mapped.
 */
#ifndef JL_SUPPORT_RECENT_FILE_H
#define JL_SUPPORT_RECENT_FILE_H

#include "support/file_bytes.h"

/* Reads a whole file into memory. False if it is old, large or unreadable. Leaves fd open. */
bool jl_copy_recent_file(int fd, struct jl_file_bytes *copy);

#endif
