/* The BPF objects that the build embeds. */
#ifndef JL_SUPPORT_BPF_OBJECT_H
#define JL_SUPPORT_BPF_OBJECT_H

#include <bpf/libbpf.h>

#include "support/message.h"

struct jl_bpf_bytes {
    const unsigned char *bytes;
    size_t size;
};

/* Returns NULL on failure, as when this process has not the privilege to load it. */
struct bpf_object *jl_bpf_open(const struct jl_bpf_bytes *embedded, struct jl_error *error);

/* Maps an array of a loaded object, for munmap to undo. Returns NULL and sets errno on failure. */
void *jl_bpf_share_map(const struct bpf_object *object, const char *name, size_t size);

#endif
