/* The two things that C cannot say. Only where JL_SAMPLES is not JL_SAMPLES_NOWHERE. */
#ifndef JL_BUILTIN_CPU_H
#define JL_BUILTIN_CPU_H

#include "arch/cpu.h"
#include "builtin/platform.h"

/* Calls a function on another stack, whose top is 16-aligned. */
void jl_call_on_stack(void (*function)(void *), void *argument, void *top);

/* Calls a function with the registers of this call's own frame, from which a walk can start. */
void jl_call_with_registers(void (*function)(void *, const struct jl_registers *), void *argument);

#endif
