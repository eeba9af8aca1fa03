/* The input is a module's bytes, and also the two tables of one function's inlined calls. */
#include "fuzz.h"
#include "runtimes/node/wasm_inlining.h"
#include "runtimes/node/wasm_names.h"

enum {
    MODULE = 0x10000,
    CODE_SIZE = 256
};

static bool read_memory(void *context, uint64_t address, void *out, size_t size)
{
    return jl_memory_read(&(struct jl_memory){context, 1}, address, out, size);
}

static void fuzz_names(struct jl_piece module)
{
    struct jl_runtime_host host = {.context = &module, .read = read_memory};
    struct jl_wasm_names names = {0};
    if (jl_wasm_names_read(&names, &host, (struct jl_range){MODULE, MODULE + module.size}))
        FUZZ_CHECK(jl_wasm_names_are_current(&names, &host));
    for (uint32_t index = 0; index < 8; index++) {
        char *name = jl_wasm_function_name(&names, index);
        fuzz_read_text(name);
        free(name);
    }
    jl_wasm_names_deinit(&names);
}

static void fuzz_inlining(struct jl_piece calls, struct jl_piece positions)
{
    static struct jl_frame_description description;
    struct jl_wasm_inlining inlining = {0};
    struct jl_v8_layout layout = {.position_flag_bits = 1};
    jl_wasm_inlining_decode(&inlining, &layout, positions, calls, CODE_SIZE);
    for (uint32_t offset = 0; offset < CODE_SIZE; offset += 16) {
        description.place_count = 1;
        jl_wasm_add_inlined_places(&inlining, offset, &description);
        FUZZ_CHECK(description.place_count <= 1 + inlining.calls.count);
    }
    jl_wasm_inlining_deinit(&inlining);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_names((struct jl_piece){MODULE, size, data});
    if (size && data[0] < size)
        fuzz_inlining((struct jl_piece){0, data[0], data + 1},
                      (struct jl_piece){0, size - 1 - data[0], data + 1 + data[0]});
    return 0;
}
