#include "random_code.h"

/* As instructions encode them. */
enum {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
    R11 = 11,
    R12,
    R13,
    R14,
    R15
};

enum shape {
    NO_FRAME,
    PUSHES,
    STORES, /* saves registers with mov */
    FRAME_POINTER,
    FALSE_FRAME_POINTER, /* sets rbp up, then uses it as scratch */
    ALIGNED_BY_RBP,
    ALIGNED_BY_SLOT,
    ALIGNED_BY_REGISTER,
    PROBED,
    SHAPE_COUNT
};

enum {
    FUNCTION_COUNT = 12,
    OLD_RSP_SLOT = 0, /* the locals: then a counter for each level of loops, then free ones */
    FIRST_FREE_SLOT = 4
};

struct function {
    uint64_t entry;
    enum shape shape;
    unsigned saved[6], saved_count;
    int32_t locals;   /* bytes */
    uint8_t popped;   /* bytes of arguments that it drops */
    int32_t pushed;   /* bytes now below its locals */
    unsigned nesting; /* of statements */
};

static struct program *program;
static struct function functions[FUNCTION_COUNT], *current;
static uint64_t random_state, trap;
static size_t decoy_count;

static unsigned pick(unsigned count)
{
    return (unsigned)(jl_hash_word(++random_state) % count);
}

static uint64_t here(void)
{
    return (uintptr_t)program->code + program->size;
}

static void put(uint64_t value, size_t size)
{
    if (program->size + size > CODE_SIZE)
        abort();
    memcpy(program->code + program->size, &value, size);
    program->size += size;
}

#define BYTES(text)                                     \
    for (size_t at_ = 0; at_ < sizeof(text) - 1; at_++) \
    put((unsigned char)(text)[at_], 1)

static void with_register(unsigned opcode, unsigned number)
{
    if (number >= 8)
        put(0x41, 1);
    put(opcode + number % 8, 1);
}

static void push(unsigned number)
{
    with_register(0x50, number);
}

static void pop(unsigned number)
{
    with_register(0x58, number);
}

static void move(unsigned to, unsigned from)
{
    put(0x48 | from / 8 << 2 | to / 8, 1);
    put(0x89 | (0xc0 | from % 8 << 3 | to % 8) << 8, 2);
}

enum {
    STORE = 0x89,
    LOAD = 0x8b,
    LEA = 0x8d
};

static void with_memory(unsigned opcode, unsigned number, unsigned base, int32_t offset)
{
    put(0x48 | number / 8 << 2 | base / 8, 1);
    put(opcode | (0x80 | number % 8 << 3 | base % 8) << 8, 2);
    if (base % 8 == RSP)
        put(0x24, 1);
    put((uint32_t)offset, 4);
}

static void load_constant(unsigned number, uint64_t value)
{
    put(0x48 | number / 8 | (0xb8 + number % 8) << 8, 2);
    put(value, 8);
}

static void move_rsp(int32_t amount)
{
    if (pick(4) == 0) {
        with_memory(LEA, RSP, RSP, amount);
        return;
    }
    put(amount < 0 ? 0xec8148 : 0xc48148, 3);
    put((uint32_t)abs(amount), 4);
}

enum {
    CALL = 0xe8,
    JUMP = 0xe9,
    IF_ZERO = 0x840f,
    IF_NOT_ZERO = 0x850f,
    IF_ABOVE = 0x870f
};

/* Returns the place to give to land(), for a jump whose target is not known yet. */
static size_t transfer(unsigned opcode, uint64_t target)
{
    put(opcode, opcode > 0xff ? 2 : 1);
    put(target - (here() + 4), 4);
    return program->size;
}

static void land(size_t jump_end)
{
    int32_t distance = (int32_t)(program->size - jump_end);
    memcpy(program->code + jump_end - 4, &distance, 4);
}

/* So that the analysis cannot know the value. */
static void hide_rax(void)
{
    BYTES("\x48\xf7\xd0\x48\xf7\xd0"); /* not rax, twice */
}

