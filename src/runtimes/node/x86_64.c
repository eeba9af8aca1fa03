#include <string.h>

#include "arch/x86_64/registers.h"
#include "runtimes/node/cpu.h"

enum {
    MAX_PROLOGUE_SIZE = 192,
    MAX_EPILOGUE_SIZE = 48,
    FRAME_RECORD_SIZE = 4,
    BRANCH_SIZE = 6,
    FRAME_HEAD_SIZE = 6, /* push rbp; mov rbp, rsp; push rsi; push rdi */
};

/* The offset just after the first of two encodings of four bytes, or 0. */
static uint32_t find_either(const struct jl_piece *code, size_t from, size_t to, const char *one,
                            const char *other)
{
    for (size_t at = from; at + 4 <= JL_MIN(to, code->size); at++) {
        if (memcmp(code->bytes + at, one, 4) == 0 || memcmp(code->bytes + at, other, 4) == 0)
            return (uint32_t)at + 4;
    }
    return 0;
}

/* Baseline code calls a builtin to build its frame, before any other call. */
static uint32_t after_first_call(const struct jl_piece *code)
{
    for (size_t at = 0; at + 5 <= JL_MIN(MAX_PROLOGUE_SIZE, code->size);) {
        const unsigned char *bytes = code->bytes + at;
        if (bytes[0] == 0xe8)
            return (uint32_t)at + 5;
        if (bytes[0] == 0x41 && bytes[1] == 0xff) /* call r10, or call [r13 + offset] */
            return (uint32_t)at + (bytes[2] == 0xd2 ? 3 : bytes[2] == 0x55 ? 4 : 7);
        /* Before it, only constants are loaded. Theirs are the bytes that could look like a call.
         */
        bool has_prefix = bytes[0] >> 4 == 4;
        at += bytes[has_prefix] >> 3 != 0xb8 >> 3 ? 1 : bytes[0] >> 3 == 9 ? 10 : 5u + has_prefix;
    }
    return 0;
}

static bool find_prologue(const struct jl_piece *code, bool is_baseline, uint32_t *offset)
{
    uint32_t end = is_baseline ? after_first_call(code)
                               : find_either(code, 0, MAX_PROLOGUE_SIZE, "\x55\x48\x89\xe5",
                                             "\x55\x48\x8b\xec");
    *offset = is_baseline ? end : end - FRAME_RECORD_SIZE;
    return end;
}

/* After "mov rsp, rbp; pop rbp" it returns, or first moves the return address past its arguments.
 */
static enum jl_v8_frame_state state_near_epilogue(const struct jl_piece *code, uint32_t offset)
{
    uint32_t left = 0;
    for (uint32_t from = offset - JL_MIN(offset, MAX_EPILOGUE_SIZE), end;
         (end = find_either(code, from, offset, "\x48\x8b\xe5\x5d", "\x48\x89\xec\x5d"));
         from = end)
        left = end;
    if (!left)
        return JL_V8_FRAME_COMPLETE;
    return left == offset ? JL_V8_FRAME_ABSENT : JL_V8_FRAME_UNKNOWN;
}

static enum jl_v8_frame_state frame_state(const struct jl_piece *code, uint32_t prologue,
                                          uint32_t offset, bool is_return)
{
    if (prologue == UINT32_MAX || offset >= prologue + FRAME_HEAD_SIZE)
        return is_return ? JL_V8_FRAME_COMPLETE : state_near_epilogue(code, offset);
    if (is_return)
        return JL_V8_FRAME_UNKNOWN;
    return offset <= prologue                      ? JL_V8_FRAME_ABSENT
           : offset < prologue + FRAME_RECORD_SIZE ? JL_V8_FRAME_BEGUN
                                                   : JL_V8_FRAME_LINKED;
}

static bool is_wiped(const struct jl_piece *code)
{
    return code->size && code->bytes[0] == 0xcc;
}

static bool follows_jump_or_return(const unsigned char *at)
{
    return at[-5] == 0xe9 || at[-2] == 0xeb || at[-1] == 0xc3 || (at[-3] == 0xc2 && at[-1] == 0);
}

static bool next_branch(const struct jl_piece *code, uint32_t from, struct jl_v8_branch *branch)
{
    for (size_t at = from; at + BRANCH_SIZE <= code->size; at++) {
        uint32_t distance;
        if (code->bytes[at] != 0x0f || code->bytes[at + 1] >> 4 != 8)
            continue;
        memcpy(&distance, code->bytes + at + 2, sizeof distance);
        if (distance >= code->size - at - BRANCH_SIZE)
            continue;
        uint32_t to = (uint32_t)at + BRANCH_SIZE + distance;
        *branch = (struct jl_v8_branch){(uint32_t)at, to, follows_jump_or_return(code->bytes + to)};
        return true;
    }
    return false;
}

const struct jl_v8_cpu jl_v8_x86_64 = {
    .registers = {.root = JL_X86_R13,
                  .closure = JL_X86_RDI,
                  .bytecode = JL_X86_R12,
                  .bytecode_offset = JL_X86_R9},
    .code_alignment = 64,
    .max_page_header_size = 20 << 10,
    .find_prologue = find_prologue,
    .frame_state = frame_state,
    .is_wiped = is_wiped,
    .next_branch = next_branch,
};
