#include "formats/perf_map_reader.h"

bool jl_perf_map_take_line(struct jl_cursor *file, bool is_finished, struct jl_cursor *line)
{
    size_t left = jl_cursor_left(file);
    if (left == 0)
        return false;
    const unsigned char *start = jl_cursor_here(file), *end = memchr(start, '\n', left);
    /* A lone CR ends lines too, but only in a file that has no other kind. */
    if (!end && is_finished && file->data[file->position - (file->position > 0)] != '\n')
        end = memchr(start, '\r', left);
    if (!end)
        return is_finished && jl_take_part(file, left, line);
    return jl_take_part(file, (size_t)(end - start), line) && jl_cursor_skip(file, 1);
}

/* NUL counts, since a map that was truncated under its writer goes on after a run of them. */
static bool is_map_blank(unsigned char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\0';
}

static bool skip_map_blanks(struct jl_cursor *line)
{
    size_t start = line->position;
    while (jl_cursor_left(line) && is_map_blank(*jl_cursor_here(line)))
        line->position++;
    return line->position > start;
}

static bool skip_map_text(struct jl_cursor *line, const char *text)
{
    size_t length = strlen(text);
    return length <= jl_cursor_left(line) && memcmp(jl_cursor_here(line), text, length) == 0 &&
           jl_cursor_skip(line, length);
}

static bool take_map_number(struct jl_cursor *line, uint64_t *number)
{
    if (!skip_map_text(line, "0x"))
        skip_map_text(line, "0X");
    size_t start = line->position;
    for (*number = 0; jl_cursor_left(line); line->position++) {
        unsigned byte = *jl_cursor_here(line), letter = (byte | 0x20) - 'a';
        unsigned digit = byte - '0' < 10 ? byte - '0' : letter < 6 ? letter + 10 : 16;
        if (digit == 16)
            break;
        if (*number >> 60)
            return false;
        *number = *number << 4 | digit;
    }
    return line->position > start && skip_map_blanks(line);
}

enum jl_perf_map_line jl_perf_map_parse(struct jl_cursor line, struct jl_perf_map_entry *entry)
{
    skip_map_text(&line, "\xef\xbb\xbf");
    skip_map_blanks(&line);
    while (jl_cursor_left(&line) && is_map_blank(line.data[line.size - 1]))
        line.size--;
    if (jl_cursor_left(&line) == 0)
        return JL_PERF_MAP_BLANK;
    if (!take_map_number(&line, &entry->address) || !take_map_number(&line, &entry->size) ||
        entry->size > UINT64_MAX - entry->address)
        return JL_PERF_MAP_INVALID;
    entry->name = (const char *)jl_cursor_here(&line);
    entry->name_length = jl_cursor_left(&line);
    return JL_PERF_MAP_ENTRY;
}
