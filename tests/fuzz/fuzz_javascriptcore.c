/* JavaScriptCore's reader, on a process that lies. */
#include "fuzz.h"
#include "lying_runtime.h"
#include "runtimes/javascriptcore/frames.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const symbols[] = {NULL};
    fuzz_runtime(&jl_jsc_ops, symbols, data, size);
    return 0;
}
