/* Lists ELF images. Within the loader's callback an image cannot be unloaded, so it can be read. */
#include "builtin/image_format.h"

#if JL_SAMPLES_ELF

#include <link.h>
#include <stdio.h>

#if JL_SAMPLES == JL_SAMPLES_LINUX
#include <sys/auxv.h>
#endif

#include "base/cursor.h"
#include "builtin/elf_disk.h"
#include "formats/elf_reader.h"

struct elf_listing {
    struct jl_images *images;
    const struct jl_safe_reader *reader;
    size_t count;
    bool is_unchanged;
    uintptr_t vdso; /* its header; 0 if there is none, or once it is listed */
};

/* The readable segment that holds an address. */
static const Elf64_Phdr *loaded_segment_at(const struct dl_phdr_info *info, uint64_t address)
{
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_R &&
            address - info->dlpi_addr - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

/* At most size bytes from an address, as far as they are loaded. */
static struct jl_piece loaded_piece(const struct dl_phdr_info *info, uint64_t address, size_t size)
{
    const Elf64_Phdr *segment = loaded_segment_at(info, address);
    if (!segment)
        return (struct jl_piece){0};
    uint64_t end = info->dlpi_addr + segment->p_vaddr + segment->p_filesz;
    return (struct jl_piece){address, JL_MIN(size, end - address), (const unsigned char *)address};
}

static struct jl_piece piece_of_segment(const struct dl_phdr_info *info, const Elf64_Phdr *segment)
{
    return loaded_piece(info, info->dlpi_addr + segment->p_vaddr, segment->p_filesz);
}

/* Without a build id, the end of the table of functions tells images apart best. */
static void mark_elf_image(const struct dl_phdr_info *info, struct jl_piece build_id,
                           struct jl_loaded_image *image)
{
    const struct jl_piece *header = &image->region.cfi.header;
    size_t most = sizeof image->mark.bytes;
    struct jl_piece mark = build_id;
    if (!mark.size && header->size)
        mark = loaded_piece(info, header->address + header->size - JL_MIN(header->size, most),
                            JL_MIN(header->size, most));
    if (!mark.size)
        mark = loaded_piece(info, image->region.start, most);
    const Elf64_Phdr *segment = loaded_segment_at(info, mark.address);
    if (!segment || !mark.bytes)
        return;
    image->mark = (struct jl_image_mark){mark.address, JL_MIN(mark.size, most), build_id.size > 0};
    memcpy(image->mark.bytes, mark.bytes, image->mark.size);
    image->origin.mark_offset =
        mark.address - info->dlpi_addr - segment->p_vaddr + segment->p_offset;
}

static void measure_elf_image(const struct dl_phdr_info *info, struct jl_loaded_image *image)
{
    struct jl_region *region = &image->region;
    struct jl_piece build_id = {0};
    image->bias = info->dlpi_addr;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            region->start = region->end ? region->start : image->bias + segment->p_vaddr;
            region->end = image->bias + segment->p_vaddr + segment->p_memsz;
        } else if (segment->p_type == PT_GNU_EH_FRAME) {
            region->cfi.header = piece_of_segment(info, segment);
        } else if (segment->p_type == PT_NOTE && !build_id.size) {
            jl_build_id_in_notes(piece_of_segment(info, segment), false, &build_id);
        }
    }
    mark_elf_image(info, build_id, image);
}

struct index_entry {
    int32_t start, fde;
};

