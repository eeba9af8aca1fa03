#include "symbols/object_copy.h"

#include "arch/binary.h"
#include "base/hash.h"
#include "formats/elf.h"
#include "support/must.h"
#include "symbols/wasmtime_sections.h"

enum {
    HASHED_HEAD = 512,
    HASHED_TAIL = 4096,
};

struct section_table {
    struct jl_elf_header header;
    struct jl_elf_section *sections; /* NULL if it is not ELF of this machine's kind */
};

uint64_t jl_object_fingerprint(const struct jl_memory *process, uint64_t address, uint64_t size)
{
    unsigned char ends[HASHED_HEAD + HASHED_TAIL];
    if (size <= sizeof ends)
        return size && jl_memory_read(process, address, ends, size) ? jl_hash_bytes(ends, size) | 1
                                                                    : 0;
    return jl_memory_read(process, address, ends, HASHED_HEAD) &&
                   jl_memory_read(process, address + size - HASHED_TAIL, ends + HASHED_HEAD,
                                  HASHED_TAIL)
               ? jl_hash_bytes(ends, sizeof ends) | 1
               : 0;
}

static size_t size_of_table(const struct jl_elf_header *header)
{
    return header->section_count * sizeof(struct jl_elf_section);
}

static bool lies_within(uint64_t offset, uint64_t size, uint64_t limit)
{
    return size <= limit && offset <= limit - size;
}

static bool is_wasmtime(const struct jl_elf_header *header)
{
    return (uint8_t)header->identity[EI_OSABI] == JL_ELFOSABI_WASMTIME;
}

static struct section_table read_table(const struct jl_memory *process, uint64_t address,
                                       uint64_t size)
{
    struct section_table table = {0};
    const struct jl_elf_header *header = &table.header;
    if (size < sizeof *header || size > JL_MAX_OBJECT_SIZE ||
        !jl_memory_read(process, address, &table.header, sizeof *header) ||
        memcmp(header->identity, JL_ELF_HOST_IDENTITY, sizeof JL_ELF_HOST_IDENTITY - 1) != 0 ||
        header->section_size != sizeof *table.sections ||
        header->names_section >= header->section_count ||
        !lies_within(header->sections_offset, size_of_table(header), size))
        return table;
    table.sections = jl_must_alloc(header->section_count, sizeof *table.sections);
    if (!jl_memory_read(process, address + header->sections_offset, table.sections,
                        size_of_table(header))) {
        free(table.sections);
        return (struct section_table){0};
    }
    for (size_t i = 0; i < header->section_count; i++) {
        struct jl_elf_section *section = &table.sections[i];
        if (!(section->flags & SHF_ALLOC))
            section->address = 0;
        else if (is_wasmtime(header))
            section->address = address + section->offset;
    }
    return table;
}

bool jl_object_outline_read(struct jl_object_outline *outline, const struct jl_memory *process,
                            uint64_t address, uint64_t size)
{
    struct section_table table = read_table(process, address, size ? size : JL_MAX_OBJECT_SIZE);
    if (!size && table.sections)
        size = table.header.sections_offset + size_of_table(&table.header);
    *outline =
        (struct jl_object_outline){address, size, jl_object_fingerprint(process, address, size),
                                   table.sections && is_wasmtime(&table.header)};
    for (size_t i = 0; outline->fingerprint && table.sections && i < table.header.section_count;
         i++) {
        const struct jl_elf_section *section = &table.sections[i];
        struct jl_range code = {section->address, section->address + section->size};
        if ((section->flags & SHF_EXECINSTR) && code.start && code.start < code.end)
            JL_PUSH(&outline->code, code);
    }
    free(table.sections);
    return outline->fingerprint;
}

void jl_object_outline_deinit(struct jl_object_outline *outline)
{
    JL_ARRAY_FREE(&outline->code);
}

/* One object that is being copied. */
struct copying {
    const struct jl_object_outline *outline;
    const struct jl_memory *process;
    struct section_table table;
    unsigned char *bytes;
    size_t budget;
};

static bool copy_section(struct copying *copy, const struct jl_elf_section *section)
{
    if (!lies_within(section->offset, section->size, copy->outline->size) ||
        section->size > copy->budget)
        return false;
    copy->budget -= section->size;
    return !section->size || jl_memory_read(copy->process, copy->outline->address + section->offset,
                                            copy->bytes + section->offset, section->size);
}

/* The names have been copied. */
static bool is_needed(const struct copying *copy, size_t number)
{
    static const char *const beginnings[] = {
        ".eh_frame",   ".debug_info",       ".debug_abbrev",  ".debug_str",
        ".debug_addr", ".debug_line",       ".debug_ranges",  ".debug_rnglists",
        ".name.wasm",  ".wasmtime.addrmap", ".wasmtime.info", ".wasmtime.dwarf"};
    const struct jl_elf_section *sections = copy->table.sections, *section = &sections[number];
    const struct jl_elf_section *names = &sections[copy->table.header.names_section];
    if (section->type == SHT_SYMTAB || section->type == SHT_STRTAB)
        return true;
    if (section->type == SHT_RELA && section->info < copy->table.header.section_count)
        section = &sections[section->info];
    if (section->type == SHT_NOBITS || section->name >= names->size)
        return false;
    for (size_t i = 0; i < JL_COUNT_OF(beginnings); i++)
        if (strlen(beginnings[i]) <= names->size - section->name &&
            !memcmp(copy->bytes + names->offset + section->name, beginnings[i],
                    strlen(beginnings[i])))
            return true;
    return false;
}

