/* The prologues of V8's WebAssembly code on x86-64. */
#include "arch/x86_64/registers.h"
#include "runtimes/node/wasm_cpu.h"

enum {
    POP_RDI = 0x5f,
    RETURN_AND_POP = 0xc2,
    RETURN = 0xc3,
    CALL = 0xe8,
    JUMP = 0xe9,
    BRANCH_SIZE = 5,
    PROLOGUE_SIZE = 6,
    MAX_TAIL_CALL_SIZE = 1024,
    BUILTIN_ALIGNMENT = 32,
    MAX_SET_UP_SIZE = 768,
    MAX_FAST_PATH_SIZE = 48,
    MAX_FUNCTION_INDEX = 1 << 21,
    MAX_FRAME_MARKER = 256,
};

static bool read_code(const struct jl_runtime_host *host, uint64_t address, void *out, size_t size)
{
    return host->read_code(host->context, address, out, size) == size;
}

/* For an instruction that ends in a distance, at `end` bytes into the code at an address. */
static uint64_t target_of(const unsigned char *code, uint64_t address, size_t end)
{
    int32_t distance;
    memcpy(&distance, code + end - sizeof distance, sizeof distance);
    return address + end + (uint64_t)distance;
}

/* A stripped V8 still exports its getters, in which this is the first load. */
static uint64_t global_of_getter(const struct jl_runtime_host *host, uint64_t getter)
{
    static const unsigned char load[] = {0x48, 0x8b, 0x05}; /* mov rax, [rip + distance] */
    unsigned char code[16];                                 /* with endbr64 and a prologue */
    const unsigned char *found = read_code(host, getter, code, sizeof code)
                                     ? memmem(code, sizeof code - 4, load, sizeof load)
                                     : NULL;
    return found ? target_of(code, getter, (size_t)(found - code) + sizeof load + 4) : 0;
}

/* A slot of the far jump table is `jmp [rip + distance]`, with its target in the same slot. */
static uint64_t follow_far_jump(const struct jl_runtime_host *host, uint64_t slot)
{
    unsigned char code[16];
    uint64_t target;
    if (!read_code(host, slot, code, sizeof code) || code[0] != 0xff || code[1] != 0x25 ||
        target_of(code, slot, 6) != slot + 8)
        return 0;
    memcpy(&target, code + 8, sizeof target);
    return target;
}

/* `push rbp; mov rbp, rsp; push marker`. The move has two encodings. */
static bool is_prologue(const unsigned char *code)
{
    return memcmp(code, "\x55\x48\x89\xe5\x6a", PROLOGUE_SIZE - 1) == 0 ||
           memcmp(code, "\x55\x48\x8b\xec\x6a", PROLOGUE_SIZE - 1) == 0;
}

/* The builtin pops its return address into rdi, and then has the function's prologue. */
static bool read_usual_marker(const struct jl_runtime_host *host, uint64_t builtin, uint8_t *marker)
{
    unsigned char code[1 + PROLOGUE_SIZE];
    if (!read_code(host, builtin, code, sizeof code))
        return false;
    *marker = code[PROLOGUE_SIZE];
    return code[0] == POP_RDI && is_prologue(code + 1);
}

/* The builtin's slow path comes last, and ends by jumping back into the fast one. */
static struct jl_range bounds_of_set_up(const struct jl_runtime_host *host, uint64_t start)
{
    unsigned char code[MAX_SET_UP_SIZE];
    size_t size = host->read_code(host->context, start, code, sizeof code);
    for (size_t end = MAX_FAST_PATH_SIZE; end <= size; end++) {
        if (code[end - BRANCH_SIZE] == JUMP &&
            target_of(code, start, end) - start < MAX_FAST_PATH_SIZE)
            return (struct jl_range){start, start + end};
    }
    return (struct jl_range){start, size ? start + MAX_FAST_PATH_SIZE : start};
}

static void recognise_set_up(const struct jl_runtime_host *host, uint64_t address,
                             struct jl_range *builtin)
{
    uint8_t marker;
    for (uint64_t start = address / BUILTIN_ALIGNMENT * BUILTIN_ALIGNMENT;
         address - start < MAX_FAST_PATH_SIZE; start -= BUILTIN_ALIGNMENT) {
        if (read_usual_marker(host, start, &marker))
            *builtin = bounds_of_set_up(host, start);
    }
}

/* The function's index is put in r12 first: by `xor r12d, r12d` or `mov r12d, index`. */
static uint64_t find_set_up(const struct jl_runtime_host *host, uint64_t address,
                            struct jl_range *builtin)
{
    unsigned char code[6 + BRANCH_SIZE];
    if (!read_code(host, address, code, sizeof code))
        return 0;
    size_t call = code[0] == 0x41 && code[1] == 0xbc ? 6 : code[0] == 0x45 ? 3 : 0;
    if (code[call] != CALL)
        return 0;
    if (!builtin->start)
        *builtin = bounds_of_set_up(
            host, follow_far_jump(host, target_of(code, address, call + BRANCH_SIZE)));
    return address + call + BRANCH_SIZE;
}

static bool is_near_after(struct jl_piece code, size_t offset, const char *bytes, size_t size)
{
    size_t reach = JL_MIN(offset, MAX_TAIL_CALL_SIZE);
    return memmem(code.bytes + offset - reach, reach, bytes, size);
}

