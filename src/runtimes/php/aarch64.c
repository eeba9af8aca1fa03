/* The code of OPcache's JIT on AArch64. */
#include "runtimes/php/cpu.h"

/* An address is built in a register by instructions that follow each other. */
struct built_constant {
    uint64_t value;
    unsigned number; /* of the register */
    bool is_begun;
};

/* Takes the next instruction. True if that has set a register to a constant, or added a part. */
static bool follow_constant(struct built_constant *built, uint64_t address, uint32_t word,
                            uint64_t *value)
{
    unsigned number = word & 31, shift = (word >> 21 & 3) * 16;
    uint64_t part = (uint64_t)(word >> 5 & 0xffff) << shift;
    bool goes_on = built->is_begun && built->number == number;
    built->is_begun = false;
    if ((word & 0x7f800000) == 0x52800000) { /* movz */
        *value = part;
    } else if ((word & 0x7f800000) == 0x72800000 && goes_on) { /* movk */
        *value = (built->value & ~(UINT64_C(0xffff) << shift)) | part;
    } else if ((word & 0x1f000000) == 0x10000000) { /* adr, adrp */
        uint64_t sign = 1 << 20, scale = word >> 31 ? 12 : 0;
        uint64_t distance = (((word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3)) ^ sign) - sign;
        *value = ((address >> scale) + distance) << scale;
    } else if ((word & 0xffc00000) == 0x91000000 && goes_on &&
               (word >> 5 & 31) == number) { /* add */
        *value = built->value + (word >> 10 & 0xfff);
    } else {
        return false;
    }
    *built = (struct built_constant){*value, number, true};
    return true;
}

static uint64_t last_opline_in(const struct jl_piece *code, const struct jl_php_function *function)
{
    struct built_constant built = {0};
    uint64_t last = 0, value;
    for (size_t at = -code->address % sizeof(uint32_t); at + sizeof(uint32_t) <= code->size;
         at += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, code->bytes + at, sizeof word);
        if (follow_constant(&built, code->address + at, word, &value) &&
            jl_php_has_opline(function, value))
            last = value;
    }
    return last;
}

const struct jl_php_cpu jl_php_aarch64 = {27, 28, .padding = 32, last_opline_in};
