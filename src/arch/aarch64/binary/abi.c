#include <elf.h>

#include "arch/aarch64/binary/disassembly.h"
#include "arch/aarch64/binary/patches.h"
#include "base/array.h"
#include "base/cursor.h"

/* A stub is "[bti c;] adrp x16, page; ldr x17, [x16, offset]; ...; br x17". */
static void read_plt(const struct jl_plt *plt)
{
    struct jl_piece code = plt->code;
    const uint32_t bti_c = 0xd503245f, br_x17 = 0xd61f0220;
    struct jl_cursor section = jl_cursor_over(code.bytes, code.size);
    uint64_t start = 0, slot = 0;
    for (uint32_t word, previous = 0; jl_take_u32(&section, &word); previous = word) {
        uint64_t address = code.address + section.position - sizeof word;
        if ((word & 0x9f00001f) == 0x90000010) {
            uint64_t pages = (word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3), sign = 1 << 20;
            slot = ((address >> 12) + (pages ^ sign) - sign) << 12;
            start = previous == bti_c ? address - sizeof word : address;
        } else if ((word & 0xffc003ff) == 0xf9400211) {
            slot += (word >> 10 & 0xfff) * sizeof slot;
        } else if (word == br_x17) {
            plt->add_stub(plt->context, start, address + sizeof word - start, slot);
        }
    }
}

/* The program's block follows two words at the thread pointer, but for its alignment. */
static int64_t tls_offset(struct jl_tls_segment segment)
{
    const uint64_t control_size = 16;
    uint64_t padding = (segment.address - control_size) & (JL_MAX(segment.alignment, 1) - 1);
    return (int64_t)(control_size + padding);
}

const struct jl_binary_abi jl_binary_abi_aarch64 = {
    .cpu = &jl_cpu_aarch64,
    .jump_slot = R_AARCH64_JUMP_SLOT,
    .global_data = R_AARCH64_GLOB_DAT,
    .indirect_relative = R_AARCH64_IRELATIVE,
    .data_relocations = {R_AARCH64_ABS32, R_AARCH64_ABS64, R_AARCH64_PREL32, R_AARCH64_PREL64},
    .read_plt = read_plt,
    .disassemble = jl_arm_disassemble,
    .tls_offset = tls_offset,
    .is_code_replaced = jl_arm_is_code_replaced,
};
