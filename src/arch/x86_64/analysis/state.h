/*
 * What registers and stack slots hold, in terms of what the registers held where an analysis began.
 * The forward search and the flow both run code through this one model.
 */
#ifndef JL_ARCH_X86_64_ANALYSIS_STATE_H
#define JL_ARCH_X86_64_ANALYSIS_STATE_H

#include "arch/x86_64/analysis/instruction.h"

/* Bases of a value, besides the first values of the general registers. */
enum {
    JL_VALUE_UNKNOWN = JL_X86_GENERAL_COUNT,
    JL_VALUE_CONSTANT,
    JL_VALUE_MOVED_STACK,  /* rsp after it was aligned or moved by a variable; `first` says where */
    JL_VALUE_TABLE_OFFSET, /* a 32-bit entry of the table at `offset`, which is 0 if not known */
    JL_VALUE_TABLE_TARGET, /* such an entry plus the table's address */
    JL_VALUE_TABLE_WORD,   /* a 64-bit entry of the table at `offset` */
    JL_VALUE_GLOBAL,       /* the word at the address `offset` */
};

/* base + offset, or [base + first] + offset, or [[base + first] + second] + offset. */
struct jl_value {
    int64_t offset;
    int32_t first;
    int16_t second;
    uint8_t base, loads;
};

struct jl_stack_slot {
    struct jl_value address, value;
    uint32_t size;
};

enum {
    JL_STATE_SLOTS = 28
};

/* A slot that is not listed holds what it held at the start. */
struct jl_state {
    struct jl_value registers[JL_X86_GENERAL_COUNT];
    uint32_t case_count;   /* by the last comparison with a constant: the size of a jump table */
    uint8_t compared_with; /* the register that rsp was just compared with, if any */
    bool notes_all_writes; /* otherwise only the writes that matter to a flow from an entry */
    uint8_t slot_count;
    struct jl_stack_slot slots[JL_STATE_SLOTS];
};

static inline struct jl_value jl_value_of(unsigned base, int64_t offset)
{
    return (struct jl_value){.base = (uint8_t)base, .offset = offset};
}

static inline bool jl_value_same_base(struct jl_value a, struct jl_value b)
{
    return a.base == b.base && a.base != JL_VALUE_UNKNOWN && a.loads == b.loads &&
           a.first == b.first && a.second == b.second;
}

static inline bool jl_value_equal(struct jl_value a, struct jl_value b)
{
    return jl_value_same_base(a, b) && a.offset == b.offset;
}

/* Whether a value is at a fixed distance from rsp as it was where the analysis began. */
static inline bool jl_is_entry_stack(struct jl_value value)
{
    return value.base == JL_X86_RSP && value.loads == 0;
}

static inline bool jl_is_callee_saved(unsigned number)
{
    return number == JL_X86_RBX || number == JL_X86_RBP ||
           (number >= JL_X86_R12 && number <= JL_X86_R15);
}

/* The return address, where the start is an entry. */
#define JL_ENTRY_RETURN_ADDRESS ((struct jl_value){.base = JL_X86_RSP, .loads = 1})

struct jl_value jl_value_plus(struct jl_value value, int64_t amount);

void jl_state_begin(struct jl_state *state, bool notes_all_writes);
void jl_state_copy(struct jl_state *to, const struct jl_state *from);

struct jl_value jl_state_load(const struct jl_state *state, struct jl_value address);
void jl_state_store(struct jl_state *state, struct jl_value address, struct jl_value value,
                    uint32_t size);
struct jl_value jl_state_read(const struct jl_state *state, const struct jl_operand *operand);

/* A call is taken to return with rsp as it was. Jumps and returns change nothing. */
void jl_state_run(struct jl_state *state, const struct jl_x86_instruction *instruction);

/* Learns from the way that a branch went: a loop that probes the stack ends at a known rsp. */
void jl_state_branch(struct jl_state *state, const struct jl_x86_instruction *branch,
                     bool is_taken);

/* Whether a callee-saved register was loaded from a slot that has since been popped. */
bool jl_state_has_restored(const struct jl_state *state);

/* Keeps what two states agree on, where paths join. Returns whether `state` changed. */
bool jl_state_meet(struct jl_state *state, const struct jl_state *other, uint64_t address);

/* Where an indirect jump through a table can go. Returns 0 if it is no table, or cannot be read. */
size_t jl_state_cases(const struct jl_state *state, struct jl_value destination,
                      const struct jl_code_source *source, uint64_t *cases, size_t capacity);

/* Where a call or jump goes, if a constant or a readable pointer says so; otherwise 0. */
uint64_t jl_value_destination(struct jl_value value, const struct jl_code_source *source);

#endif
