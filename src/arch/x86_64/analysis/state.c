#include "arch/x86_64/analysis/state.h"

#define UNKNOWN jl_value_of(JL_VALUE_UNKNOWN, 0)

enum {
    MAX_CASES = 1024
};

static bool is_from_register(struct jl_value value)
{
    return value.base < JL_X86_GENERAL_COUNT;
}

static struct jl_value moved_stack(uint64_t address)
{
    return (struct jl_value){.base = JL_VALUE_MOVED_STACK, .first = (int32_t)(uint32_t)address};
}

struct jl_value jl_value_plus(struct jl_value value, int64_t amount)
{
    if (amount == 0)
        return value;
    value.offset = (int64_t)((uint64_t)value.offset + (uint64_t)amount);
    if (value.base == JL_VALUE_CONSTANT)
        return value;
    bool is_linear = is_from_register(value) || value.base == JL_VALUE_MOVED_STACK;
    return is_linear && value.offset > INT32_MIN / 2 && value.offset < INT32_MAX / 2 ? value
                                                                                     : UNKNOWN;
}

void jl_state_begin(struct jl_state *state, bool notes_all_writes)
{
    for (unsigned number = 0; number < JL_X86_GENERAL_COUNT; number++)
        state->registers[number] = jl_value_of(number, 0);
    state->case_count = 0;
    state->compared_with = JL_NO_REGISTER;
    state->notes_all_writes = notes_all_writes;
    state->slot_count = 0;
}

void jl_state_copy(struct jl_state *to, const struct jl_state *from)
{
    memcpy(to, from, offsetof(struct jl_state, slots) + from->slot_count * sizeof *from->slots);
}

static bool overlaps(const struct jl_stack_slot *slot, struct jl_value address, uint32_t size)
{
    return jl_value_same_base(slot->address, address) &&
           slot->address.offset < address.offset + size &&
           address.offset < slot->address.offset + slot->size;
}

struct jl_value jl_state_load(const struct jl_state *state, struct jl_value address)
{
    if (address.base == JL_VALUE_CONSTANT)
        return jl_value_of(JL_VALUE_GLOBAL, address.offset);
    for (unsigned i = 0; i < state->slot_count; i++) {
        const struct jl_stack_slot *slot = &state->slots[i];
        if (overlaps(slot, address, 8))
            return slot->address.offset == address.offset ? slot->value : UNKNOWN;
    }
    if (!is_from_register(address) || address.loads == 2 ||
        (address.loads == 1 && address.offset != (int16_t)address.offset))
        return UNKNOWN;
    if (address.loads++ == 0)
        address.first = (int32_t)address.offset;
    else
        address.second = (int16_t)address.offset;
    address.offset = 0;
    return address;
}

/* Whether the way back to the caller may depend on a value. */
static bool is_frame_value(struct jl_value value)
{
    if (value.base == JL_X86_RSP)
        return value.loads == 0 || jl_value_equal(value, JL_ENTRY_RETURN_ADDRESS);
    return value.base == JL_VALUE_MOVED_STACK ||
           (jl_is_callee_saved(value.base) && value.loads == 0 && value.offset == 0);
}

static void remove_slot(struct jl_state *state, unsigned position)
{
    state->slot_count--;
    memmove(&state->slots[position], &state->slots[position + 1],
            (state->slot_count - position) * sizeof *state->slots);
}

static bool is_entry_return_slot(struct jl_value address)
{
    return jl_value_equal(address, jl_value_of(JL_X86_RSP, 0));
}

static bool is_worth_noting(const struct jl_state *state, struct jl_value address,
                            struct jl_value value)
{
    if (!is_from_register(address) && address.base != JL_VALUE_MOVED_STACK)
        return false;
    bool is_on_stack = jl_value_same_base(address, state->registers[JL_X86_RSP]) ||
                       address.base == JL_X86_RSP || address.base == JL_VALUE_MOVED_STACK;
    if (!state->notes_all_writes)
        return is_entry_return_slot(address) || (is_on_stack && is_frame_value(value));
    return is_on_stack || (address.base == JL_X86_RBP && address.loads == 0) ||
           jl_value_same_base(value, state->registers[JL_X86_RSP]);
}

/* Forgets the oldest of the slots that matter least. */
static void make_room(struct jl_state *state)
{
    unsigned chosen = state->slot_count - 1u;
    for (unsigned i = state->slot_count; i-- > 0;) {
        struct jl_value value = state->slots[i].value;
        bool chosen_is_blank = !is_from_register(state->slots[chosen].value);
        if (!is_frame_value(value) && (!is_from_register(value) || !chosen_is_blank))
            chosen = i;
    }
    remove_slot(state, chosen);
}

