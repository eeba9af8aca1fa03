#include "symbols/jit_object.h"

#include "support/must.h"
#include "symbols/elf_symbols.h"
#include "symbols/wasmtime_sections.h"

struct object_function {
    const char *symbol;
    /* These two are filled in when they are first asked for. */
    char *wasm_name;
    struct jl_range wasm_span;
};

struct jl_jit_object {
    struct jl_elf *elf;
    JL_ARRAY(struct object_function) functions;
    struct jl_ranges function_ranges;

    bool has_read_fdes, has_read_dwarf;
    struct jl_cfi cfi;
    struct jl_ranges fdes; /* an item is an offset in .eh_frame */
    struct jl_dwarf_index *dwarf;

    /* Of Wasmtime's. */
    uint64_t text_address;
    struct jl_wasmtime_sections wasmtime;
    struct jl_wasm_dwarf wasm_dwarf;
};

static void read_functions(struct jl_jit_object *object)
{
    struct jl_elf_symbols symbols;
    GElf_Sym symbol;
    const char *name;
    if (!jl_elf_symbols_open(object->elf, SHT_SYMTAB, &symbols))
        return;
    for (size_t i = 1; (name = jl_elf_symbol(&symbols, i, &symbol)); i++) {
        if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF || !name[0] ||
            !symbol.st_size || symbol.st_size > JL_MIN(UINT32_MAX, ~symbol.st_value))
            continue;
        jl_ranges_add(&object->function_ranges, symbol.st_value, symbol.st_value + symbol.st_size,
                      object->functions.count);
        JL_PUSH(&object->functions, (struct object_function){name});
    }
    jl_ranges_sort(&object->function_ranges);
}

/* The copy has no bytes for it, so it cannot be found by name. */
static uint64_t address_of_text(const struct jl_elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
            return header.sh_addr;
    return 0;
}

bool jl_jit_object_is_wasmtime(const struct jl_jit_object *object)
{
    return object->elf->header.e_ident[EI_OSABI] == JL_ELFOSABI_WASMTIME;
}

struct jl_jit_object *jl_jit_object_create(struct jl_elf *elf)
{
    struct jl_jit_object *object = jl_must_alloc(1, sizeof *object);
    object->elf = elf;
    read_functions(object);
    if (jl_jit_object_is_wasmtime(object)) {
        object->text_address = address_of_text(elf);
        jl_wasmtime_sections_find(&object->wasmtime, elf);
        jl_wasmtime_add_dwarf(&object->wasmtime, &object->wasm_dwarf);
    }
    return object;
}

void jl_jit_object_destroy(struct jl_jit_object *object)
{
    if (!object)
        return;
    for (size_t i = 0; i < object->functions.count; i++)
        free(object->functions.items[i].wasm_name);
    JL_ARRAY_FREE(&object->functions);
    jl_ranges_deinit(&object->function_ranges);
    jl_ranges_deinit(&object->fdes);
    jl_wasm_dwarf_deinit(&object->wasm_dwarf);
    jl_dwarf_index_destroy(object->dwarf);
    jl_elf_destroy(object->elf);
    free(object);
}

bool jl_jit_object_function(struct jl_jit_object *object, uint64_t address,
                            struct jl_symbol *function)
{
    const struct jl_item_range *range = jl_ranges_find(&object->function_ranges, address);
    if (!range)
        return false;
    struct object_function *found = &object->functions.items[range->item];
    struct jl_wasmtime_symbol symbol;
    if (!found->wasm_name && jl_wasmtime_parse_symbol(found->symbol, &symbol) && symbol.name)
        found->wasm_name = jl_wasmtime_whole_name(&object->wasmtime, &symbol);
    *function = (struct jl_symbol){range->start, range->end - range->start,
                                   found->wasm_name ? found->wasm_name : found->symbol};
    return true;
}

static struct jl_range wasm_span(struct jl_jit_object *object, const struct jl_item_range *code)
{
    struct jl_range *span = &object->functions.items[code->item].wasm_span;
    if (!span->end)
        *span = jl_wasmtime_wasm_span(&object->wasmtime,
                                      (struct jl_range){code->start - object->text_address,
                                                        code->end - object->text_address});
    return *span;
}

static bool is_wasm_function(const struct jl_jit_object *object, const struct jl_item_range *range,
                             struct jl_wasmtime_symbol *symbol)
{
    return range && jl_wasmtime_parse_symbol(object->functions.items[range->item].symbol, symbol);
}

static uint32_t wasm_offset(const struct jl_jit_object *object, uint64_t function, uint64_t address,
                            bool *is_approximate)
{
    return jl_wasmtime_wasm_offset(&object->wasmtime, function - object->text_address,
                                   address - object->text_address, is_approximate);
}

bool jl_jit_object_is_approximate(const struct jl_jit_object *object, uint64_t address)
{
    const struct jl_item_range *function = jl_ranges_find(&object->function_ranges, address);
    bool is_approximate = false;
    if (function && object->wasm_dwarf.modules.count)
        wasm_offset(object, function->start, address, &is_approximate);
    return is_approximate;
}

