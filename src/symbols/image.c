#include "symbols/image.h"

#include <stdatomic.h>

#include "arch/binary.h"
#include "base/text.h"
#include "support/must.h"
#include "support/thread.h"
#include "symbols/debug_file.h"
#include "symbols/dwarf_index.h"
#include "symbols/elf_symbols.h"
#include "symbols/go_module.h"
#include "symbols/go_table.h"
#include "symbols/vdso.h"

enum {
    MANY_SYMBOLS = 4096
};

struct jl_image {
    struct jl_elf *elf;
    struct jl_debug_search search;
    struct jl_piece injected_code; /* empty unless perf inject made the file */
    bool has_sought_debug_file, has_read_symbols, has_read_stubs, has_read_dwarf, has_sought_go;
    struct jl_elf *debug, *shared_debug, *mini_debug, *package;
    bool has_debug_symbols; /* from a separate file, whose DWARF then names nothing more */
    bool lacks_dynamic_symbols;
    struct jl_go_table *go;
    struct jl_symbol_table sized, unsized, stubs;
    uint64_t after_last_search; /* an address is asked about several times in a row */
    struct jl_symbol found;
    bool was_found;
    struct jl_dwarf_index *dwarf;
    pthread_t indexer;
    atomic_bool has_indexer_ended;
    bool is_indexing;       /* the indexer has the separate debug files to itself */
    bool lacks_debug_frame; /* known before that, so that no walk waits for it in vain */
};

static void wait_for_indexer(struct jl_image *image)
{
    if (image->is_indexing)
        pthread_join(image->indexer, NULL);
    image->is_indexing = false;
}

static struct jl_image *image_over(struct jl_elf *elf, const struct jl_debug_search *search)
{
    if (!elf)
        return NULL;
    struct jl_image *image = jl_must_alloc(1, sizeof *image);
    image->elf = elf;
    if (search)
        image->search = *search;
    /* Such a file holds one function. Versions of perf differ in whether its segments are right. */
    if (jl_starts_with(jl_base_name(elf->path), "jitted-"))
        (void)jl_elf_named_bytes(elf, ".text", &image->injected_code);
    return image;
}

struct jl_image *jl_image_open(int fd, const char *path, const struct jl_debug_search *search,
                               struct jl_error *error)
{
    return image_over(jl_elf_open(fd, path, error), search);
}

struct jl_image *jl_image_adopt(struct jl_file_bytes file, const char *path,
                                const struct jl_debug_search *search, struct jl_error *error)
{
    return image_over(jl_elf_adopt(file, path, error), search);
}

struct jl_image *jl_image_from_bytes(const void *bytes, size_t size, const char *name)
{
    struct jl_error ignored;
    struct jl_file_bytes copy = {jl_must_copy(bytes, size), size};
    return image_over(jl_elf_adopt(copy, name, &ignored),
                      &(struct jl_debug_search){.is_offline = true});
}

void jl_image_destroy(struct jl_image *image)
{
    if (!image)
        return;
    wait_for_indexer(image);
    jl_dwarf_index_destroy(image->dwarf);
    jl_symbol_table_deinit(&image->sized);
    jl_symbol_table_deinit(&image->unsized);
    jl_symbol_table_deinit(&image->stubs);
    jl_go_table_destroy(image->go);
    jl_elf_destroy(image->package);
    jl_elf_destroy(image->mini_debug);
    jl_elf_destroy(image->shared_debug);
    jl_elf_destroy(image->debug);
    jl_elf_destroy(image->elf);
    free(image);
}

bool jl_image_is_overwritten(const struct jl_image *image)
{
    return jl_elf_is_overwritten(image->elf) || jl_elf_is_overwritten(image->debug) ||
           jl_elf_is_overwritten(image->shared_debug) || jl_elf_is_overwritten(image->package);
}

enum jl_arch jl_image_arch(const struct jl_image *image)
{
    const GElf_Ehdr *header = &image->elf->header;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
        return JL_ARCH_UNKNOWN;
    const struct jl_cpu *cpu = jl_cpu_for_elf(header->e_machine);
    return cpu ? cpu->arch : JL_ARCH_UNKNOWN;
}

