/* Julia's reader, on a process that lies. */
#include "fuzz.h"
#include "lying_runtime.h"
#include "runtimes/julia/frames.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const symbols[] = {NULL};
    fuzz_runtime(&jl_julia_ops, symbols, data, size);
    return 0;
}