void jl_state_store(struct jl_state *state, struct jl_value address, struct jl_value value,
                    uint32_t size)
{
    if (address.base == JL_VALUE_UNKNOWN || address.base == JL_VALUE_CONSTANT)
        return;
    for (unsigned i = state->slot_count; i-- > 0;)
        if (overlaps(&state->slots[i], address, size))
            remove_slot(state, i);
    if (!is_worth_noting(state, address, value))
        return;
    if (state->slot_count == JL_STATE_SLOTS)
        make_room(state);
    state->slots[state->slot_count++] = (struct jl_stack_slot){address, value, size};
}

static struct jl_value address_of(const struct jl_state *state, const struct jl_operand *memory)
{
    if (memory->kind != JL_OPERAND_MEMORY)
        return UNKNOWN;
    struct jl_value base = memory->base == JL_NO_REGISTER ? jl_value_of(JL_VALUE_CONSTANT, 0)
                                                          : state->registers[memory->base];
    if (memory->index != JL_NO_REGISTER) {
        struct jl_value index = state->registers[memory->index];
        if (index.base != JL_VALUE_CONSTANT || base.base == JL_VALUE_CONSTANT)
            return UNKNOWN; /* a table is not to be read at its first index alone */
        base = jl_value_plus(base, (int64_t)((uint64_t)index.offset * memory->scale));
    }
    return jl_value_plus(base, memory->number);
}

/* The address of the table that an operand indexes, or 0. */
static int64_t table_of(const struct jl_state *state, const struct jl_operand *memory)
{
    struct jl_operand first_entry = *memory;
    first_entry.index = JL_NO_REGISTER;
    struct jl_value table = address_of(state, &first_entry);
    return table.base == JL_VALUE_CONSTANT ? table.offset : 0;
}

static bool is_indexed(const struct jl_operand *operand, unsigned scale)
{
    return operand->kind == JL_OPERAND_MEMORY && operand->index != JL_NO_REGISTER &&
           operand->scale == scale;
}

struct jl_value jl_state_read(const struct jl_state *state, const struct jl_operand *operand)
{
    if (operand->kind == JL_OPERAND_REGISTER)
        return state->registers[operand->base];
    if (operand->kind == JL_OPERAND_CONSTANT)
        return jl_value_of(JL_VALUE_CONSTANT, operand->number);
    if (is_indexed(operand, 8) && table_of(state, operand))
        return jl_value_of(JL_VALUE_TABLE_WORD, table_of(state, operand));
    return jl_state_load(state, address_of(state, operand));
}

static void set_register(struct jl_state *state, unsigned number, struct jl_value value,
                         const struct jl_x86_instruction *instruction)
{
    if (number == JL_X86_RSP && !is_from_register(value) && value.base != JL_VALUE_MOVED_STACK)
        value = moved_stack(instruction->address);
    state->registers[number] = value;
}

static void write_operand(struct jl_state *state, const struct jl_operand *operand,
                          struct jl_value value, const struct jl_x86_instruction *instruction)
{
    if (operand->kind == JL_OPERAND_REGISTER)
        set_register(state, operand->base, value, instruction);
    else if (operand->kind == JL_OPERAND_MEMORY)
        jl_state_store(state, address_of(state, operand), value, operand->size);
}

static void spoil(struct jl_state *state, unsigned registers,
                  const struct jl_x86_instruction *instruction)
{
    for (; registers; registers &= registers - 1)
        set_register(state, (unsigned)__builtin_ctz(registers), UNKNOWN, instruction);
}

static void move_stack(struct jl_state *state, int64_t amount,
                       const struct jl_x86_instruction *instruction)
{
    set_register(state, JL_X86_RSP, jl_value_plus(state->registers[JL_X86_RSP], amount),
                 instruction);
}

static void push(struct jl_state *state, struct jl_value value,
                 const struct jl_x86_instruction *instruction)
{
    move_stack(state, -8, instruction);
    jl_state_store(state, state->registers[JL_X86_RSP], value, 8);
}

static struct jl_value pop(struct jl_state *state, const struct jl_x86_instruction *instruction)
{
    struct jl_value value = jl_state_load(state, state->registers[JL_X86_RSP]);
    move_stack(state, 8, instruction);
    return value;
}