/* rdi is the program's source of choices. */
static void toss_coin(void)
{
    BYTES("\x48\x69\xff\x2d\x7f\x95\x4c\x48\xff\xc7\xf7\xc7\x00\x00\x10\x00");
}

static void put_data(void)
{
    static const uint64_t like_code[] = {0xc35d5b10c48348, 0xe5894855, 0xc3c3, 0xc3c9, 0xe8};
    for (unsigned count = pick(4); count > 0; count--)
        put(pick(2) ? like_code[pick(JL_COUNT_OF(like_code))] : jl_hash_word(random_state), 8);
}

static void end_piece(uint64_t start)
{
    put_data();
    if (program->piece_count < MOST_PIECES)
        program->pieces[program->piece_count++] = (struct jl_range){start, here()};
    for (uint64_t filler = pick(2) ? 0xcc : 0x00; here() % 16 != 0;)
        put(filler, 1);
}

static int32_t local(unsigned slot)
{
    return current->pushed + 8 * (int32_t)slot;
}

static bool has_frame_pointer(void)
{
    return current->shape == FRAME_POINTER || current->shape == ALIGNED_BY_RBP;
}

static void probe_stack(void)
{
    with_memory(LEA, R11, RSP, -3 * 4096);
    uint64_t loop = here();
    move_rsp(-4096);
    BYTES("\x48\x83\x0c\x24\x00\x4c\x39\xdc"); /* or qword [rsp], 0; cmp rsp, r11 */
    transfer(IF_NOT_ZERO, loop);
}

static void put_prologue(void)
{
    enum shape shape = current->shape;
    if (has_frame_pointer() || shape == FALSE_FRAME_POINTER) {
        push(RBP);
        move(RBP, RSP);
    }
    for (unsigned i = 0; shape != STORES && i < current->saved_count; i++)
        push(current->saved[i]);
    if (shape == ALIGNED_BY_SLOT || shape == ALIGNED_BY_REGISTER)
        move(shape == ALIGNED_BY_SLOT ? RAX : RBX, RSP);
    if (shape == PROBED)
        probe_stack();
    if (shape != NO_FRAME)
        move_rsp(-current->locals - (shape == STORES ? 48 : 0));
    if (shape >= ALIGNED_BY_RBP && shape <= ALIGNED_BY_REGISTER)
        BYTES("\x48\x83\xe4\xc0"); /* and rsp, -64 */
    if (shape == ALIGNED_BY_SLOT)
        with_memory(STORE, RAX, RSP, local(OLD_RSP_SLOT));
    for (unsigned i = 0; shape == STORES && i < current->saved_count; i++)
        with_memory(STORE, current->saved[i], RSP, current->locals + 8 * (int32_t)i);
    if (shape == FALSE_FRAME_POINTER)
        load_constant(RBP, 0x400);
}

static void put_epilogue(void)
{
    enum shape shape = current->shape;
    for (unsigned i = 0; shape == STORES && i < current->saved_count; i++)
        with_memory(LOAD, current->saved[i], RSP, current->locals + 8 * (int32_t)i);
    if (has_frame_pointer() && current->saved_count == 0 && pick(2)) {
        put(0xc9, 1); /* leave */
        return;
    }
    if (has_frame_pointer())
        with_memory(LEA, RSP, RBP, -8 * (int32_t)current->saved_count);
    else if (shape == ALIGNED_BY_SLOT)
        with_memory(LOAD, RSP, RSP, local(OLD_RSP_SLOT));
    else if (shape == ALIGNED_BY_REGISTER)
        move(RSP, RBX);
    else if (shape != NO_FRAME)
        move_rsp(current->locals + (shape == STORES ? 48 : shape == PROBED ? 3 * 4096 : 0));
    for (unsigned i = current->saved_count; shape != STORES && i-- > 0;)
        pop(current->saved[i]);
    if (has_frame_pointer() || shape == FALSE_FRAME_POINTER)
        pop(RBP);
}

