#include "arch/x86_64/analysis/boundaries.h"

#include "arch/x86_64/analysis/instruction.h"

static bool follows_other_code(const unsigned char *start)
{
    unsigned char last = start[-1];
    return last == 0xc3 || last == 0xcc || last == 0x90 || last == 0x00 || last == 0xf4 ||
           start[-2] == 0xeb || start[-3] == 0xc2 || start[-5] == 0xe9 || start[-5] == 0xe8 ||
           (start[-2] == 0x0f && last == 0x0b) || (start[-2] == 0xff && (last & 0x38) == 0x20);
}

static bool begins_like_prologue(const unsigned char *start)
{
    bool pushes = start[0] == 0x53 || start[0] == 0x55 ||
                  (start[0] == 0x41 && start[1] >= 0x54 && start[1] <= 0x57);
    bool reserves = start[0] == 0x48 && (start[1] | 2) == 0x83 && start[2] == 0xec;
    return pushes || reserves || memcmp(start, "\xf3\x0f\x1e\xfa", 4) == 0;
}

static bool is_padding(const unsigned char *start)
{
    return start[0] == 0x00 || start[0] == 0xcc || start[0] == 0x90;
}

static bool sets_frame_pointer(const unsigned char *start)
{
    return memcmp(start, "\x55\x48\x89\xe5", 4) == 0 || memcmp(start, "\x55\x48\x8b\xec", 4) == 0;
}

bool jl_is_function_next(const struct jl_code_source *source, uint64_t address)
{
    unsigned char bytes[16 + JL_ENTRY_MARGIN] = {0};
    source->read(source->context, address, bytes, sizeof bytes);
    size_t at = 0;
    struct jl_x86_instruction padding;
    while ((address + at) % 16 != 0 && at < 16 &&
           (bytes[at] == 0x90 || bytes[at] == 0x66 || bytes[at] == 0x0f) &&
           jl_decode_bytes(bytes + at, sizeof bytes - at, address + at, &padding) &&
           padding.operation == JL_OP_NOP)
        at += padding.length;
    return at < 16 && (sets_frame_pointer(bytes + at) ||
                       (at > 0 && (address + at) % 16 == 0 && begins_like_prologue(bytes + at)));
}

static bool may_be_entry(const unsigned char *start, uint64_t address)
{
    if (sets_frame_pointer(start))
        return true;
    bool is_aligned = address % 16 == 0, is_prologue = begins_like_prologue(start);
    if (is_aligned && is_prologue)
        return true;
    bool follows_padding =
        start[-1] == 0xcc || (start[-1] | start[-2] | start[-3] | start[-4]) == 0;
    if (is_padding(start) || !follows_other_code(start))
        return false;
    return is_aligned || is_prologue || (follows_padding && start[-5] == start[-1]);
}

/* Bytes that cannot be read are zeros. */
static const unsigned char *bytes_around(struct jl_entry_scan *scan, uint64_t address)
{
    uint64_t start = address - address % JL_ENTRY_CHUNK;
    if (start != scan->chunk) {
        const struct jl_code_source *source = scan->source;
        scan->chunk = start;
        memset(scan->bytes, 0, sizeof scan->bytes);
        source->read(source->context, start - JL_ENTRY_MARGIN, scan->bytes, JL_ENTRY_MARGIN);
        source->read(source->context, start, scan->bytes + JL_ENTRY_MARGIN,
                     JL_ENTRY_CHUNK + JL_ENTRY_MARGIN);
    }
    return scan->bytes + JL_ENTRY_MARGIN + address % JL_ENTRY_CHUNK;
}

uint64_t jl_likely_entry(struct jl_entry_scan *scan, uint64_t highest, uint64_t lowest)
{
    for (uint64_t at = highest; at >= lowest && at > JL_ENTRY_CHUNK; at--)
        if (may_be_entry(bytes_around(scan, at), at) || at == scan->region_start)
            return at;
    return 0;
}

bool jl_is_noreturn_name(const char *name)
{
    static const char *const names[] = {"abort",
                                        "exit",
                                        "_exit",
                                        "_Exit",
                                        "quick_exit",
                                        "pthread_exit",
                                        "longjmp",
                                        "_longjmp",
                                        "siglongjmp",
                                        "__longjmp_chk",
                                        "__assert_fail",
                                        "__stack_chk_fail",
                                        "__chk_fail",
                                        "_Unwind_Resume",
                                        "__cxa_throw",
                                        "__cxa_rethrow",
                                        "__cxa_bad_cast",
                                        "std::terminate",
                                        "__cxa_bad_typeid",
                                        "__cxa_call_unexpected",
                                        "__cxa_throw_bad_array_new_length"};
    size_t length = strcspn(name, "@(");
    for (size_t i = 0; i < JL_COUNT_OF(names); i++)
        if (strlen(names[i]) == length && memcmp(names[i], name, length) == 0)
            return true;
    return strncmp(name, "std::__throw_", strlen("std::__throw_")) == 0;
}
