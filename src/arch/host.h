/* What C cannot say, for the CPU that this build runs on. Each CPU's folder has a host.c. */
#ifndef JL_ARCH_HOST_H
#define JL_ARCH_HOST_H

#include "arch/cpu.h"

/* GCC would otherwise look inside, and trust the callee to keep the vector registers. */
#if __has_attribute(noipa)
#define JL_OPAQUE_TO_CALLERS __attribute__((noipa))
#else
#define JL_OPAQUE_TO_CALLERS __attribute__((noinline))
#endif

uint64_t jl_host_read_tsc(void); /* only with JL_HOST_HAS_TSC */

/* The rest is only with JL_HOST_HAS_FOLDER and 64-bit pointers. */

/*
 * Calls a function on another stack, whose top is 16-aligned. It keeps a frame pointer, by which
 * debuggers find the way back.
 */
void jl_call_on_stack(void (*function)(void *), void *argument, void *top);

/* Calls a function with the registers of this call's own frame, from which a walk can start. */
void jl_call_with_registers(void (*function)(void *, const struct jl_registers *), void *argument);

/* context is a signal handler's third argument, on Linux, macOS, FreeBSD or NetBSD. */
void jl_registers_of_context(const void *context, struct jl_registers *registers);

#endif
