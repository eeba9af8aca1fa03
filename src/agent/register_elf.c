/* Registers the functions of an ELF image, as one batch. */
#include <errno.h>

#include "agent/agent.h"
#include "base/arena.h"
#include "base/cursor.h"
#include "formats/elf_reader.h"

_Static_assert(sizeof(struct jitlens_elf) == 7 * sizeof(void *) + 8, "no padding");

struct elf_function {
    uintptr_t start, section_end;
    size_t size, offset, order;
    const char *name;
};

struct elf_import {
    struct jitlens_elf given;
    struct jl_piece image;
    struct jl_elf_reader elf;
    uintptr_t bias; /* added to a section's position, gives where it runs */
    JL_ARRAY(struct elf_function) found;
    JL_ARRAY(struct jitlens_function) functions;
    struct jl_arena names;
    struct jl_unwind_encoder unwind; /* only as an index of the .eh_frame */
};

#define refuse_elf_image(problem) jl_refuse(JITLENS_INVALID, "the ELF image %s", problem)

static bool read_elf_content(const struct elf_import *import, const struct jl_elf_section *section,
                             struct jl_cursor *content)
{
    struct jl_cursor at = jl_cursor_over(import->image.bytes, import->image.size);
    return section->type != JL_ELF_NO_BYTES && jl_cursor_seek(&at, section->offset) &&
           jl_take_part(&at, section->size, content);
}

static const char *read_elf_string(const struct elf_import *import, size_t table, uint32_t offset)
{
    struct jl_elf_section section;
    struct jl_cursor strings;
    const char *text;
    return jl_elf_read_section(&import->elf, table, &section) &&
                   read_elf_content(import, &section, &strings) &&
                   jl_cursor_seek(&strings, offset) && jl_take_string(&strings, &text)
               ? text
               : NULL;
}

static enum jitlens_status read_elf_header(struct elf_import *import)
{
    import->image = (struct jl_piece){0, import->given.image_size, import->given.image};
    import->elf.file = (struct jl_memory){&import->image, import->given.image ? 1 : 0};
    switch (jl_elf_read_header(&import->elf)) {
    case JL_ELF_HAS_NO_HEADER:
        return refuse_elf_image("does not begin with an ELF header");
    case JL_ELF_IS_FOREIGN:
        return jl_refuse(JITLENS_UNSUPPORTED, "the ELF image is 32-bit, or in another byte order");
    case JL_ELF_LACKS_SECTIONS:
        return refuse_elf_image("has no section headers, or they are cut off");
    default:
        return JITLENS_OK;
    }
}

/* An object file that nothing has loaded has no addresses, and keeps the layout of the file. */
static uintptr_t elf_section_position(const struct elf_import *import,
                                      const struct jl_elf_section *section)
{
    bool has_address = section->address || import->elf.header.type != JL_ELF_RELOCATABLE;
    return (uintptr_t)(has_address ? section->address : section->offset);
}

static bool is_elf_text(const struct jl_elf_section *section)
{
    return section->flags & JL_ELF_INSTRUCTIONS && section->size;
}

static void place_elf_image(struct elf_import *import)
{
    struct jl_elf_section section;
    for (size_t i = 0; jl_elf_read_section(&import->elf, i, &section); i++) {
        if (is_elf_text(&section)) {
            uintptr_t runs_at = import->given.text
                                    ? (uintptr_t)import->given.text
                                    : (uintptr_t)import->image.bytes + section.offset;
            import->bias = runs_at - elf_section_position(import, &section);
            return;
        }
    }
}

static enum jitlens_status consider_elf_symbol(struct elf_import *import,
                                               const struct jl_elf_symbol *symbol, size_t strings)
{
    unsigned type = symbol->info & JL_ELF_TYPE_MASK;
    struct jl_elf_section text;
    struct jl_cursor content;
    if ((type != JL_ELF_FUNCTION && type != JL_ELF_INDIRECT_FUNCTION && type != JL_ELF_UNTYPED) ||
        !symbol->size || symbol->section >= JL_ELF_FIRST_RESERVED_SECTION ||
        !jl_elf_read_section(&import->elf, symbol->section, &text) || !is_elf_text(&text))
        return JITLENS_OK;

    uint64_t offset =
        symbol->value - (import->elf.header.type == JL_ELF_RELOCATABLE ? 0 : text.address);
    const char *name = read_elf_string(import, strings, symbol->name);
    if (!name || offset > text.size || symbol->size > text.size - offset)
        return refuse_elf_image("has a symbol with no name, or that runs past its section");
    uintptr_t base = import->bias + elf_section_position(import, &text);
    if (!import->given.text) {
        if (!read_elf_content(import, &text, &content))
            return refuse_elf_image("does not hold its text: say where that runs");
        base = (uintptr_t)content.data;
    }
    struct elf_function function = {
        .start = base + (uintptr_t)offset,
        .section_end = base + (uintptr_t)text.size,
        .size = (size_t)symbol->size,
        .offset = (size_t)offset,
        .order = import->found.count,
        .name = name,
    };
    return JL_ARRAY_PUSH(&import->found, function) ? JITLENS_OK : jl_refuse_for_memory();
}

