/*
 * A plan tells a sampler that copies memory where a runtime keeps stacks that the stack pointer
 * does not lead to. It is a tiny program, run at each sample. It only chooses bytes to copy, so a
 * wrong plan can make a stack incomplete but never wrong. The BPF program includes this too.
 */
#ifndef JL_CAPTURE_PLAN_H
#define JL_CAPTURE_PLAN_H

#include <linux/types.h>

/* A value is a register, by its DWARF number, or one of these. */
enum jl_plan_value {
    JL_PLAN_ZERO = 40,
    JL_PLAN_THREAD_POINTER,
    JL_PLAN_STACK_BASE, /* the high end of the thread's own stack */
    JL_PLAN_VARIABLE,   /* the first of several, which alone may be written */
    JL_PLAN_VALUE_COUNT = 64
};

/* Here "the sum" is the value `base` plus `offset`. */
enum jl_plan_operation {
    JL_PLAN_END,
    JL_PLAN_SET,           /* value = the sum */
    JL_PLAN_LOAD,          /* value = the word at the sum, or 0 if it cannot be read */
    JL_PLAN_COPY,          /* copies from value up to the sum, unless value is 0 */
    JL_PLAN_JUMP_IF_BELOW, /* goes to the step `next` if value < the sum */
};

struct jl_plan_step {
    __u8 operation, value, base, next;
    __s32 offset;
};

enum {
    JL_PLAN_MAX_STEPS = 64,
    JL_PLAN_MAX_STEPS_RUN = 512
};

struct jl_plan {
    struct jl_plan_step steps[JL_PLAN_MAX_STEPS];
};

#endif
