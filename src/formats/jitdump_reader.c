#include "formats/jitdump_reader.h"

enum jl_jitdump_status jl_jitdump_take_header(struct jl_cursor *file,
                                              struct jl_jitdump_header *header)
{
    struct jl_cursor at = *file;
    at.swap = false;
    if (!jl_take_u32(&at, &header->magic))
        return JL_JITDUMP_CUT;
    at.swap = header->magic == jl_swap_u32(JL_JITDUMP_MAGIC);
    if (!at.swap && header->magic != JL_JITDUMP_MAGIC)
        return JL_JITDUMP_DAMAGED;
    if (!jl_take_u32(&at, &header->version) || !jl_take_u32(&at, &header->size) ||
        !jl_take_u32(&at, &header->elf_machine) || !jl_take_u32(&at, &header->padding) ||
        !jl_take_u32(&at, &header->pid) || !jl_take_u64(&at, &header->time) ||
        !jl_take_u64(&at, &header->flags))
        return JL_JITDUMP_CUT;
    if (header->size < sizeof *header || header->size > JL_JITDUMP_MAX_RECORD)
        return JL_JITDUMP_DAMAGED;
    if (!jl_cursor_skip(&at, header->size - sizeof *header))
        return JL_JITDUMP_CUT;
    *file = at;
    return JL_JITDUMP_READ;
}

enum jl_jitdump_status jl_jitdump_take_record(struct jl_cursor *file,
                                              struct jl_jitdump_prefix *prefix,
                                              struct jl_cursor *body)
{
    struct jl_cursor at = *file;
    if (!jl_take_u32(&at, &prefix->id) || !jl_take_u32(&at, &prefix->size) ||
        !jl_take_u64(&at, &prefix->time))
        return JL_JITDUMP_CUT;
    if (prefix->size < sizeof *prefix || prefix->size > JL_JITDUMP_MAX_RECORD)
        return JL_JITDUMP_DAMAGED;
    if (!jl_take_part(&at, prefix->size - sizeof *prefix, body))
        return JL_JITDUMP_CUT;
    *file = at;
    return JL_JITDUMP_READ;
}

bool jl_jitdump_take_load(struct jl_cursor *body, struct jl_jitdump_load *load, const char **name)
{
    return jl_take_u32(body, &load->pid) && jl_take_u32(body, &load->tid) &&
           jl_take_u64(body, &load->vma) && jl_take_u64(body, &load->address) &&
           jl_take_u64(body, &load->size) && jl_take_u64(body, &load->index) &&
           jl_take_string(body, name);
}

bool jl_jitdump_take_move(struct jl_cursor *body, struct jl_jitdump_move *move)
{
    return jl_take_u32(body, &move->pid) && jl_take_u32(body, &move->tid) &&
           jl_take_u64(body, &move->vma) && jl_take_u64(body, &move->old_address) &&
           jl_take_u64(body, &move->new_address) && jl_take_u64(body, &move->size) &&
           jl_take_u64(body, &move->index);
}

bool jl_jitdump_take_lines(struct jl_cursor *body, struct jl_jitdump_lines *lines)
{
    return jl_take_u64(body, &lines->address) && jl_take_u64(body, &lines->count);
}

bool jl_jitdump_take_line(struct jl_cursor *body, struct jl_jitdump_line *line, const char **file)
{
    const char *name;
    if (!jl_take_u64(body, &line->address) || !jl_take_u32(body, &line->line) ||
        !jl_take_u32(body, &line->column) || !jl_take_string(body, &name))
        return false;
    if (strcmp(name, "\xff") != 0)
        *file = name;
    return true;
}

bool jl_jitdump_take_extras(struct jl_cursor *body, struct jl_jitdump_extras *extras,
                            const char **module)
{
    struct jl_jitdump_lines lines;
    struct jl_jitdump_line line;
    const char *file;
    if (!jl_jitdump_take_lines(body, &lines))
        return false;
    while (lines.count && jl_jitdump_take_line(body, &line, &file))
        lines.count--;
    return !lines.count && jl_take_u64(body, &extras->magic) &&
           extras->magic == JL_JITDUMP_EXTRAS_MAGIC && jl_take_u64(body, &extras->inline_count) &&
           jl_take_string(body, module);
}

bool jl_jitdump_take_inline(struct jl_cursor *body, struct jl_jitdump_inline *range,
                            const char **name, const char **call_file)
{
    return jl_take_u32(body, &range->offset) && jl_take_u32(body, &range->size) &&
           jl_take_u32(body, &range->call_line) && jl_take_string(body, name) &&
           jl_take_string(body, call_file);
}

bool jl_jitdump_take_unwinding(struct jl_cursor *body, struct jl_jitdump_unwinding *unwinding,
                               struct jl_cursor *frames, bool *is_header_first)
{
    struct jl_cursor data;
    if (!jl_take_u64(body, &unwinding->size) || !jl_take_u64(body, &unwinding->header_size) ||
        !jl_take_u64(body, &unwinding->mapped_size) || unwinding->header_size > unwinding->size ||
        !jl_take_part(body, unwinding->size, &data))
        return false;
    /* The specification puts the header first and perf puts it last. A CIE starts with an even
     * length, and a header with version 1. */
    *is_header_first =
        unwinding->header_size > 0 && unwinding->size > unwinding->header_size && data.data[0] == 1;
    return jl_cursor_skip(&data, *is_header_first ? unwinding->header_size : 0) &&
           jl_take_part(&data, unwinding->size - unwinding->header_size, frames);
}