static size_t wasm_source_at(struct jl_jit_object *object, uint64_t address,
                             struct jl_source_frame *frames, size_t capacity)
{
    const struct jl_item_range *function = jl_ranges_find(&object->function_ranges, address);
    struct jl_wasmtime_symbol symbol;
    /* The adapters that Wasmtime adds to a component have no names, and offsets in no file. */
    if (!is_wasm_function(object, function, &symbol) || (symbol.module && !symbol.name))
        return 0;
    bool ignored;
    return jl_wasm_dwarf_find(&object->wasm_dwarf, wasm_span(object, function),
                              wasm_offset(object, function->start, address, &ignored), frames,
                              capacity);
}

size_t jl_jit_object_source_at(struct jl_jit_object *object, uint64_t address,
                               struct jl_source_frame *frames, size_t capacity)
{
    if (object->wasm_dwarf.modules.count)
        return wasm_source_at(object, address, frames, capacity);
    if (!object->has_read_dwarf && jl_elf_has_dwarf(object->elf))
        object->dwarf = jl_dwarf_index_create(object->elf, NULL, NULL);
    object->has_read_dwarf = true;
    return object->dwarf ? jl_dwarf_index_find(object->dwarf, address, frames, capacity) : 0;
}

static void read_fdes(struct jl_jit_object *object, const struct jl_cpu *cpu)
{
    struct jl_fde fde;
    object->has_read_fdes = true;
    object->cfi = (struct jl_cfi){.cpu = cpu, .method = JL_BY_JIT_TABLE};
    if (!jl_elf_named_bytes(object->elf, ".eh_frame", &object->cfi.frames))
        return;
    for (size_t position = 0; jl_cfi_next_fde(&object->cfi, &position, &fde);)
        jl_ranges_add(&object->fdes, fde.start, fde.end, fde.offset);
    jl_ranges_sort(&object->fdes);
}

struct found_rule {
    struct jl_rule *rule;
    bool is_found;
};

/* A rule with expressions would point into the object, and rules outlive objects. */
static void keep_rule(void *context, uint64_t start, uint64_t end, const struct jl_rule *rule)
{
    struct found_rule *found = context;
    (void)start, (void)end;
    found->is_found = !rule->expressions && !(rule->flags & JL_RULE_ROOT);
    jl_rule_copy(found->rule, rule);
}

bool jl_jit_object_rule(struct jl_jit_object *object, const struct jl_cpu *cpu, uint64_t address,
                        struct jl_rule *rule)
{
    if (!object->has_read_fdes)
        read_fdes(object, cpu);
    const struct jl_item_range *range = jl_ranges_find(&object->fdes, address);
    struct found_rule found = {rule};
    if (range)
        jl_cfi_rows(&object->cfi, &(struct jl_fde){range->start, range->end, range->item}, address,
                    address + 1, keep_rule, &found);
    return found.is_found;
}

bool jl_jit_object_needs_module(const struct jl_jit_object *object)
{
    return object->wasmtime.address_map.size && !object->wasm_dwarf.modules.count;
}

/* The image has all the names of all modules, one after another. */
static bool has_same_names(const struct jl_jit_object *object, const struct jl_wasm_file *file)
{
    struct jl_cursor ours =
                         jl_cursor_over(object->wasmtime.names.bytes, object->wasmtime.names.size),
                     name, our_name;
    for (size_t i = 0; i < file->modules.count; i++) {
        struct jl_cursor list = file->modules.items[i].function_names;
        uint64_t count = 0, index;
        for (jl_take_uleb(&list, &count);
             count && jl_take_uleb(&list, &index) && jl_wasm_take_sized(&list, &name); count--)
            if (name.size && (!jl_take_part(&ours, name.size, &our_name) ||
                              memcmp(name.data, our_name.data, name.size) != 0))
                return false;
    }
    return true;
}

/* The functions of a module are compiled in its order, each from the bytes of its body. */
static bool has_same_bodies(struct jl_jit_object *object, uint32_t number,
                            const struct jl_wasm_module *module, size_t *next)
{
    struct jl_cursor code = module->code, body;
    uint64_t count = 0;
    for (jl_take_uleb(&code, &count); count; count--) {
        struct jl_wasmtime_symbol symbol;
        const struct jl_item_range *function;
        do {
            if (*next == object->function_ranges.all.count)
                return false;
            function = &object->function_ranges.all.items[(*next)++];
        } while (!is_wasm_function(object, function, &symbol) || symbol.module != number);
        if (!jl_wasm_take_sized(&code, &body))
            return false;
        uint64_t start = module->debug.code_offset + (uint64_t)(body.data - code.data);
        struct jl_range span = wasm_span(object, function);
        if (span.end && (span.start < start || span.end > start + body.size))
            return false;
    }
    return true;
}

bool jl_jit_object_is_compiled_from(struct jl_jit_object *object, const struct jl_wasm_file *file)
{
    size_t next = 0;
    if (!has_same_names(object, file))
        return false;
    for (uint32_t i = 0; i < file->modules.count; i++)
        if (!has_same_bodies(object, i, &file->modules.items[i], &next))
            return false;
    return next > 0;
}

size_t jl_jit_object_add_module(struct jl_jit_object *object, const struct jl_wasm_file *file)
{
    for (size_t i = 0; i < file->modules.count; i++)
        jl_wasm_dwarf_add(&object->wasm_dwarf, &file->modules.items[i].debug);
    return object->wasm_dwarf.size;
}
