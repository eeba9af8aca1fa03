#include "support/bpf_object.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "support/capabilities.h"

struct bpf_object *jl_bpf_open(const struct jl_bpf_bytes *embedded, struct jl_error *error)
{
    if (!jl_may_load_bpf()) {
        jl_error_set(error, "BPF needs root, or CAP_BPF and CAP_PERFMON where "
                            "kernel.perf_event_paranoid is at most 2");
        return NULL;
    }
    if (!getenv("JITLENS_BPF_LOG"))
        libbpf_set_print(NULL);
    struct bpf_object *object = bpf_object__open_mem(embedded->bytes, embedded->size, NULL);
    if (!object)
        jl_error_set(error, "libbpf cannot read the BPF program: %s", strerror(errno));
    return object;
}

void *jl_bpf_share_map(const struct bpf_object *object, const char *name, size_t size)
{
    void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
                        bpf_object__find_map_fd_by_name(object, name), 0);
    return shared == MAP_FAILED ? NULL : shared;
}
