#include "runtimes/node/wasm_cpu.h"

/* A stripped V8 still exports its getters, which begin "[bti c;] adrp x0, page; ldr x0, [x0,
 * offset]". */
static uint64_t global_of_getter(const struct jl_runtime_host *host, uint64_t getter)
{
    const uint64_t sign = 1 << 20;
    uint32_t code[6];
    if (host->read_code(host->context, getter, code, sizeof code) != sizeof code)
        return 0;
    uint64_t page = 0;
    for (size_t i = 0; i < JL_COUNT_OF(code); i++) {
        uint64_t pages = (code[i] >> 5 & 0x7ffff) << 2 | (code[i] >> 29 & 3);
        if ((code[i] & 0x9f00001f) == 0x90000000)
            page = (((getter + i * sizeof *code) >> 12) + (pages ^ sign) - sign) << 12;
        else if (page && (code[i] & 0xffc003ff) == 0xf9400000)
            return page + (code[i] >> 10 & 0xfff) * sizeof page;
    }
    return 0;
}

const struct jl_wasm_cpu jl_wasm_aarch64 = {global_of_getter};
