#include "runtimes/hotspot/x86_64/code.h"

#include "arch/x86_64/analysis/instruction.h"
#include "runtimes/peek.h"

static int hex_digit(char digit)
{
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

bool jl_x86_blob_matches(const struct jl_blob *blob, uint64_t address, const char *pattern)
{
    size_t size = (strlen(pattern) + 1) / 3;
    if (!jl_piece_holds(&blob->code, address, size))
        return false;
    const unsigned char *code = blob->code.bytes + (address - blob->code.address);
    for (size_t i = 0; i < size; i++) {
        const char *digits = pattern + 3 * i;
        if (digits[0] != '.' && code[i] != hex_digit(digits[0]) * 16 + hex_digit(digits[1]))
            return false;
    }
    return true;
}

static bool follows_call(const struct jl_blob *blob, uint64_t address)
{
    enum {
        MAX_CALL_SIZE = 7
    };
    if (!jl_piece_holds(&blob->code, address - MAX_CALL_SIZE, MAX_CALL_SIZE))
        return false;
    const unsigned char *end = blob->code.bytes + (address - blob->code.address);
    /* Generated code calls a fixed place or a register. An upcall's stub calls a field of rbx. */
    return end[-5] == 0xe8 || (end[-2] == 0xff && (end[-1] & 0xf8) == 0xd0) ||
           (blob->kind == JL_BLOB_STUB && end[-3] == 0xff && end[-2] == 0x53);
}

/* C1 pushes the arguments of some stubs, and pops them straight after the call. */
static uint8_t popped_size(const struct jl_blob *blob, uint64_t address)
{
    enum {
        MAX_POPS = 4,
        UPPER_REGISTERS = 0x41,
        POP = 0x58,
        POP_RBP = 0x5d
    };
    uint64_t offset = address - blob->code.address;
    uint8_t count = 0;
    for (; count < MAX_POPS && jl_copy_field(&blob->code, offset, 1) != POP_RBP; count++) {
        offset += jl_copy_field(&blob->code, offset, 1) == UPPER_REGISTERS;
        if ((jl_copy_field(&blob->code, offset++, 1) & ~7u) != POP)
            break;
    }
    return (uint8_t)(8 * count);
}

void jl_x86_java_examine_return(struct jl_jvm_site *site)
{
    const struct jl_blob *blob = site->blob;
    site->follows_call = follows_call(blob, site->pc.address);
    if (site->follows_call && !site->has_scope && blob->kind == JL_BLOB_COMPILED)
        site->pushed_size = popped_size(blob, site->pc.address);
    /* The barrier begins by loading rsp from the thread. */
    site->is_return_barrier = blob->kind == JL_BLOB_STUB && !site->follows_call &&
                              jl_x86_blob_matches(blob, site->pc.address, "49 8b a7");
}

uint64_t jl_x86_java_next_pc(const struct jl_blob *blob, uint64_t pc, bool *is_jump)
{
    struct jl_x86_instruction next;
    uint64_t offset = pc - blob->code.address;
    if (!jl_piece_holds(&blob->code, pc, 1) ||
        !jl_decode_bytes(blob->code.bytes + offset, blob->code.size - offset, pc, &next) ||
        next.operation == JL_OP_RETURN || next.operation == JL_OP_TRAP ||
        (next.operation == JL_OP_JUMP && next.source.kind != JL_OPERAND_CONSTANT))
        return 0;
    *is_jump = next.operation == JL_OP_JUMP;
    return *is_jump ? (uint64_t)next.source.number : jl_instruction_end(&next);
}
