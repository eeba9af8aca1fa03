#include "symbols/vdso.h"

#include "arch/binary.h"

static bool is_lone_jump(const struct jl_elf *elf, struct jl_item_range function, uint64_t *target)
{
    const struct jl_binary_abi *abi = jl_binary_abi_for(elf->header.e_machine);
    struct jl_piece code;
    if (!abi || !abi->is_lone_jump || !jl_elf_bytes_from(elf, function.start, &code))
        return false;
    return abi->is_lone_jump((struct jl_piece){function.start,
                                               JL_MIN(code.size, function.end - function.start),
                                               code.bytes},
                             target);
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
