/*
 * Finds the caller of V8's builtins on AArch64. Many have no frame on their fast paths, and the
 * stack does not show whether the link register is still the return address. The code ahead does:
 * it saves that register, loads it, or leaves by it.
 */
#ifndef JL_RUNTIMES_NODE_AARCH64_LOOK_AHEAD_H
#define JL_RUNTIMES_NODE_AARCH64_LOOK_AHEAD_H

#include "arch/aarch64/effect.h"
#include "runtimes/node/cpu.h"

enum {
    JL_V8_ARM_STEP = 4 /* the size of an instruction */
};

/* `read` is as a host's read_code. False if the code does not tell. */
bool jl_v8_arm_look_ahead(size_t (*read)(void *context, uint64_t address, void *out, size_t size),
                          void *context, uint64_t address, bool is_return,
                          struct jl_v8_caller *caller);

#endif
