/* Who a process is, as far as finding and trusting its files goes. */
#ifndef JL_TARGET_IDENTITY_H
#define JL_TARGET_IDENTITY_H

#include "target/container.h"
#include "target/root.h"

struct jl_identity {
    uint32_t pid;
    uint32_t own_pid; /* in its innermost pid namespace */
    uint32_t user;
    bool is_user_known;
    uint64_t start_time; /* 0 if not known */
    struct jl_root *root;
    struct jl_container_id container; /* as at its start or its last exec */
};

/* Reads it again from /proc. What cannot be read, as after the process has gone, stays as it is. */
void jl_identity_refresh(struct jl_identity *identity, struct jl_host *host);

/* When a live process began, on the clock of events; 0 if that cannot be read. */
uint64_t jl_live_start_time(uint32_t pid);

/* Whether a file was last written before the process began, and so by another with its pid. */
bool jl_is_older_than_process(const struct jl_host *host, const struct jl_identity *identity,
                              const struct stat *file);

/*
 * Opens a map or dump that the process wrote. It is looked for at path, after the user's JIT
 * directories. In a live recording it must be a plain file of the process's own user, or of root.
 * Returns -1 if there is none, with a warning if one was refused. The caller frees *found_path.
 */
int jl_identity_open_jit_file(const struct jl_identity *identity, struct jl_host *host,
                              const char *path, char **found_path, struct stat *status);

/* As jl_root_open. A relative path starts at the working directory, so needs a live process. */
int jl_identity_open_file(const struct jl_identity *identity, const char *path,
                          struct stat *status);

/* Such a file of up to a few megabytes, with a NUL added; or NULL. The caller frees it. */
char *jl_identity_read_file(const struct jl_identity *identity, const char *path, size_t *size);

#endif
