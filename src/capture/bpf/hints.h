/* Learns, from the addresses that walks could not read, what more to copy for a thread. */
#ifndef JL_CAPTURE_BPF_HINTS_H
#define JL_CAPTURE_BPF_HINTS_H

#include "capture/bpf/protocol.h"
#include "capture/event.h"

/* Returns whether the hints changed. Zeroed hints are those of a new thread. */
bool jl_hints_learn(struct jl_bpf_hints *hints, const struct jl_sample_event *sample,
                    uint64_t missing);

#endif
