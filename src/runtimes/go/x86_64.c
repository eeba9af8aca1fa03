/* Reads what Go's asm_amd64.s tells of the runtime's layout, so no release needs a table here. */
#include "arch/x86_64/analysis/instruction.h"
#include "runtimes/go/cpu.h"

enum {
    WORD = 8,
    FS_PREFIX = 0x64,
    MAX_CURG = 1024,
};

static bool decode_next(const struct jl_piece *code, struct jl_x86_instruction *instruction)
{
    size_t at = instruction->length ? jl_instruction_end(instruction) - code->address : 0;
    return at < code->size &&
           jl_decode_bytes(code->bytes + at, code->size - at, code->address + at, instruction);
}

static bool is_register(const struct jl_operand *operand, unsigned number)
{
    return operand->kind == JL_OPERAND_REGISTER && operand->base == number;
}

static bool is_memory(const struct jl_operand *operand, unsigned base)
{
    return operand->kind == JL_OPERAND_MEMORY && operand->base == base;
}

static bool moves_to(const struct jl_x86_instruction *instruction, unsigned number)
{
    return instruction->operation == JL_OP_MOVE && is_register(&instruction->target, number);
}

static bool has_bytes(const struct jl_piece *code, const char *bytes)
{
    return memmem(code->bytes, code->size, bytes, strlen(bytes)) != NULL;
}

/* The linker leaves one of three forms of the load of g, by the kind of file that it makes. */
static bool read_g_place(const struct jl_piece *code, struct jl_go_layout *layout)
{
    static const char direct[] = "\x64\x48\x8b\x04\x25"; /* mov rax, fs:[disp32] */
    for (struct jl_x86_instruction next = {0}; decode_next(code, &next);) {
        const unsigned char *bytes = code->bytes + (next.address - code->address);
        int32_t offset;
        if (next.length == strlen(direct) + sizeof offset &&
            !memcmp(bytes, direct, strlen(direct))) {
            memcpy(&offset, bytes + strlen(direct), sizeof offset);
            layout->g_offset = offset;
        } else if (moves_to(&next, JL_X86_RCX) && next.source.kind == JL_OPERAND_CONSTANT) {
            layout->g_offset = next.source.number;
        } else if (moves_to(&next, JL_X86_RCX) && is_memory(&next.source, JL_NO_REGISTER)) {
            layout->g_offset_slot = (uint64_t)next.source.number;
        }
        if (bytes[0] == FS_PREFIX)
            return layout->g_offset || layout->g_offset_slot;
    }
    return false;
}

/* Before it switches, systemstack compares g with fields of the m in rbx. The last is curg. */
static bool read_layout(const struct jl_piece *systemstack, struct jl_go_layout *layout)
{
    *layout = (struct jl_go_layout){0};
    for (struct jl_x86_instruction next = {0};
         decode_next(systemstack, &next) && !moves_to(&next, JL_X86_RSP);) {
        if (next.operation == JL_OP_COMPARE && is_memory(&next.source, JL_X86_RBX))
            layout->curg = (uint32_t)next.source.number;
    }
    /* mov rbx, [rax+48] and mov rsp, [rax+56] show that a g begins as struct jl_go_g does. */
    return layout->curg && layout->curg < MAX_CURG && read_g_place(systemstack, layout) &&
           has_bytes(systemstack, "\x48\x8b\x58\x30") && has_bytes(systemstack, "\x48\x8b\x60\x38");
}

/* Each of these routines loads rsp once to leave its stack, and at most once more to come back. */
static bool read_switch(const struct jl_piece *routine, struct jl_go_switch *found)
{
    uint64_t end = routine->address + routine->size;
    *found = (struct jl_go_switch){{0, end}, end};
    bool has_depth = false;
    for (struct jl_x86_instruction next = {0}; decode_next(routine, &next);) {
        uint64_t after = jl_instruction_end(&next);
        if (moves_to(&next, JL_X86_RSP) && !found->away.start) {
            found->away.start = after;
        } else if (moves_to(&next, JL_X86_RSP) && found->away.end == end) {
            found->away.end = after;
        } else if (has_depth && next.operation == JL_OP_MOVE &&
                   is_memory(&next.target, JL_X86_RSP)) {
            found->depth_stored = after;
            found->depth_slot = (uint32_t)next.target.number;
        } else if (next.operation == JL_OP_RETURN && found->depth_stored) {
            found->end = after;
            break;
        }
        has_depth = next.operation == JL_OP_SUBTRACT && is_register(&next.source, JL_X86_RDX);
    }
    return found->away.start;
}

static bool read_kept_sp(const struct jl_piece *routine, struct jl_go_switch *found)
{
    *found = (struct jl_go_switch){0};
    for (struct jl_x86_instruction next = {0}; !found->end && decode_next(routine, &next);) {
        if (moves_to(&next, JL_X86_R12) && is_register(&next.source, JL_X86_RSP))
            found->away.start = jl_instruction_end(&next);
        else if (moves_to(&next, JL_X86_RSP) && is_register(&next.source, JL_X86_R12))
            found->away.end = jl_instruction_end(&next);
        else if (next.operation == JL_OP_RETURN && found->away.end)
            found->end = jl_instruction_end(&next);
    }
    return found->away.start && found->end;
}

/* It first makes room for these, and has stored them by the time that its frame is any larger. */
static void add_c_registers(struct jl_rule *rule)
{
    static const uint8_t saved[] = {JL_X86_RBP, JL_X86_R15, JL_X86_R14,
                                    JL_X86_R13, JL_X86_R12, JL_X86_RBX};
    int32_t room = (int32_t)sizeof saved * WORD, size = rule->cfa.offset[0] - WORD;
    rule->flags = 0;
    rule->save_count = size ? sizeof saved : 0;
    for (int32_t i = 0; i < rule->save_count; i++)
        rule->saves[i] =
            jl_formula_slot(saved[i], size > room ? JL_BASE_CFA : JL_BASE_UNKNOWN, -WORD * (i + 2));
}

const struct jl_go_cpu jl_go_x86_64 = {
    .registers = {JL_X86_RSP, JL_X86_R14, .vdso_sp = JL_X86_R12, .cgo_sp = JL_X86_RDX},
    .read_layout = read_layout,
    .read_switch = read_switch,
    .read_kept_sp = read_kept_sp,
    .add_c_registers = add_c_registers};
