/* An x86-64 instruction, cut down to what moves the stack, general registers and control. */
#ifndef JL_ARCH_X86_64_ANALYSIS_INSTRUCTION_H
#define JL_ARCH_X86_64_ANALYSIS_INSTRUCTION_H

#include "arch/analysis/decoder.h"
#include "arch/x86_64/registers.h"

enum {
    JL_X86_GENERAL_COUNT = 16,
    JL_NO_REGISTER = 0xff,
    JL_LONGEST_INSTRUCTION = 15
};

enum jl_operation {
    JL_OP_OTHER, /* spoils the registers in `writes`, and the target if that is memory */
    JL_OP_NOP,
    JL_OP_MOVE,
    JL_OP_EXCHANGE,
    JL_OP_ADDRESS,     /* lea */
    JL_OP_ADD,         /* also the subtraction of a constant */
    JL_OP_SUBTRACT,    /* of a register */
    JL_OP_LOAD_SIGNED, /* of 32 bits, as from a table of jump offsets */
    JL_OP_COMPARE,
    JL_OP_PUSH,
    JL_OP_POP,
    JL_OP_ENTER,
    JL_OP_LEAVE,
    JL_OP_SYSTEM_CALL,
    JL_OP_CALL,
    JL_OP_JUMP,
    JL_OP_BRANCH,
    JL_OP_RETURN, /* the source is the number of bytes of arguments that it pops */
    JL_OP_TRAP,   /* control does not go on */
};

enum jl_operand_kind {
    JL_OPERAND_NONE, /* also anything that is not followed, such as a part of a register */
    JL_OPERAND_REGISTER,
    JL_OPERAND_MEMORY,
    JL_OPERAND_CONSTANT,
};

/* Addresses relative to the pc are made absolute. */
struct jl_operand {
    uint8_t kind;
    uint8_t base, index, scale;
    uint32_t size; /* of memory, in bytes */
    int64_t number;
};

enum jl_condition {
    JL_IF_OTHER,
    JL_IF_EQUAL,
    JL_IF_NOT_EQUAL,
    JL_IF_ABOVE, /* or not above: the test of an index against the last case of a switch */
};

struct jl_x86_instruction {
    uint64_t address;
    uint8_t length;
    uint8_t operation;
    uint8_t condition;
    uint16_t writes;                  /* a bit for each general register */
    struct jl_operand target, source; /* a jump or call has its destination as its source */
};

static inline uint64_t jl_instruction_end(const struct jl_x86_instruction *instruction)
{
    return instruction->address + instruction->length;
}

bool jl_decode_bytes(const unsigned char *bytes, size_t size, uint64_t address,
                     struct jl_x86_instruction *instruction);

/* False for bytes that are unreadable or no instruction. */
bool jl_decode(struct jl_decoder *decoder, uint64_t address,
               struct jl_x86_instruction *instruction);

#endif
