/*
 * Lists Mach-O images. dyld's list can change under us, so every read goes through the reader.
 * Symbol tables are loaded with their images, and system libraries have no file to read instead.
 */
#include "builtin/image_format.h"

#if JL_SAMPLES == JL_SAMPLES_MACOS

#include <mach-o/loader.h>
#include <mach-o/nlist.h>
#include <mach/mach.h>

#include "base/os.h"
#include "profile/profile.h"

/* The start of dyld_all_image_infos, which debuggers rely on. Not every toolchain has its header.
 */
struct dyld_listing {
    uint32_t version, image_count;
    const struct dyld_listed_image *images; /* NULL while dyld is changing it */
    uintptr_t notifier_and_flags[2];
    const void *dyld_header;
    uintptr_t unused[18];
    uint64_t change_time;
};

struct dyld_listed_image {
    const void *header;
    const char *path;
    uintptr_t file_time;
};

struct macho_layout {
    struct segment_command_64 text, link_edit;
    struct symtab_command symbols;
    struct linkedit_data_command starts;
    uintptr_t uuid;
};

static bool read_macho_layout(const struct jl_safe_reader *reader, uintptr_t address,
                              struct mach_header_64 *header, struct macho_layout *layout)
{
    *layout = (struct macho_layout){0};
    if (!jl_safe_reader_read(reader, address, header, sizeof *header) ||
        header->magic != MH_MAGIC_64)
        return false;
    address += sizeof *header;
    for (uint32_t i = 0; i < header->ncmds; i++) {
        union {
            struct load_command any;
            struct segment_command_64 segment;
            struct symtab_command symbols;
            struct linkedit_data_command data;
        } command;
        if (!jl_safe_reader_read(reader, address, &command, sizeof command))
            return false;
        if (command.any.cmd == LC_SEGMENT_64 && !strncmp(command.segment.segname, SEG_TEXT, 16))
            layout->text = command.segment;
        if (command.any.cmd == LC_SEGMENT_64 && !strncmp(command.segment.segname, SEG_LINKEDIT, 16))
            layout->link_edit = command.segment;
        if (command.any.cmd == LC_SYMTAB)
            layout->symbols = command.symbols;
        if (command.any.cmd == LC_FUNCTION_STARTS)
            layout->starts = command.data;
        if (command.any.cmd == LC_UUID)
            layout->uuid = address + offsetof(struct uuid_command, uuid);
        address += command.any.cmdsize;
    }
    return layout->text.vmsize != 0;
}

static char *copy_macho_string(const struct jl_safe_reader *reader, uintptr_t address)
{
    enum {
        STEP = 128 /* divides a page, so an aligned step never straddles the end of a mapping */
    };
    char text[JL_MAX_NAME_BYTES];
    size_t length = 0;
    while (length + STEP <= sizeof text && !memchr(text, 0, length)) {
        size_t size = STEP - (address + length) % STEP;
        if (!jl_safe_reader_read(reader, address + length, text + length, size))
            return NULL;
        length += size;
    }
    return strndup(text, length);
}

static void list_macho_image(struct jl_images *images, const struct jl_safe_reader *reader,
                             const void *start, const char *path)
{
    const uint32_t in_shared_cache = 0x80000000;
    uintptr_t address = (uintptr_t)start;
    struct mach_header_64 header;
    struct macho_layout layout;
    if (!read_macho_layout(reader, address, &header, &layout))
        return;
    struct jl_loaded_image image = {
        .region = {.start = address, .end = address + layout.text.vmsize},
        .bias = address - layout.text.vmaddr,
        .is_program = header.filetype == MH_EXECUTE,
        .is_permanent = header.filetype == MH_EXECUTE || header.flags & in_shared_cache,
        .mark = {layout.uuid ? layout.uuid : address + 8, 16, layout.uuid != 0},
        .origin.header = address,
    };
    if (!jl_safe_reader_read(reader, image.mark.address, image.mark.bytes, image.mark.size) ||
        jl_images_keep(images, &image))
        return;
    image.path = copy_macho_string(reader, (uintptr_t)path);
    if (!image.path)
        image.path = strdup("library");
    jl_images_add(images, &image);
}

