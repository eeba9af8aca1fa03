/* A treap whose priorities are hashes of the addresses. */
#include "agent/registry.h"

#include <stdlib.h>

#include "base/hash.h"

struct jl_registry_entry {
    struct jl_jit_code code; /* first, so that a code's address is its entry's */
    struct jitlens_function function;
    struct jl_registry_entry *lower, *higher;
};

/* Lays a copy out after its entry. With no block it only measures. */
struct copy_layout {
    unsigned char *block;
    size_t size;
    const char *latest_file, *latest_file_copy;
};

static void *lay_out_bytes(struct copy_layout *layout, const void *bytes, size_t size)
{
    unsigned char *place = layout->block && size ? layout->block + layout->size : NULL;
    layout->size += size;
    return place ? memcpy(place, bytes, size) : NULL;
}

static const char *lay_out_text(struct copy_layout *layout, const char *text)
{
    return text ? lay_out_bytes(layout, text, strlen(text) + 1) : NULL;
}

/* A run of lines from one file shares one copy of its name. */
static const char *lay_out_file(struct copy_layout *layout, const char *file)
{
    if (file && file != layout->latest_file) {
        layout->latest_file = file;
        layout->latest_file_copy = lay_out_text(layout, file);
    }
    return file ? layout->latest_file_copy : NULL;
}

static void lay_out_copy(struct copy_layout *layout, const struct jl_jit_code *code,
                         struct jl_registry_entry *entry)
{
    const struct jitlens_function *given = code->function;
    struct jitlens_function *kept = &entry->function;
    struct jitlens_line *lines =
        lay_out_bytes(layout, given->lines, given->line_count * sizeof *lines);
    struct jitlens_inline *inlines =
        lay_out_bytes(layout, given->inlines, given->inline_count * sizeof *inlines);

    *entry = (struct jl_registry_entry){.code = {kept, code->unwind}, .function = *given};
    entry->code.unwind.bytes = lay_out_bytes(
        layout, code->unwind.bytes, (size_t)code->unwind.frames_size + code->unwind.header_size);
    kept->name = lay_out_text(layout, given->name);
    kept->module = lay_out_text(layout, given->module);
    kept->file = lay_out_file(layout, given->file);
    kept->lines = lines;
    kept->inlines = inlines;
    kept->rows = NULL;
    kept->eh_frame = NULL;
    for (size_t i = 0; i < given->line_count; i++) {
        const char *file = lay_out_file(layout, given->lines[i].file);
        if (lines)
            lines[i].file = file;
    }
    for (size_t i = 0; i < given->inline_count; i++) {
        const char *name = lay_out_text(layout, given->inlines[i].name);
        const char *file = lay_out_file(layout, given->inlines[i].call_file);
        if (inlines) {
            inlines[i].name = name;
            inlines[i].call_file = file;
        }
    }
}

struct jl_jit_code *jl_registry_copy(const struct jl_jit_code *code)
{
    struct jl_registry_entry unused, *entry;
    struct copy_layout measured = {.size = sizeof *entry};
    lay_out_copy(&measured, code, &unused);
    entry = malloc(measured.size);
    if (!entry)
        return NULL;
    lay_out_copy(&(struct copy_layout){(unsigned char *)entry, sizeof *entry}, code, entry);
    return &entry->code;
}

void jl_registry_place(struct jl_jit_code *copy, const void *start)
{
    ((struct jl_registry_entry *)copy)->function.code = start;
}

static uintptr_t entry_start(const struct jl_registry_entry *entry)
{
    return (uintptr_t)entry->function.code;
}

static bool entry_outranks(const struct jl_registry_entry *entry,
                           const struct jl_registry_entry *other)
{
    return jl_hash_word(entry_start(entry)) > jl_hash_word(entry_start(other));
}

static struct jl_registry_entry **link_towards(struct jl_registry_entry *from,
                                               const struct jl_registry_entry *entry)
{
    return entry_start(entry) < entry_start(from) ? &from->lower : &from->higher;
}

void jl_registry_insert(struct jl_registry *registry, struct jl_jit_code *copy)
{
    struct jl_registry_entry *entry = (struct jl_registry_entry *)copy, **link = &registry->root;
    while (*link && entry_outranks(*link, entry))
        link = link_towards(*link, entry);

    /* What hung there is split between the new entry's two sides. */
    struct jl_registry_entry *rest = *link, **lower = &entry->lower, **higher = &entry->higher;
    *link = entry;
    while (rest) {
        if (entry_start(rest) < entry_start(entry)) {
            *lower = rest;
            lower = &rest->higher;
            rest = rest->higher;
        } else {
            *higher = rest;
            higher = &rest->lower;
            rest = rest->lower;
        }
    }
    *lower = *higher = NULL;
}

void jl_registry_take_out(struct jl_registry *registry, struct jl_jit_code *code)
{
    struct jl_registry_entry *entry = (struct jl_registry_entry *)code, **link = &registry->root;
    while (*link != entry)
        link = link_towards(*link, entry);

    struct jl_registry_entry *lower = entry->lower, *higher = entry->higher;
    while (lower && higher) {
        if (entry_outranks(lower, higher)) {
            *link = lower;
            link = &lower->higher;
            lower = lower->higher;
        } else {
            *link = higher;
            link = &higher->lower;
            higher = higher->lower;
        }
    }
    *link = lower ? lower : higher;
}

struct jl_jit_code *jl_registry_from(const struct jl_registry *registry, uintptr_t address)
{
    struct jl_jit_code *found = NULL;
    for (struct jl_registry_entry *entry = registry->root; entry;) {
        bool ends_above = jl_code_end(&entry->code) > address;
        if (ends_above)
            found = &entry->code;
        entry = ends_above ? entry->lower : entry->higher;
    }
    return found;
}

void jl_registry_deinit(struct jl_registry *registry)
{
    while (registry->root) {
        struct jl_jit_code *code = &registry->root->code;
        jl_registry_take_out(registry, code);
        free(code);
    }
}
