/* What the unwinder is given: registers, and a way to read memory. It does no I/O of its own. */
#ifndef JL_UNWIND_MACHINE_H
#define JL_UNWIND_MACHINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/terms.h"

/* Registers go by their DWARF numbers. */
enum {
    JL_X86_RAX,
    JL_X86_RDX,
    JL_X86_RCX,
    JL_X86_RBX,
    JL_X86_RSI,
    JL_X86_RDI,
    JL_X86_RBP,
    JL_X86_RSP,
    JL_X86_R8,
    JL_X86_R9,
    JL_X86_R10,
    JL_X86_R11,
    JL_X86_R12,
    JL_X86_R13,
    JL_X86_R14,
    JL_X86_R15,
    JL_X86_RIP
};
enum {
    JL_ARM_FP = 29,
    JL_ARM_LR = 30,
    JL_ARM_SP = 31,
    JL_REGISTER_COUNT = 32
};

struct jl_cpu {
    enum jl_arch arch;
    uint8_t sp, fp;
    uint8_t return_column; /* the register that CFI calls the return address */
    bool
        has_link_register; /* a call leaves the return address in return_column, not on the stack */
    uint32_t callee_saved; /* a bit for each register that a call preserves */
    uint64_t code_mask;    /* clears the pointer authentication bits of a return address */
};

const struct jl_cpu *jl_cpu_for(enum jl_arch arch); /* NULL for an unknown one */

/* A return address lies after its call, perhaps in the next function. */
struct jl_pc {
    uint64_t address;
    bool is_return;
};

static inline uint64_t jl_pc_for_lookup(struct jl_pc pc)
{
    return pc.address - pc.is_return;
}

struct jl_registers {
    struct jl_pc pc;
    uint32_t known; /* a bit for each entry of value that is known */
    bool is_i386;   /* of a 32-bit x86 program: none is known, but value holds esp and ebp */
    uint64_t value[JL_REGISTER_COUNT];
};

static inline bool jl_register_known(const struct jl_registers *registers, unsigned number)
{
    return registers->known >> number & 1;
}

static inline void jl_register_set(struct jl_registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= UINT32_C(1) << number;
}

struct jl_piece {
    uint64_t address;
    size_t size;
    const unsigned char *bytes;
};

/* A sparse snapshot, a reader for whatever the snapshot lacks, or both. */
struct jl_memory {
    const struct jl_piece *pieces; /* the one that holds the stack pointer comes first */
    size_t piece_count;
    bool (*read)(void *context, uint64_t address, void *out, size_t size); /* all or nothing */
    void *context;
};

bool jl_memory_read(const struct jl_memory *memory, uint64_t address, void *out, size_t size);

static inline bool jl_piece_holds(const struct jl_piece *piece, uint64_t address, size_t size)
{
    return size <= piece->size && address - piece->address <= piece->size - size;
}

static inline bool jl_memory_word(const struct jl_memory *memory, uint64_t address, uint64_t *out)
{
    if (memory->piece_count && jl_piece_holds(memory->pieces, address, sizeof *out)) {
        memcpy(out, memory->pieces->bytes + (address - memory->pieces->address), sizeof *out);
        return true;
    }
    return jl_memory_read(memory, address, out, sizeof *out);
}

#endif
