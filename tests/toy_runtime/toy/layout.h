/* The toy interpreter's data, as it lies in the interpreter's memory. */
#ifndef TOY_LAYOUT_H
#define TOY_LAYOUT_H

#include <stdint.h>

enum {
    TOY_NAME_SIZE = 32,
    TOY_PATH_SIZE = 512,
    TOY_MAX_INSTRUCTIONS = 128,
    TOY_MAX_FRAMES = 1 << 16,
};

struct toy_instruction {
    char operation[TOY_NAME_SIZE], operand[TOY_NAME_SIZE];
    uint32_t line;
};

struct toy_frame {
    uint64_t native_sp;             /* of the call of toy_eval that runs it */
    uint32_t function, instruction; /* a function is known by the index of its "def" */
};

/* It is on the heap, and the thread-local toy_stack points to it. */
struct toy_stack {
    uint64_t end; /* the address past the innermost frame */
    struct toy_frame frames[TOY_MAX_FRAMES];
};

/* The global toy_vm, which does not change once toy_eval has been called. */
struct toy_vm {
    uint64_t stack;
    char file[TOY_PATH_SIZE];
    uint32_t instruction_count;
    struct toy_instruction instructions[TOY_MAX_INSTRUCTIONS];
};

#endif
