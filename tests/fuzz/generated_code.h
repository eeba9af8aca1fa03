/* For the targets of perf maps and jitdumps: reads the file as a recording does. */
#ifndef JL_TESTS_FUZZ_GENERATED_CODE_H
#define JL_TESTS_FUZZ_GENERATED_CODE_H

#include "fuzz.h"

/* The file is of process 1. The reader first sees half of it, as if it were still being written. */
void fuzz_generated_code(const char *file_name, const uint8_t *data, size_t size);

#endif
