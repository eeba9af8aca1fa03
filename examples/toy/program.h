/* What the parser hands to the compiler. Everything has a fixed size, to keep the example short. */
#ifndef TOY_PROGRAM_H
#define TOY_PROGRAM_H

#include "toy.h"

enum {
    TOY_MAX_FUNCTIONS = 64,
    TOY_MAX_STATEMENTS = 64,
    TOY_MAX_NESTING = 4
};

struct toy_statement {
    enum toy_operation {
        TOY_ADD,
        TOY_MULTIPLY,
        TOY_REPEAT,
        TOY_END,
        TOY_CALL
    } operation;
    uint32_t operand; /* for a call, the function's number */
    uint32_t line;
};

struct toy_function {
    char name[64], file[1024];
    uint32_t first_line, last_line; /* 0 for the host's functions */
    struct toy_statement statements[TOY_MAX_STATEMENTS];
    size_t statement_count;
    toy_entry *_Atomic entry; /* calls go through this, so they always reach the latest tier */
    struct toy_block {
        void *memory;
        size_t size;
    } baseline, optimised;
};

struct toy {
    struct jitlens_agent *agent;
    struct toy_function functions[TOY_MAX_FUNCTIONS];
    _Atomic size_t function_count;
    char error[1280];
};

bool toy_compile(struct toy *toy, struct toy_function *function, enum jitlens_tier tier);

/* Sets the error, and returns false. */
bool toy_fail(struct toy *toy, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
