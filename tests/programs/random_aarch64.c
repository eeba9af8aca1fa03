#include "random_code.h"

/* x15 holds the choices that a run makes, and x9 and x12 are scratch. */
enum {
    SCRATCH = 9,
    SIZE = 12,
    CHOICES = 15,
    VENEER = 16,
    FIRST_SAVED = 19,
    KEEPER = 27, /* of the old sp, or of the return address */
    FP = 29,
    LR,
    SP,
    ZR = SP
};

#define RET UINT32_C(0xd65f03c0)
#define BRK UINT32_C(0xd4200000)
#define NOP UINT32_C(0xd503201f)

enum shape {
    LEAF,
    RECORD_AT_BOTTOM, /* as GCC has it */
    RECORD_AT_TOP,
    LINK_ALONE,
    FALSE_RECORD, /* x29 is scratch */
    LINK_IN_REGISTER,
    VARIABLE_SIZE,
    ALIGNED_BY_SLOT,
    ALIGNED_BY_REGISTER,
    LARGE,
    PROBED,
    SHAPE_COUNT
};

enum {
    FUNCTION_COUNT = 12,
    LOCAL_SLOTS = 8, /* the old sp, a counter for each level of loops, and free ones */
    FIRST_FREE_SLOT = 4,
    LOCALS_SIZE = 8 * LOCAL_SLOTS,
    LARGE_SIZE = 0x11230,
    PROBED_PAGES = 3
};

struct function {
    uint64_t entry;
    enum shape shape;
    bool signs, never_returns;
    unsigned saved_pairs, nesting;
    int pushed; /* bytes now below its locals */
};

static struct program *program;
static struct function functions[FUNCTION_COUNT], *current;
static uint64_t random_state;
static size_t decoy_count;

static unsigned pick(unsigned count)
{
    return (unsigned)(jl_hash_word(++random_state) % count);
}

static uint64_t here(void)
{
    return (uintptr_t)program->code + program->size;
}

static uint64_t emit(uint32_t word)
{
    memcpy(program->code + program->size, &word, sizeof word);
    program->size += sizeof word;
    return here() - sizeof word;
}

static uint32_t distance(uint64_t from, uint64_t to, unsigned width)
{
    return (uint32_t)((to - from) >> 2) & ((1u << width) - 1);
}

/* Makes a b, a tbz or an adr lead here. */
static void land(uint64_t from)
{
    uint32_t word;
    unsigned char *place = program->code + (from - (uintptr_t)program->code);
    memcpy(&word, place, sizeof word);
    word |= distance(from, here(), 26) << (word == 0x14000000 ? 0 : 5);
    memcpy(place, &word, sizeof word);
}

static void add(unsigned to, unsigned from, int amount)
{
    emit((amount < 0 ? 0xd1000000 : 0x91000000) | (uint32_t)abs(amount) << 10 | from << 5 | to);
}

static void move(unsigned to, unsigned from)
{
    emit(0xaa0003e0 | from << 16 | to);
}

static void constant(unsigned to, uint64_t value)
{
    emit(0xd2800000 | (uint32_t)(value & 0xffff) << 5 | to);
    for (uint32_t half = 1; value >>= 16; half++)
        emit(0xf2800000 | half << 21 | (uint32_t)(value & 0xffff) << 5 | to);
}

static void move_sp_by(unsigned amount, bool is_down)
{
    emit((is_down ? 0xcb2063ff : 0x8b2063ff) | amount << 16);
}

enum access {
    STORE = 0xa9000000 >> 22,
    LOAD,
    PUSH = 0xa9800000 >> 22,
    POP = 0xa8c00000 >> 22
};

static void pair(enum access access, unsigned first, unsigned second, int offset)
{
    emit((uint32_t)access << 22 | ((uint32_t)(offset / 8) & 127) << 15 | second << 10 | SP << 5 |
         first);
}

static int locals_offset(void)
{
    return current->pushed + (current->shape == RECORD_AT_BOTTOM ? 16 : 0);
}

static void local(enum access access, unsigned number, unsigned slot)
{
    emit((access == LOAD ? 0xf9400000 : 0xf9000000) | ((uint32_t)locals_offset() / 8 + slot) << 10 |
         SP << 5 | number);
}

static uint64_t branch_by_choice(void)
{
    emit(0x93c00400 | CHOICES << 16 | CHOICES << 5 | CHOICES); /* ror */
    return emit(0x36000000 | CHOICES);                         /* tbz */
}

static void align_sp(void)
{
    add(SCRATCH, SP, -LOCALS_SIZE);
    emit(0x927ae400 | SCRATCH << 5 | SP); /* and sp, x9, -64 */
}

