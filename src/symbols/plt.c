/* A stub jumps through a slot of the GOT, and the slot's relocation names the target. */
#include "base/cursor.h"
#include "base/hash.h"
#include "base/text.h"
#include "support/must.h"
#include "symbols/elf_symbols.h"

struct stub_reader {
    struct jl_map targets; /* from a slot's address to a name */
    struct jl_symbol_table *stubs;
    bool is_i386;
    uint64_t got; /* what position-independent i386 code keeps in ebx */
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

static const char *target_of(const GElf_Rela *relocation, const struct jl_elf_symbols *imports,
                             struct jl_symbol_table *functions)
{
    GElf_Sym import;
    struct jl_symbol resolver;
    switch (GELF_R_TYPE(relocation->r_info)) {
    case R_X86_64_JUMP_SLOT:
    case R_X86_64_GLOB_DAT:
    case R_AARCH64_JUMP_SLOT:
    case R_AARCH64_GLOB_DAT:
        return jl_elf_symbol(imports, GELF_R_SYM(relocation->r_info), &import);
    case R_X86_64_IRELATIVE:
    case R_AARCH64_IRELATIVE:
        return jl_symbol_table_find(functions, (uint64_t)relocation->r_addend, &resolver)
                   ? resolver.name
                   : NULL;
    default:
        return NULL;
    }
}

/* i386 has no addends in its relocations, and the same type numbers as x86-64 for its slots. */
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

static void read_targets(struct jl_elf *elf, struct jl_symbol_table *functions,
                         struct jl_map *targets)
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
            const char *name = target_of(&relocation, &imports, functions);
            if (name)
                JL_MUST(jl_map_put(targets, relocation.r_offset, (uintptr_t)name));
        }
    }
}

static void add_stub(struct stub_reader *reader, uint64_t start, uint64_t size, uint64_t slot)
{
    const char *name = jl_map_get_pointer(&reader->targets, slot);
    if (name)
        jl_symbol_table_add(reader->stubs, name, start, start + size, JL_SYMBOL_STUB);
}

/* Linkers differ in what precedes the "jmp *slot(%rip)": endbr64, a bnd prefix, an index. */
static void read_x86_stubs(struct stub_reader *reader, struct jl_piece code, uint64_t entry_size)
{
    static const unsigned char jump[] = {0xff, 0x25}, jump_by_ebx[] = {0xff, 0xa3};
    if (entry_size < 8) /* the short kind is a jump and a two-byte nop */
        entry_size = code.size >= 8 && !memcmp(code.bytes + 6, "\x66\x90", 2) ? 8 : 16;
    struct jl_cursor section = jl_cursor_over(code.bytes, code.size), entry;
    while (jl_take_part(&section, entry_size, &entry)) {
        uint64_t start = code.address + section.position - entry_size;
        const unsigned char *found = memmem(entry.data, entry.size, jump, sizeof jump);
        const unsigned char *by_ebx =
            reader->is_i386 ? memmem(entry.data, entry.size, jump_by_ebx, sizeof jump) : NULL;
        found = by_ebx ? by_ebx : found;
        uint32_t distance;
        if (!found || !jl_cursor_skip(&entry, (size_t)(found - entry.data) + sizeof jump) ||
            !jl_take_u32(&entry, &distance))
            continue;
        uint64_t slot = reader->is_i386 ? (uint32_t)(distance + (by_ebx ? reader->got : 0))
                                        : start + entry.position + (int32_t)distance;
        add_stub(reader, start, entry_size, slot);
    }
}

/* A stub is "[bti c;] adrp x16, page; ldr x17, [x16, offset]; ...; br x17". */
static void read_arm_stubs(struct stub_reader *reader, struct jl_piece code)
{
    const uint32_t bti_c = 0xd503245f, br_x17 = 0xd61f0220;
    struct jl_cursor section = jl_cursor_over(code.bytes, code.size);
    uint64_t start = 0, slot = 0;
    for (uint32_t word, previous = 0; jl_take_u32(&section, &word); previous = word) {
        uint64_t address = code.address + section.position - sizeof word;
        if ((word & 0x9f00001f) == 0x90000010) {
            uint64_t pages = (word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3), sign = 1 << 20;
            slot = ((address >> 12) + (pages ^ sign) - sign) << 12;
            start = previous == bti_c ? address - sizeof word : address;
        } else if ((word & 0xffc003ff) == 0xf9400211) {
            slot += (word >> 10 & 0xfff) * sizeof slot;
        } else if (word == br_x17) {
            add_stub(reader, start, address + sizeof word - start, slot);
        }
    }
}

void jl_add_plt_stubs(struct jl_elf *elf, struct jl_symbol_table *functions,
                      struct jl_symbol_table *stubs)
{
    struct stub_reader reader = {.stubs = stubs,
                                 .is_i386 = elf->header.e_machine == EM_386,
                                 .got = jl_elf_dynamic_value(elf, DT_PLTGOT)};
    stubs->languages = functions->languages;
    read_targets(elf, functions, &reader.targets);
    struct jl_piece code;
    for (struct jl_section section = {0}; jl_elf_next_section(elf, &section);) {
        if (!is_plt(&section) || !jl_elf_section_bytes(elf, &section, &code))
            continue;
        if (elf->header.e_machine == EM_X86_64 || reader.is_i386)
            read_x86_stubs(&reader, code, section.header.sh_entsize);
        else if (elf->header.e_machine == EM_AARCH64)
            read_arm_stubs(&reader, code);
    }
    jl_map_deinit(&reader.targets);
    jl_ranges_sort(&stubs->ranges);
}
