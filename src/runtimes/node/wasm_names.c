#include "runtimes/node/wasm_names.h"

#include "base/cursor.h"

enum {
    MODULE_HEADER_SIZE = 8,
    CUSTOM_SECTION = 0,
    FUNCTION_NAMES = 1,
    MAX_SECTIONS = 1024,
    MAX_NAMES_SIZE = 256 << 20,
    MAX_NAME_LENGTH = 16384,
    COMPARED_SIZE = 512,
};

/* A module's sections and the name section's subsections have one form: a kind, a size, a body. */
struct section {
    uint8_t kind;
    struct jl_range body;
};

enum outcome {
    FOUND,
    ABSENT,
    UNREADABLE
};

static enum outcome take_section(const struct jl_runtime_host *host, struct jl_range *rest,
                                 struct section *section)
{
    unsigned char header[6];
    struct jl_cursor cursor =
        jl_cursor_over(header, (size_t)JL_MIN(sizeof header, rest->end - rest->start));
    uint64_t size;
    if (cursor.size && !host->read(host->context, rest->start, header, cursor.size))
        return UNREADABLE;
    if (!jl_take_u8(&cursor, &section->kind) || !jl_take_uleb(&cursor, &size) ||
        size > rest->end - rest->start - cursor.position)
        return ABSENT;
    section->body.start = rest->start + cursor.position;
    rest->start = section->body.end = section->body.start + size;
    return FOUND;
}

/* Steps over the title too, if it is the name section's. */
static enum outcome take_title(const struct jl_runtime_host *host, struct jl_range *body)
{
    unsigned char bytes[9];
    char title[4];
    struct jl_cursor cursor =
        jl_cursor_over(bytes, (size_t)JL_MIN(sizeof bytes, body->end - body->start));
    uint64_t length;
    if (cursor.size && !host->read(host->context, body->start, bytes, cursor.size))
        return UNREADABLE;
    if (!jl_take_uleb(&cursor, &length) || length != sizeof title ||
        !jl_take_bytes(&cursor, title, sizeof title) || memcmp(title, "name", sizeof title) != 0)
        return ABSENT;
    body->start += cursor.position;
    return FOUND;
}

static enum outcome find_function_names(const struct jl_runtime_host *host, struct jl_range rest,
                                        struct jl_range *found)
{
    bool is_inside = false;
    for (unsigned i = 0; i < MAX_SECTIONS; i++) {
        struct section section;
        enum outcome outcome = take_section(host, &rest, &section);
        if (outcome != FOUND)
            return outcome;
        if (is_inside && section.kind == FUNCTION_NAMES) {
            *found = section.body;
            return FOUND;
        }
        if (is_inside || section.kind != CUSTOM_SECTION)
            continue;
        outcome = take_title(host, &section.body);
        if (outcome == UNREADABLE)
            return outcome;
        is_inside = outcome == FOUND;
        rest = is_inside ? section.body : rest;
    }
    return ABSENT;
}

static struct jl_cursor cursor_over(const struct jl_wasm_names *names)
{
    return jl_cursor_over(names->bytes, (size_t)(names->source.end - names->source.start));
}

/* Damage ends the list, and the first of two names for a function holds. */
static void index_names(struct jl_wasm_names *names)
{
    struct jl_cursor cursor = cursor_over(names);
    uint64_t count = 0, index, length;
    for (jl_take_uleb(&cursor, &count); count && jl_take_uleb(&cursor, &index); count--) {
        size_t offset = cursor.position;
        if (!jl_take_uleb(&cursor, &length) || !jl_cursor_skip(&cursor, length))
            return;
        if (length && !jl_map_get(&names->offsets, index))
            JL_MUST(jl_map_put(&names->offsets, index, offset + 1));
    }
}

bool jl_wasm_names_read(struct jl_wasm_names *names, const struct jl_runtime_host *host,
                        struct jl_range module)
{
    struct jl_range source;
    if (module.end < module.start || module.end - module.start < MODULE_HEADER_SIZE)
        return false;
    module.start += MODULE_HEADER_SIZE;
    enum outcome outcome = find_function_names(host, module, &source);
    if (outcome != FOUND || source.start == source.end)
        return outcome != UNREADABLE;
    size_t size = (size_t)JL_MIN(source.end - source.start, MAX_NAMES_SIZE);
    *names = (struct jl_wasm_names){{source.start, source.start + size}, jl_must_alloc(size, 1)};
    if (!host->read(host->context, source.start, names->bytes, size)) {
        jl_wasm_names_deinit(names);
        return false;
    }
    index_names(names);
    return true;
}

void jl_wasm_names_deinit(struct jl_wasm_names *names)
{
    free(names->bytes);
    jl_map_deinit(&names->offsets);
    *names = (struct jl_wasm_names){0};
}

bool jl_wasm_names_are_current(const struct jl_wasm_names *names,
                               const struct jl_runtime_host *host)
{
    unsigned char now[COMPARED_SIZE];
    size_t whole = cursor_over(names).size, size = JL_MIN(whole, sizeof now);
    const size_t offsets[] = {0, whole - size};
    for (size_t i = 0; size && i < (whole > size ? 2 : 1); i++) {
        if (!host->read(host->context, names->source.start + offsets[i], now, size) ||
            memcmp(now, names->bytes + offsets[i], size) != 0)
            return false;
    }
    return true;
}

char *jl_wasm_function_name(const struct jl_wasm_names *names, uint32_t index)
{
    struct jl_cursor cursor = cursor_over(names);
    uint64_t offset = jl_map_get(&names->offsets, index), length;
    if (!offset || !jl_cursor_seek(&cursor, offset - 1) || !jl_take_uleb(&cursor, &length))
        return jl_must_format("wasm-function[%u]", index);
    return jl_must_format("%.*s", (int)JL_MIN(length, MAX_NAME_LENGTH),
                          (const char *)jl_cursor_here(&cursor));
}
