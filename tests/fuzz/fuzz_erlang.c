/* Erlang's reader, on a process that lies. */
#include "fuzz.h"
#include "lying_runtime.h"
#include "runtimes/erlang/stack.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const symbols[] = {"beam_normal_exit", "erts_frame_layout",
                                          "erts_atom_table", NULL};
    fuzz_runtime(&jl_erlang_ops, symbols, data, size);
    return 0;
}