static int compare_index_entries(const void *left, const void *right)
{
    const struct index_entry *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* Makes the .eh_frame_hdr that a static program lacks, as if it lay where the frames do. */
static void index_elf_frames(struct jl_loaded_image *image)
{
    struct jl_cfi *cfi = &image->region.cfi;
    struct jl_fde fde;
    uint32_t count = 0;
    for (size_t position = 0; jl_cfi_next_fde(cfi, &position, &fde);)
        count++;
    struct frame_index {
        uint8_t version, encodings[3];
        int32_t frames;
        uint32_t count;
        struct index_entry entries[];
    } *index = malloc(sizeof *index + count * sizeof *index->entries);
    if (!index) {
        cfi->frames.size = 0;
        return;
    }
    /* A relative pointer, an unsigned count, and entries that are relative to the header. */
    *index = (struct frame_index){1, {0x1b, 0x03, 0x3b}, -4, 0};
    for (size_t position = 0; index->count < count && jl_cfi_next_fde(cfi, &position, &fde);)
        index->entries[index->count++] =
            (struct index_entry){(int32_t)(fde.start - cfi->frames.address), (int32_t)fde.offset};
    qsort(index->entries, index->count, sizeof *index->entries, compare_index_entries);
    image->table_index = index;
    cfi->header = (struct jl_piece){
        cfi->frames.address, sizeof *index + count * sizeof *index->entries, image->table_index};
}

/* The header does not give the section's size, so it is found by going through the entries. */
static size_t frames_size(struct jl_piece frames)
{
    struct jl_cursor cursor = jl_cursor_over(frames.bytes, frames.size);
    uint32_t length;
    while (jl_take_u32(&cursor, &length) && length && jl_cursor_skip(&cursor, length))
        continue;
    return cursor.position;
}

static void copy_elf_tables(struct jl_loaded_image *image)
{
    struct jl_cfi *cfi = &image->region.cfi;
    cfi->frames.size = frames_size(cfi->frames);
    unsigned char *copy = image->table_copy = malloc(cfi->frames.size + cfi->header.size + 1);
    if (!copy) {
        cfi->frames.size = cfi->header.size = 0;
        return;
    }
    cfi->frames.bytes = memcpy(copy, cfi->frames.bytes, cfi->frames.size);
    if (cfi->header.size)
        cfi->header.bytes = memcpy(copy + cfi->frames.size, cfi->header.bytes, cfi->header.size);
}

static void find_elf_tables(const struct dl_phdr_info *info, const struct jl_safe_reader *reader,
                            struct jl_loaded_image *image)
{
    struct jl_cfi *cfi = &image->region.cfi;
    uint64_t address;
    size_t size;
    cfi->cpu = jl_cpu_for(JL_ARCH_HOST);
    cfi->method = JL_BY_TABLE;
    if (cfi->header.size && jl_cfi_frames_address(&cfi->header, &address))
        cfi->frames = loaded_piece(info, address, SIZE_MAX);
    else if (jl_elf_disk_section(image, reader, ".eh_frame", &address, &size))
        cfi->frames = loaded_piece(info, image->bias + address, size);
    if (cfi->frames.size && !image->is_permanent)
        copy_elf_tables(image);
    if (cfi->frames.size && !jl_cfi_header_count(cfi))
        index_elf_frames(image);
}

static char *path_of_elf_image(const struct jl_loaded_image *image, const char *name)
{
    if (image->origin.header)
        return strdup("[vdso]");
    char *path = image->is_program ? realpath("/proc/self/exe", NULL) : NULL;
#if JL_SAMPLES == JL_SAMPLES_LINUX
    if (image->is_program && getauxval(AT_EXECFN))
        name = (const char *)getauxval(AT_EXECFN);
#endif
    if (!path && name)
        path = realpath(name, NULL);
    return path ? path : strdup(name && *name ? name : "program");
}

static bool region_holds(const struct jl_region *region, uintptr_t address)
{
    return address >= region->start && address < region->end;
}

static void list_elf_image(struct elf_listing *listing, const struct dl_phdr_info *info)
{
    struct jl_loaded_image image = {.is_program = listing->count++ == 0};
    measure_elf_image(info, &image);
    if (info->dlpi_name)
        image.name_hash = jl_hash_bytes(info->dlpi_name, strlen(info->dlpi_name));
    if (listing->vdso && loaded_segment_at(info, listing->vdso)) {
        image.origin.header = listing->vdso;
        listing->vdso = 0;
    }
    if (image.region.start == image.region.end || jl_images_keep(listing->images, &image))
        return;

    /* Whatever holds this code, or libc's, lasts for as long as we do. */
    image.is_permanent = image.is_program || image.origin.header ||
                         region_holds(&image.region, (uintptr_t)list_elf_image) ||
                         region_holds(&image.region, (uintptr_t)fclose);
    image.origin.layout_hash =
        jl_hash_bytes(info->dlpi_phdr, info->dlpi_phnum * sizeof *info->dlpi_phdr);
    image.path = path_of_elf_image(&image, info->dlpi_name);
    if (image.path)
        find_elf_tables(info, listing->reader, &image);
    jl_images_add(listing->images, &image);
}

static int visit_elf_image(struct dl_phdr_info *info, size_t size, void *context)
{
    struct elf_listing *listing = context;
    if (!listing->count && size >= offsetof(struct dl_phdr_info, dlpi_tls_modid)) {
        uint64_t changes = 1 + info->dlpi_adds + info->dlpi_subs;
        listing->is_unchanged = changes == listing->images->changes;
        listing->images->changes = changes;
    }
    if (!listing->is_unchanged)
        list_elf_image(listing, info);
    return listing->is_unchanged;
}

/* A static program's loader may not list it. */
static void list_vdso(struct elf_listing *listing)
{
    const struct jl_elf_header *header = (const struct jl_elf_header *)listing->vdso;
    struct dl_phdr_info info = {.dlpi_phdr =
                                    (const void *)(listing->vdso + header->segments_offset),
                                .dlpi_phnum = header->segment_count};
    for (size_t i = info.dlpi_phnum; i-- > 0;) {
        if (info.dlpi_phdr[i].p_type == PT_LOAD)
            info.dlpi_addr = listing->vdso + info.dlpi_phdr[i].p_offset - info.dlpi_phdr[i].p_vaddr;
    }
    list_elf_image(listing, &info);
}

bool jl_images_list_loaded(struct jl_images *images, const struct jl_safe_reader *reader)
{
    struct elf_listing listing = {images, reader};
#if JL_SAMPLES == JL_SAMPLES_LINUX
    listing.vdso = getauxval(AT_SYSINFO_EHDR);
#endif
    dl_iterate_phdr(visit_elf_image, &listing);
    if (listing.vdso && !listing.is_unchanged)
        list_vdso(&listing);
    return !listing.is_unchanged;
}

#endif
