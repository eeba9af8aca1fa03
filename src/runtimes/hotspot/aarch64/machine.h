/* What the JVM's AArch64 instructions do to a sample's registers and stack. */
#ifndef JL_RUNTIMES_HOTSPOT_AARCH64_MACHINE_H
#define JL_RUNTIMES_HOTSPOT_AARCH64_MACHINE_H

#include "arch/aarch64/registers.h"

/* A word of the stack is read only if it is needed, since most that code loads are not. */
struct jl_arm_word {
    enum {
        JL_ARM_WORD_UNKNOWN,
        JL_ARM_WORD_NUMBER,
        JL_ARM_WORD_ON_STACK, /* the number is its address */
        JL_ARM_WORD_IN_CODE   /* somewhere near, as for a computed jump */
    } kind;
    uint64_t number;
};

struct jl_arm_stores {
    struct jl_arm_stored_word {
        uint64_t address;
        struct jl_arm_word word;
    } items[128];
};

/* A copy can be run on later. Copies share the stores, of which each has the first few. */
struct jl_arm_machine {
    struct jl_arm_word registers[JL_REGISTER_COUNT];
    const struct jl_memory *memory;
    struct jl_arm_stores *stores;
    size_t store_count;
};

void jl_arm_machine_init(struct jl_arm_machine *machine, const struct jl_registers *registers,
                         const struct jl_memory *memory, struct jl_arm_stores *stores);

/* For an instruction that does not branch. False if there is no room for what it stores. */
bool jl_arm_machine_run(struct jl_arm_machine *machine, uint32_t instruction);
void jl_arm_machine_call(struct jl_arm_machine *machine);

struct jl_arm_word jl_arm_machine_load(const struct jl_arm_machine *machine, uint64_t address);
/* A register as a number, or as not known. */
struct jl_arm_word jl_arm_machine_read(const struct jl_arm_machine *machine, unsigned number);

#endif