static struct jl_value sum(struct jl_value a, struct jl_value b)
{
    if (a.base == JL_VALUE_TABLE_OFFSET || b.base == JL_VALUE_TABLE_OFFSET) {
        struct jl_value entry = a.base == JL_VALUE_TABLE_OFFSET ? a : b;
        struct jl_value table = a.base == JL_VALUE_TABLE_OFFSET ? b : a;
        bool is_own_table = jl_value_equal(table, jl_value_of(JL_VALUE_CONSTANT, entry.offset));
        return jl_value_of(JL_VALUE_TABLE_TARGET, is_own_table ? entry.offset : 0);
    }
    if (b.base == JL_VALUE_CONSTANT)
        return jl_value_plus(a, b.offset);
    return a.base == JL_VALUE_CONSTANT ? jl_value_plus(b, a.offset) : UNKNOWN;
}

static struct jl_value arithmetic(const struct jl_state *state,
                                  const struct jl_x86_instruction *instruction)
{
    const struct jl_operand *source = &instruction->source;
    if (instruction->operation == JL_OP_LOAD_SIGNED)
        return is_indexed(source, 4) ? jl_value_of(JL_VALUE_TABLE_OFFSET, table_of(state, source))
                                     : UNKNOWN;
    if (instruction->operation == JL_OP_ADDRESS) {
        if (is_indexed(source, 1) && source->base != JL_NO_REGISTER && source->number == 0)
            return sum(state->registers[source->base], state->registers[source->index]);
        return address_of(state, source);
    }
    struct jl_value a = jl_state_read(state, &instruction->target);
    struct jl_value b = jl_state_read(state, source);
    if (instruction->operation == JL_OP_ADD)
        return sum(a, b);
    return b.base == JL_VALUE_CONSTANT ? jl_value_plus(a, (int64_t)(0 - (uint64_t)b.offset))
                                       : UNKNOWN;
}

static void compare(struct jl_state *state, const struct jl_x86_instruction *instruction)
{
    const struct jl_operand *a = &instruction->target, *b = &instruction->source;
    bool is_bound = b->kind == JL_OPERAND_CONSTANT && b->number > 0 && b->number < MAX_CASES;
    state->case_count = is_bound ? (uint32_t)b->number + 1 : 0;
    if (a->kind == JL_OPERAND_REGISTER && b->kind == JL_OPERAND_REGISTER &&
        (a->base == JL_X86_RSP || b->base == JL_X86_RSP))
        state->compared_with = a->base == JL_X86_RSP ? b->base : a->base;
}

static void call(struct jl_state *state, const struct jl_x86_instruction *instruction)
{
    for (unsigned number = 0; number < JL_X86_GENERAL_COUNT; number++)
        if (number != JL_X86_RSP && !jl_is_callee_saved(number))
            set_register(state, number, UNKNOWN, instruction);
    struct jl_value sp = state->registers[JL_X86_RSP];
    for (unsigned i = state->slot_count; i-- > 0;)
        if (jl_value_same_base(state->slots[i].address, sp) &&
            state->slots[i].address.offset < sp.offset)
            remove_slot(state, i);
    state->case_count = 0;
}

void jl_state_run(struct jl_state *state, const struct jl_x86_instruction *instruction)
{
    const struct jl_operand *target = &instruction->target, *source = &instruction->source;
    if (instruction->operation != JL_OP_BRANCH)
        state->compared_with = JL_NO_REGISTER;
    switch ((enum jl_operation)instruction->operation) {
    case JL_OP_OTHER:
        if (target->kind == JL_OPERAND_MEMORY)
            write_operand(state, target, UNKNOWN, instruction);
        spoil(state, instruction->writes, instruction);
        break;
    case JL_OP_MOVE:
        write_operand(state, target, jl_state_read(state, source), instruction);
        break;
    case JL_OP_EXCHANGE: {
        struct jl_value old = jl_state_read(state, target);
        write_operand(state, target, jl_state_read(state, source), instruction);
        write_operand(state, source, old, instruction);
        break;
    }
    case JL_OP_ADDRESS:
    case JL_OP_ADD:
    case JL_OP_SUBTRACT:
    case JL_OP_LOAD_SIGNED:
        write_operand(state, target, arithmetic(state, instruction), instruction);
        break;
    case JL_OP_COMPARE:
        compare(state, instruction);
        break;
    case JL_OP_PUSH:
        push(state, jl_state_read(state, source), instruction);
        break;
    case JL_OP_POP:
        write_operand(state, target, pop(state, instruction), instruction);
        break;
    case JL_OP_ENTER:
        push(state, state->registers[JL_X86_RBP], instruction);
        state->registers[JL_X86_RBP] = state->registers[JL_X86_RSP];
        move_stack(state, -target->number, instruction);
        break;
    case JL_OP_LEAVE:
        set_register(state, JL_X86_RSP, state->registers[JL_X86_RBP], instruction);
        state->registers[JL_X86_RBP] = pop(state, instruction);
        break;
    case JL_OP_SYSTEM_CALL:
        spoil(state, 1u << JL_X86_RAX | 1u << JL_X86_RCX | 1u << JL_X86_R11, instruction);
        break;
    case JL_OP_CALL:
        call(state, instruction);
        break;
    case JL_OP_BRANCH:
        spoil(state, instruction->writes, instruction);
        break;
    case JL_OP_NOP:
    case JL_OP_JUMP:
    case JL_OP_RETURN:
    case JL_OP_TRAP:
        break;
    }
}

