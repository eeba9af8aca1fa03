#include "capture/registers.h"

#include "arch/x86_64/registers.h"
#include "base/array.h"

#ifdef __x86_64__
enum {
    HOST_RUNS_I386 = true,
    PC = 16,
    CODE_SEGMENT = 17,
    SEGMENT_FOR_32_BITS = 0x23
};

int jl_kernel_register_position(unsigned number)
{
    static const uint8_t positions[] = {
        [JL_X86_R15] = 0,  [JL_X86_R14] = 1,  [JL_X86_R13] = 2,  [JL_X86_R12] = 3,
        [JL_X86_RBP] = 4,  [JL_X86_RBX] = 5,  [JL_X86_R11] = 6,  [JL_X86_R10] = 7,
        [JL_X86_R9] = 8,   [JL_X86_R8] = 9,   [JL_X86_RAX] = 10, [JL_X86_RCX] = 11,
        [JL_X86_RDX] = 12, [JL_X86_RSI] = 13, [JL_X86_RDI] = 14, [JL_X86_RSP] = 19,
    };
    return number < JL_COUNT_OF(positions) ? positions[number] : -1;
}

static bool is_32_bit(const uint64_t *words)
{
    return (uint16_t)words[CODE_SEGMENT] == SEGMENT_FOR_32_BITS;
}
#else
enum {
    HOST_RUNS_I386 = false,
    PC = 32,
    STATE = 33,
    STATE_FOR_32_BITS = 0x10
};

int jl_kernel_register_position(unsigned number)
{
    return number < JL_REGISTER_COUNT ? (int)number : -1;
}

static bool is_32_bit(const uint64_t *words)
{
    return words[STATE] & STATE_FOR_32_BITS;
}
#endif

struct jl_registers jl_registers_from_kernel(const void *words)
{
    const uint64_t *word = words;
    struct jl_registers registers = {.pc = {word[PC]}};
    if (!registers.pc.address)
        return registers;
    for (unsigned number = 0; jl_kernel_register_position(number) >= 0; number++)
        jl_register_set(&registers, number, word[jl_kernel_register_position(number)]);
    if (is_32_bit(word)) {
        registers.known = 0;
        registers.is_i386 = HOST_RUNS_I386;
    }
    return registers;
}
