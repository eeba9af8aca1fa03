#include "runtimes/ruby/binary.h"

#include <elf.h>

enum {
    WORD = 8,
    MAX_SEGMENTS = 16,
    MAX_BLOCK_SIZE = 4096,
    GLIBC_BLOCK_ENTRY = 16,
    MUSL_BLOCK_ENTRY = 8
};

struct image {
    struct jl_memory memory;
    uint64_t bias;
};

static bool find_header(const struct image *image, uint32_t type, Elf64_Phdr *found)
{
    uint64_t start = image->memory.pieces[0].address;
    Elf64_Ehdr header;
    if (!jl_memory_read(&image->memory, start, &header, sizeof header))
        return false;
    for (uint64_t i = 0; i < header.e_phnum; i++)
        if (jl_memory_read(&image->memory, start + header.e_phoff + i * sizeof *found, found,
                           sizeof *found) &&
            found->p_type == type)
            return true;
    return false;
}

static uint64_t dynamic_value(const struct image *image, int64_t tag)
{
    Elf64_Phdr header;
    Elf64_Dyn entry;
    if (!find_header(image, PT_DYNAMIC, &header))
        return 0;
    for (uint64_t at = image->bias + header.p_vaddr;
         jl_memory_read(&image->memory, at, &entry, sizeof entry) && entry.d_tag;
         at += sizeof entry)
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}

/* A relocation with no symbol is about the binary's own block. Descriptors are among the PLT's. */
static bool find_relocation(const struct image *image, uint32_t type, Elf64_Rela *entry)
{
    const struct {
        uint64_t start, size, skipped;
    } tables[] = {{dynamic_value(image, DT_RELA), dynamic_value(image, DT_RELASZ),
                   dynamic_value(image, DT_RELACOUNT)},
                  {dynamic_value(image, DT_JMPREL), dynamic_value(image, DT_PLTRELSZ)}};
    for (size_t i = 0; type && i < JL_COUNT_OF(tables); i++)
        for (uint64_t at = tables[i].skipped * sizeof *entry;
             at < tables[i].size &&
             jl_memory_read(&image->memory, image->bias + tables[i].start + at, entry,
                            sizeof *entry);
             at += sizeof *entry)
            if (entry->r_info == type)
                return true;
    return false;
}

static bool uses_glibc(const struct image *image)
{
    static const char mark[] = "GLIBC_2.";
    uint64_t names = image->bias + dynamic_value(image, DT_STRTAB);
    uint64_t size = dynamic_value(image, DT_STRSZ);
    for (size_t i = 0; i < image->memory.piece_count; i++) {
        const struct jl_piece *piece = &image->memory.pieces[i];
        if (size && jl_piece_holds(piece, names, size))
            return memmem(piece->bytes + (names - piece->address), size, mark, sizeof mark - 1);
    }
    return true;
}

bool jl_ruby_read_binary(const struct jl_runtime_host *host, const struct jl_ruby_cpu *cpu,
                         struct jl_ruby_binary *binary)
{
    struct jl_piece segments[MAX_SEGMENTS];
    struct image image = {{segments}};
    uint64_t function = host->find_symbol(host->context, "ruby_init");
    *binary = (struct jl_ruby_binary){0};
    for (struct jl_piece *next = segments;
         next < segments + MAX_SEGMENTS &&
         host->own_segment(host->context, image.memory.piece_count, next);
         next++, image.memory.piece_count++)
        if (jl_piece_holds(next, function, 1))
            binary->code = (struct jl_range){next->address, next->address + next->size};
    Elf64_Phdr first, block;
    if (!binary->code.end || !find_header(&image, PT_LOAD, &first) ||
        !find_header(&image, PT_TLS, &block))
        return false;
    image.bias = segments[0].address - first.p_vaddr;
    Elf64_Rela entry;
    if (find_relocation(&image, cpu->module_relocation, &entry)) {
        binary->module_slot = image.bias + entry.r_offset;
    } else if (find_relocation(&image, cpu->descriptor_relocation, &entry)) {
        binary->descriptor_slot = image.bias + entry.r_offset + WORD;
        binary->descriptor_offset = (uint32_t)entry.r_addend;
    }
    binary->block_size = (uint32_t)JL_MIN(block.p_memsz, (uint64_t)MAX_BLOCK_SIZE) / WORD * WORD;
    bool is_glibc = uses_glibc(&image);
    binary->block_table = is_glibc ? cpu->block_table.glibc : cpu->block_table.musl;
    binary->block_entry_size = is_glibc ? GLIBC_BLOCK_ENTRY : MUSL_BLOCK_ENTRY;
    return true;
}