static enum jitlens_status find_elf_functions(struct elf_import *import)
{
    struct jl_elf_section table;
    struct jl_cursor symbols;
    if ((!jl_elf_read_section_of_type(&import->elf, JL_ELF_SYMBOLS, &table) &&
         !jl_elf_read_section_of_type(&import->elf, JL_ELF_DYNAMIC_SYMBOLS, &table)) ||
        !read_elf_content(import, &table, &symbols))
        return refuse_elf_image("has no symbol table, or it is cut off");
    enum jitlens_status status = JITLENS_OK;
    for (struct jl_elf_symbol symbol; !status && jl_take_bytes(&symbols, &symbol, sizeof symbol);)
        status = consider_elf_symbol(import, &symbol, table.link);
    return status;
}

/* An .eh_frame that still needs relocating is of no use. */
static struct jl_piece find_elf_eh_frame(const struct elf_import *import)
{
    struct jl_elf_section section;
    struct jl_cursor content;
    if ((jl_elf_read_section_named(&import->elf, ".rela.eh_frame", &section) && section.size) ||
        !jl_elf_read_section_named(&import->elf, ".eh_frame", &section) ||
        !read_elf_content(import, &section, &content))
        return (struct jl_piece){0};
    return (struct jl_piece){import->bias + elf_section_position(import, &section), content.size,
                             content.data};
}

static int compare_elf_functions(const void *left, const void *right)
{
    const struct elf_function *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static bool describe_elf_function(struct elf_import *import, const struct elf_function *found,
                                  uintptr_t next_start)
{
    const char *name = found->name;
    if (import->given.rename)
        name = import->given.rename(import->given.context, name, found->offset);
    if (!name || !*name)
        return true;
    if (name != found->name && (name = jl_arena_string(&import->names, name, strlen(name))) == NULL)
        return false;

    uintptr_t end = found->start + found->size, limit = JL_MIN(next_start, found->section_end);
    struct jitlens_function function = {
        .struct_size = sizeof function,
        .name = name,
        .code = (const void *)found->start,
        .size = found->size,
        .room = limit > end ? limit - end : 0,
        .tier = import->given.tier,
        .module = import->given.module,
    };
    const struct jl_fde *fde;
    if (jl_unwind_find(&import->unwind, &function, &fde)) {
        function.eh_frame = import->unwind.indexed.bytes;
        function.eh_frame_size = import->unwind.indexed.size;
        function.eh_frame_address = (const void *)(uintptr_t)import->unwind.indexed.address;
    } else {
        function.flags = import->given.flags;
    }
    return JL_ARRAY_PUSH(&import->functions, function);
}

static enum jitlens_status describe_elf_functions(struct elf_import *import)
{
    struct elf_function *found = import->found.items;
    size_t count = import->found.count;
    if (!jl_unwind_index(&import->unwind, find_elf_eh_frame(import)))
        return jl_refuse_for_memory();
    if (count)
        qsort(found, count, sizeof *found, compare_elf_functions);
    for (size_t i = 0, next; i < count; i = next) {
        for (next = i + 1; next < count && found[next].start == found[i].start;)
            next++;
        if (!describe_elf_function(import, &found[i],
                                   next < count ? found[next].start : UINTPTR_MAX))
            return jl_refuse_for_memory();
    }
    return JITLENS_OK;
}

static enum jitlens_status import_elf(struct elf_import *import, const struct jitlens_elf *elf)
{
    enum jitlens_status status =
        jl_take_sized(&import->given, sizeof import->given,
                      JL_SIZE_THROUGH(struct jitlens_elf, flags), elf, "jitlens_elf");
    if (status)
        return status;
    status = read_elf_header(import);
    if (status)
        return status;
    place_elf_image(import);
    status = find_elf_functions(import);
    return status ? status : describe_elf_functions(import);
}

enum jitlens_status jitlens_register_elf(struct jitlens_agent *agent, const struct jitlens_elf *elf)
{
    if (!agent)
        return jl_refuse_null_agent();
    if (!jl_agent_is_active(agent))
        return JITLENS_OK;
    if (!elf)
        return refuse_elf_image("is NULL");

    int saved_errno = errno;
    struct elf_import import = {0};
    enum jitlens_status status = import_elf(&import, elf);
    if (!status)
        status = jitlens_register_functions(agent, import.functions.items, import.functions.count);
    JL_ARRAY_FREE(&import.found);
    JL_ARRAY_FREE(&import.functions);
    jl_arena_deinit(&import.names);
    jl_unwind_encoder_deinit(&import.unwind);
    errno = saved_errno;
    return status;
}