uint64_t jl_image_entry(const struct jl_image *image)
{
    return image->elf->header.e_entry;
}

size_t jl_image_build_id(const struct jl_image *image, const unsigned char **bytes)
{
    *bytes = image->elf->build_id.bytes;
    return image->elf->build_id.size;
}

bool jl_image_load_segment(const struct jl_image *image, size_t index,
                           struct jl_load_segment *segment)
{
    for (size_t i = 0; i < image->elf->segments.count; i++) {
        const GElf_Phdr *header = &image->elf->segments.items[i];
        if (header->p_type != PT_LOAD || index-- > 0)
            continue;
        *segment = (struct jl_load_segment){header->p_vaddr, header->p_offset, header->p_filesz,
                                            header->p_flags & PF_X};
        return true;
    }
    return false;
}

/* Mappings are whole pages, so they may take in the edges of other segments. */
static const GElf_Phdr *mapped_segment(const struct jl_elf *elf, uint64_t offset, uint64_t size)
{
    const GElf_Phdr *best = NULL;
    uint64_t best_fit = 0;
    for (size_t i = 0; i < elf->segments.count; i++) {
        const GElf_Phdr *segment = &elf->segments.items[i];
        uint64_t from = JL_MAX(offset, segment->p_offset);
        uint64_t to = JL_MIN(offset + size, segment->p_offset + segment->p_filesz);
        uint64_t fit = (to - from) | (segment->p_flags & PF_X ? UINT64_C(1) << 63 : 0);
        if (segment->p_type == PT_LOAD && from < to && fit > best_fit) {
            best = segment;
            best_fit = fit;
        }
    }
    return best;
}

bool jl_image_bias(const struct jl_image *image, uint64_t start, uint64_t size, uint64_t offset,
                   uint64_t *bias)
{
    if (image->injected_code.size) {
        *bias = start - image->injected_code.address;
        return true;
    }
    const GElf_Phdr *segment = mapped_segment(image->elf, offset, size);
    if (segment)
        *bias = start - offset - (segment->p_vaddr - segment->p_offset);
    return segment;
}

bool jl_image_segment_at(const struct jl_image *image, uint64_t address, struct jl_piece *segment)
{
    struct jl_piece found = image->injected_code;
    if (!found.size)
        (void)jl_elf_segment_bytes(image->elf, jl_elf_loaded_at(image->elf, address), &found);
    if (!jl_piece_holds(&found, address, 1))
        return false;
    *segment = found;
    return true;
}

/* The separate debug file if one is needed and found, else the binary itself. */
static struct jl_elf *debug_file(struct jl_image *image)
{
    if (jl_elf_has_dwarf(image->elf) && jl_elf_has_symtab(image->elf))
        return image->elf;
    if (!image->has_sought_debug_file) {
        image->has_sought_debug_file = true;
        image->debug = jl_find_debug_file(image->elf, &image->search);
    }
    wait_for_indexer(image);
    return image->debug ? image->debug : image->elf;
}

bool jl_image_eh_frame(struct jl_image *image, struct jl_piece *frames, struct jl_piece *header)
{
    struct jl_elf *elf = image->elf;
    *header = (struct jl_piece){0};
    if (!jl_elf_segment_bytes(elf, jl_elf_find_segment(elf, PT_GNU_EH_FRAME), header))
        (void)jl_elf_named_bytes(elf, ".eh_frame_hdr", header);
    uint64_t address;
    return jl_elf_named_bytes(elf, ".eh_frame", frames) ||
           (header->size && jl_cfi_frames_address(header, &address) &&
            jl_elf_bytes_from(elf, address, frames));
}

bool jl_image_debug_frame(struct jl_image *image, struct jl_piece *frames)
{
    return jl_elf_named_bytes(image->elf, ".debug_frame", frames) ||
           (!image->lacks_debug_frame &&
            jl_elf_named_bytes(debug_file(image), ".debug_frame", frames));
}

