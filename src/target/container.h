/* Which container a live process is in. */
#ifndef JL_TARGET_CONTAINER_H
#define JL_TARGET_CONTAINER_H

#include <stdint.h>

enum {
    JL_CONTAINER_ID_DIGITS = 64
};

struct jl_container_id {
    char text[JL_CONTAINER_ID_DIGITS + 1]; /* empty outside a container */
};

/* From the text of /proc/PID/cgroup. Of nested containers it gives the innermost. */
struct jl_container_id jl_container_of_cgroups(const char *cgroups);

/* Leaves id as it is if none is found: a process that is ending may have left its cgroups. */
void jl_container_refresh(struct jl_container_id *id, uint32_t pid);

#endif
