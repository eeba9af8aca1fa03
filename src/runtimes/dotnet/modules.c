#include "runtimes/dotnet/modules.h"

#include <libdeflate.h>

#include "base/text.h"
#include "runtimes/code_points.h"
#include "runtimes/dotnet/pdb.h"

enum {
    HEADERS_SIZE = 1024,
    MAX_PATH_UNITS = 1024,
    MAX_DEBUG_ENTRIES = 16,
    MAX_PDB_SIZE = 256 << 20,
    MAX_DEFLATE_RATIO = 1032,
    LAYOUT_IS_MAPPED = 1, /* by sections, and not as a flat file */
    MODULE_ALLOWS_OPTIMISING = 0x800,
    /* Of the PE format. */
    DEBUG_DIRECTORY = 6,
    CLI_DIRECTORY = 14,
    CODEVIEW = 2,
    EMBEDDED_PDB = 17,
};

struct copied_module {
    struct jl_clr_module module;
    struct jl_piece metadata_bytes;
    void *pdb_bytes;
    uint64_t address, key, checked_time;
    bool is_in_use;
};

struct jl_clr_modules {
    const struct jl_clr *clr;
    struct jl_map by_address;
};

/* An assembly in the process's memory. */
struct pe_image {
    const struct jl_runtime_host *host;
    uint64_t base;
    bool is_mapped;
    unsigned char headers[HEADERS_SIZE];
};

struct pe_span {
    uint32_t rva, size;
};

struct pe_debug_entry {
    uint32_t flags, stamp, version, type, size, rva, file_offset;
};

static uint32_t header_field(const struct pe_image *image, uint64_t offset, size_t size)
{
    return (uint32_t)jl_copy_field(&(struct jl_piece){0, HEADERS_SIZE, image->headers}, offset,
                                   size);
}

static uint64_t optional_header(const struct pe_image *image)
{
    return header_field(image, 0x3c, 4) + UINT64_C(24);
}

static uint64_t address_of(const struct pe_image *image, uint32_t rva)
{
    enum {
        SECTION_SIZE = 40
    };
    if (image->is_mapped)
        return image->base + rva;
    uint64_t optional = optional_header(image);
    uint64_t section = optional + header_field(image, optional - 4, 2);
    for (uint32_t left = header_field(image, optional - 18, 2); left-- && section < HEADERS_SIZE;
         section += SECTION_SIZE) {
        uint32_t offset = rva - header_field(image, section + 12, 4);
        if (offset < header_field(image, section + 16, 4))
            return image->base + header_field(image, section + 20, 4) + offset;
    }
    return 0;
}

static struct pe_span directory(const struct pe_image *image, unsigned number)
{
    enum {
        PE32_PLUS = 0x20b
    };
    uint64_t optional = optional_header(image);
    uint64_t at =
        optional + (header_field(image, optional, 2) == PE32_PLUS ? 112 : 96) + 8 * number;
    return (struct pe_span){header_field(image, at, 4), header_field(image, at + 4, 4)};
}

static struct jl_piece copy_span(const struct pe_image *image, struct pe_span span)
{
    uint64_t address = span.rva ? address_of(image, span.rva) : 0;
    return address ? jl_peek_copy(image->host, address, address + span.size) : (struct jl_piece){0};
}

static struct jl_piece copy_metadata(const struct pe_image *image)
{
    uint64_t header = address_of(image, directory(image, CLI_DIRECTORY).rva);
    uint64_t span = jl_peek_word(image->host, header + 8);
    return copy_span(image, (struct pe_span){(uint32_t)span, (uint32_t)(span >> 32)});
}

/* Takes over the bytes. */
static bool adopt_pdb(struct copied_module *copy, void *bytes, size_t size, const unsigned char *id)
{
    struct jl_clr_metadata pdb;
    if (!bytes || !jl_clr_metadata_open(&pdb, bytes, size) || (id && !jl_pdb_has_id(&pdb, id))) {
        free(bytes);
        return false;
    }
    copy->module.pdb = pdb;
    copy->pdb_bytes = bytes;
    return true;
}

