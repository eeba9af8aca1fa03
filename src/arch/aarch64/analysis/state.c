#include "arch/aarch64/analysis/state.h"

enum {
    MAX_OFFSET = 1 << 30,
    MAX_LOADS = 2
};

static const struct jl_formula unknown = {.base = JL_BASE_UNKNOWN};

void jl_arm_state_init(struct jl_arm_state *state, bool is_from_entry)
{
    for (unsigned number = 0; number < JL_REGISTER_COUNT; number++)
        state->values[number] = jl_formula_sum(number, 0);
    state->sp_before_move = unknown;
    state->is_from_entry = is_from_entry;
    state->slot_count = 0;
}

static struct jl_formula plus(struct jl_formula value, int64_t amount)
{
    if (amount == 0)
        return value;
    amount += value.offset[value.loads];
    if (value.base == JL_BASE_UNKNOWN || value.base == JL_ARM_BASE_STALE || amount > MAX_OFFSET ||
        amount < -MAX_OFFSET)
        return unknown;
    value.offset[value.loads] = (int32_t)amount;
    return value;
}

static struct jl_formula value_of(const struct jl_arm_state *state, unsigned number)
{
    return number == JL_ARM_NONE ? unknown : state->values[number];
}

/* Those that overlap [start, end). */
static void drop_slots(struct jl_arm_state *state, unsigned base, int64_t start, int64_t end)
{
    uint8_t kept = 0;
    for (const struct jl_arm_slot *slot = state->slots; slot < state->slots + state->slot_count;
         slot++)
        if (slot->base != base || slot->offset >= end || slot->offset + 8 <= start)
            state->slots[kept++] = *slot;
    state->slot_count = kept;
}

static void move_sp(struct jl_arm_state *state)
{
    state->sp_before_move = state->values[JL_ARM_SP];
    drop_slots(state, JL_ARM_BASE_MOVED, INT32_MIN, INT32_MAX);
    for (unsigned number = 0; number < JL_REGISTER_COUNT; number++)
        if (state->values[number].base == JL_ARM_BASE_MOVED)
            state->values[number] = unknown;
    for (size_t i = 0; i < state->slot_count; i++)
        if (state->slots[i].value.base == JL_ARM_BASE_MOVED)
            state->slots[i].value = unknown;
    state->values[JL_ARM_SP] = jl_formula_sum(JL_ARM_BASE_MOVED, 0);
}

static void set(struct jl_arm_state *state, unsigned number, struct jl_formula value)
{
    if (number == JL_ARM_NONE)
        return;
    if (number != JL_ARM_SP) {
        state->values[number] = value;
        return;
    }
    bool is_known = jl_arm_is_sum(value, JL_ARM_SP) || jl_arm_is_sum(value, JL_ARM_BASE_MOVED) ||
                    (!state->is_from_entry && value.base < JL_REGISTER_COUNT);
    if (!is_known) {
        move_sp(state);
        return;
    }
    state->values[number] = value;
    if (!value.loads) /* a signal may overwrite what lies below */
        drop_slots(state, value.base, INT32_MIN, value.offset[0]);
}

static struct jl_formula load(const struct jl_arm_state *state, struct jl_formula address)
{
    for (size_t i = 0; i < state->slot_count; i++)
        if (jl_arm_is_sum(address, state->slots[i].base) &&
            address.offset[0] == state->slots[i].offset)
            return state->slots[i].value;
    if (address.base >= JL_REGISTER_COUNT || address.loads == MAX_LOADS ||
        (jl_arm_is_sum(address, JL_ARM_SP) && address.offset[0] < 0))
        return unknown;
    address.loads++;
    return address;
}

static bool is_save(unsigned number, struct jl_formula value)
{
    bool is_callee_saved = value.base < JL_ARM_SP && jl_arm_is_first_value(value, value.base) &&
                           (jl_cpu_aarch64.callee_saved >> value.base & 1);
    return number == JL_ARM_FP || number == JL_ARM_LR || is_callee_saved ||
           jl_arm_is_first_value(value, JL_ARM_LR);
}

/* Any other word may be the old sp: on a moved stack, or where the start of the frame is not seen.
 */
static size_t room_for(const struct jl_arm_state *state, struct jl_formula address, unsigned number)
{
    if (is_save(number, value_of(state, number)))
        return JL_ARM_MAX_SLOTS;
    return !state->is_from_entry || address.base == JL_ARM_BASE_MOVED ? JL_ARM_MAX_SLOTS / 3 : 0;
}

static void store(struct jl_arm_state *state, struct jl_formula address, unsigned number)
{
    bool is_on_stack =
        address.base == JL_ARM_SP || address.base == JL_ARM_FP || address.base == JL_ARM_BASE_MOVED;
    if (!is_on_stack || number == JL_ARM_NONE)
        return;
    if (state->slot_count == JL_ARM_MAX_SLOTS && (number == JL_ARM_FP || number == JL_ARM_LR))
        state->slot_count--;
    size_t others = 0;
    for (size_t i = 0; i < state->slot_count; i++)
        others += !is_save(JL_ARM_NONE, state->slots[i].value);
    if (state->slot_count < JL_ARM_MAX_SLOTS && others < room_for(state, address, number))
        state->slots[state->slot_count++] =
            (struct jl_arm_slot){address.base, address.offset[0], state->values[number]};
}

