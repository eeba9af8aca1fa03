/*
 * Runs AArch64 instructions on symbols. A value is a formula over the registers as they were where
 * the analysis began, so a state turns into a rule in either direction.
 */
#ifndef JL_ARCH_AARCH64_ANALYSIS_STATE_H
#define JL_ARCH_AARCH64_ANALYSIS_STATE_H

#include "arch/aarch64/analysis/instruction.h"

/* More bases for a formula. None of them gets into a rule. */
enum {
    JL_ARM_BASE_ZERO = JL_BASE_EXPRESSION + 1,
    JL_ARM_BASE_STALE, /* what a call leaves in the link register */
    JL_ARM_BASE_MOVED  /* sp, when it was last set to something unknown */
};

enum {
    JL_ARM_MAX_SLOTS = 24
};

struct jl_arm_state {
    struct jl_formula values[JL_REGISTER_COUNT];
    struct jl_formula sp_before_move;
    bool is_from_entry; /* so an sp that does not follow from the first is another stack's */
    uint8_t slot_count;
    struct jl_arm_slot {
        uint8_t base;
        int32_t offset;
        struct jl_formula value;
    } slots[JL_ARM_MAX_SLOTS]; /* stack words that hold saved registers */
};

void jl_arm_state_init(struct jl_arm_state *state, bool is_from_entry);

/* A call is taken to return, and to keep to the ABI. */
void jl_arm_execute(struct jl_arm_state *state, struct jl_arm_instruction instruction);

/* Keeps what holds in both. Returns whether that changed it. */
bool jl_arm_merge(struct jl_arm_state *into, const struct jl_arm_state *other);

static inline bool jl_arm_is_same(struct jl_formula a, struct jl_formula b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

/* Whether a value is a register's first one, plus any amount. */
static inline bool jl_arm_is_sum(struct jl_formula value, unsigned base)
{
    return value.base == base && !value.loads;
}

static inline bool jl_arm_is_first_value(struct jl_formula value, unsigned number)
{
    return jl_arm_is_same(value, jl_formula_sum(number, 0));
}

/* The slot that holds a register's first value, or NULL. */
const struct jl_arm_slot *jl_arm_slot_with(const struct jl_arm_state *state, unsigned number);

/* The callee-saved register that holds the first value of the link register, or JL_ARM_NONE. */
unsigned jl_arm_keeper_of_link(const struct jl_arm_state *state);

/* Whether that value would outlast a call, in this function's own frame or registers. */
bool jl_arm_has_saved_link(const struct jl_arm_state *state);

#endif
