#include "arch/x86_64/binary/patches.h"

#include <string.h>

enum {
    INT3 = 0xcc,
    MIN_EMPTY_RUN = 8, /* more equal bytes than a small constant has zeros */
};

static bool is_empty_space(const unsigned char *code, size_t size, size_t at)
{
    size_t start = at, end = at + 1;
    while (start > 0 && end - start < MIN_EMPTY_RUN && code[start - 1] == code[at])
        start--;
    while (end < size && end - start < MIN_EMPTY_RUN && code[end] == code[at])
        end++;
    return end - start == MIN_EMPTY_RUN && (code[at] == 0 || code[at] == INT3 || code[at] == 0x90);
}

/* The size of the target or constant after an opcode byte that runtimes patch, or 0. */
static size_t operand_size(const unsigned char *code, size_t at)
{
    unsigned char opcode = code[at], prefix = at ? code[at - 1] : 0;
    if ((opcode & 0xf8) == 0xb8) /* mov */
        return (prefix & 0xf8) == 0x48 ? 8 : 4;
    bool is_branch = prefix == 0x0f && (opcode & 0xf0) == 0x80;
    return opcode == 0xe8 || opcode == 0xe9 || is_branch ? 4 : 0;
}

static bool is_patch(const unsigned char *before, const unsigned char *after, size_t at)
{
    for (size_t back = 0; back <= 8 && back <= at; back++) {
        size_t opcode = at - back;
        if (back <= operand_size(after, opcode) &&
            (after[opcode] == 0xe9 || (back > 0 && after[opcode] == before[opcode])))
            return true;
    }
    return false;
}

bool jl_x86_is_code_replaced(const unsigned char *before, const unsigned char *after, size_t size,
                             size_t start, size_t end)
{
    if (memcmp(before + start, after + start, end - start) == 0)
        return false;
    for (size_t at = start; at < end; at++)
        if (before[at] != after[at] && !is_empty_space(before, size, at) &&
            !is_patch(before, after, at))
            return true;
    return false;
}
