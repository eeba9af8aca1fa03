#include "symbols/wasm_file.h"

#include "support/must.h"

enum {
    CUSTOM_SECTION = 0,
    CODE_SECTION = 10,
    COMPONENT_MODULE_SECTION = 1,
    COMPONENT_COMPONENT_SECTION = 4,
    FUNCTION_NAMES = 1,
    MAX_COMPONENT_NESTING = 32,
    MAX_MODULES = 1024,
};

bool jl_wasm_take_sized(struct jl_cursor *cursor, struct jl_cursor *contents)
{
    uint64_t size;
    return jl_take_uleb(cursor, &size) && jl_take_part(cursor, size, contents);
}

static bool take_section(struct jl_cursor *cursor, uint8_t *kind, struct jl_cursor *contents)
{
    return jl_take_u8(cursor, kind) && jl_wasm_take_sized(cursor, contents);
}

static bool spells(struct jl_cursor title, const char *text)
{
    return title.size == strlen(text) && !memcmp(title.data, text, title.size);
}

static void note_custom_section(struct jl_wasm_module *module, struct jl_cursor section)
{
    struct jl_cursor title, part;
    if (!jl_wasm_take_sized(&section, &title))
        return;
    for (size_t i = 0; i < JL_WASM_DEBUG_COUNT; i++)
        if (spells(title, jl_wasm_debug_names[i]))
            module->debug.sections[i] =
                (struct jl_piece){0, jl_cursor_left(&section), jl_cursor_here(&section)};
    for (uint8_t kind; spells(title, "name") && take_section(&section, &kind, &part);)
        if (kind == FUNCTION_NAMES)
            module->function_names = part;
}

static void add_module(struct jl_wasm_file *file, const unsigned char *origin,
                       struct jl_cursor sections)
{
    struct jl_wasm_module module = {0};
    struct jl_cursor section;
    for (uint8_t kind; take_section(&sections, &kind, &section);) {
        if (kind == CUSTOM_SECTION)
            note_custom_section(&module, section);
        if (kind == CODE_SECTION) {
            module.code = section;
            module.debug.code_offset = (uint64_t)(section.data - origin);
        }
    }
    JL_PUSH(&file->modules, module);
}

static void add_modules(struct jl_wasm_file *file, const unsigned char *origin,
                        struct jl_cursor cursor, unsigned levels)
{
    struct {
        char magic[4];
        uint8_t version[2], layer[2];
    } header;
    if (file->modules.count == MAX_MODULES || !jl_take_bytes(&cursor, &header, sizeof header) ||
        memcmp(header.magic, JL_WASM_MAGIC, sizeof header.magic) != 0)
        return;
    if (!header.layer[0]) {
        add_module(file, origin, cursor);
        return;
    }
    struct jl_cursor section;
    for (uint8_t kind; levels && take_section(&cursor, &kind, &section);)
        if (kind == COMPONENT_MODULE_SECTION || kind == COMPONENT_COMPONENT_SECTION)
            add_modules(file, origin, section, levels - 1);
}

bool jl_wasm_file_parse(struct jl_wasm_file *file, const unsigned char *bytes, size_t size)
{
    *file = (struct jl_wasm_file){0};
    add_modules(file, bytes, jl_cursor_over(bytes, size), MAX_COMPONENT_NESTING);
    for (size_t i = 0; i < file->modules.count; i++)
        if (file->modules.items[i].debug.sections[JL_WASM_DEBUG_INFO].size)
            return true;
    return false;
}

void jl_wasm_file_deinit(struct jl_wasm_file *file)
{
    JL_ARRAY_FREE(&file->modules);
}
