#include <Zydis/Zydis.h>
#include <elf.h>

#include "arch/binary.h"
#include "arch/x86_64/binary/patches.h"
#include "base/array.h"
#include "base/cursor.h"

/* Linkers differ in what precedes the "jmp *slot(%rip)": endbr64, a bnd prefix, an index. */
static void read_plt(const struct jl_plt *plt)
{
    struct jl_piece code = plt->code;
    uint64_t entry_size = plt->entry_size;
    bool is_i386 = plt->machine == EM_386; /* whose position-independent code has the GOT in ebx */
    static const unsigned char jump[] = {0xff, 0x25}, jump_by_ebx[] = {0xff, 0xa3};
    if (entry_size < 8) /* the short kind is a jump and a two-byte nop */
        entry_size = code.size >= 8 && !memcmp(code.bytes + 6, "\x66\x90", 2) ? 8 : 16;
    struct jl_cursor section = jl_cursor_over(code.bytes, code.size), entry;
    while (jl_take_part(&section, entry_size, &entry)) {
        uint64_t start = code.address + section.position - entry_size;
        const unsigned char *found = memmem(entry.data, entry.size, jump, sizeof jump);
        const unsigned char *by_ebx =
            is_i386 ? memmem(entry.data, entry.size, jump_by_ebx, sizeof jump) : NULL;
        found = by_ebx ? by_ebx : found;
        uint32_t distance;
        if (!found || !jl_cursor_skip(&entry, (size_t)(found - entry.data) + sizeof jump) ||
            !jl_take_u32(&entry, &distance))
            continue;
        uint64_t slot = is_i386 ? (uint32_t)(distance + (by_ebx ? plt->got : 0))
                                : start + entry.position + (int32_t)distance;
        plt->add_stub(plt->context, start, entry_size, slot);
    }
}

static bool disassemble(struct jl_piece code, struct jl_instruction_text *out)
{
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                              (ZyanUPointer)ZYDIS_PADDING_DISABLED);

    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeFull(&decoder, code.bytes, code.size, &instruction, operands)) ||
        !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &instruction, operands,
                                                      instruction.operand_count_visible, out->text,
                                                      sizeof out->text, code.address, NULL)))
        return false;
    out->size = instruction.length;
    out->has_target = instruction.operand_count_visible &&
                      operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                      operands[0].imm.is_relative &&
                      ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&instruction, &operands[0],
                                                            code.address, &out->target));
    return true;
}

static bool is_lone_jump(struct jl_piece function, uint64_t *target)
{
    const uint32_t endbr64 = 0xfa1e0ff3, jump = 0xe9;
    struct jl_cursor code = jl_cursor_over(function.bytes, function.size);
    uint32_t word;
    uint8_t opcode;
    if (!jl_take_u32(&code, &word) || word != endbr64)
        code.position = 0;
    if (!jl_take_u8(&code, &opcode) || opcode != jump || !jl_take_u32(&code, &word))
        return false;
    *target = function.address + code.position + (int32_t)word;
    return true;
}

/* The program's block ends at the thread pointer, but for its alignment. */
static int64_t tls_offset(struct jl_tls_segment segment)
{
    uint64_t padding = -(segment.address + segment.size) & (JL_MAX(segment.alignment, 1) - 1);
    return (int64_t)(0 - segment.size - padding);
}

const struct jl_binary_abi jl_binary_abi_x86_64 = {
    .cpu = &jl_cpu_x86_64,
    .compat_machine = EM_386, /* it has the same numbers for the first two relocations */
    .jump_slot = R_X86_64_JUMP_SLOT,
    .global_data = R_X86_64_GLOB_DAT,
    .indirect_relative = R_X86_64_IRELATIVE,
    .data_relocations = {R_X86_64_32, R_X86_64_64, R_X86_64_PC32, R_X86_64_PC64},
    .read_plt = read_plt,
    .disassemble = disassemble,
    .is_lone_jump = is_lone_jump,
    .tls_offset = tls_offset,
    .is_code_replaced = jl_x86_is_code_replaced,
};
