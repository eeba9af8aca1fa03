#include "unwind/machine.h"

const struct jl_cpu *jl_cpu_for(enum jl_arch arch)
{
    static const struct jl_cpu x86_64 = {
        .arch = JL_ARCH_X86_64,
        .sp = JL_X86_RSP,
        .fp = JL_X86_RBP,
        .return_column = JL_X86_RIP,
        .callee_saved = 1u << JL_X86_RBX | 1u << JL_X86_RBP | 0xfu << JL_X86_R12,
        .code_mask = UINT64_MAX,
    };
    static const struct jl_cpu aarch64 = {
        .arch = JL_ARCH_AARCH64,
        .sp = JL_ARM_SP,
        .fp = JL_ARM_FP,
        .return_column = JL_ARM_LR,
        .has_link_register = true,
        .callee_saved = 0x7ffu << 19, /* x19 to x29 */
#ifdef __APPLE__
        .code_mask = UINT64_MAX >> 17,
#else
        .code_mask = UINT64_MAX >> 16,
#endif
    };
    return arch == JL_ARCH_X86_64 ? &x86_64 : arch == JL_ARCH_AARCH64 ? &aarch64 : NULL;
}

bool jl_memory_read(const struct jl_memory *memory, uint64_t address, void *out, size_t size)
{
    for (size_t i = 0; i < memory->piece_count; i++) {
        const struct jl_piece *piece = &memory->pieces[i];
        if (jl_piece_holds(piece, address, size)) {
            memcpy(out, piece->bytes + (address - piece->address), size);
            return true;
        }
    }
    return memory->read && memory->read(memory->context, address, out, size);
}