static const struct function *pick_callee(void)
{
    unsigned made = (unsigned)(current - functions);
    return made ? &functions[made - 1 - pick(JL_MIN(made, 4u))] : NULL;
}

static void put_exit(void)
{
    const struct function *callee = pick_callee();
    put_epilogue();
    if (callee && callee->popped == current->popped && pick(5) == 0) {
        if (pick(2)) {
            transfer(JUMP, callee->entry);
            return;
        }
        load_constant(RAX, callee->entry);
        hide_rax();
        BYTES("\xff\xe0");
    } else if (current->popped) {
        put(0xc2 | (unsigned)current->popped << 8, 3);
    } else {
        put(0xc3, 1);
    }
}

static void put_call(void)
{
    const struct function *callee = pick_callee();
    if (!callee)
        return;
    for (unsigned i = 0; i < callee->popped; i += 8)
        push(RAX);
    /* Only a frame pointer makes up for a callee that is unknown and drops its arguments. */
    if (pick(3) || (callee->popped && !has_frame_pointer())) {
        transfer(CALL, callee->entry);
    } else {
        load_constant(RAX, callee->entry);
        if (pick(2))
            hide_rax();
        BYTES("\xff\xd0");
    }
    program->decoys[decoy_count++ % DECOY_COUNT] = here();
}

static void load_decoy(void)
{
    load_constant(RAX, (uintptr_t)&program->decoys[pick(DECOY_COUNT)]);
    with_memory(LOAD, RAX, RAX, 0);
}

static void put_decoy(void)
{
    load_decoy();
    if (current->shape != NO_FRAME)
        with_memory(STORE, RAX, RSP,
                    local(FIRST_FREE_SLOT + pick((unsigned)current->locals / 8 - FIRST_FREE_SLOT)));
}

/* A saved register gets a number, or a pointer into the stack that looks like a frame pointer. */
static void put_scratch(void)
{
    unsigned number = current->saved_count ? current->saved[pick(current->saved_count)] : RCX;
    if (number == RBX && current->shape == ALIGNED_BY_REGISTER)
        number = RDX;
    if (pick(2))
        with_memory(LEA, number, RSP, 8 * (int32_t)pick(12));
    else
        load_constant(number, random_state);
}

static void put_statements(void);

static void put_pushes(void)
{
    load_decoy();
    push(RAX);
    current->pushed += 8;
    put_statements();
    current->pushed -= 8;
    if (pick(2))
        pop(RCX);
    else
        move_rsp(8);
}

static void put_choice(void)
{
    toss_coin();
    size_t skip = transfer(IF_ZERO, 0);
    put_statements();
    if (current->pushed == 0 && pick(3) == 0) {
        put_exit();
        put_data();
    }
    land(skip);
}

static void put_loop(void)
{
    if (current->shape == NO_FRAME)
        return;
    int32_t counter = local(current->nesting);
    load_constant(RAX, 2 + pick(2));
    with_memory(STORE, RAX, RSP, counter);
    uint64_t start = here();
    put_statements();
    with_memory(0xff, 1, RSP, counter); /* dec */
    transfer(IF_NOT_ZERO, start);
}

static void put_switch(void)
{
    size_t over_table = transfer(JUMP, 0), table = program->size, ends[4];
    program->size += 3 * 4;
    land(over_table);
    toss_coin();
    BYTES("\x48\x89\xf8\x48\xc1\xe8\x3e\x83\xf8\x02"); /* rax = rdi >> 62; cmp eax, 2 */
    ends[3] = transfer(IF_ABOVE, 0);
    load_constant(RDX, (uintptr_t)program->code + table);
    BYTES("\x48\x63\x04\x82\x48\x01\xd0\xff\xe0"); /* movsxd rax, [rdx+rax*4]; add; jmp rax */
    for (size_t i = 0; i < 3; i++) {
        int32_t distance = (int32_t)(program->size - table);
        memcpy(program->code + table + 4 * i, &distance, 4);
        put_statements();
        ends[i] = transfer(JUMP, 0);
    }
    for (size_t i = 0; i < 4; i++)
        land(ends[i]);
}

