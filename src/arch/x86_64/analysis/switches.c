#include "arch/x86_64/analysis/switches.h"

#include <string.h>

#include "arch/x86_64/analysis/instruction.h"

enum {
    SEARCH_RADIUS = 512, /* bytes around a pc; a switch lies close to the call that it serves */
    LANES = 16,
    MAX_EXPLORED = 256,
    SYSCALL_SETUP = 64, /* bytes between the load of a system call's number and the call */
};

/* Takes 3 bytes. Restoring rsp from rbp, or adjusting it by lea, stays on the same stack. */
static bool is_rsp_load(const unsigned char *bytes)
{
    enum {
        RSP = 4,
        RBP = 5,
        REGISTER_FORM = 3
    };
    if ((bytes[0] & 0xf8) != 0x48)
        return false;
    unsigned mod = bytes[2] >> 6, reg = (bytes[2] >> 3 & 7) | (bytes[0] & 4) << 1;
    unsigned rm = (bytes[2] & 7) | (bytes[0] & 1) << 3;
    switch (bytes[1]) {
    case 0x89: /* mov r/m, reg */
        return mod == REGISTER_FORM && rm == RSP && reg != RBP;
    case 0x8b: /* mov reg, r/m */
        return reg == RSP && !(mod == REGISTER_FORM && rm == RBP);
    case 0x8d: /* lea; without a displacement, rbp's number means rip */
        return reg == RSP && mod != REGISTER_FORM && rm != RSP && (rm != RBP || mod == 0);
    case 0x87: /* xchg */
        return reg == RSP || (mod == REGISTER_FORM && rm == RSP);
    default:
        return bytes[0] == 0x48 && bytes[1] == 0x94; /* xchg rsp, rax */
    }
}

/* A quick test of the LANES places from here on. It takes LANES + 2 bytes. */
static bool may_hold_rsp_load(const unsigned char *bytes)
{
    typedef unsigned char lanes __attribute__((vector_size(LANES)));
    lanes rex, opcode, modrm;
    memcpy(&rex, bytes, LANES);
    memcpy(&opcode, bytes + 1, LANES);
    memcpy(&modrm, bytes + 2, LANES);
    lanes in_rm = (lanes)(((rex & 0xf9) == 0x48) & ((modrm & 0xc7) == 0xc4) &
                          ((opcode == 0x89) | (opcode == 0x87)));
    lanes in_reg = (lanes)(((rex & 0xfc) == 0x48) & ((modrm & 0x38) == 0x20) &
                           ((opcode == 0x8b) | (opcode == 0x8d) | (opcode == 0x87)));
    lanes found = in_rm | in_reg | (lanes)((rex == 0x48) & (opcode == 0x94));
    uint64_t halves[2];
    memcpy(halves, &found, LANES);
    return halves[0] | halves[1];
}

/* The address of the first such bytes near an address and at or after `from`, or 0. */
static uint64_t find_rsp_load(const struct jl_piece *code, uint64_t address, uint64_t from)
{
    uint64_t offset = address - code->address;
    uint64_t end = JL_MIN(offset + SEARCH_RADIUS, code->size);
    uint64_t at =
        JL_MAX(offset - JL_MIN(offset, SEARCH_RADIUS), from - JL_MIN(from, code->address));
    while (at + LANES + 2 <= end && !may_hold_rsp_load(code->bytes + at))
        at += LANES;
    for (; at + 3 <= end; at++)
        if (is_rsp_load(code->bytes + at))
            return code->address + at;
    return 0;
}

bool jl_may_load_rsp(const struct jl_piece *function, uint64_t address)
{
    return find_rsp_load(function, address, 0) != 0;
}

uint64_t jl_next_rsp_load_nearby(const struct jl_code_source *source, struct jl_range bounds,
                                 uint64_t address, uint64_t from)
{
    unsigned char bytes[2 * SEARCH_RADIUS];
    struct jl_piece near = {address - JL_MIN(address - bounds.start, SEARCH_RADIUS), 0, bytes};
    near.size = source->read(source->context, near.address, bytes,
                             JL_MIN(bounds.end - near.address, sizeof bytes));
    return find_rsp_load(&near, address, from);
}

static bool decode_in(const struct jl_piece *code, uint64_t address,
                      struct jl_x86_instruction *instruction)
{
    size_t offset = (size_t)(address - code->address);
    return jl_piece_holds(code, address, 1) &&
           jl_decode_bytes(code->bytes + offset, code->size - offset, address, instruction);
}

