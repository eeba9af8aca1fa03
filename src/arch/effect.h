/* What one instruction does to the stack pointer, the frame record and the flow of control. */
#ifndef JL_ARCH_EFFECT_H
#define JL_ARCH_EFFECT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    JL_LONGEST_INSTRUCTION = 15
};

enum jl_effect_kind {
    JL_EFFECT_STOPS, /* a trap, or what cannot be decoded */
    JL_EFFECT_GOES_ON,
    JL_EFFECT_CALLS,
    JL_EFFECT_RETURNS,
    JL_EFFECT_BRANCHES,
    JL_EFFECT_JUMPS,
    JL_EFFECT_JUMPS_AWAY,  /* through a register or memory */
    JL_EFFECT_SETS_FRAME,  /* the frame pointer becomes sp + slot */
    JL_EFFECT_DROPS_FRAME, /* sets sp from the frame pointer, and pops that */
    JL_EFFECT_CHANGES_FP,
    JL_EFFECT_LOSES_SP /* changes it by an amount that is not known */
};

struct jl_effect {
    enum jl_effect_kind kind;
    uint32_t length;
    int32_t sp_change;
    int32_t distance; /* of a branch or a jump, from the instruction's start */
    /* Moves of the frame pointer and the link register. Slots count from sp before the move. */
    bool is_store, moves_fp, moves_link;
    int32_t slot, link_slot;
    bool signs_return, authenticates_return;
};

#endif
