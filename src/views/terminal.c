#include "views/terminal.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "support/clock.h"
#include "support/must.h"

enum {
    SHORT_TEXT_BYTES = sizeof JL_SHORT_TEXT,
    NARROWEST = 40,
    PARAGRAPH_WIDTH = 100,
    SHORTEST_NAME = 24
};

struct jl_terminal jl_terminal_for(FILE *file)
{
    struct jl_terminal out = {file, SIZE_MAX, false};
    struct winsize size;
    if (!isatty(fileno(file)))
        return out;
    if (ioctl(fileno(file), TIOCGWINSZ, &size) == 0 && size.ws_col >= NARROWEST)
        out.width = size.ws_col;
    const char *kind = getenv("TERM"), *no_colour = getenv("NO_COLOR");
    out.has_colour = kind && strcmp(kind, "dumb") != 0 && !(no_colour && *no_colour);
    return out;
}

static bool starts_a_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

static size_t columns_of(const char *text)
{
    size_t columns = 0;
    for (; *text; text++)
        columns += starts_a_character(*text);
    return columns;
}

/* Returns the columns used. */
static size_t print_within(FILE *file, const char *text, size_t room)
{
    size_t columns = columns_of(text);
    if (columns <= room) {
        fputs(text, file);
        return columns;
    }
    size_t shown = room > 3 ? room - 3 : 0, length = 0;
    for (size_t seen = 0; (seen += starts_a_character(text[length])) <= shown;)
        length++;
    fprintf(file, "%.*s%.*s", (int)length, text, (int)(room - shown), "...");
    return room;
}

__attribute__((format(printf, 2, 0))) static void
print_formatted(const struct jl_terminal *out, const char *format, va_list arguments)
{
    char *text;
    JL_MUST(vasprintf(&text, format, arguments) >= 0);
    print_within(out->file, text, out->width);
    free(text);
}

void jl_print_line(const struct jl_terminal *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_formatted(out, format, arguments);
    va_end(arguments);
    fputc('\n', out->file);
}

void jl_print_heading(const struct jl_terminal *out, const char *format, ...)
{
    fputs(out->has_colour ? "\n\033[1m" : "\n", out->file);
    va_list arguments;
    va_start(arguments, format);
    print_formatted(out, format, arguments);
    va_end(arguments);
    fputs(out->has_colour ? "\033[0m\n" : "\n", out->file);
}

void jl_print_row(const struct jl_terminal *out, const char *before, const char *name,
                  const char *after)
{
    size_t room = out->width - print_within(out->file, before, out->width);
    size_t for_name = room - JL_MIN(room, columns_of(after));
    room -= print_within(out->file, name, JL_MAX(for_name, JL_MIN(room, SHORTEST_NAME)));
    fputs(out->has_colour ? "\033[2m" : "", out->file);
    print_within(out->file, after, room);
    fputs(out->has_colour ? "\033[0m\n" : "\n", out->file);
}

void jl_print_paragraph(const struct jl_terminal *out, int indent, const char *text)
{
    size_t room = out->width == SIZE_MAX ? SIZE_MAX : JL_MIN(out->width, PARAGRAPH_WIDTH) - indent;
    while (*text) {
        size_t length = strcspn(text, " ");
        while (text[length] && length + 1 + strcspn(text + length + 1, " ") <= room)
            length += 1 + strcspn(text + length + 1, " ");
        fprintf(out->file, "%*s%.*s\n", indent, "", (int)length, text);
        text += length + strspn(text + length, " ");
    }
}

const char *jl_format_count(char *text, uint64_t count)
{
    char *start = text + SHORT_TEXT_BYTES - 1;
    *start = '\0';
    for (int digits = 0; count || !digits; digits++, count /= 10) {
        if (digits && digits % 3 == 0)
            *--start = ',';
        *--start = (char)('0' + count % 10);
    }
    return start;
}

/* Only none is shown as 0%, and only all as 100%. */
const char *jl_format_share(char *text, uint64_t part, uint64_t whole)
{
    double percent = whole ? 100.0 * (double)part / (double)whole : 0;
    if (part && percent < 0.05)
        return "<0.1%";
    snprintf(text, SHORT_TEXT_BYTES, "%.1f%%", part < whole ? JL_MIN(percent, 99.9) : percent);
    return text;
}

const char *jl_format_marked_share(char *text, uint64_t part, uint64_t whole, bool is_approximate)
{
    snprintf(text, SHORT_TEXT_BYTES, "%s%.24s", is_approximate ? "~" : "",
             JL_SHARE_TEXT(part, whole));
    return text;
}

const char *jl_format_duration(char *text, uint64_t nanoseconds)
{
    if (nanoseconds < JL_SECOND)
        snprintf(text, SHORT_TEXT_BYTES, "%.1f ms", (double)nanoseconds / JL_MILLISECOND);
    else
        snprintf(text, SHORT_TEXT_BYTES, "%.2f s", (double)nanoseconds / JL_SECOND);
    return text;
}
