#include "symbols/go_module.h"

#include "symbols/elf_symbols.h"

#define MAGIC_OF_GO_1_18 UINT32_C(0xfffffff0)
#define MAGIC_OF_GO_1_20 UINT32_C(0xfffffff1)

/* Positions in runtime.moduledata, in words. */
enum {
    HEADER_WORD,
    NAMES_WORD,
    TEXT_WORD = 22,
    FIRST_FUNCDATA_WORD = 38,
    MODULE_WORDS = FIRST_FUNCDATA_WORD + JL_GO_FUNCDATA_GUESSES
};

enum {
    MAX_HEADERS_TRIED = 8
};

static bool take_word(struct jl_cursor *cursor, size_t size, uint64_t *word)
{
    uint32_t half;
    if (size == sizeof *word)
        return jl_take_u64(cursor, word);
    if (!jl_take_u32(cursor, &half))
        return false;
    *word = half;
    return true;
}

static bool read_header(struct jl_cursor table, struct jl_go_module *module, uint64_t *names_offset)
{
    const struct jl_cursor whole = table;
    uint32_t magic;
    uint16_t padding;
    *module = (struct jl_go_module){0};
    if (!jl_take_u32(&table, &magic) || (magic != MAGIC_OF_GO_1_18 && magic != MAGIC_OF_GO_1_20) ||
        !jl_take_u16(&table, &padding) || padding ||
        !jl_take_u8(&table, &module->instruction_unit) || !module->instruction_unit ||
        !jl_take_u8(&table, &module->pointer_size) ||
        (module->pointer_size != 4 && module->pointer_size != 8) ||
        !take_word(&table, module->pointer_size, &module->function_count) ||
        !jl_cursor_skip(&table, 2 * (size_t)module->pointer_size))
        return false;
    module->has_start_lines = magic == MAGIC_OF_GO_1_20;
    struct jl_cursor *const parts[] = {&module->names, &module->units, &module->files,
                                       &module->pc_values, &module->functions};
    for (size_t i = 0; i < JL_COUNT_OF(parts); i++) {
        uint64_t offset;
        if (!take_word(&table, module->pointer_size, &offset) || offset >= whole.size)
            return false;
        *parts[i] = jl_cursor_over(whole.data + offset, whole.size - offset);
    }
    *names_offset = (uint64_t)(module->names.data - whole.data);
    return module->function_count && module->function_count < module->functions.size / 8;
}

static void read_words(const struct jl_elf *elf, uint64_t address, size_t size,
                       uint64_t words[MODULE_WORDS])
{
    struct jl_piece bytes = {0};
    (void)jl_elf_bytes_from(elf, address, &bytes);
    struct jl_cursor cursor = jl_cursor_over(bytes.bytes, bytes.size);
    for (size_t i = 0; i < MODULE_WORDS; i++) {
        if (!take_word(&cursor, size, &words[i]))
            words[i] = 0;
    }
}

static bool find_in_data(const struct jl_elf *elf, size_t size, uint64_t header, uint64_t names,
                         uint64_t words[MODULE_WORDS])
{
    for (size_t i = 0; i < elf->segments.count; i++) {
        const GElf_Phdr *segment = &elf->segments.items[i];
        struct jl_piece data;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W) ||
            !jl_elf_segment_bytes(elf, segment, &data))
            continue;
        struct jl_cursor cursor = jl_cursor_over(data.bytes, data.size);
        (void)jl_cursor_skip(&cursor, -data.address % size);
        for (uint64_t word, previous = 0; take_word(&cursor, size, &word); previous = word) {
            if (previous == header && word == names) {
                read_words(elf, data.address + cursor.position - 2 * size, size, words);
                return true;
            }
        }
    }
    return false;
}

static bool take_relocation(struct jl_cursor *table, uint64_t *place, uint64_t *addend)
{
    return jl_take_u64(table, place) && jl_cursor_skip(table, sizeof(Elf64_Xword)) &&
           jl_take_u64(table, addend);
}

/* In a position-independent file, some linkers leave pointers zero and give them only as addends.
 */
static bool find_in_relocations(const struct jl_elf *elf, uint64_t header, uint64_t names,
                                uint64_t words[MODULE_WORDS])
{
    struct jl_piece bytes;
    uint64_t address = jl_elf_dynamic_value(elf, DT_RELA), place, addend, start = 0;
    if (!address || !jl_elf_bytes_from(elf, address, &bytes))
        return false;
    const struct jl_cursor all =
        jl_cursor_over(bytes.bytes, JL_MIN(bytes.size, jl_elf_dynamic_value(elf, DT_RELASZ)));
    for (struct jl_cursor table = all; !start && take_relocation(&table, &place, &addend);)
        start = addend == names ? place - NAMES_WORD * sizeof *words : 0;
    memset(words, 0, MODULE_WORDS * sizeof *words);
    for (struct jl_cursor table = all; start && take_relocation(&table, &place, &addend);) {
        if (place - start < MODULE_WORDS * sizeof *words)
            words[(place - start) / sizeof *words] = addend;
    }
    return words[HEADER_WORD] == header && words[NAMES_WORD] == names;
}

/* Only the true table is pointed to by a moduledata; a program may also hold others as data. */
static bool read_moduledata(const struct jl_elf *elf, uint64_t header, uint64_t names,
                            struct jl_go_module *module)
{
    uint64_t words[MODULE_WORDS];
    if (!find_in_data(elf, module->pointer_size, header, names, words) &&
        !(module->pointer_size == 8 && find_in_relocations(elf, header, names, words)))
        return false;
    module->text = words[TEXT_WORD];
    memcpy(module->funcdata_guesses, words + FIRST_FUNCDATA_WORD, sizeof module->funcdata_guesses);
    return true;
}

static bool search(const struct jl_elf *elf, struct jl_piece bytes, struct jl_go_module *module,
                   unsigned *tries)
{
    for (size_t at = -bytes.address % 4; at < bytes.size && *tries < MAX_HEADERS_TRIED; at += 4) {
        uint64_t header = bytes.address + at, names_offset;
        if ((bytes.bytes[at] & 0xfe) != (MAGIC_OF_GO_1_18 & 0xff) ||
            !read_header(jl_cursor_over(bytes.bytes + at, bytes.size - at), module, &names_offset))
            continue;
        ++*tries;
        if (read_moduledata(elf, header, header + names_offset, module))
            return true;
    }
    return false;
}

bool jl_go_module_find(const struct jl_elf *elf, struct jl_go_module *module)
{
    struct jl_section section = {0};
    struct jl_piece bytes;
    unsigned tries = 0;
    bool has_sections = jl_elf_next_section(elf, &section);
    if (jl_elf_find_section(elf, ".gopclntab", &section) ||
        jl_elf_find_section(elf, ".data.rel.ro.gopclntab", &section))
        return jl_elf_bytes_from(elf, section.header.sh_addr, &bytes) &&
               search(elf, bytes, module, &tries);
    /* An external linker merges the table into .data.rel.ro. */
    if (has_sections && !jl_elf_find_section(elf, ".go.buildinfo", &section) &&
        !jl_elf_find_section(elf, ".note.go.buildid", &section))
        return false;
    for (size_t i = elf->segments.count; i-- > 0;) {
        const GElf_Phdr *segment = &elf->segments.items[i];
        if (segment->p_type == PT_LOAD && jl_elf_segment_bytes(elf, segment, &bytes) &&
            search(elf, bytes, module, &tries))
            return true;
    }
    return false;
}
