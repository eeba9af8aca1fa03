#include "symbols/elf_file.h"

#include <libdeflate.h>
#include <unistd.h>
#include <zstd.h>

#include "base/cursor.h"
#include "formats/elf_reader.h"
#include "support/huge_pages.h"
#include "support/must.h"

enum {
    COMPRESSED_BY_ZSTD = 2, /* ELFCOMPRESS_ZSTD, which older headers lack */
    MAX_INFLATION = 1032,   /* deflate's limit, and far above what zstd reaches on DWARF */
};

static void read_build_id(struct jl_elf *elf)
{
    bool is_little = elf->header.e_ident[EI_DATA] == ELFDATA2LSB;
    bool swap = is_little != (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
    struct jl_piece notes;
    for (struct jl_section section = {0}; jl_elf_next_section(elf, &section);)
        if (section.header.sh_type == SHT_NOTE && jl_elf_section_bytes(elf, &section, &notes) &&
            jl_build_id_in_notes(notes, swap, &elf->build_id))
            return;
    for (size_t i = 0; i < elf->segments.count; i++) {
        const GElf_Phdr *segment = &elf->segments.items[i];
        if (segment->p_type == PT_NOTE && jl_elf_segment_bytes(elf, segment, &notes) &&
            jl_build_id_in_notes(notes, swap, &elf->build_id))
            return;
    }
}

struct jl_elf *jl_elf_adopt(struct jl_file_bytes file, const char *path, struct jl_error *error)
{
    struct jl_elf *elf = jl_must_alloc(1, sizeof *elf);
    elf->file = file;
    if (file.is_mapped)
        memcpy(elf->head, file.bytes, JL_MIN(file.size, sizeof elf->head));
    elf->path = jl_must_strdup(path);
    elf_version(EV_CURRENT);
    bool has_magic = file.size >= SELFMAG && !memcmp(file.bytes, ELFMAG, SELFMAG);
    elf->handle = has_magic ? elf_memory((char *)file.bytes, file.size) : NULL;
    if (!elf->handle || !gelf_getehdr(elf->handle, &elf->header)) {
        jl_error_set(error, "%s: %s", path, has_magic ? "damaged ELF header" : "not an ELF file");
        jl_elf_destroy(elf);
        return NULL;
    }
    GElf_Phdr segment;
    for (int i = 0; i < elf->header.e_phnum && gelf_getphdr(elf->handle, i, &segment); i++)
        JL_PUSH(&elf->segments, segment);
    read_build_id(elf);
    return elf;
}

struct jl_elf *jl_elf_open(int fd, const char *path, struct jl_error *error)
{
    struct jl_file_bytes file;
    const char *cause = jl_file_bytes_load(fd, &file);
    close(fd);
    if (!cause)
        return jl_elf_adopt(file, path, error);
    jl_error_set(error, "%s: %s", path, cause);
    return NULL;
}

/* Each section gets one byte of the file for now, since libelf gives no data for an empty one. */
static struct jl_file_bytes make_headers(size_t count, const char *const names[],
                                         const struct jl_piece sections[])
{
    size_t names_offset = sizeof(Elf64_Ehdr) + (count + 2) * sizeof(Elf64_Shdr), names_size = 1;
    for (size_t i = 0; i < count; i++)
        names_size += strlen(names[i]) + 1;
    Elf64_Ehdr *header = jl_must_alloc(1, names_offset + names_size);
    *header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_REL,
        .e_version = EV_CURRENT,
        .e_shoff = sizeof *header,
        .e_ehsize = sizeof *header,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = (Elf64_Half)(count + 2), /* after the null section and the names */
        .e_shstrndx = 1};
    Elf64_Shdr *table = (void *)(header + 1);
    table[1] =
        (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = names_offset, .sh_size = names_size};
    for (size_t i = 0, used = 1; i < count; used += strlen(names[i++]) + 1) {
        memcpy((char *)header + names_offset + used, names[i], strlen(names[i]));
        table[2 + i] = (Elf64_Shdr){(Elf64_Word)used, sections[i].size ? SHT_PROGBITS : SHT_NOBITS,
                                    .sh_size = 1};
    }
    return (struct jl_file_bytes){(unsigned char *)header, names_offset + names_size};
}

struct jl_elf *jl_elf_of_sections(const char *path, size_t count, const char *const names[],
                                  const struct jl_piece sections[])
{
    struct jl_error ignored;
    struct jl_elf *elf = jl_elf_adopt(make_headers(count, names, sections), path, &ignored);
    for (size_t i = 0; elf && i < count; i++) {
        Elf_Data *data =
            sections[i].size ? elf_getdata(elf_getscn(elf->handle, 2 + i), NULL) : NULL;
        if (data) {
            data->d_buf = (void *)sections[i].bytes;
            data->d_size = sections[i].size;
        }
    }
    return elf;
}

void jl_elf_destroy(struct jl_elf *elf)
{
    if (!elf)
        return;
    elf_end(elf->handle);
    for (size_t i = 0; i < elf->inflated.count; i++)
        free(elf->inflated.items[i]);
    JL_ARRAY_FREE(&elf->inflated);
    JL_ARRAY_FREE(&elf->segments);
    jl_file_bytes_deinit(&elf->file);
    free(elf->path);
    free(elf);
}

bool jl_elf_is_overwritten(const struct jl_elf *elf)
{
    return elf && elf->file.is_mapped &&
           memcmp(elf->head, elf->file.bytes, JL_MIN(elf->file.size, sizeof elf->head)) != 0;
}

