/* An AArch64 instruction, as far as it moves addresses between registers and memory, or jumps. */
#ifndef JL_ARCH_AARCH64_ANALYSIS_INSTRUCTION_H
#define JL_ARCH_AARCH64_ANALYSIS_INSTRUCTION_H

#include "arch/aarch64/registers.h"
#include "arch/analysis/decoder.h"

enum {
    JL_ARM_INSTRUCTION_SIZE = 4,
    JL_ARM_NONE = JL_REGISTER_COUNT /* xzr, half a register, a vector, or no operand */
};

enum jl_arm_operation {
    JL_ARM_OTHER,
    JL_ARM_SUM,         /* first = base + amount */
    JL_ARM_SUM_OF_TWO,  /* first = base + second * amount */
    JL_ARM_CONSTANT,    /* first = amount */
    JL_ARM_INSERT_HIGH, /* bits 16 to 31 of first = amount */
    JL_ARM_COMPARE_SP,  /* with second */
    JL_ARM_LOAD,        /* first and second from base + amount, and then base += advance */
    JL_ARM_STORE,
    JL_ARM_BRANCH, /* by amount, or on */
    JL_ARM_CALL,   /* by amount if base is none; from here on, none goes on in a straight line */
    JL_ARM_JUMP,
    JL_ARM_JUMP_AWAY, /* to base */
    JL_ARM_RETURN,    /* to base */
    JL_ARM_STOP
};

struct jl_arm_instruction {
    uint8_t operation, first, second, base;
    uint8_t size;    /* of all that a load or a store moves; 0 if that is not known */
    uint32_t writes; /* a bit for each register that it may change in any other way */
    int32_t amount, advance;
};

struct jl_arm_instruction jl_arm_decode_word(uint32_t word);

/* Code that cannot be read gives JL_ARM_STOP. Going backwards is as cheap as going on. */
struct jl_arm_instruction jl_arm_decode(struct jl_decoder *decoder, uint64_t address);
bool jl_arm_fetch(struct jl_decoder *decoder, uint64_t address, uint32_t *word);

static inline bool jl_arm_ends_run(struct jl_arm_instruction instruction)
{
    return instruction.operation >= JL_ARM_CALL;
}

/* To the stack, or to another register. */
static inline bool jl_arm_copies_link(struct jl_arm_instruction instruction)
{
    if (instruction.operation == JL_ARM_SUM)
        return instruction.base == JL_ARM_LR && instruction.amount == 0;
    return instruction.operation == JL_ARM_STORE && instruction.base == JL_ARM_SP &&
           (instruction.first == JL_ARM_LR || instruction.second == JL_ARM_LR);
}

static inline uint64_t jl_arm_target(struct jl_arm_instruction instruction, uint64_t address)
{
    return address + (uint64_t)(int64_t)instruction.amount;
}

#endif
