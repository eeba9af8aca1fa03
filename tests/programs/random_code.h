/* Seeded random programs, with every shape of frame that generated code is known to have. */
#ifndef JL_TESTS_RANDOM_CODE_H
#define JL_TESTS_RANDOM_CODE_H

#include "unwind/code_source.h"

enum {
    CODE_SIZE = 256 * 1024,
    MOST_PIECES = 256,
    DECOY_COUNT = 64
};

struct program {
    unsigned char *code; /* CODE_SIZE bytes that the caller provides */
    size_t size;
    uint64_t entry;
    struct jl_range pieces[MOST_PIECES]; /* as a perf map would list them */
    size_t piece_count;
    /* Real return addresses of the program, which it copies into its locals. */
    uint64_t decoys[DECOY_COUNT];
};

/* The program may never return, and keeps to the stack and its own bytes. */
void generate_program(struct program *made, uint64_t seed);

#endif