bool jl_images_list_loaded(struct jl_images *images, const struct jl_safe_reader *reader)
{
    struct task_dyld_info where;
    mach_msg_type_number_t count = TASK_DYLD_INFO_COUNT;
    struct dyld_listing all;
    if (task_info(mach_task_self(), TASK_DYLD_INFO, (task_info_t)&where, &count) != KERN_SUCCESS ||
        !jl_safe_reader_read(reader, where.all_image_info_addr, &all, sizeof all))
        return false;
    uint64_t changes = all.change_time + all.image_count;
    if (!all.images || changes == images->changes)
        return false;
    images->changes = changes;

    list_macho_image(images, reader, all.dyld_header, "/usr/lib/dyld");
    for (uint32_t i = 0; i < all.image_count; i++) {
        struct dyld_listed_image info;
        if (jl_safe_reader_read(reader, (uintptr_t)&all.images[i], &info, sizeof info))
            list_macho_image(images, reader, info.header, info.path);
    }
    return true;
}

static void read_macho_names(struct jl_loaded_image *image, const struct jl_safe_reader *reader,
                             uintptr_t address, size_t count)
{
    struct nlist_64 entries[JL_SMALLEST_PAGE / sizeof(struct nlist_64)];
    for (size_t done = 0, step; done < count; done += step) {
        step = JL_MIN(count - done, JL_COUNT_OF(entries));
        if (!jl_safe_reader_read(reader, address + done * sizeof *entries, entries,
                                 step * sizeof *entries))
            return;
        for (const struct nlist_64 *entry = entries; entry < entries + step; entry++) {
            struct jl_image_symbol symbol = {entry->n_value, 0, entry->n_un.n_strx,
                                             !(entry->n_type & N_EXT)};
            if ((entry->n_type & (N_STAB | N_TYPE)) == N_SECT &&
                entry->n_value + image->bias < image->region.end &&
                !JL_ARRAY_PUSH(&image->symbols, symbol))
                return;
        }
    }
}

/* A nameless symbol for each function keeps a stripped one from taking its neighbour's name. */
static void read_macho_starts(struct jl_loaded_image *image, const struct jl_safe_reader *reader,
                              uintptr_t address, size_t size)
{
    unsigned char bytes[JL_SMALLEST_PAGE];
    struct jl_image_symbol symbol = {.address = image->region.start - image->bias, .rank = 2};
    unsigned shift = 0;
    for (size_t at = 0; at < size && shift < 64; at++) {
        if (at % sizeof bytes == 0 &&
            !jl_safe_reader_read(reader, address + at, bytes, JL_MIN(size - at, sizeof bytes)))
            return;
        unsigned char byte = bytes[at % sizeof bytes]; /* of a ULEB128 distance */
        symbol.address += (uint64_t)(byte & 0x7f) << shift;
        shift = byte & 0x80 ? shift + 7 : 0;
        if (!byte || (!shift && !JL_ARRAY_PUSH(&image->symbols, symbol)))
            return;
    }
}

void jl_image_read_symbols(struct jl_loaded_image *image, const struct jl_safe_reader *reader)
{
    struct mach_header_64 header;
    struct macho_layout layout;
    if (!jl_image_is_loaded(image, reader) ||
        !read_macho_layout(reader, image->origin.header, &header, &layout))
        return;
    uintptr_t file = image->bias + layout.link_edit.vmaddr - layout.link_edit.fileoff;
    image->names_address = file + layout.symbols.stroff;
    read_macho_names(image, reader, file + layout.symbols.symoff, layout.symbols.nsyms);
    read_macho_starts(image, reader, file + layout.starts.dataoff, layout.starts.datasize);
}

char *jl_image_symbol_name(const struct jl_loaded_image *image, const struct jl_safe_reader *reader,
                           const struct jl_image_symbol *symbol)
{
    char *name = copy_macho_string(reader, image->names_address + symbol->name);
    if (name && (!strcmp(name, "<redacted>") || !jl_image_is_loaded(image, reader))) {
        free(name);
        return NULL;
    }
    if (name && name[0] == '_')
        memmove(name, name + 1, strlen(name));
    return name;
}

#endif
