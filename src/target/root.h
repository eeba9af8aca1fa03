/*
 * The file system as a process sees it. A target chooses the paths that are opened here and may be
 * hostile, so no path leads out of its root, and nothing but a regular file is ever opened.
 * A NULL root is the recorder's own.
 */
#ifndef JL_TARGET_ROOT_H
#define JL_TARGET_ROOT_H

#include <sys/stat.h>

#include "target/host.h"

/*
 * Finds the root of a live process, and holds it and its mounts, so that they outlast the process.
 * Returns false if the process is gone or may not be looked at.
 */
bool jl_root_of_process(struct jl_host *host, uint32_t pid, struct jl_root **root);
struct jl_root *jl_root_retain(struct jl_root *root);
void jl_root_release(struct jl_root *root);

enum jl_last_link {
    JL_FOLLOW_LAST_LINK,
    JL_REFUSE_LAST_LINK
};

/* Opens a regular file for reading. Returns -1 with errno set, to EINVAL for any other kind. */
int jl_root_open(const struct jl_root *root, const char *path, enum jl_last_link last_link,
                 struct stat *status);

/* Finds a socket, to be reached through /proc/self/fd. EINVAL for any other kind of file. */
int jl_root_open_socket(const struct jl_root *root, const char *path);

/* Removes path if it still names the file that status describes. */
void jl_root_remove(const struct jl_root *root, const char *path, const struct stat *status);

/* Opens again, with other flags, the very file that a descriptor refers to. */
int jl_reopen(int fd, int flags);

#endif
