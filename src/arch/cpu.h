/* A CPU and its registers, for code that names no CPU. Registers go by their DWARF numbers. */
#ifndef JL_ARCH_CPU_H
#define JL_ARCH_CPU_H

#include "arch/cpu_table.h"
#include "base/memory.h"
#include "base/terms.h"

enum {
    JL_REGISTER_COUNT = 32
};

/* Linux's return from a signal handler. Its frame holds general registers, then sp, then the pc. */
struct jl_signal_return {
    unsigned char code[12]; /* loads the number of rt_sigreturn, and makes the system call */
    uint8_t code_size;
    int32_t first_slot;   /* from sp */
    const uint8_t *order; /* of the registers in the frame; NULL: by number */
    uint8_t register_count;
};

/* How a linker's stub for a function in another image ends. */
struct jl_stub_jump {
    unsigned char start[4]; /* of the jump's instruction */
    uint8_t start_size;
    uint8_t max_instructions; /* in a stub, with the jump */
};

struct jl_effect;

struct jl_cpu {
    enum jl_arch arch;
    const char *title; /* for people */
    uint16_t elf_machine;

    uint8_t sp, fp;
    uint8_t return_column;  /* the register that CFI calls the return address */
    uint8_t register_count; /* of general registers, with sp */
    bool has_link_register; /* a call leaves the return address in return_column, and pushes nothing
                             */
    bool can_sign_returns;
    uint32_t callee_saved; /* a bit for each register that a call preserves */
    uint64_t code_mask;    /* clears the pointer authentication bits of a return address */

    uint8_t instruction_alignment, max_call_size;
    struct jl_effect (*effect_of)(const unsigned char *code,
                                  size_t size); /* size: what is readable */
    /*
     * The offset of the next epilogue at or after `from`, or size if there is none. With a link
     * register that is where the frame record is loaded; without, it is the return just after.
     */
    uint32_t (*find_epilogue)(const unsigned char *code, uint32_t from, uint32_t size);
    struct jl_stub_jump stub_jump;
    struct jl_signal_return signal_return;
};

#define JL_DECLARE_CPU(name) extern const struct jl_cpu jl_cpu_##name;
JL_EACH_CPU(JL_DECLARE_CPU)

/* These give NULL for a CPU that has no folder. */
const struct jl_cpu *jl_cpu_for(enum jl_arch arch);
const struct jl_cpu *jl_cpu_for_elf(uint32_t machine);

/* Whether the last bytes of this code can be read as a call. */
bool jl_ends_with_call(const struct jl_cpu *cpu, const unsigned char *code, size_t size);

/* From sp to the CFA at a function's first instruction. */
static inline int32_t jl_cpu_entry_frame_size(const struct jl_cpu *cpu)
{
    return cpu->has_link_register ? 0 : 8;
}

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
