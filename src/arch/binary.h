/*
 * What the command needs to read a CPU's binaries. Each CPU's folder defines it under binary/,
 * which is not part of the library.
 */
#ifndef JL_ARCH_BINARY_H
#define JL_ARCH_BINARY_H

#include "arch/cpu.h"

struct jl_plt {
    struct jl_piece code;
    uint64_t entry_size; /* as the section states it, which may be 0 */
    uint64_t got;        /* DT_PLTGOT */
    uint16_t machine;
    /* Is told of each stub, and of the slot of the GOT that it jumps through. */
    void (*add_stub)(void *context, uint64_t start, uint64_t size, uint64_t slot);
    void *context;
};

struct jl_tls_segment {
    uint64_t address, size, alignment;
};

struct jl_instruction_text {
    uint32_t size;
    bool has_target; /* it is a direct call or jump */
    uint64_t target;
    char text[256];
};

/* The types of relocation that debug data and unwind tables use. */
struct jl_data_relocations {
    uint32_t absolute_32, absolute_64, relative_32, relative_64;
};

struct jl_binary_abi {
    const struct jl_cpu *cpu;
    uint16_t compat_machine; /* of the CPU's 32-bit programs, if read_plt knows them too */
    uint32_t jump_slot, global_data, indirect_relative; /* types of relocation */
    struct jl_data_relocations data_relocations;
    void (*read_plt)(const struct jl_plt *plt);
    /* Of the first instruction. False if there is none. */
    bool (*disassemble)(struct jl_piece code, struct jl_instruction_text *instruction);

    /* These three may be NULL. Whether a function is only a jump, as some are in the vDSO. */
    bool (*is_lone_jump)(struct jl_piece function, uint64_t *target);
    /* Where a program's own thread-locals begin, from the thread pointer. */
    int64_t (*tls_offset)(struct jl_tls_segment segment);
    /* Whether [start, end) of two copies of code differs by more than a runtime's patches. */
    bool (*is_code_replaced)(const unsigned char *before, const unsigned char *after, size_t size,
                             size_t start, size_t end);
};

#define JL_DECLARE_BINARY_ABI(name) extern const struct jl_binary_abi jl_binary_abi_##name;
JL_EACH_CPU(JL_DECLARE_BINARY_ABI)

/* By ELF's number for the machine. NULL for a CPU that has no folder. */
static inline const struct jl_binary_abi *jl_binary_abi_for(uint16_t machine)
{
#define JL_BINARY_ABI_ADDRESS(name) &jl_binary_abi_##name,
    static const struct jl_binary_abi *const all[] = {JL_EACH_CPU(JL_BINARY_ABI_ADDRESS) NULL};
    const struct jl_binary_abi *const *abi = all;
    while (*abi && (*abi)->cpu->elf_machine != machine && (*abi)->compat_machine != machine)
        abi++;
    return machine ? *abi : NULL;
}

#endif
