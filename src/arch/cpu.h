/* A CPU and its registers, for code that names no CPU. Registers go by their DWARF numbers. */
#ifndef JL_ARCH_CPU_H
#define JL_ARCH_CPU_H

#include "arch/cpu_table.h"
#include "base/memory.h"
#include "base/terms.h"

enum {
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

#define JL_DECLARE_CPU(name) extern const struct jl_cpu jl_cpu_##name;
JL_EACH_CPU(JL_DECLARE_CPU)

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

#endif