static void transfer(struct jl_arm_state *state, struct jl_arm_instruction instruction)
{
    struct jl_formula base = state->values[instruction.base];
    struct jl_formula address = plus(base, instruction.amount), next = plus(address, 8);
    if (instruction.operation == JL_ARM_LOAD) {
        struct jl_formula first = load(state, address), second = load(state, next);
        set(state, instruction.first, first);
        set(state, instruction.second, second);
    } else if (!address.loads) {
        drop_slots(state, address.base, address.offset[0],
                   (int64_t)address.offset[0] + instruction.size);
        store(state, address, instruction.first);
        store(state, next, instruction.second);
    }
    if (instruction.advance)
        set(state, instruction.base, plus(base, instruction.advance));
}

static struct jl_formula result_of(const struct jl_arm_state *state,
                                   struct jl_arm_instruction instruction)
{
    struct jl_formula base = value_of(state, instruction.base);
    struct jl_formula first = value_of(state, instruction.first);
    struct jl_formula second = value_of(state, instruction.second);
    switch (instruction.operation) {
    case JL_ARM_SUM:
        return plus(base, instruction.amount);
    case JL_ARM_SUM_OF_TWO:
        return second.base == JL_ARM_BASE_ZERO
                   ? plus(base, (int64_t)second.offset[0] * instruction.amount)
                   : unknown;
    case JL_ARM_INSERT_HIGH:
        return first.base == JL_ARM_BASE_ZERO && first.offset[0] >= 0
                   ? plus(jl_formula_sum(JL_ARM_BASE_ZERO, first.offset[0] & 0xffff),
                          (int64_t)instruction.amount << 16)
                   : unknown;
    default:
        return plus(jl_formula_sum(JL_ARM_BASE_ZERO, 0), instruction.amount);
    }
}

void jl_arm_execute(struct jl_arm_state *state, struct jl_arm_instruction instruction)
{
    uint32_t lost = instruction.writes;
    if (instruction.operation == JL_ARM_LOAD || instruction.operation == JL_ARM_STORE) {
        transfer(state, instruction);
    } else if (instruction.operation == JL_ARM_CALL) {
        lost = ~jl_cpu_aarch64.callee_saved & ((UINT32_C(1) << JL_ARM_FP) - 1);
        state->values[JL_ARM_LR] = jl_formula_sum(JL_ARM_BASE_STALE, 0);
    } else if (instruction.first != JL_ARM_NONE) {
        set(state, instruction.first, result_of(state, instruction));
    }
    for (; lost; lost &= lost - 1)
        set(state, (unsigned)__builtin_ctz(lost), unknown);
}

static bool has_slot(const struct jl_arm_state *state, const struct jl_arm_slot *wanted)
{
    for (const struct jl_arm_slot *slot = state->slots; slot < state->slots + state->slot_count;
         slot++)
        if (slot->base == wanted->base && slot->offset == wanted->offset)
            return jl_arm_is_same(slot->value, wanted->value);
    return false;
}

bool jl_arm_merge(struct jl_arm_state *into, const struct jl_arm_state *other)
{
    bool has_changed = false;
    for (unsigned number = 0; number < JL_REGISTER_COUNT; number++) {
        struct jl_formula *value = &into->values[number];
        if (value->base != JL_BASE_UNKNOWN && !jl_arm_is_same(*value, other->values[number])) {
            *value = unknown;
            has_changed = true;
        }
    }
    uint8_t kept = 0;
    for (size_t i = 0; i < into->slot_count; i++)
        if (has_slot(other, &into->slots[i]))
            into->slots[kept++] = into->slots[i];
    has_changed |= kept != into->slot_count;
    into->slot_count = kept;
    return has_changed;
}

const struct jl_arm_slot *jl_arm_slot_with(const struct jl_arm_state *state, unsigned number)
{
    for (const struct jl_arm_slot *slot = state->slots; slot < state->slots + state->slot_count;
         slot++)
        if (slot->base != JL_ARM_FP && jl_arm_is_first_value(slot->value, number))
            return slot;
    return NULL;
}

unsigned jl_arm_keeper_of_link(const struct jl_arm_state *state)
{
    for (uint32_t left = jl_cpu_aarch64.callee_saved; left; left &= left - 1)
        if (jl_arm_is_first_value(state->values[__builtin_ctz(left)], JL_ARM_LR))
            return (unsigned)__builtin_ctz(left);
    return JL_ARM_NONE;
}

bool jl_arm_has_saved_link(const struct jl_arm_state *state)
{
    const struct jl_arm_slot *slot = jl_arm_slot_with(state, JL_ARM_LR);
    return slot ? slot->base != JL_ARM_SP || slot->offset < 0
                : jl_arm_keeper_of_link(state) != JL_ARM_NONE;
}