/* "MPDB", the size, and a deflated PDB. */
static void read_embedded_pdb(struct copied_module *copy, const struct jl_piece *entry)
{
    size_t size = (size_t)jl_copy_field(entry, 4, 4);
    if (!entry->bytes || !size || size > MAX_PDB_SIZE || size / MAX_DEFLATE_RATIO > entry->size ||
        memcmp(entry->bytes, "MPDB", 4) != 0)
        return;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    void *bytes = malloc(size);
    JL_MUST(inflater && bytes);
    bool is_whole = libdeflate_deflate_decompress(inflater, entry->bytes + 8, entry->size - 8,
                                                  bytes, size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    adopt_pdb(copy, bytes, is_whole ? size : 0, NULL);
}

static char *read_path(const struct jl_clr *clr, uint64_t module)
{
    uint16_t units[MAX_PATH_UNITS];
    size_t count = 0;
    uint64_t text = jl_clr_word(clr, module, clr->layout.module_path);
    /* A short string may lie just before a page that cannot be read. */
    size_t size = JL_MIN(sizeof units, JL_PEEK_PAGE_SIZE - text % JL_PEEK_PAGE_SIZE);
    if (clr->host->read(clr->host->context, text, units, sizeof units))
        size = sizeof units;
    else if (!clr->host->read(clr->host->context, text, units, size))
        size = 0;
    while (count < size / sizeof *units && units[count])
        count++;
    return jl_text_of_utf16(units, count);
}

static bool try_pdb_file(const struct jl_clr *clr, struct copied_module *copy, const char *path,
                         const unsigned char *id)
{
    size_t size = 0;
    char *bytes =
        jl_ends_with(path, ".pdb") ? clr->host->read_file(clr->host->context, path, &size) : NULL;
    return adopt_pdb(copy, bytes, size, id);
}

/* "RSDS", a GUID, an age, and where the compiler wrote the PDB. It is sought beside the assembly
 * too.
 */
static void read_separate_pdb(const struct jl_clr *clr, uint64_t module, struct copied_module *copy,
                              const struct jl_piece *entry, uint32_t stamp)
{
    struct jl_cursor record = jl_cursor_over(entry->bytes, entry->size);
    unsigned char id[JL_PDB_ID_SIZE];
    const char *written;
    if (!jl_cursor_skip(&record, 4) || !jl_take_bytes(&record, id, sizeof id - sizeof stamp) ||
        !jl_cursor_skip(&record, 4) || !jl_take_string(&record, &written))
        return;
    memcpy(id + sizeof id - sizeof stamp, &stamp, sizeof stamp);
    const char *name = jl_base_name(written), *backslash = strrchr(name, '\\');
    char *assembly = read_path(clr, module);
    char *beside = jl_must_format("%.*s%s", (int)(jl_base_name(assembly) - assembly), assembly,
                                  backslash ? backslash + 1 : name);
    if (!(beside[0] == '/' && try_pdb_file(clr, copy, beside, id)) && written[0] == '/')
        try_pdb_file(clr, copy, written, id);
    free(beside);
    free(assembly);
}

static void read_pdb(const struct jl_clr *clr, uint64_t module, const struct pe_image *image,
                     struct copied_module *copy)
{
    struct pe_debug_entry entries[MAX_DEBUG_ENTRIES];
    struct pe_span span = directory(image, DEBUG_DIRECTORY);
    size_t count = JL_MIN(span.size / sizeof *entries, JL_COUNT_OF(entries));
    if (!count || !clr->host->read(clr->host->context, address_of(image, span.rva), entries,
                                   count * sizeof *entries))
        return;
    /* An embedded one comes last. */
    while (count-- && !copy->pdb_bytes) {
        const struct pe_debug_entry *entry = &entries[count];
        if (entry->type != EMBEDDED_PDB && entry->type != CODEVIEW)
            continue;
        struct jl_piece bytes = copy_span(image, (struct pe_span){entry->rva, entry->size});
        if (entry->type == EMBEDDED_PDB)
            read_embedded_pdb(copy, &bytes);
        else
            read_separate_pdb(clr, module, copy, &bytes, entry->stamp);
        jl_copy_free(&bytes);
    }
}

static bool find_image(const struct jl_clr *clr, uint64_t module, struct pe_image *image)
{
    const struct jl_clr_layout *layout = &clr->layout;
    uint64_t assembly = jl_clr_word(clr, module, layout->module_assembly);
    uint64_t loaded =
        jl_clr_word(clr, jl_clr_word(clr, assembly, layout->assembly_image), layout->image_layout);
    image->host = clr->host;
    image->base = jl_clr_word(clr, loaded, layout->layout_base);
    image->is_mapped = jl_clr_number(clr, loaded, layout->layout_flags, 4) & LAYOUT_IS_MAPPED;
    return image->base &&
           clr->host->read(clr->host->context, image->base, image->headers, HEADERS_SIZE);
}

/* A module of Reflection.Emit has no image. The runtime writes out its metadata as it grows. */
static struct jl_range find_emitted_metadata(const struct jl_clr *clr, uint64_t module)
{
    uint64_t saved = jl_clr_word(clr, module, clr->layout.module_dynamic);
    uint64_t start = saved + clr->layout.dynamic_data;
    return (struct jl_range){start, start + jl_clr_number(clr, saved, clr->layout.dynamic_size, 4)};
}

static void destroy_module(struct copied_module *copy)
{
    if (!copy)
        return;
    jl_copy_free(&copy->metadata_bytes);
    free(copy->pdb_bytes);
    free(copy);
}

/* Gives the known copy, or frees it: a module can grow, or leave its address to another. */
static struct copied_module *look_up(const struct jl_clr *clr, uint64_t address,
                                     struct copied_module *known)
{
    struct pe_image image;
    bool has_image = find_image(clr, address, &image);
    struct jl_range emitted =
        has_image ? (struct jl_range){0} : find_emitted_metadata(clr, address);
    uint64_t key = jl_hash_pair(address, has_image ? jl_hash_bytes(image.headers, HEADERS_SIZE)
                                                   : jl_hash_pair(emitted.start, emitted.end));
    if (known && known->key == key)
        return known;
    destroy_module(known);
    struct copied_module *copy = jl_must_alloc(1, sizeof *copy);
    copy->address = address;
    copy->key = key;
    copy->metadata_bytes =
        has_image ? copy_metadata(&image) : jl_peek_copy(clr->host, emitted.start, emitted.end);
    copy->module.is_optimised =
        jl_clr_number(clr, address, clr->layout.module_flags, 4) & MODULE_ALLOWS_OPTIMISING;
    if (jl_clr_metadata_open(&copy->module.metadata, copy->metadata_bytes.bytes,
                             copy->metadata_bytes.size) &&
        has_image)
        read_pdb(clr, address, &image, copy);
    return copy;
}

const struct jl_clr_module *jl_clr_module_at(struct jl_clr_modules *modules, uint64_t address)
{
    struct copied_module *copy = jl_map_get_pointer(&modules->by_address, address);
    if (!copy || copy->checked_time != modules->clr->host->look_time) {
        copy = look_up(modules->clr, address, copy);
        copy->checked_time = modules->clr->host->look_time;
        JL_MUST(jl_map_put(&modules->by_address, address, (uintptr_t)copy));
    }
    copy->is_in_use = true;
    return &copy->module;
}

void jl_clr_modules_sweep(struct jl_clr_modules *modules)
{
    struct jl_map all = modules->by_address;
    modules->by_address = (struct jl_map){0};
    size_t position = 0;
    for (struct copied_module *copy; (copy = jl_map_next_pointer(&all, &position));) {
        if (copy->is_in_use) {
            copy->is_in_use = false;
            JL_MUST(jl_map_put(&modules->by_address, copy->address, (uintptr_t)copy));
        } else {
            destroy_module(copy);
        }
    }
    jl_map_deinit(&all);
}

struct jl_clr_modules *jl_clr_modules_create(const struct jl_clr *clr)
{
    return jl_must_copy(&(struct jl_clr_modules){clr}, sizeof(struct jl_clr_modules));
}

void jl_clr_modules_destroy(struct jl_clr_modules *modules)
{
    /* The first sweep leaves nothing marked as in use. */
    jl_clr_modules_sweep(modules);
    jl_clr_modules_sweep(modules);
    free(modules);
}