/* What is left out is marked as having no bytes. */
static bool copy_sections(struct copying *copy)
{
    struct jl_elf_section *sections = copy->table.sections;
    if (!copy_section(copy, &sections[copy->table.header.names_section]))
        return false;
    for (size_t i = 1; i < copy->table.header.section_count; i++) {
        if (i == copy->table.header.names_section)
            continue;
        if (!is_needed(copy, i))
            sections[i].type = SHT_NOBITS;
        else if (!copy_section(copy, &sections[i]))
            return false;
    }
    return true;
}

static void place_symbols(const struct copying *copy, const struct jl_elf_section *symbols)
{
    struct jl_elf_symbol symbol;
    for (uint64_t at = 0; symbols->size - at >= sizeof symbol; at += sizeof symbol) {
        unsigned char *entry = copy->bytes + symbols->offset + at;
        memcpy(&symbol, entry, sizeof symbol);
        if (symbol.section < JL_MIN(copy->table.header.section_count, SHN_LORESERVE))
            symbol.value += copy->table.sections[symbol.section].address;
        memcpy(entry, &symbol, sizeof symbol);
    }
}

/* The section of that number, if it was copied; or NULL. */
static const struct jl_elf_section *copied(const struct copying *copy, uint32_t number)
{
    return number && number < copy->table.header.section_count &&
                   copy->table.sections[number].type != SHT_NOBITS
               ? &copy->table.sections[number]
               : NULL;
}

static void relocate(const struct copying *copy, const struct jl_data_relocations *types,
                     const struct jl_elf_section *list)
{
    const struct jl_elf_section *target = copied(copy, list->info);
    const struct jl_elf_section *symbols = copied(copy, list->link);
    struct jl_elf_symbol symbol;
    Elf64_Rela entry;
    for (uint64_t at = 0; target && symbols && list->size - at >= sizeof entry;
         at += sizeof entry) {
        memcpy(&entry, copy->bytes + list->offset + at, sizeof entry);
        uint64_t type = ELF64_R_TYPE(entry.r_info), number = ELF64_R_SYM(entry.r_info);
        bool is_wide = type == types->absolute_64 || type == types->relative_64;
        bool is_relative = type == types->relative_32 || type == types->relative_64;
        if (!(is_wide || is_relative || type == types->absolute_32) ||
            number >= symbols->size / sizeof symbol ||
            !lies_within(entry.r_offset, is_wide ? 8 : 4, target->size))
            continue;
        memcpy(&symbol, copy->bytes + symbols->offset + number * sizeof symbol, sizeof symbol);
        uint64_t value = symbol.value + (uint64_t)entry.r_addend -
                         (is_relative ? target->address + entry.r_offset : 0);
        unsigned char *field = copy->bytes + target->offset + entry.r_offset;
        if (is_wide)
            memcpy(field, &value, sizeof value);
        else
            memcpy(field, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
    }
}

/* JITs give a relocatable object's sections their addresses, and leave the rest to the debugger. */
static void link_sections(const struct copying *copy)
{
    const struct jl_binary_abi *abi = jl_binary_abi_for(copy->table.header.machine);
    const struct jl_elf_section *sections = copy->table.sections;
    for (size_t i = 1; i < copy->table.header.section_count; i++)
        if (sections[i].type == SHT_SYMTAB)
            place_symbols(copy, &sections[i]);
    for (size_t i = 1; abi && i < copy->table.header.section_count; i++)
        if (sections[i].type == SHT_RELA)
            relocate(copy, &abi->data_relocations, &sections[i]);
}

struct jl_elf *jl_object_copy(const struct jl_object_outline *outline,
                              const struct jl_memory *process, size_t *budget)
{
    struct copying copy = {outline, process, read_table(process, outline->address, outline->size),
                           .budget = *budget};
    struct jl_elf_header *header = &copy.table.header;
    struct jl_elf *elf = NULL;
    /* Pages that are never written cost no memory. */
    copy.bytes = copy.table.sections ? calloc(1, outline->size) : NULL;
    if (copy.bytes && copy_sections(&copy) &&
        jl_object_fingerprint(process, outline->address, outline->size) == outline->fingerprint) {
        if (header->type == ET_REL)
            link_sections(&copy);
        header->segment_count = 0;
        memcpy(copy.bytes + header->sections_offset, copy.table.sections, size_of_table(header));
        memcpy(copy.bytes, header, sizeof *header);
        struct jl_error ignored;
        elf = jl_elf_adopt((struct jl_file_bytes){copy.bytes, outline->size}, "[jit]", &ignored);
    } else {
        free(copy.bytes);
    }
    if (elf)
        *budget = copy.budget;
    free(copy.table.sections);
    return elf;
}
