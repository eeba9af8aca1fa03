/* Demangling, in every language. */
#include "fuzz.h"
#include "support/must.h"
#include "symbols/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *name = jl_must_alloc(size + 1, 1);
    memcpy(name, data, size);
    struct jl_arena arena = {0};
    fuzz_read_text(jl_readable_name_in(&arena, name, JL_LANGUAGE_ADA | JL_LANGUAGE_HASKELL, ""));
    jl_arena_deinit(&arena);
    free(name);
    return 0;
}
