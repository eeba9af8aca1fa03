/* What the libFuzzer targets share. tests/extended/test_fuzz.py builds, seeds and runs them. */
#ifndef JL_TESTS_FUZZ_H
#define JL_TESTS_FUZZ_H

#include <stdint.h>
#include <stdlib.h>

#include "base/cursor.h"
#include "unwind/rule.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define FUZZ_CHECK(condition) ((condition) ? (void)0 : abort())

/* A folder of this process's own, which is removed when it exits. */
const char *fuzz_folder(void);

/* Makes a file there hold these bytes, and returns its path. Every call must give the same name. */
const char *fuzz_file(const char *name, const uint8_t *data, size_t size);

/* These read all that they are given, for the sanitizer to check. Text may be NULL. */
void fuzz_read_bytes(const void *bytes, size_t size);
void fuzz_read_text(const char *text);

/* Steps by a rule, with every register pointing into a stack that holds these bytes. */
void fuzz_step(const struct jl_cpu *cpu, const struct jl_rule *rule, struct jl_cursor stack);

#endif