/*
 * Code that builds its frame first keeps it until it returns or makes a tail call. Liftoff begins
 * that with `push [rbp + 8]; push [rbp]`, and Turbofan with `mov rbp, [rbp]`.
 */
static enum jl_wasm_frame frame_at(struct jl_piece code, struct jl_pc pc, bool calls_set_up)
{
    size_t offset = (size_t)(pc.address - code.address);
    bool has_prologue = code.size > PROLOGUE_SIZE && is_prologue(code.bytes);
    if (pc.is_return)
        return has_prologue || calls_set_up ? JL_WASM_HAS_FRAME : JL_WASM_MAY_HAVE_FRAME;
    if (offset == 0 || (offset == 1 && has_prologue) || code.bytes[offset] == RETURN ||
        code.bytes[offset] == RETURN_AND_POP)
        return JL_WASM_HAS_NO_FRAME;
    if (!(has_prologue || calls_set_up) ||
        is_near_after(code, offset, "\xff\x75\x08\xff\x75\x00", 6) ||
        is_near_after(code, offset, "\x48\x8b\x6d\x00", 4))
        return JL_WASM_MAY_HAVE_FRAME;
    return JL_WASM_HAS_FRAME;
}

/* All of V8's code keeps the root register, by which a stripped binary's builtins are found. */
static void set_caller(struct jl_walk *walk, uint64_t back, uint64_t sp, uint64_t fp)
{
    bool has_root = jl_register_known(&walk->registers, JL_X86_R13);
    jl_runtime_set_caller(walk, back, sp, fp);
    if (has_root)
        jl_register_set(&walk->registers, JL_X86_R13, walk->registers.value[JL_X86_R13]);
}

static bool load(struct jl_walk *walk, uint64_t address, uint64_t *word, enum jl_ending *ending)
{
    if (jl_memory_word(walk->memory, address, word))
        return true;
    *ending = jl_walk_missed(walk, address);
    return false;
}

/* It keeps its return address in rdi. The slow path changes the marker, and saves rdi below it. */
static enum jl_ending step_out_of_set_up(const struct jl_runtime_host *host, struct jl_walk *walk,
                                         uint64_t builtin)
{
    const struct jl_registers *registers = &walk->registers;
    uint64_t offset = registers->pc.address - builtin, sp = jl_walk_sp(walk);
    uint64_t fp = registers->value[JL_X86_RBP], back = registers->value[JL_X86_RDI], marker;
    bool has_back = !registers->pc.is_return && jl_register_known(registers, JL_X86_RDI);
    uint8_t usual_marker;
    enum jl_ending ending = JL_END_CHECK_FAILED;
    if (!jl_register_known(registers, JL_X86_RBP) ||
        !read_usual_marker(host, builtin, &usual_marker))
        return ending;
    if (offset == 0) {
        has_back = load(walk, sp, &back, &ending);
        sp += 8;
    } else if (offset <= 2) {
        sp += 8 * (offset - 1);
    } else {
        if (fp >= sp + 16 && jl_memory_word(walk->memory, fp - 8, &marker) &&
            marker != usual_marker)
            has_back = load(walk, fp - 16, &back, &ending);
        sp = fp + 8;
        has_back = has_back && load(walk, sp - 8, &fp, &ending);
    }
    if (!has_back)
        return ending;
    set_caller(walk, back, sp, fp);
    return JL_STEPPED;
}

/* A prologue may have pushed rbp, and before V8 11 the table for lazy compilation an index. */
static enum jl_ending step_from_entry(struct jl_walk *walk)
{
    uint64_t slot = jl_walk_sp(walk), back;
    enum jl_ending ending = JL_END_CHECK_FAILED;
    if (!jl_register_known(&walk->registers, JL_X86_RBP) || !load(walk, slot, &back, &ending))
        return ending;
    if (back < MAX_FUNCTION_INDEX || back == walk->registers.value[JL_X86_RBP]) {
        slot += 8;
        if (!load(walk, slot, &back, &ending))
            return ending;
    }
    set_caller(walk, back, slot + 8, walk->registers.value[JL_X86_RBP]);
    return JL_STEPPED;
}

/* Below the saved frame pointer is a small even number, which marks the kind of frame. */
static enum jl_ending step_by_frame_pointer(struct jl_walk *walk)
{
    uint64_t fp = walk->registers.value[JL_X86_RBP], marker, saved, back;
    enum jl_ending ending = JL_END_CHECK_FAILED;
    /* At either end of a function, the marker is below the stack pointer. */
    bool has_marker = fp != jl_walk_sp(walk) || walk->registers.pc.is_return;
    if (fp < jl_walk_sp(walk) ||
        (has_marker &&
         (!load(walk, fp - 8, &marker, &ending) || marker % 2 || marker > MAX_FRAME_MARKER)) ||
        !load(walk, fp, &saved, &ending) || !load(walk, fp + 8, &back, &ending))
        return ending;
    set_caller(walk, back, fp + 16, saved);
    return JL_STEPPED;
}

const struct jl_wasm_cpu jl_wasm_x86_64 = {
    global_of_getter,   find_set_up,     recognise_set_up,     frame_at,
    step_out_of_set_up, step_from_entry, step_by_frame_pointer};