void jl_state_branch(struct jl_state *state, const struct jl_x86_instruction *branch, bool is_taken)
{
    if (state->compared_with != JL_NO_REGISTER &&
        branch->condition == (is_taken ? JL_IF_EQUAL : JL_IF_NOT_EQUAL) &&
        is_from_register(state->registers[state->compared_with]))
        state->registers[JL_X86_RSP] = state->registers[state->compared_with];
    if (branch->condition != JL_IF_ABOVE)
        state->case_count = 0;
    state->compared_with = JL_NO_REGISTER;
}

bool jl_state_has_restored(const struct jl_state *state)
{
    for (unsigned number = 0; number < JL_X86_GENERAL_COUNT; number++) {
        struct jl_value value = state->registers[number];
        struct jl_value sp = state->registers[JL_X86_RSP];
        if (jl_is_callee_saved(number) && value.loads == sp.loads + 1 && value.base == sp.base &&
            value.offset == 0 && (value.loads == 1 ? value.first : value.second) < sp.offset)
            return true;
    }
    return false;
}

static const struct jl_stack_slot *slot_at(const struct jl_state *state, struct jl_value address)
{
    for (unsigned i = 0; i < state->slot_count; i++)
        if (jl_value_equal(state->slots[i].address, address))
            return &state->slots[i];
    return NULL;
}

bool jl_state_meet(struct jl_state *state, const struct jl_state *other, uint64_t address)
{
    bool has_changed = false;
    for (unsigned number = 0; number < JL_X86_GENERAL_COUNT; number++) {
        struct jl_value *own = &state->registers[number];
        struct jl_value neither = number == JL_X86_RSP ? moved_stack(~address) : UNKNOWN;
        if (memcmp(own, &other->registers[number], sizeof *own) == 0 ||
            own->base == JL_VALUE_UNKNOWN || jl_value_equal(*own, neither))
            continue;
        *own = neither;
        has_changed = true;
    }
    struct jl_value return_slot = jl_value_of(JL_X86_RSP, 0);
    struct jl_value own_return = jl_state_load(state, return_slot);
    for (unsigned i = state->slot_count; i-- > 0;) {
        const struct jl_stack_slot *twin = slot_at(other, state->slots[i].address);
        if (is_entry_return_slot(state->slots[i].address) ||
            (twin && jl_value_equal(twin->value, state->slots[i].value)))
            continue;
        remove_slot(state, i);
        has_changed = true;
    }
    if (own_return.base != JL_VALUE_UNKNOWN &&
        !jl_value_equal(own_return, jl_state_load(other, return_slot))) {
        jl_state_store(state, return_slot, UNKNOWN, 8);
        has_changed = true;
    }
    if (state->case_count != other->case_count)
        state->case_count = 0;
    return has_changed;
}

size_t jl_state_cases(const struct jl_state *state, struct jl_value destination,
                      const struct jl_code_source *source, uint64_t *cases, size_t capacity)
{
    uint64_t table = (uint64_t)destination.offset;
    bool is_relative = destination.base == JL_VALUE_TABLE_TARGET;
    if (!table || (!is_relative && destination.base != JL_VALUE_TABLE_WORD))
        return 0;
    /* With no bound, only the first entry is sure to be one. */
    size_t wanted = JL_MIN(capacity, JL_MAX(state->case_count, 1u)), count = 0;
    for (size_t size = is_relative ? 4 : 8; count < wanted; count++) {
        uint64_t entry = 0;
        if (source->read(source->context, table + count * size, &entry, size) != size)
            break;
        cases[count] = is_relative ? table + (uint64_t)(int64_t)(int32_t)entry : entry;
        if (!jl_source_may_be_code(source, cases[count]))
            break;
    }
    return count;
}

uint64_t jl_value_destination(struct jl_value value, const struct jl_code_source *source)
{
    uint64_t address = (uint64_t)value.offset;
    if (value.base == JL_VALUE_CONSTANT)
        return address;
    if (value.base != JL_VALUE_GLOBAL || !source->is_code ||
        source->read(source->context, address, &address, sizeof address) != sizeof address)
        return 0;
    return source->is_code(source->context, address) ? address : 0;
}