static void probe_pages(void)
{
    emit(0xd1400000 | PROBED_PAGES << 10 | SP << 5 | SIZE);
    uint64_t loop = emit(0xd14007ff); /* sub sp, sp, 4096 */
    emit(0xf90003ff);                 /* str xzr, [sp] */
    emit(0xeb2063ff | SIZE << 16);    /* cmp sp, x12 */
    emit(0x54000001 | distance(here(), loop, 19) << 5);
}

static void make_locals(void)
{
    if (current->shape == ALIGNED_BY_SLOT || current->shape == ALIGNED_BY_REGISTER) {
        add(current->shape == ALIGNED_BY_SLOT ? SIZE : KEEPER, SP, 0);
        align_sp();
        if (current->shape == ALIGNED_BY_SLOT)
            local(STORE, SIZE, 0);
        return;
    }
    if (current->shape == VARIABLE_SIZE) {
        emit(0x927c0800 | CHOICES << 5 | SIZE); /* and x12, x15, 0x70 */
        move_sp_by(SIZE, true);
    } else if (current->shape == LARGE) {
        constant(SIZE, LARGE_SIZE);
        move_sp_by(SIZE, true);
    } else if (current->shape == PROBED) {
        probe_pages();
    }
    add(SP, SP, -LOCALS_SIZE);
}

static void drop_locals(void)
{
    if (current->shape == ALIGNED_BY_SLOT) {
        local(LOAD, SIZE, 0);
        add(SP, SIZE, 0);
    } else if (current->shape == ALIGNED_BY_REGISTER) {
        add(SP, KEEPER, 0);
    } else if (current->shape == VARIABLE_SIZE) {
        add(SP, FP, -16 * (int)current->saved_pairs);
    } else {
        add(SP, SP, LOCALS_SIZE);
    }
    if (current->shape == LARGE) {
        constant(SIZE, LARGE_SIZE);
        move_sp_by(SIZE, false);
    } else if (current->shape == PROBED) {
        emit(0x914003ff | PROBED_PAGES << 10);
    }
}

static unsigned partner_of_link(void)
{
    return current->shape == LINK_ALONE || current->shape == ALIGNED_BY_REGISTER ? KEEPER : FP;
}

static void prologue(void)
{
    int size = 16 + LOCALS_SIZE + 16 * (int)current->saved_pairs;
    if (current->signs)
        emit(0xd503233f);
    if (current->shape == RECORD_AT_BOTTOM) {
        pair(PUSH, FP, LR, -size);
        add(FP, SP, 0);
        for (unsigned i = 0; i < current->saved_pairs; i++)
            pair(STORE, FIRST_SAVED + 2 * i, FIRST_SAVED + 2 * i + 1, size - 16 - 16 * (int)i);
        return;
    }
    if (current->shape == LINK_IN_REGISTER) {
        pair(PUSH, KEEPER, KEEPER + 1, -16);
        move(KEEPER, LR);
    } else if (current->shape != LEAF) {
        pair(PUSH, partner_of_link(), LR, -16);
    }
    if (current->shape == RECORD_AT_TOP || current->shape == VARIABLE_SIZE ||
        current->shape == FALSE_RECORD)
        add(FP, SP, 0);
    for (unsigned i = 0; i < current->saved_pairs; i++)
        pair(PUSH, FIRST_SAVED + 2 * i, FIRST_SAVED + 2 * i + 1, -16);
    make_locals();
}

static void epilogue(void)
{
    int size = 16 + LOCALS_SIZE + 16 * (int)current->saved_pairs;
    bool is_at_bottom = current->shape == RECORD_AT_BOTTOM;
    if (current->pushed)
        add(SP, SP, current->pushed);
    int pushed = current->pushed;
    current->pushed = 0;
    if (!is_at_bottom)
        drop_locals();
    current->pushed = pushed;
    for (unsigned i = current->saved_pairs; i-- > 0;)
        pair(is_at_bottom ? LOAD : POP, FIRST_SAVED + 2 * i, FIRST_SAVED + 2 * i + 1,
             is_at_bottom ? size - 16 - 16 * (int)i : 16);
    if (current->shape == LINK_IN_REGISTER) {
        move(LR, KEEPER);
        pair(POP, KEEPER, KEEPER + 1, 16);
    } else if (current->shape != LEAF) {
        pair(POP, partner_of_link(), LR, is_at_bottom ? size : 16);
    }
    if (current->signs)
        emit(0xd50323bf);
}

/* Functions are made from the innermost on, so any earlier one can be called. */
static const struct function *pick_callee(void)
{
    return current == functions ? NULL : &functions[pick((unsigned)(current - functions))];
}

static void transfer_to(const struct function *callee, bool is_call)
{
    if (pick(3) == 0) {
        constant(VENEER, callee->entry);
        emit((is_call ? 0xd63f0000 : 0xd61f0000) | VENEER << 5);
    } else {
        emit((is_call ? 0x94000000 : 0x14000000) | distance(here(), callee->entry, 26));
    }
    if (is_call && decoy_count < DECOY_COUNT)
        program->decoys[decoy_count++] = here();
}

