/*
 * Where the running kernel keeps the few fields that the copier reads, from its BTF. libbpf can
 * relocate them itself, but copying and searching all types for that takes ten times as long.
 */
#ifndef JL_CAPTURE_BPF_KERNEL_LAYOUT_H
#define JL_CAPTURE_BPF_KERNEL_LAYOUT_H

#include "capture/bpf/protocol.h"
#include "support/message.h"

bool jl_read_kernel_layout(struct jl_bpf_kernel_layout *layout, struct jl_error *error);

#endif
