/* Drives a reader of heap frames over a lying process. */
#ifndef JL_TESTS_FUZZ_SCRIPT_READER_H
#define JL_TESTS_FUZZ_SCRIPT_READER_H

#include "lying_process.h"

enum {
    SCRIPT_WALK_FRAMES = 6
};

/* The walk that the reader is given. Each frame has these registers, but its own pc and sp. */
struct script_sample {
    struct jl_frame frames[SCRIPT_WALK_FRAMES];
    struct jl_registers registers;
};

/* Attaches, plans, and takes the sample three times. The process's last words are the lies. */
void fuzz_script_reader(const struct jl_runtime_ops *ops, struct jl_runtime_host *host,
                        const struct script_sample *sample);

/* For a host's read_code. */
size_t read_lying_code(void *context, uint64_t address, void *out, size_t size);

#endif
