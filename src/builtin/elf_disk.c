/* Files are read and not mapped, as one that is cut short meanwhile would then raise SIGBUS. */
#include "builtin/elf_disk.h"

#if JL_SAMPLES_ELF

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/file.h"
#include "base/os.h"
#include "formats/elf_reader.h"

enum {
    LARGEST_DISK_TABLE = 1 << 30
};

struct disk_image {
    int descriptor; /* -1: it has no file, like the vDSO, and lies whole at `memory` */
    uintptr_t memory;
    const struct jl_safe_reader *reader;
    struct jl_elf_reader elf;
};

static bool read_disk_image(void *context, uint64_t offset, void *out, size_t size)
{
    const struct disk_image *disk = context;
    if (disk->descriptor >= 0)
        return jl_file_read(disk->descriptor, offset, out, size);
    for (size_t done = 0; done < size; done += JL_SMALLEST_PAGE) {
        if (!jl_safe_reader_read(disk->reader, disk->memory + offset + done, (char *)out + done,
                                 JL_MIN(size - done, JL_SMALLEST_PAGE)))
            return false;
    }
    return true;
}

/* Gives a copy with a NUL after it, or NULL. */
static void *copy_disk_part(const struct disk_image *disk, uint64_t offset, uint64_t size)
{
    void *copy = size < LARGEST_DISK_TABLE ? calloc(size + 1, 1) : NULL;
    if (copy && jl_memory_read(&disk->elf.file, offset, copy, size))
        return copy;
    free(copy);
    return NULL;
}

static void close_disk_image(struct disk_image *disk)
{
    if (disk->descriptor >= 0)
        close(disk->descriptor);
    disk->descriptor = -1;
}

static bool read_disk_header(struct disk_image *disk)
{
    disk->elf.file = (struct jl_memory){.read = read_disk_image, .context = disk};
    bool is_readable = jl_elf_read_header(&disk->elf) == JL_ELF_READABLE;
    if (!is_readable)
        close_disk_image(disk);
    return is_readable;
}

static bool open_disk_path(struct disk_image *disk, const char *path)
{
    *disk = (struct disk_image){.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    return disk->descriptor >= 0 && read_disk_header(disk);
}

/* The file may have been rebuilt since it was loaded. */
static bool open_if_same(struct disk_image *disk, const char *path,
                         const struct jl_loaded_image *image)
{
    if (!open_disk_path(disk, path))
        return false;
    unsigned char mark[sizeof image->mark.bytes];
    size_t size = (size_t)disk->elf.header.segment_count * disk->elf.header.segment_size;
    void *layout = copy_disk_part(disk, disk->elf.header.segments_offset, size);
    bool is_same = layout && jl_hash_bytes(layout, size) == image->origin.layout_hash &&
                   read_disk_image(disk, image->origin.mark_offset, mark, image->mark.size) &&
                   memcmp(mark, image->mark.bytes, image->mark.size) == 0;
    free(layout);
    if (!is_same)
        close_disk_image(disk);
    return is_same;
}

static bool open_disk_image(struct disk_image *disk, const struct jl_loaded_image *image,
                            const struct jl_safe_reader *reader)
{
    if (image->origin.header) {
        *disk = (struct disk_image){-1, image->origin.header, reader};
        return read_disk_header(disk);
    }
    return open_if_same(disk, image->path, image) ||
           (image->is_program && open_if_same(disk, "/proc/self/exe", image));
}

bool jl_elf_disk_section(const struct jl_loaded_image *image, const struct jl_safe_reader *reader,
                         const char *name, uint64_t *address, size_t *size)
{
    struct disk_image disk;
    if (!open_disk_image(&disk, image, reader))
        return false;
    struct jl_elf_section section = {0};
    bool is_found = jl_elf_read_section_named(&disk.elf, name, &section);
    *address = section.address;
    *size = section.size;
    close_disk_image(&disk);
    return is_found;
}

/* Of several names for one function, users know the one with the fewest leading underscores. */
static uint32_t rank_disk_symbol(const struct jl_elf_symbol *symbol, const char *name)
{
    return (uint32_t)strspn(name, "_") * 2 + (symbol->info < JL_ELF_GLOBAL);
}

static bool read_disk_symbols(const struct disk_image *disk, enum jl_elf_section_type type,
                              struct jl_loaded_image *image)
{
    struct jl_elf_section table, strings;
    if (!jl_elf_read_section_of_type(&disk->elf, type, &table) ||
        !jl_elf_read_section(&disk->elf, table.link, &strings))
        return false;
    struct jl_elf_symbol *symbols = copy_disk_part(disk, table.offset, table.size);
    image->names = symbols ? copy_disk_part(disk, strings.offset, strings.size) : NULL;
    for (size_t i = 0; image->names && i < table.size / sizeof *symbols; i++) {
        const struct jl_elf_symbol *symbol = &symbols[i];
        unsigned kind = symbol->info & JL_ELF_TYPE_MASK;
        if ((kind != JL_ELF_FUNCTION && kind != JL_ELF_INDIRECT_FUNCTION) || !symbol->section ||
            !symbol->size || symbol->size > UINT32_MAX || symbol->name >= strings.size)
            continue;
        struct jl_image_symbol kept = {symbol->value, (uint32_t)symbol->size, symbol->name,
                                       rank_disk_symbol(symbol, image->names + symbol->name)};
        if (!JL_ARRAY_PUSH(&image->symbols, kept))
            break;
    }
    free(symbols);
    return image->names != NULL;
}

/* Distributions strip their libraries, and put the full tables in packages of their own. */
static bool read_debug_file_symbols(struct jl_loaded_image *image)
{
    char path[128];
    if (!image->mark.is_build_id)
        return false;
    int length = snprintf(path, sizeof path, "/usr/lib/debug/.build-id/");
    for (size_t i = 0; i < image->mark.size; i++)
        length += snprintf(path + length, 4, "%02x%s", image->mark.bytes[i], i ? "" : "/");
    snprintf(path + length, sizeof path - (size_t)length, ".debug");

    struct disk_image disk;
    bool is_read = open_disk_path(&disk, path) && read_disk_symbols(&disk, JL_ELF_SYMBOLS, image);
    close_disk_image(&disk);
    return is_read;
}

void jl_image_read_symbols(struct jl_loaded_image *image, const struct jl_safe_reader *reader)
{
    struct disk_image disk;
    bool is_open = open_disk_image(&disk, image, reader);
    if (!(is_open && read_disk_symbols(&disk, JL_ELF_SYMBOLS, image)) &&
        !read_debug_file_symbols(image) && is_open)
        read_disk_symbols(&disk, JL_ELF_DYNAMIC_SYMBOLS, image);
    close_disk_image(&disk);
}

/* A full table spells a versioned symbol "name@@VERSION". */
char *jl_image_symbol_name(const struct jl_loaded_image *image, const struct jl_safe_reader *reader,
                           const struct jl_image_symbol *symbol)
{
    const char *name = image->names + symbol->name;
    (void)reader;
    return strndup(name, strcspn(name, "@"));
}

#endif
