/*
 * The JVM does not record the steps of a prologue, where epilogues are, or what is pushed for a
 * moment, and the link register may hold the return address or a stale one. So the code is run on
 * from the sample's registers, along any path, to a point at which its caller is plain.
 */
#ifndef JL_RUNTIMES_HOTSPOT_AARCH64_EXITS_H
#define JL_RUNTIMES_HOTSPOT_AARCH64_EXITS_H

#include "runtimes/hotspot/stack.h"

struct jl_arm_exit {
    struct jl_java_frame caller;
    struct jl_registers preserved; /* for a native caller */
    bool is_from_whole_frame;      /* the frame record at its top gave the caller */
};

/* For the walk's newest frame. Nothing has checked that the caller is real. */
bool jl_arm_find_exit(struct jl_java_stack *stack, const struct jl_jvm_site *site,
                      struct jl_arm_exit *found);

#endif