static bool open_full_symbols(struct jl_image *image, struct jl_elf_symbols *symbols)
{
    return jl_elf_symbols_open(image->elf, SHT_SYMTAB, symbols) ||
           jl_elf_symbols_open(debug_file(image), SHT_SYMTAB, symbols);
}

static bool open_mini_symbols(struct jl_image *image, struct jl_elf_symbols *symbols)
{
    if (!image->mini_debug)
        image->mini_debug = jl_open_mini_debug_info(image->elf);
    return jl_elf_symbols_open(image->mini_debug, SHT_SYMTAB, symbols);
}

static void add_dynamic_symbols(struct jl_image *image)
{
    struct jl_elf_symbols symbols;
    image->lacks_dynamic_symbols = false;
    if (jl_elf_symbols_open(image->elf, SHT_DYNSYM, &symbols))
        jl_elf_symbols_add_functions(&symbols, &image->sized, &image->unsized);
}

static void settle_symbols(struct jl_image *image)
{
    struct jl_cfi cfi = {0};
    if (jl_image_eh_frame(image, &cfi.frames, &cfi.header))
        cfi.cpu = jl_cpu_for(jl_image_arch(image));
    if (strcmp(image->elf->path, JL_VDSO_PATH) == 0)
        jl_add_vdso_bodies(image->elf, &cfi, &image->sized);
    jl_settle_symbols(&image->sized, &image->unsized, &cfi);
}

static void read_symbols(struct jl_image *image)
{
    image->has_read_symbols = true;
    struct jl_elf_symbols symbols, dynamic;
    bool is_full = open_full_symbols(image, &symbols);
    if (is_full || open_mini_symbols(image, &symbols))
        jl_elf_symbols_add_functions(&symbols, &image->sized, &image->unsized);
    image->has_debug_symbols = image->debug && symbols.elf == image->debug;
    /* A .symtab repeats the dynamic symbols, unless some were stripped. Many can wait for a miss.
     */
    image->lacks_dynamic_symbols = is_full &&
                                   jl_elf_symbols_open(image->elf, SHT_DYNSYM, &dynamic) &&
                                   dynamic.entries->d_size > MANY_SYMBOLS * sizeof(Elf64_Sym) &&
                                   dynamic.entries->d_size <= symbols.entries->d_size;
    if (!image->lacks_dynamic_symbols)
        add_dynamic_symbols(image);
    settle_symbols(image);
}

static struct jl_go_table *go_table(struct jl_image *image)
{
    if (!image->has_sought_go)
        image->go = jl_go_table_create(image->elf);
    image->has_sought_go = true;
    return image->go;
}

bool jl_image_has_go_code(const struct jl_image *image)
{
    struct jl_go_module module;
    return image->has_sought_go ? image->go != NULL : jl_go_module_find(image->elf, &module);
}

bool jl_image_go_frame_at(struct jl_image *image, uint64_t address, struct jl_go_frame *frame)
{
    return go_table(image) && jl_go_frame_at(image->go, address, frame);
}

static void *index_debug_file(void *context)
{
    struct jl_image *image = context;
    image->dwarf = jl_dwarf_index_create(image->debug, image->shared_debug, image->package);
    image->has_indexer_ended = true;
    return NULL;
}

static void start_indexing(struct jl_image *image)
{
    if (image->has_read_dwarf)
        return;
    image->has_read_dwarf = true;
    struct jl_elf *debug = jl_elf_has_dwarf(image->elf) ? image->elf : debug_file(image);
    if (!jl_elf_has_dwarf(debug))
        return;
    image->shared_debug = jl_find_shared_debug_file(debug, &image->search);
    image->package = jl_find_dwarf_package(image->elf, debug, &image->search);
    image->lacks_debug_frame = !jl_elf_find_section(debug, ".debug_frame", &(struct jl_section){0});
    image->is_indexing =
        debug == image->debug && jl_start_thread(&image->indexer, index_debug_file, image);
    if (!image->is_indexing)
        image->dwarf = jl_dwarf_index_create(debug, image->shared_debug, image->package);
}

