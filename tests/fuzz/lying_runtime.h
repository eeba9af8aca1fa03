/*
 * Walks samples through a runtime's reader, in a process whose memory is a fuzzer's input: a word
 * for each symbol, a script of samples at 64, a page of the runtime's binary, its static data, and
 * from 0x2000 generated code. harness/made_runtimes.py writes the seeds.
 */
#ifndef JL_TESTS_FUZZ_LYING_RUNTIME_H
#define JL_TESTS_FUZZ_LYING_RUNTIME_H

#include "runtimes/ops.h"

/* The list of symbols ends in NULL. */
void fuzz_runtime(const struct jl_runtime_ops *ops, const char *const *symbols, const uint8_t *data,
                  size_t size);

#endif
