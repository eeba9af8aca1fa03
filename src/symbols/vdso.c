#include "symbols/vdso.h"

#include "base/cursor.h"

#define X86_ENDBR64 UINT32_C(0xfa1e0ff3)

enum {
    X86_JUMP = 0xe9
};

static bool is_lone_jump(const struct jl_elf *elf, struct jl_item_range function, uint64_t *target)
{
    struct jl_piece bytes;
    if (elf->header.e_machine != EM_X86_64 || !jl_elf_bytes_from(elf, function.start, &bytes))
        return false;
    struct jl_cursor code =
        jl_cursor_over(bytes.bytes, JL_MIN(bytes.size, function.end - function.start));
    uint32_t word;
    uint8_t opcode;
    if (!jl_take_u32(&code, &word) || word != X86_ENDBR64)
        code.position = 0;
    if (!jl_take_u8(&code, &opcode) || opcode != X86_JUMP || !jl_take_u32(&code, &word))
        return false;
    *target = function.start + code.position + (int32_t)word;
    return true;
}

void jl_add_vdso_bodies(const struct jl_elf *elf, const struct jl_cfi *cfi,
                        struct jl_symbol_table *functions)
{
    for (size_t i = cfi->cpu ? functions->ranges.all.count : 0; i-- > 0;) {
        struct jl_item_range function = functions->ranges.all.items[i];
        struct jl_symbol_entry entry = functions->entries.items[function.item];
        uint64_t target;
        struct jl_fde body;
        size_t rank = is_lone_jump(elf, function, &target) ? jl_cfi_header_rank(cfi, target) : 0;
        if (rank && jl_cfi_header_fde(cfi, rank - 1, &body) && body.start == target)
            jl_symbol_table_add(functions, entry.name, body.start, body.end, entry.traits);
    }
}