bool jl_elf_next_section(const struct jl_elf *elf, struct jl_section *section)
{
    size_t names;
    if (elf_getshdrstrndx(elf->handle, &names))
        return false;
    while ((section->handle = elf_nextscn(elf->handle, section->handle)))
        if (gelf_getshdr(section->handle, &section->header) &&
            section->header.sh_type != SHT_NOBITS &&
            (section->name = elf_strptr(elf->handle, names, section->header.sh_name)))
            return true;
    return false;
}

bool jl_elf_find_section(const struct jl_elf *elf, const char *name, struct jl_section *section)
{
    for (*section = (struct jl_section){0}; jl_elf_next_section(elf, section);)
        if (!strcmp(section->name, name))
            return true;
    return false;
}

static bool inflate_exactly(uint32_t method, const void *packed, size_t packed_size, void *plain,
                            size_t size)
{
    if (method == COMPRESSED_BY_ZSTD)
        return ZSTD_decompress(plain, size, packed, packed_size) == size;
    if (method != ELFCOMPRESS_ZLIB)
        return false;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    JL_MUST(inflater);
    enum libdeflate_result result =
        libdeflate_zlib_decompress(inflater, packed, packed_size, plain, size, NULL);
    libdeflate_free_decompressor(inflater);
    return result == LIBDEFLATE_SUCCESS;
}

/* libelf could do this, but more slowly, with no limit, and for zstd only in late versions. */
static bool inflate_section(struct jl_elf *elf, struct jl_section *section, Elf_Data *data)
{
    GElf_Chdr header;
    size_t header_size = gelf_fsize(elf->handle, ELF_T_CHDR, 1, EV_CURRENT);
    if (!gelf_getchdr(section->handle, &header) || !header.ch_size ||
        header.ch_size > JL_MIN(JL_MAX_INFLATED_SECTION, (uint64_t)data->d_size * MAX_INFLATION))
        return false;
    void *plain = jl_allocate_in_huge_pages(header.ch_size);
    if (!plain || !inflate_exactly(header.ch_type, (const char *)data->d_buf + header_size,
                                   data->d_size - header_size, plain, header.ch_size)) {
        free(plain);
        return false;
    }
    JL_PUSH(&elf->inflated, plain);
    section->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    if (!gelf_update_shdr(section->handle, &section->header))
        return false;
    data->d_buf = plain;
    data->d_size = header.ch_size;
    data->d_type = ELF_T_BYTE;
    return true;
}

static bool bytes_at_offset(const struct jl_elf *elf, uint64_t offset, uint64_t size,
                            uint64_t address, struct jl_piece *bytes)
{
    if (!size || offset >= elf->file.size)
        return false;
    *bytes =
        (struct jl_piece){address, JL_MIN(size, elf->file.size - offset), elf->file.bytes + offset};
    return true;
}

bool jl_elf_section_bytes(struct jl_elf *elf, struct jl_section *section, struct jl_piece *bytes)
{
    const GElf_Shdr *header = &section->header;
    if (header->sh_flags & SHF_ALLOC || header->sh_type != SHT_PROGBITS)
        return bytes_at_offset(elf, header->sh_offset, header->sh_size, header->sh_addr, bytes);
    Elf_Data *data = elf_getdata(section->handle, NULL);
    if (!data || !data->d_buf ||
        (header->sh_flags & SHF_COMPRESSED && !inflate_section(elf, section, data)))
        return false;
    *bytes = (struct jl_piece){header->sh_addr, data->d_size, data->d_buf};
    return true;
}

bool jl_elf_named_bytes(struct jl_elf *elf, const char *name, struct jl_piece *bytes)
{
    struct jl_section section;
    return jl_elf_find_section(elf, name, &section) && jl_elf_section_bytes(elf, &section, bytes);
}

const GElf_Phdr *jl_elf_find_segment(const struct jl_elf *elf, uint32_t type)
{
    for (size_t i = 0; i < elf->segments.count; i++)
        if (elf->segments.items[i].p_type == type)
            return &elf->segments.items[i];
    return NULL;
}

bool jl_elf_segment_bytes(const struct jl_elf *elf, const GElf_Phdr *segment,
                          struct jl_piece *bytes)
{
    return segment &&
           bytes_at_offset(elf, segment->p_offset, segment->p_filesz, segment->p_vaddr, bytes);
}

const GElf_Phdr *jl_elf_loaded_at(const struct jl_elf *elf, uint64_t address)
{
    for (size_t i = 0; i < elf->segments.count; i++) {
        const GElf_Phdr *segment = &elf->segments.items[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

bool jl_elf_bytes_from(const struct jl_elf *elf, uint64_t address, struct jl_piece *bytes)
{
    struct jl_piece whole;
    if (!jl_elf_segment_bytes(elf, jl_elf_loaded_at(elf, address), &whole) ||
        !jl_piece_holds(&whole, address, 1))
        return false;
    size_t skipped = address - whole.address;
    *bytes = (struct jl_piece){address, whole.size - skipped, whole.bytes + skipped};
    return true;
}

bool jl_elf_has_dwarf(const struct jl_elf *elf)
{
    struct jl_section section;
    return jl_elf_find_section(elf, ".debug_info", &section) ||
           jl_elf_find_section(elf, ".zdebug_info", &section);
}

bool jl_elf_has_symtab(const struct jl_elf *elf)
{
    struct jl_section section;
    return jl_elf_find_section(elf, ".symtab", &section);
}
