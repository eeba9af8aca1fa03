#include "symbols/numba_names.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"

#define PYTHON_WRAPPER_PREFIX "_ZN7cpython"
#define WRAPPER_MARK " (wrapper)"

/* Takes a length, and returns the identifier that follows it; or NULL. */
static const char *take_identifier(const char **at, size_t *length)
{
    char *start;
    if (!isdigit((unsigned char)**at))
        return NULL;
    *length = strtoul(*at, &start, 10);
    if (!*length || strnlen(start, *length) < *length)
        return NULL;
    *at = start + *length;
    return start;
}

/* The byte that "_XX" stands for, or -1. */
static int escaped_byte(const char *at, const char *end)
{
    if (end - at < 3 || at[0] != '_' || strspn(at + 1, "0123456789abcdef") < 2)
        return -1;
    return (int)strtol((const char[]){at[1], at[2], '\0'}, NULL, 16);
}

/* Returns how many bytes of a character beyond ASCII are escaped there, or 0. */
static size_t unescape_character(const char *at, const char *end, char *out)
{
    int first = escaped_byte(at, end);
    size_t count = first < 0xc2 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    for (size_t i = 0; i < count; i++) {
        int byte = escaped_byte(at + 3 * i, end);
        if (i && (byte < 0x80 || byte >= 0xc0))
            return 0;
        out[i] = (char)byte;
    }
    return count;
}

/* An underscore is not escaped itself, so "conv_2d" must stay. "<locals>" and "é" come back. */
static char *put_identifier(char *out, const char *at, size_t length)
{
    const char *end = at + length;
    bool is_bracketed =
        length >= 6 && escaped_byte(at, end) == '<' && escaped_byte(end - 3, end) == '>';
    if (is_bracketed) {
        *out++ = '<';
        at += 3;
        end -= 3;
    }
    while (at < end) {
        size_t count = unescape_character(at, end, out);
        if (!count)
            *out = *at;
        out += count ? count : 1;
        at += count ? 3 * count : 1;
    }
    if (is_bracketed)
        *out++ = '>';
    return out;
}

/* Each has two ABI tags: "v" with the number of its compilation, and its flags. */
static bool has_numba_tags(const char *at)
{
    size_t length;
    const char *tag = *at++ == 'B' ? take_identifier(&at, &length) : NULL;
    return tag && length > 1 && tag[0] == 'v' && strspn(tag + 1, "0123456789") == length - 1 &&
           *at++ == 'B' && take_identifier(&at, &length) && length > sizeof WRAPPER_MARK &&
           *at == 'E';
}

bool jl_decode_numba(const char *name, char *out)
{
    const char *prefix = jl_starts_with(name, JL_NUMBA_CALLBACK_PREFIX) ? JL_NUMBA_CALLBACK_PREFIX
                         : jl_starts_with(name, PYTHON_WRAPPER_PREFIX)  ? PYTHON_WRAPPER_PREFIX
                                                                        : "_ZN";
    if (!jl_starts_with(name, prefix))
        return false;
    const char *at = name + strlen(prefix);
    char *end = out;
    size_t length;
    for (const char *part; (part = take_identifier(&at, &length));) {
        if (end > out)
            *end++ = '.';
        end = put_identifier(end, part, length);
    }
    if (end == out || !has_numba_tags(at))
        return false;
    /* LLVM often inlines a function into its wrappers, so they are no mere stubs. */
    const char *mark = strcmp(prefix, "_ZN") ? WRAPPER_MARK : "";
    memcpy(end, mark, strlen(mark) + 1);
    return true;
}
