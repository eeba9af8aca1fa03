/* JavaScriptCore's interpreter, prologues and epilogues on x86-64. */
#include <string.h>

#include "runtimes/javascriptcore/cpu.h"

enum {
    MAX_CALL_SET_UP = 96,
    DISPATCH_SIZE = 16,
    MAX_HANDLER_SIZE = 8 << 10,
    SEARCH_STRIDE =
        96 << 10, /* the interpreter is longer, and the binary can have 100 MB of code */
};

/* Each handler ends in: movzx eax, byte [r13 + r8]; a table into rsi; jmp [rsi + rax * 8]. */
static bool is_dispatch(const struct jl_piece *segment, size_t at)
{
    const unsigned char *code = segment->bytes + at;
    return segment->size - at >= DISPATCH_SIZE && code[0] == 0x43 &&
           memcmp(code, "\x43\x0f\xb6\x44\x05\x00\x48", 7) == 0 &&
           memcmp(code + 13, "\xff\x24\xc6", 3) == 0;
}

static struct jl_range dispatches_around(const struct jl_piece *segment, size_t found)
{
    size_t first = found, last = found;
    for (size_t at = found; at > 0 && first - at < MAX_HANDLER_SIZE; at--)
        first = is_dispatch(segment, at) ? at : first;
    for (size_t at = found; at < segment->size && at - last < MAX_HANDLER_SIZE; at++)
        last = is_dispatch(segment, at) ? at : last;
    return (struct jl_range){segment->address + first, segment->address + last + DISPATCH_SIZE};
}

static struct jl_range find_interpreter(const struct jl_piece *segment)
{
    for (size_t start = 0; start < segment->size; start += SEARCH_STRIDE) {
        for (size_t at = start; at < JL_MIN(start + MAX_HANDLER_SIZE, segment->size); at++)
            if (is_dispatch(segment, at))
                return dispatches_around(segment, at);
    }
    return (struct jl_range){0};
}

static uint64_t unlinked_frame(const struct jl_runtime_host *host, const struct jl_walk *walk)
{
    static const unsigned char prologue[] = {0x90, 0x55, 0x48, 0x89, 0xe5}; /* nop; push; mov */
    unsigned char code[sizeof prologue] = {0};
    host->read_code(host->context, walk->registers.pc.address, code, sizeof code);
    if (code[0] == 0xc3 || memcmp(code, prologue, 5) == 0 || memcmp(code, prologue + 1, 4) == 0)
        return jl_walk_sp(walk) - 8;
    return memcmp(code, prologue + 2, 3) == 0 ? jl_walk_sp(walk) : 0;
}

static bool notes_call_site(const struct jl_runtime_host *host, uint64_t return_address,
                            uint32_t call_site)
{
    unsigned char store[7] = {0xc7, 0x45, 0x24}, code[MAX_CALL_SET_UP]; /* mov [rbp + 36], ... */
    memcpy(store + 3, &call_site, sizeof call_site);
    size_t size = host->read_code(host->context, return_address - sizeof code, code, sizeof code);
    return memmem(code, size, store, sizeof store) != NULL;
}

const struct jl_jsc_cpu jl_jsc_x86_64 = {find_interpreter, unlinked_frame, notes_call_site};
