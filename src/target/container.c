#include "target/container.h"

#include <stdlib.h>

#include "base/text.h"
#include "support/proc_files.h"

/* Podman and CRI-O name the cgroup of a container's monitor after the container. */
static bool is_of_monitor(const char *cgroups, const char *id)
{
    static const char prefix[] = "conmon-";
    return (size_t)(id - cgroups) >= strlen(prefix) && jl_starts_with(id - strlen(prefix), prefix);
}

/* Docker, containerd, CRI-O and Podman name a cgroup ID or, under systemd, RUNTIME-ID.scope. */
struct jl_container_id jl_container_of_cgroups(const char *cgroups)
{
    struct jl_container_id id = {""};
    for (const char *at = cgroups; *at;) {
        size_t digits = strspn(at, "0123456789abcdef");
        const char *end = at + digits;
        if (digits == JL_CONTAINER_ID_DIGITS && !is_of_monitor(cgroups, at) &&
            (!*end || *end == '/' || *end == '\n' || jl_starts_with(end, ".scope")))
            memcpy(id.text, at, digits);
        at = digits ? end : at + 1;
    }
    return id;
}

void jl_container_refresh(struct jl_container_id *id, uint32_t pid)
{
    size_t size;
    char *cgroups = jl_read_proc_file(pid, "cgroup", &size);
    struct jl_container_id found = jl_container_of_cgroups(cgroups ? cgroups : "");
    if (*found.text)
        *id = found;
    free(cgroups);
}
