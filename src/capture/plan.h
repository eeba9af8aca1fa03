/*
 * A plan tells a sampler that copies memory where a runtime keeps stacks and frames that the stack
 * pointer does not lead to. It is a tiny program, run at each sample. It only chooses bytes to
 * copy, so a wrong plan can make a stack incomplete but never wrong. A sample has room for a few
 * large copies, and for many small notes. The BPF program includes this too.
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
    JL_PLAN_SET,       /* value = the sum */
    JL_PLAN_ADD,       /* value += the sum */
    JL_PLAN_SUBTRACT,  /* value -= the value `base` times offset */
    JL_PLAN_AND,       /* value = the value `base` & offset */
    JL_PLAN_LOAD,      /* value = the word at the sum, or 0 if it cannot be read */
    JL_PLAN_PICK,      /* value = the word at offset in the last note, or 0 if that failed */
    JL_PLAN_MIX,       /* value = a hash of itself and the last note's address and first words */
    JL_PLAN_COPY,      /* copies from value up to the sum, unless value is 0 */
    JL_PLAN_NOTE,      /* copies value + size bytes from the sum on, all or none */
    JL_PLAN_END_STACK, /* the stack in use ends at the sum, and the plan copies any others */
    JL_PLAN_JUMP_IF_BELOW, /* goes to the step `next` if value < the sum */
    JL_PLAN_JUMP_IF_EQUAL,
    JL_PLAN_JUMP_IF_SEEN, /* if this process has lately come to such a step with the same value */
    JL_PLAN_JUMP_IF_REPEATED, /* the same within this sample; both may forget */
};

struct jl_plan_step {
    __u8 operation, value, base, next;
    __u32 size;
    __s64 offset;
};

enum {
    JL_PLAN_MAX_STEPS = 240, /* room for two runtimes; a step's number is one byte */
    JL_PLAN_MAX_STEPS_RUN = 1 << 16,
    JL_PLAN_MAX_NOTE = 16 << 10,
    JL_PLAN_MAX_NOTES = 8192,
    JL_PLAN_MAX_NOTED_BYTES = 448 << 10, /* in one sample */
    JL_PLAN_MAX_MIXED_WORDS = 16
};

struct jl_plan {
    struct jl_plan_step steps[JL_PLAN_MAX_STEPS];
    __u64 can_end_stack; /* so it runs before the stack is copied, and not after */
};

#endif
