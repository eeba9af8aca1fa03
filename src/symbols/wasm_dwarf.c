#include "symbols/wasm_dwarf.h"

#include "support/must.h"

const char *const jl_wasm_debug_names[JL_WASM_DEBUG_COUNT] = {
    ".debug_abbrev", ".debug_addr",     ".debug_info", ".debug_line",        ".debug_line_str",
    ".debug_ranges", ".debug_rnglists", ".debug_str",  ".debug_str_offsets",
};

struct jl_wasm_indexed_module {
    struct jl_wasm_debug_data data;
    struct jl_elf *elf; /* NULL until it is first asked about */
    struct jl_dwarf_index *index;
};

void jl_wasm_dwarf_add(struct jl_wasm_dwarf *dwarf, const struct jl_wasm_debug_data *data)
{
    struct jl_wasm_indexed_module module = {*data};
    if (!data->sections[JL_WASM_DEBUG_INFO].size)
        return;
    for (size_t i = 0; i < JL_WASM_DEBUG_COUNT; i++) {
        struct jl_piece *section = &module.data.sections[i];
        section->bytes = section->size ? jl_must_copy(section->bytes, section->size) : NULL;
        dwarf->size += section->size;
    }
    JL_PUSH(&dwarf->modules, module);
}

void jl_wasm_dwarf_deinit(struct jl_wasm_dwarf *dwarf)
{
    for (size_t i = 0; i < dwarf->modules.count; i++) {
        struct jl_wasm_indexed_module *module = &dwarf->modules.items[i];
        jl_dwarf_index_destroy(module->index);
        jl_elf_destroy(module->elf);
        for (size_t j = 0; j < JL_WASM_DEBUG_COUNT; j++)
            free((void *)module->data.sections[j].bytes);
    }
    JL_ARRAY_FREE(&dwarf->modules);
}

/* The last one whose code begins at or before an offset, if its DWARF can be read. */
static const struct jl_wasm_indexed_module *module_at(struct jl_wasm_dwarf *dwarf, uint64_t offset)
{
    struct jl_wasm_indexed_module *found = NULL;
    for (size_t i = 0; i < dwarf->modules.count; i++) {
        struct jl_wasm_indexed_module *module = &dwarf->modules.items[i];
        if (module->data.code_offset <= offset &&
            (!found || module->data.code_offset > found->data.code_offset))
            found = module;
    }
    if (found && !found->elf) {
        found->elf = jl_elf_of_sections("[wasm]", JL_WASM_DEBUG_COUNT, jl_wasm_debug_names,
                                        found->data.sections);
        found->index = found->elf ? jl_dwarf_index_create(found->elf, NULL, NULL) : NULL;
    }
    return found && found->index ? found : NULL;
}

size_t jl_wasm_dwarf_find(struct jl_wasm_dwarf *dwarf, struct jl_range span, uint32_t offset,
                          struct jl_source_frame *frames, size_t capacity)
{
    const struct jl_wasm_indexed_module *module = span.end ? module_at(dwarf, span.start) : NULL;
    uint64_t origin = module ? module->data.code_offset : 0;
    struct jl_symbol function;
    if (!module || !jl_dwarf_index_function(module->index, span.start - origin, &function) ||
        span.end - origin > function.start + function.size)
        return 0;
    if (jl_range_holds(span, offset))
        return jl_dwarf_index_find(module->index, offset - origin, frames, capacity);
    if (!jl_dwarf_index_find(module->index, span.start - origin, frames, JL_MIN(capacity, 1)))
        return 0;
    frames->file = NULL;
    frames->line = 0;
    return 1;
}
