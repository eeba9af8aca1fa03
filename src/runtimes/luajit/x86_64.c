#include "arch/x86_64/registers.h"
#include "runtimes/luajit/cpu.h"

enum {
    MAX_FFI_FRAME = 512 /* it holds the arguments that no register takes */
};

/* Two runs of bytes, with a 32-bit number between them. */
struct code_pattern {
    const char *before, *after;
};

/* mov r14, [rbp + glref]; add r14, N */
static const struct code_pattern load_dispatch = {"\x4c\x8b\x75\x10\x49\x81\xc6", ""};
/* mov [r14 + N], rbp; mov dword [r14 + ... */
static const struct code_pattern set_thread = {"\x49\x89\xae", "\x41\xc7\x86"};
/* mov dword [r14 + N], -1 */
static const struct code_pattern set_mode = {"\x41\xc7\x86", "\xff\xff\xff\xff"};
/* mov rcx, [r14 + N]; mov rax, [rcx + 8 * rax]; mov rax, [rax + mcode] */
static const struct code_pattern enter_trace = {"\x49\x8b\x8e", "\x48\x8b\x04\xc1\x48\x8b\x40\x58"};

/* Moves the start of the code past the next match. */
static bool take_match(struct jl_piece *code, struct code_pattern pattern, int32_t *number)
{
    size_t before = strlen(pattern.before), after = strlen(pattern.after);
    for (const unsigned char *at; (at = memmem(code->bytes, code->size, pattern.before, before));) {
        size_t skipped = (size_t)(at - code->bytes) + before;
        *code = (struct jl_piece){code->address + skipped, code->size - skipped, at + before};
        if (code->size >= sizeof *number + after &&
            memcmp(code->bytes + sizeof *number, pattern.after, after) == 0) {
            memcpy(number, code->bytes, sizeof *number);
            return true;
        }
    }
    return false;
}

static int32_t number_in(struct jl_piece code, struct code_pattern pattern)
{
    int32_t number;
    return take_match(&code, pattern, &number) ? number : 0;
}

static struct jl_range find_exit_handler(struct jl_piece code)
{
    static const struct code_pattern pushes = {"\x41\x55\x41\x54", ""}; /* r13, then r12 */
    static const struct code_pattern reset = {"\x48\x89\xcc", ""};      /* mov rsp, rcx */
    int32_t number;
    uint64_t start = take_match(&code, pushes, &number) ? code.address - strlen(pushes.before) : 0;
    return start && take_match(&code, reset, &number) ? (struct jl_range){start, code.address}
                                                      : (struct jl_range){0};
}

static bool is_dispatching(const struct jl_luajit_layout *layout, uint64_t address)
{
    /* mov eax, [rbx]; movzx ecx, ah; movzx ebp, al; add rbx, 4 */
    static const char dispatch[] = "\x8b\x03\x0f\xb6\xcc\x0f\xb6\xe8\x48\x83\xc3\x04";
    static const uint8_t starts[] = {0, 2, 5, 8};
    const struct jl_piece *code = &layout->interpreter;
    for (size_t i = 0; i < sizeof starts; i++) {
        uint64_t start = address - starts[i];
        if (jl_piece_holds(code, start, strlen(dispatch)) &&
            memcmp(code->bytes + (start - code->address), dispatch, strlen(dispatch)) == 0)
            return true;
    }
    return false;
}

static struct jl_range find_ffi_call(const struct jl_runtime_host *host,
                                     const struct jl_piece *segment, uint64_t interpreter_end)
{
    /* push rbp; mov rbp, rsp; push rbx; mov rbx, rdi */
    static const char prologue[] = "\x55\x48\x89\xe5\x53\x48\x89\xfb";
    struct jl_range code;
    bool is_found = jl_piece_holds(segment, interpreter_end, strlen(prologue)) &&
                    memcmp(segment->bytes + (interpreter_end - segment->address), prologue,
                           strlen(prologue)) == 0 &&
                    host->function_at(host->context, interpreter_end, &code);
    return is_found ? code : (struct jl_range){0};
}

static bool follows_call_of(const struct jl_runtime_host *host, uint64_t address, uint64_t callee)
{
    unsigned char call[5];
    int32_t distance;
    if (!host->is_code(host->context, address) ||
        host->read_code(host->context, address - sizeof call, call, sizeof call) != sizeof call)
        return false;
    memcpy(&distance, call + 1, sizeof distance);
    return call[0] == 0xe8 && jl_lua_offset(address, distance) == callee;
}

/* Below the aligned frame record are a saved register and at least a word of padding. */
static uint64_t find_ffi_frame(const struct jl_luajit_layout *layout,
                               const struct jl_runtime_host *host, const struct jl_walk *walk)
{
    uint64_t sp = jl_walk_sp(walk), address;
    for (uint64_t size = 16;
         size <= MAX_FFI_FRAME && jl_memory_word(walk->memory, sp + size + 8, &address); size += 16)
        if (follows_call_of(host, address, layout->ffi_call.start))
            return sp + size;
    return 0;
}

/* The whole interpreter has one unwind rule, which no neighbour has at its entry or its return. */
static uint64_t last_with_rule(const struct jl_runtime_host *host, const struct jl_piece *segment,
                               const struct jl_rule *rule, uint64_t address, int64_t direction)
{
    for (int64_t stride = 64 * direction; stride; stride /= 8)
        for (uint64_t next;
             next = jl_lua_offset(address, stride),
             jl_piece_holds(segment, next, 1) && host->table_rule(host->context, next) == rule;)
            address = next;
    return address;
}

static bool describe(const struct jl_runtime_host *host, const struct jl_piece *segment,
                     uint64_t address, struct jl_luajit_layout *layout)
{
    const struct jl_rule *rule = host->table_rule(host->context, address);
    if (!rule || !jl_piece_holds(segment, address, 1))
        return false;
    struct jl_range range = {last_with_rule(host, segment, rule, address, -1),
                             last_with_rule(host, segment, rule, address, 1) + 1};
    struct jl_piece code = {range.start, range.end - range.start,
                            segment->bytes + (range.start - segment->address)};
    *layout = (struct jl_luajit_layout){code,
                                        find_exit_handler(code),
                                        (uint32_t)number_in(code, load_dispatch),
                                        number_in(code, set_thread),
                                        number_in(code, set_mode),
                                        number_in(code, enter_trace),
                                        {(uint32_t)rule->cfa.offset[0], 8, 16, 24, 32, 16},
                                        {JL_X86_R14, JL_X86_RBX, JL_X86_RDX, JL_X86_RBP},
                                        is_dispatching,
                                        find_ffi_call(host, segment, range.end),
                                        find_ffi_frame};
    return layout->current_thread < 0 && layout->mode < 0;
}

bool jl_luajit_x86_64_find_layout(const struct jl_runtime_host *host,
                                  struct jl_luajit_layout *layout)
{
    struct jl_piece segment;
    int32_t number;
    for (size_t i = 0; host->own_segment(host->context, i, &segment); i++)
        for (struct jl_piece rest = segment; take_match(&rest, load_dispatch, &number);)
            if (describe(host, &segment, rest.address, layout))
                return true;
    return false;
}