struct exploration {
    uint64_t addresses[MAX_EXPLORED];
    size_t count;
    unsigned ways_out;
};

static void explore(struct exploration *exploration, uint64_t address)
{
    for (size_t i = 0; i < exploration->count; i++)
        if (exploration->addresses[i] == address)
            return;
    if (exploration->count < MAX_EXPLORED)
        exploration->addresses[exploration->count++] = address;
    else
        exploration->ways_out |= JL_LEAVES_BY_JUMP;
}

unsigned jl_ways_out(const struct jl_piece *function, uint64_t address)
{
    struct exploration exploration = {{address}, 1};
    for (size_t i = 0; i < exploration.count; i++) {
        struct jl_x86_instruction next;
        if (!decode_in(function, exploration.addresses[i], &next))
            continue;
        bool is_jump = next.operation == JL_OP_JUMP || next.operation == JL_OP_BRANCH;
        if (is_jump && next.source.kind == JL_OPERAND_CONSTANT &&
            jl_piece_holds(function, (uint64_t)next.source.number, 1))
            explore(&exploration, (uint64_t)next.source.number);
        else if (is_jump)
            exploration.ways_out |= JL_LEAVES_BY_JUMP;
        if (next.operation == JL_OP_RETURN)
            exploration.ways_out |= JL_LEAVES_BY_RETURN;
        /* A thread's exit is a system call, and the code after it is its parent's. */
        if (next.operation != JL_OP_JUMP && next.operation != JL_OP_RETURN &&
            next.operation != JL_OP_TRAP && next.operation != JL_OP_SYSTEM_CALL)
            explore(&exploration, jl_instruction_end(&next));
    }
    return exploration.ways_out;
}

static bool has_bytes(const struct jl_piece *code, uint64_t address, const char *bytes)
{
    return jl_piece_holds(code, address, strlen(bytes)) &&
           memcmp(code->bytes + (address - code->address), bytes, strlen(bytes)) == 0;
}

bool jl_is_coroutine_exit(const struct jl_piece *code, uint64_t address)
{
    /* Go: just inside goexit, which is nop; call; nop. */
    if (has_bytes(code, address - 2, "\xcc\x90\xe8") && has_bytes(code, address + 5, "\x90"))
        return true;
    if (has_bytes(code, address, "\xf3\x0f\x1e\xfa")) /* endbr64 */
        address += 4;
    /* makecontext: mov rsp, rbx; mov rdi, [rsp]. Boost.Context: xor rdi, rdi; call _exit; hlt. */
    return has_bytes(code, address, "\x48\x89\xdc\x48\x8b\x3c\x24") ||
           (has_bytes(code, address, "\x48\x31\xff\xe8") && has_bytes(code, address + 8, "\xf4"));
}

/* Whether straight-line code leads from the load of a number to the system call, and keeps it. */
static bool keeps_number_until(const struct jl_piece *code, uint64_t address, uint64_t call)
{
    struct jl_x86_instruction next;
    for (; address < call && decode_in(code, address, &next); address += next.length)
        if (next.operation >= JL_OP_SYSTEM_CALL || (next.writes & 1u << JL_X86_RAX))
            return false;
    return address == call;
}

enum jl_clone_call jl_clone_call_before(const struct jl_piece *code, uint64_t address)
{
    static const struct {
        unsigned char bytes[5], size;
        enum jl_clone_call call;
    } loads[] = {
        {{0xb8, 56, 0, 0, 0}, 5, JL_CLONE},    /* mov eax, 56 */
        {{0x31, 0xc0, 0xb0, 56}, 4, JL_CLONE}, /* xor eax, eax; mov al, 56 */
        {{0xb8, 0xb3, 1, 0, 0}, 5, JL_CLONE3}, /* mov eax, 435 */
    };
    uint64_t call = address - 2;
    if (!has_bytes(code, call, "\x0f\x05"))
        return JL_NO_CLONE;
    for (uint64_t at = call - 4; call - at <= SYSCALL_SETUP && jl_piece_holds(code, at, 5); at--)
        for (size_t i = 0; i < JL_COUNT_OF(loads); i++)
            if (memcmp(code->bytes + (at - code->address), loads[i].bytes, loads[i].size) == 0 &&
                keeps_number_until(code, at + loads[i].size, call))
                return loads[i].call;
    return JL_NO_CLONE;
}
