/* The code of OPcache's JIT on x86-64. */
#include "arch/x86_64/registers.h"
#include "runtimes/php/cpu.h"

/* A low address has only four bytes in the code. */
static uint64_t last_opline_in(const struct jl_piece *code, const struct jl_php_function *function)
{
    uint64_t start = function->oplines.start;
    for (size_t end = code->size; end >= 4; end--) {
        uint32_t low_half;
        memcpy(&low_half, code->bytes + end - sizeof low_half, sizeof low_half);
        uint64_t opline = start + (uint32_t)(low_half - start);
        if (jl_php_has_opline(function, opline))
            return opline;
    }
    return 0;
}

const struct jl_php_cpu jl_php_x86_64 = {JL_X86_R14, JL_X86_R15, .padding = 16, last_opline_in};
