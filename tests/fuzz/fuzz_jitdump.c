#include "generated_code.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_generated_code("jit-1.dump", data, size);
    return 0;
}
