/*
 * A recipe tells a sampler that copies memory where a runtime keeps stacks that the stack pointer
 * does not lead to. It is a tiny program, run at each sample. It only chooses bytes to copy, so a
 * wrong recipe can make a stack incomplete but never wrong. The BPF program includes this too.
 */
#ifndef JL_CAPTURE_RECIPE_H
#define JL_CAPTURE_RECIPE_H

#include <linux/types.h>

/* A value is a register, by its DWARF number, or one of these. */
enum jl_recipe_value {
    JL_RECIPE_ZERO = 40,
    JL_RECIPE_THREAD_POINTER,
    JL_RECIPE_STACK_BASE, /* the high end of the thread's own stack */
    JL_RECIPE_VARIABLE,   /* the first of several, which alone may be written */
    JL_RECIPE_VALUE_COUNT = 64
};

/* Here "the sum" is the value `base` plus `offset`. */
enum jl_recipe_operation {
    JL_RECIPE_END,
    JL_RECIPE_SET,           /* value = the sum */
    JL_RECIPE_LOAD,          /* value = the word at the sum, or 0 if it cannot be read */
    JL_RECIPE_COPY,          /* copies from value up to the sum, unless value is 0 */
    JL_RECIPE_JUMP_IF_BELOW, /* goes to the step `next` if value < the sum */
};

struct jl_recipe_step {
    __u8 operation, value, base, next;
    __s32 offset;
};

enum {
    JL_RECIPE_MOST_STEPS = 64,
    JL_RECIPE_MOST_STEPS_RUN = 512
};

struct jl_recipe {
    struct jl_recipe_step steps[JL_RECIPE_MOST_STEPS];
};

#endif