static void leave(void)
{
    const struct function *callee = pick_callee();
    epilogue();
    if (callee && pick(5) == 0)
        transfer_to(callee, false);
    else
        emit(RET);
}

/* NOLINTBEGIN(misc-no-recursion): the nesting is limited. */
static void statements(void);

static void loop(void)
{
    unsigned counter = current->nesting;
    constant(SCRATCH, 1 + pick(3));
    local(STORE, SCRATCH, counter);
    uint64_t top = here();
    statements();
    local(LOAD, SCRATCH, counter);
    add(SCRATCH, SCRATCH, -1);
    local(STORE, SCRATCH, counter);
    emit(0xb5000000 | distance(here(), top, 19) << 5 | SCRATCH); /* cbnz */
}

/* Only a computed jump leads to its two cases. */
static void jump_through_table(void)
{
    emit(0x93c00400 | CHOICES << 16 | CHOICES << 5 | CHOICES);
    uint64_t table = emit(0x10000000 | SCRATCH);
    emit(0x927e0000 | CHOICES << 5 | SIZE); /* and x12, x15, 4 */
    emit(0x8b000000 | SIZE << 16 | SCRATCH << 5 | SCRATCH);
    emit(0xd61f0000 | SCRATCH << 5);
    land(table);
    uint64_t second = emit(0x14000000);
    statements();
    uint64_t end = emit(0x14000000);
    land(second);
    statements();
    land(end);
}

static void compound_statement(void)
{
    uint64_t over;
    switch (pick(6)) {
    case 0:
        loop();
        break;
    case 1:
        jump_through_table();
        break;
    case 2:
        pair(PUSH, SCRATCH, SIZE, -16);
        current->pushed += 16;
        statements();
        current->pushed -= 16;
        pair(POP, SCRATCH, SIZE, 16);
        break;
    case 3: /* constants in the middle of the code */
        over = emit(0x14000000);
        for (unsigned i = 1 + pick(4); i > 0; i--)
            emit(pick(UINT32_MAX));
        land(over);
        break;
    default:
        over = branch_by_choice();
        statements();
        if (pick(2) && !current->never_returns)
            leave();
        land(over);
    }
}

static void statement(void)
{
    const struct function *callee = current->shape == LEAF ? NULL : pick_callee();
    unsigned kind = pick(8);
    if (kind < 2 && callee && callee->never_returns) {
        uint64_t over = branch_by_choice();
        transfer_to(callee, true);
        land(over);
    } else if (kind < 2 && callee) {
        transfer_to(callee, true);
    } else if (kind == 2 && decoy_count) {
        constant(SCRATCH, program->decoys[pick((unsigned)decoy_count)]);
        local(STORE, SCRATCH, FIRST_FREE_SLOT + pick(LOCAL_SLOTS - FIRST_FREE_SLOT));
    } else if (kind == 3 && current->saved_pairs) {
        constant(FIRST_SAVED + pick(2 * current->saved_pairs), pick(1000));
    } else if (kind == 4 && current->shape == FALSE_RECORD) {
        constant(FP, pick(1000));
    } else if (kind >= 5 && current->nesting + 1 < FIRST_FREE_SLOT) {
        current->nesting++;
        compound_statement();
        current->nesting--;
    } else {
        add(0, 0, 1);
    }
}

static void statements(void)
{
    for (unsigned count = 1 + pick(3); count > 0; count--)
        statement();
}
/* NOLINTEND(misc-no-recursion) */

static void end_for_ever(uint64_t top)
{
    const struct function *callee = current->shape == LEAF ? NULL : pick_callee();
    if (callee && callee->never_returns)
        transfer_to(callee, true); /* the next function follows at once */
    else
        emit(0x14000000 | distance(here(), top, 26));
}

static void generate_function(void)
{
    *current = (struct function){here(), pick(SHAPE_COUNT), pick(4) == 0, pick(8) == 0, pick(4)};
    if (pick(4) == 0 && !current->never_returns) { /* a quick way out that needs no frame */
        uint64_t over = branch_by_choice();
        emit(RET);
        land(over);
    }
    prologue();
    uint64_t top = here();
    statements();
    statements();
    if (current->never_returns)
        end_for_ever(top);
    else
        leave();
    program->pieces[program->piece_count++] = (struct jl_range){current->entry, here()};
    for (unsigned count = pick(3); count > 0; count--)
        emit((const uint32_t[]){0, NOP, BRK}[pick(3)]);
}

void generate_program(struct program *made, uint64_t seed)
{
    program = made;
    random_state = jl_hash_word(seed);
    memset(program->code, 0, CODE_SIZE);
    program->size = program->piece_count = decoy_count = 0;
    for (current = functions; current < functions + FUNCTION_COUNT; current++)
        generate_function();
    program->entry = functions[FUNCTION_COUNT - 1].entry;
}
