#include "formats/elf_reader.h"

#include "base/cursor.h"

enum {
    ELF_BUILD_ID_NOTE = 3,
    ELF_MAX_SOUGHT_NAME = 32
};

static bool read_elf_at(const struct jl_elf_reader *elf, uint64_t base, uint64_t offset, void *out,
                        size_t size)
{
    return offset <= UINT64_MAX - base && jl_memory_read(&elf->file, base + offset, out, size);
}

enum jl_elf_verdict jl_elf_read_header(struct jl_elf_reader *elf)
{
    struct jl_elf_header *header = &elf->header;
    struct jl_elf_section last;
    if (!read_elf_at(elf, 0, 0, header, sizeof *header) ||
        memcmp(header->identity, JL_ELF_HOST_IDENTITY, 4) != 0)
        return JL_ELF_HAS_NO_HEADER;
    if (memcmp(header->identity, JL_ELF_HOST_IDENTITY, sizeof JL_ELF_HOST_IDENTITY - 1) != 0)
        return JL_ELF_IS_FOREIGN;
    return header->section_size == sizeof last &&
                   jl_elf_read_section(elf, (size_t)header->section_count - 1, &last)
               ? JL_ELF_READABLE
               : JL_ELF_LACKS_SECTIONS;
}

bool jl_elf_read_section(const struct jl_elf_reader *elf, size_t number,
                         struct jl_elf_section *section)
{
    return number < elf->header.section_count &&
           read_elf_at(elf, elf->header.sections_offset, number * sizeof *section, section,
                       sizeof *section);
}

bool jl_elf_read_section_of_type(const struct jl_elf_reader *elf, enum jl_elf_section_type type,
                                 struct jl_elf_section *section)
{
    for (size_t i = 0; jl_elf_read_section(elf, i, section); i++) {
        if (section->type == type)
            return true;
    }
    return false;
}

bool jl_elf_read_section_named(const struct jl_elf_reader *elf, const char *name,
                               struct jl_elf_section *section)
{
    struct jl_elf_section names;
    char found[ELF_MAX_SOUGHT_NAME];
    size_t size = strlen(name) + 1;
    if (size > sizeof found || !jl_elf_read_section(elf, elf->header.names_section, &names))
        return false;
    for (size_t i = 0; jl_elf_read_section(elf, i, section); i++) {
        if ((uint64_t)section->name + size <= names.size &&
            read_elf_at(elf, names.offset, section->name, found, size) &&
            memcmp(found, name, size) == 0)
            return true;
    }
    return false;
}

bool jl_build_id_in_notes(struct jl_piece notes, bool swap, struct jl_piece *build_id)
{
    struct jl_cursor cursor = {notes.bytes, notes.size, 0, swap}, owner, content;
    uint32_t owner_size, content_size, type;
    while (jl_take_u32(&cursor, &owner_size) && jl_take_u32(&cursor, &content_size) &&
           jl_take_u32(&cursor, &type) && jl_take_part(&cursor, owner_size, &owner) &&
           jl_cursor_skip(&cursor, -owner_size & 3) &&
           jl_take_part(&cursor, content_size, &content)) {
        if (type == ELF_BUILD_ID_NOTE && owner_size == sizeof "GNU" &&
            !memcmp(owner.data, "GNU", sizeof "GNU")) {
            *build_id = (struct jl_piece){notes.address + cursor.position - content.size,
                                          content.size, content.data};
            return true;
        }
        (void)jl_cursor_skip(&cursor, -content_size & 3);
    }
    return false;
}