static struct jl_dwarf_index *dwarf_index(struct jl_image *image)
{
    start_indexing(image);
    wait_for_indexer(image);
    return image->dwarf;
}

static bool search_symbols(struct jl_image *image, uint64_t address, struct jl_symbol *symbol)
{
    /* Go's own table goes first, so that stripping changes no name. */
    if (go_table(image) && jl_go_symbol_at(image->go, address, symbol))
        return true;
    if (!image->has_read_symbols)
        read_symbols(image);
    if (jl_symbol_table_find(&image->sized, address, symbol))
        return true;
    if (!image->has_read_stubs && jl_is_in_plt(image->elf, address)) {
        image->has_read_stubs = true;
        jl_add_plt_stubs(image->elf, &image->sized, &image->stubs);
    }
    if (jl_symbol_table_find(&image->stubs, address, symbol) ||
        jl_symbol_table_find(&image->unsized, address, symbol))
        return true;
    if (image->lacks_dynamic_symbols) {
        add_dynamic_symbols(image);
        settle_symbols(image);
        return search_symbols(image, address, symbol);
    }
    return !image->has_debug_symbols && dwarf_index(image) &&
           jl_dwarf_index_function(image->dwarf, address, symbol);
}

bool jl_image_symbol_at(struct jl_image *image, uint64_t address, struct jl_symbol *symbol)
{
    if (address + 1 != image->after_last_search) {
        image->after_last_search = address + 1;
        image->was_found = search_symbols(image, address, &image->found);
    }
    if (image->was_found)
        *symbol = image->found;
    return image->was_found;
}

bool jl_image_find_symbol(struct jl_image *image, const char *name, struct jl_symbol *symbol)
{
    struct jl_elf_symbols symbols;
    if (go_table(image) && jl_go_find_function(image->go, name, symbol))
        return true;
    if (jl_elf_symbols_open(image->elf, SHT_DYNSYM, &symbols) &&
        jl_elf_symbols_find(&symbols, name, symbol))
        return true;
    return (open_full_symbols(image, &symbols) || open_mini_symbols(image, &symbols)) &&
           jl_elf_symbols_find(&symbols, name, symbol);
}

static bool find_own_symbol(const struct jl_image *image, const char *name,
                            struct jl_symbol *symbol)
{
    struct jl_elf_symbols symbols;
    return (jl_elf_symbols_open(image->elf, SHT_DYNSYM, &symbols) &&
            jl_elf_symbols_find(&symbols, name, symbol)) ||
           (jl_elf_symbols_open(image->elf, SHT_SYMTAB, &symbols) &&
            jl_elf_symbols_find(&symbols, name, symbol));
}

bool jl_image_defines(const struct jl_image *image, const char *name)
{
    struct jl_symbol symbol;
    return find_own_symbol(image, name, &symbol);
}

bool jl_image_thread_local(const struct jl_image *program, const char *name, int32_t *offset)
{
    const GElf_Phdr *block = jl_elf_find_segment(program->elf, PT_TLS);
    struct jl_symbol symbol;
    const struct jl_binary_abi *abi = jl_binary_abi_for(program->elf->header.e_machine);
    if (!block || jl_image_arch(program) == JL_ARCH_UNKNOWN || !abi->tls_offset ||
        !find_own_symbol(program, name, &symbol))
        return false;
    struct jl_tls_segment segment = {block->p_vaddr, block->p_memsz, block->p_align};
    *offset = (int32_t)(symbol.start + (uint64_t)abi->tls_offset(segment));
    return true;
}

void jl_image_prepare_source(struct jl_image *image)
{
    if (!go_table(image))
        start_indexing(image);
}

bool jl_image_is_loading(const struct jl_image *image)
{
    return image->is_indexing && !image->has_indexer_ended;
}

size_t jl_image_source_at(struct jl_image *image, uint64_t address, struct jl_source_frame *frames,
                          size_t capacity)
{
    size_t count = go_table(image) ? jl_go_source_at(image->go, address, frames, capacity) : 0;
    if (count || !dwarf_index(image))
        return count;
    return jl_dwarf_index_find(image->dwarf, address, frames, capacity);
}
