/*
 * A rule says how to get from one frame to its caller. CFI, runtimes and code analysis all compile
 * to this form. The CFA is the caller's stack pointer at the call.
 */
#ifndef JL_UNWIND_RULE_H
#define JL_UNWIND_RULE_H

#include "arch/cpu.h"
#include "base/arena.h"
#include "base/array.h"
#include "base/hash.h"

/* Bases of a formula, besides the registers. */
enum {
    JL_BASE_CFA = JL_REGISTER_COUNT,
    JL_BASE_UNKNOWN,
    JL_BASE_EXPRESSION
};

/*
 * base + offset[0]; then, for each of `loads`, the word at that address plus the next offset.
 * With JL_BASE_EXPRESSION it starts instead from the value of the DWARF expression that lies in the
 * rule's `expressions` at offset[0] and is offset[2] bytes long.
 */
struct jl_formula {
    uint8_t target; /* the register that it restores, where it restores one */
    uint8_t base;
    uint16_t loads; /* 0 to 2 */
    int32_t offset[3];
};

static inline struct jl_formula jl_formula_sum(unsigned base, int32_t offset)
{
    return (struct jl_formula){.base = (uint8_t)base, .offset = {offset}};
}

/* The word at base + offset. */
static inline struct jl_formula jl_formula_slot(unsigned target, unsigned base, int32_t offset)
{
    return (struct jl_formula){(uint8_t)target, (uint8_t)base, 1, {offset}};
}

enum jl_rule_flag {
    JL_RULE_ROOT = 1,     /* the outermost frame: there is no caller */
    JL_RULE_SIGNAL = 2,   /* the caller was interrupted, or is on another stack */
    JL_RULE_SWITCHES = 4, /* the caller may be at a lower address */
    JL_RULE_PLAIN = 8,    /* set by interning: CFA is a sum, and all else is in slots below it */
};

enum {
    JL_RULE_MAX_SAVES = JL_REGISTER_COUNT
};

/* A callee-saved register that is not among the saves keeps its value; the others become unknown.
 */
struct jl_rule {
    uint8_t flags;
    uint8_t method; /* enum jl_method */
    uint16_t save_count;
    uint32_t plain_depth; /* set by interning: how far below the CFA the lowest slot is */
    const unsigned char *expressions;
    struct jl_formula cfa, return_address;
    struct jl_formula saves[JL_RULE_MAX_SAVES]; /* an interned rule has only save_count of them */
};

/* The rule for a function that keeps a frame record, and the one for its very first instruction. */
void jl_rule_frame_pointer(const struct jl_cpu *cpu, struct jl_rule *rule);
void jl_rule_at_entry(const struct jl_cpu *cpu, struct jl_rule *rule);

/*
 * Linux's return from a signal handler, which has no CFI in musl or in AArch64's vDSO. Returns
 * whether the code, of which size bytes can be read, is that trampoline, and if so its rule.
 */
bool jl_rule_signal_return(const struct jl_cpu *cpu, const unsigned char *code, size_t size,
                           struct jl_rule *rule);

/* Marks a rule as plain if it is, which lets a step take the fast path. Interning does this. */
void jl_rule_classify(struct jl_rule *rule);

/* Holds each distinct rule once, numbered from 1. Empty when zeroed. */
struct jl_rule_set {
    struct jl_arena arena;
    struct jl_index index;
    JL_ARRAY(const struct jl_rule *) rules;
};

/* Returns 0 when memory runs out. The bytes of any expressions must outlive the set's use. */
uint32_t jl_rule_intern(struct jl_rule_set *set, const struct jl_rule *rule);

/* Number 0 gives NULL. The rule stays where it is until the set is freed; never copy it whole. */
static inline const struct jl_rule *jl_rule_numbered(const struct jl_rule_set *set, uint32_t number)
{
    return number ? set->rules.items[number - 1] : NULL;
}

/* An interned rule is shorter than its type, so it cannot be assigned. */
static inline void jl_rule_copy(struct jl_rule *to, const struct jl_rule *from)
{
    memcpy(to, from, offsetof(struct jl_rule, saves) + from->save_count * sizeof *from->saves);
}

void jl_rule_set_deinit(struct jl_rule_set *set);

#endif
