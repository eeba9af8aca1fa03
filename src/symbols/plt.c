/* A stub jumps through a slot of the GOT, and the slot's relocation names the target. */
#include "arch/binary.h"
#include "base/hash.h"
#include "base/text.h"
#include "support/must.h"
#include "symbols/elf_symbols.h"

struct stub_reader {
    struct jl_map targets; /* from a slot's address to a name */
    struct jl_symbol_table *stubs;
};

static bool is_plt(const struct jl_section *section)
{
    return section->header.sh_flags & SHF_EXECINSTR &&
           (jl_starts_with(section->name, ".plt") || !strcmp(section->name, ".iplt"));
}

bool jl_is_in_plt(const struct jl_elf *elf, uint64_t address)
{
    for (struct jl_section section = {0}; jl_elf_next_section(elf, &section);)
        if (address - section.header.sh_addr < section.header.sh_size && is_plt(&section))
            return true;
    return false;
}

static const char *target_of(const struct jl_binary_abi *abi, const GElf_Rela *relocation,
                             const struct jl_elf_symbols *imports,
                             struct jl_symbol_table *functions)
{
    GElf_Sym import;
    struct jl_symbol resolver;
    uint64_t type = GELF_R_TYPE(relocation->r_info);
    if (type == abi->jump_slot || type == abi->global_data)
        return jl_elf_symbol(imports, GELF_R_SYM(relocation->r_info), &import);
    return type == abi->indirect_relative &&
                   jl_symbol_table_find(functions, (uint64_t)relocation->r_addend, &resolver)
               ? resolver.name
               : NULL;
}

/* The relocations of a 32-bit program may have no addends. */
static bool read_relocation(Elf_Data *table, int index, GElf_Rela *relocation)
{
    GElf_Rel plain;
    if (!table || table->d_type != ELF_T_REL)
        return gelf_getrela(table, index, relocation);
    if (!gelf_getrel(table, index, &plain))
        return false;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info};
    return true;
}

static void read_targets(const struct jl_binary_abi *abi, struct jl_elf *elf,
                         struct jl_symbol_table *functions, struct jl_map *targets)
{
    struct jl_elf_symbols imports;
    (void)jl_elf_symbols_open(elf, SHT_DYNSYM, &imports); /* a static program has none */
    for (struct jl_section section = {0}; jl_elf_next_section(elf, &section);) {
        if ((section.header.sh_type != SHT_RELA && section.header.sh_type != SHT_REL) ||
            !(section.header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Data *table = elf_getdata(section.handle, NULL);
        GElf_Rela relocation;
        for (int i = 0; read_relocation(table, i, &relocation); i++) {
            const char *name = target_of(abi, &relocation, &imports, functions);
            if (name)
                JL_MUST(jl_map_put(targets, relocation.r_offset, (uintptr_t)name));
        }
    }
}

static void add_stub(void *context, uint64_t start, uint64_t size, uint64_t slot)
{
    struct stub_reader *reader = context;
    const char *name = jl_map_get_pointer(&reader->targets, slot);
    if (name)
        jl_symbol_table_add(reader->stubs, name, start, start + size, JL_SYMBOL_STUB);
}

void jl_add_plt_stubs(struct jl_elf *elf, struct jl_symbol_table *functions,
                      struct jl_symbol_table *stubs)
{
    const struct jl_binary_abi *abi = jl_binary_abi_for(elf->header.e_machine);
    struct stub_reader reader = {.stubs = stubs};
    struct jl_plt plt = {.got = jl_elf_dynamic_value(elf, DT_PLTGOT),
                         .machine = elf->header.e_machine,
                         .add_stub = add_stub,
                         .context = &reader};
    stubs->languages = functions->languages;
    if (abi)
        read_targets(abi, elf, functions, &reader.targets);
    for (struct jl_section section = {0}; abi && jl_elf_next_section(elf, &section);) {
        plt.entry_size = section.header.sh_entsize;
        if (is_plt(&section) && jl_elf_section_bytes(elf, &section, &plt.code))
            abi->read_plt(&plt);
    }
    jl_map_deinit(&reader.targets);
    jl_ranges_sort(&stubs->ranges);
}