static void put_unused_fatal_call(void)
{
    BYTES("\x48\x85\xe4"); /* test rsp, rsp */
    size_t skip = transfer(IF_NOT_ZERO, 0);
    push(RAX);
    transfer(CALL, trap);
    land(skip);
}

static void put_variable_block(void)
{
    if (!has_frame_pointer() || current->pushed)
        return;
    with_memory(STORE, RSP, RBP, -8 * (int32_t)current->saved_count - 8);
    BYTES("\x89\xf8\x83\xe0\x70\x48\x29\xc4"); /* rsp -= edi & 0x70 */
    put_call();
    with_memory(LOAD, RSP, RBP, -8 * (int32_t)current->saved_count - 8);
}

static void put_read_of_pc(void)
{
    transfer(CALL, here() + 5);
    pop(RAX);
}

static void put_statements(void)
{
    static void (*const kinds[])(void) = {put_call,       put_call,           put_decoy,
                                          put_decoy,      put_scratch,        put_unused_fatal_call,
                                          put_read_of_pc, put_variable_block, put_pushes,
                                          put_choice,     put_loop,           put_switch};
    enum {
        PLAIN_KINDS = 8
    };
    current->nesting++;
    for (unsigned count = 1 + pick(current->nesting == 1 ? 6 : 2); count > 0; count--)
        kinds[pick(current->nesting < FIRST_FREE_SLOT - 1 ? JL_COUNT_OF(kinds) : PLAIN_KINDS)]();
    current->nesting--;
}

static void choose_frame(void)
{
    static const unsigned callee_saved[] = {RBX, R12, R13, R14, R15, RBP};
    current->shape = (enum shape)pick(SHAPE_COUNT);
    current->locals = 8 * (FIRST_FREE_SLOT + 2 + (int32_t)pick(24));
    current->popped = pick(6) == 0 ? 16 : 0;
    bool owns_rbp = has_frame_pointer() || current->shape == FALSE_FRAME_POINTER;
    for (size_t i = 0; current->shape != NO_FRAME && i < JL_COUNT_OF(callee_saved) - owns_rbp; i++)
        if (pick(2) || (i == 0 && current->shape == ALIGNED_BY_REGISTER))
            current->saved[current->saved_count++] = callee_saved[i];
}

static void put_function(bool is_endless)
{
    *current = (struct function){.entry = here()};
    choose_frame();
    if (pick(6) == 0 && !current->popped) { /* a way out before the frame is built */
        toss_coin();
        size_t skip = transfer(IF_ZERO, 0);
        put(0xc3, 1);
        land(skip);
    }
    put_prologue();
    uint64_t body = here();
    current->pushed = 0;
    if (is_endless)
        put_call();
    put_statements();
    if (is_endless)
        transfer(JUMP, body);
    else
        put_exit();
    end_piece(current->entry);
}

void generate_program(struct program *made, uint64_t seed)
{
    program = made;
    memset(program->code, 0, CODE_SIZE);
    program->size = program->piece_count = decoy_count = 0;
    random_state = jl_hash_word(seed);
    trap = here();
    BYTES("\x0f\x0b");
    end_piece(trap);
    for (current = functions; current < functions + FUNCTION_COUNT; current++)
        put_function(current >= functions + FUNCTION_COUNT - 2 && pick(3) == 0);

    program->entry = here();
    push(RAX);
    push(RAX);
    transfer(CALL, functions[FUNCTION_COUNT - 1].entry);
    if (!functions[FUNCTION_COUNT - 1].popped)
        move_rsp(16);
    put(0xc3, 1);
    end_piece(program->entry);
    for (size_t i = decoy_count; i < DECOY_COUNT; i++)
        program->decoys[i] = decoy_count ? program->decoys[pick((unsigned)decoy_count)] : 0;
}
