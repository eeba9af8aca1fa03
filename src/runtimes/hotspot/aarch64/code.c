#include "runtimes/hotspot/aarch64/code.h"

#include "arch/aarch64/effect.h"
#include "runtimes/peek.h"

#define POP_FRAME_RECORD 0xa8c17bfdu /* ldp x29, x30, [sp], #16 */

uint32_t jl_arm_blob_word(const struct jl_blob *blob, uint64_t address)
{
    return (uint32_t)jl_copy_field(&blob->code, address - blob->code.address, 4);
}

struct jl_effect jl_arm_blob_effect(const struct jl_blob *blob, uint64_t address)
{
    /* The JVM stops with dcps1, which the address of a message follows. */
    if (!jl_piece_holds(&blob->code, address, 4) || jl_arm_blob_word(blob, address) >> 21 == 0x6a5)
        return (struct jl_effect){JL_EFFECT_STOPS};
    return jl_arm_effect_of(blob->code.bytes + (address - blob->code.address), 4);
}

static bool goes_no_further(enum jl_effect_kind kind)
{
    return kind == JL_EFFECT_STOPS || kind == JL_EFFECT_RETURNS || kind == JL_EFFECT_JUMPS_AWAY;
}

/* The nearest instruction of a kind from which the code runs straight on to a pc, or 0. */
static uint64_t find_before(const struct jl_blob *blob, uint64_t pc, unsigned max_count,
                            bool (*is_wanted)(uint32_t word))
{
    for (; max_count--; pc -= 4) {
        enum jl_effect_kind kind = jl_arm_blob_effect(blob, pc - 4).kind;
        if (goes_no_further(kind) || kind == JL_EFFECT_JUMPS)
            break;
        if (is_wanted(jl_arm_blob_word(blob, pc - 4)))
            return pc - 4;
    }
    return 0;
}

bool jl_arm_hands_over_sp(uint32_t word)
{
    return word == 0x910003ed || word == 0x910003f3;
}

unsigned jl_arm_find_handed_sp(const struct jl_blob *adapter, uint64_t pc)
{
    enum {
        MAX_MOVES = 2 * 255 + 8 /* a load and a store for each argument */
    };
    return jl_arm_blob_word(adapter, find_before(adapter, pc, MAX_MOVES, jl_arm_hands_over_sp)) &
           31;
}

static bool pops_frame_record(uint32_t word)
{
    return word == POP_FRAME_RECORD;
}

bool jl_arm_has_left_frame(const struct jl_blob *interpreter, uint64_t pc)
{
    enum {
        MAX_AFTER_POP = 32,
        MAX_TO_NEW_SP = 4 /* the return address may be authenticated first */
    };
    uint64_t pop = pops_frame_record(jl_arm_blob_word(interpreter, pc))
                       ? pc
                       : find_before(interpreter, pc, MAX_AFTER_POP, pops_frame_record);
    /* Barriers push and pop a frame record too, but then keep their sp. */
    for (unsigned i = 1; pop && i <= MAX_TO_NEW_SP; i++) {
        uint32_t word = jl_arm_blob_word(interpreter, pop + 4 * i);
        if (word == 0x927cee9f || word == 0x9100029f) /* and sp, x20, #-16; mov sp, x20 */
            return true;
    }
    return false;
}

/* C1's slow path for leaving a monitor lies after the body. It sets x30 with adr, and jumps. */
static bool is_set_as_link(const struct jl_blob *blob, uint64_t pc)
{
    const uint32_t adr_x30 = 0x1000001e, reach = 1 << 20;
    for (uint64_t at = pc; at - pc < reach && jl_piece_holds(&blob->code, at, 4); at += 4)
        if (jl_arm_blob_word(blob, at) == (adr_x30 | ((uint32_t)(pc - at) >> 2 & 0x7ffff) << 5))
            return true;
    return false;
}

void jl_arm_java_examine_return(struct jl_jvm_site *site)
{
    const struct jl_blob *blob = site->blob;
    uint64_t pc = site->pc.address;
    site->follows_call =
        jl_arm_blob_effect(blob, pc - 4).kind == JL_EFFECT_CALLS ||
        (blob->kind == JL_BLOB_COMPILED && !site->has_scope && is_set_as_link(blob, pc));
    /* What was pushed for a call is popped straight after it. An epilogue that begins so pops more.
     */
    int32_t popped = jl_arm_blob_effect(blob, pc).sp_change;
    if (!site->has_scope && blob->kind == JL_BLOB_COMPILED && popped > 0 && popped <= UINT8_MAX)
        site->pushed_size = (uint8_t)popped;
    site->has_left_frame = blob->kind == JL_BLOB_INTERPRETER && jl_arm_has_left_frame(blob, pc);
    /* The barrier begins by loading sp from the thread: ldr x8, [x28, #N]; mov sp, x8. */
    site->is_return_barrier = blob->kind == JL_BLOB_STUB && !site->follows_call &&
                              (jl_arm_blob_word(blob, pc) & 0xffc003ff) == 0xf9400388 &&
                              jl_arm_blob_word(blob, pc + 4) == 0x9100011f;
}

uint64_t jl_arm_java_next_pc(const struct jl_blob *blob, uint64_t pc, bool *is_jump)
{
    struct jl_effect effect = jl_arm_blob_effect(blob, pc);
    *is_jump = effect.kind == JL_EFFECT_JUMPS;
    return goes_no_further(effect.kind) ? 0 : pc + (uint64_t)(*is_jump ? effect.distance : 4);
}

void jl_arm_java_examine_method_entry(const struct jl_blob *blob, struct jl_method_entry *entry)
{
    for (uint64_t at = entry->range.start; at < entry->range.end; at += 4) {
        struct jl_effect effect = jl_arm_blob_effect(blob, at);
        if (!entry->builds_frame && effect.kind == JL_EFFECT_SETS_FRAME && effect.slot > 0)
            entry->builds_frame = at;
        /* stp xzr, xN, [sp, #M] stores the caller's sp, which is the last thing that a step needs.
         */
        if (entry->builds_frame && (jl_arm_blob_word(blob, at) & 0xffc003ff) == 0xa90003ff) {
            entry->stores_caller_sp = at;
            return;
        }
    }
}
