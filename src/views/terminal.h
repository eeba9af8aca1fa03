/* Lines of text for people. They fit a terminal, and are left whole for a file or a pipe. */
#ifndef JL_VIEWS_TERMINAL_H
#define JL_VIEWS_TERMINAL_H

#include <stdint.h>
#include <stdio.h>

#include "support/message.h"

struct jl_terminal {
    FILE *file;
    size_t width; /* SIZE_MAX if it is not a terminal */
    bool has_colour;
};

struct jl_terminal jl_terminal_for(FILE *file);

/* Adds the newline. A line that is too long is cut. */
void jl_print_line(const struct jl_terminal *out, const char *format, ...) JL_PRINTF(2);

/* Shortens the name, rather than what follows it, if the line is too long. */
void jl_print_row(const struct jl_terminal *out, const char *before, const char *name,
                  const char *after);

/* A blank line, then a line in bold. */
void jl_print_heading(const struct jl_terminal *out, const char *format, ...) JL_PRINTF(2);

/* Breaks text between words. */
void jl_print_paragraph(const struct jl_terminal *out, int indent, const char *text);

/* Texts that last to the end of the caller's block. */
#define JL_SHORT_TEXT ((char[32]){0})
const char *jl_format_count(char *text, uint64_t count);                /* "12,345" */
const char *jl_format_share(char *text, uint64_t part, uint64_t whole); /* "12.3%" */
const char *jl_format_duration(char *text, uint64_t nanoseconds);       /* "1.23 s" */
#define JL_COUNT_TEXT(count) jl_format_count(JL_SHORT_TEXT, count)
#define JL_SHARE_TEXT(part, whole) jl_format_share(JL_SHORT_TEXT, part, whole)
/* The same, after a "~" if it is approximate. */
const char *jl_format_marked_share(char *text, uint64_t part, uint64_t whole, bool is_approximate);
#define JL_MARKED_SHARE_TEXT(part, whole, is_approximate) \
    jl_format_marked_share(JL_SHORT_TEXT, part, whole, is_approximate)
#define JL_DURATION_TEXT(nanoseconds) jl_format_duration(JL_SHORT_TEXT, nanoseconds)

#endif
