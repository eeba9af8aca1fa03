#include "arch/aarch64/effect.h"

#include "arch/aarch64/registers.h"

static int32_t arm_signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    int32_t sign = 1 << (width - 1);
    return ((int32_t)(word >> lowest & ((1u << width) - 1)) ^ sign) - sign;
}

static void arm_note_move(struct jl_effect *effect, unsigned what, int32_t slot)
{
    if (what == JL_ARM_FP) {
        effect->moves_fp = true;
        effect->slot = slot;
    } else if (what == JL_ARM_LR) {
        effect->moves_link = true;
        effect->link_slot = slot;
    }
}

/* ldp or stp, at sp. */
static struct jl_effect arm_effect_of_pair(uint32_t word)
{
    bool is_vector = word >> 26 & 1, writes_back = word >> 23 & 1;
    unsigned scale = 2 + (is_vector ? word >> 30 : word >> 31);
    int32_t offset = arm_signed_field(word, 15, 7) * (1 << scale);
    int32_t slot = writes_back && !(word >> 24 & 1) ? 0 : offset;
    struct jl_effect effect = {JL_EFFECT_GOES_ON, .sp_change = writes_back ? offset : 0,
                               .is_store = !(word >> 22 & 1)};
    if (!is_vector && scale == 3) {
        arm_note_move(&effect, word & 31, slot);
        arm_note_move(&effect, word >> 10 & 31, slot + 8);
    }
    return effect;
}

/* ldr or str with an immediate, at sp. */
static struct jl_effect arm_effect_of_single(uint32_t word)
{
    bool is_scaled = word >> 24 & 1, writes_back = !is_scaled && word >> 10 & 1;
    int32_t offset = is_scaled ? (int32_t)(word >> 10 & 0xfff) * 8 : arm_signed_field(word, 12, 9);
    struct jl_effect effect = {JL_EFFECT_GOES_ON, .sp_change = writes_back ? offset : 0,
                               .is_store = !(word >> 22 & 1)};
    if ((word & 0xc4800000) == 0xc0000000) /* a whole x register */
        arm_note_move(&effect, word & 31, writes_back && !(word >> 11 & 1) ? 0 : offset);
    return effect;
}

static struct jl_effect arm_effect_of_flow(uint32_t word)
{
    if ((word & 0x7c000000) == 0x14000000) /* b, bl */
        return (struct jl_effect){word >> 31 ? JL_EFFECT_CALLS : JL_EFFECT_JUMPS,
                                  .distance = 4 * arm_signed_field(word, 0, 26)};
    if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
        return (struct jl_effect){JL_EFFECT_BRANCHES,
                                  .distance = 4 * arm_signed_field(word, 5, 19)};
    if ((word & 0x7e000000) == 0x36000000) /* tbz */
        return (struct jl_effect){JL_EFFECT_BRANCHES,
                                  .distance = 4 * arm_signed_field(word, 5, 14)};
    if (word == 0xd65f03c0 || (word & ~0x400u) == 0xd65f0bff) /* ret, retaa, retab */
        return (struct jl_effect){JL_EFFECT_RETURNS};
    if ((word & 0xfe000000) == 0xd6000000) /* blr, br, and their authenticating forms */
        return (struct jl_effect){(word >> 21 & 7) == 1 ? JL_EFFECT_CALLS : JL_EFFECT_JUMPS_AWAY};
    if ((word & 0xff000003) == 0xd4000000) /* brk, hlt */
        return (struct jl_effect){JL_EFFECT_STOPS};
    return (struct jl_effect){JL_EFFECT_GOES_ON,
                              .signs_return = (word & ~0x40u) == 0xd503233f, /* paciasp, pacibsp */
                              .authenticates_return = (word & ~0x40u) == 0xd50323bf};
}

static struct jl_effect arm_effect_of_word(uint32_t word)
{
    unsigned destination = word & 31;
    bool is_from_sp = (word >> 5 & 31) == JL_ARM_SP;
    if (word >> 16 == 0) /* udf */
        return (struct jl_effect){JL_EFFECT_STOPS};
    if ((word & 0x1c000000) == 0x14000000)
        return arm_effect_of_flow(word);
    if (is_from_sp && (word & 0x3a000000) == 0x28000000)
        return arm_effect_of_pair(word);
    if (is_from_sp && ((word & 0x3b000000) == 0x39000000 || (word & 0x3b200000) == 0x38000000))
        return arm_effect_of_single(word);

    bool is_sum = (word & 0xbf800000) == 0x91000000; /* add or sub, with an immediate */
    int32_t amount = (int32_t)((word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0));
    amount = word >> 30 & 1 ? -amount : amount;
    if (is_sum && is_from_sp && destination == JL_ARM_SP)
        return (struct jl_effect){JL_EFFECT_GOES_ON, .sp_change = amount};
    if (is_sum && is_from_sp && destination == JL_ARM_FP)
        return (struct jl_effect){JL_EFFECT_SETS_FRAME, .slot = amount};
    /* The other instructions for which register 31 is sp: add, sub, and, addvl. */
    if (destination == JL_ARM_SP &&
        (is_sum || (word & 0xbfe00000) == 0x8b200000 || (word & 0xff800000) == 0x92000000 ||
         (word & 0xffa0f800) == 0x04205000))
        return (struct jl_effect){JL_EFFECT_LOSES_SP};
    bool is_load = (word & 0x3e400000) == 0x38400000 || (word & 0x3e400000) == 0x28400000;
    return (struct jl_effect){is_load && destination == JL_ARM_FP ? JL_EFFECT_CHANGES_FP
                                                                  : JL_EFFECT_GOES_ON};
}

static uint32_t arm_word_at(const unsigned char *code)
{
    return (uint32_t)code[0] | (uint32_t)code[1] << 8 | (uint32_t)code[2] << 16 |
           (uint32_t)code[3] << 24;
}

struct jl_effect jl_arm_effect_of(const unsigned char *code, size_t size)
{
    if (size < 4)
        return (struct jl_effect){JL_EFFECT_STOPS};
    struct jl_effect effect = arm_effect_of_word(arm_word_at(code));
    effect.length = 4;
    return effect;
}

uint32_t jl_arm_find_epilogue(const unsigned char *code, uint32_t from, uint32_t size)
{
    for (uint32_t at = from; at + 4 <= size; at += 4) {
        if ((arm_word_at(code + at) & 0xfe407fff) == 0xa8407bfd) /* ldp x29, x30, [sp...] */
            return at;
    }
    return size;
}
