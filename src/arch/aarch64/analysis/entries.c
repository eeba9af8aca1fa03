#include "arch/aarch64/analysis/entries.h"

#include "arch/aarch64/analysis/flow.h"
#include "arch/aarch64/analysis/state.h"

enum {
    STEP = JL_ARM_INSTRUCTION_SIZE,
    MAX_PROLOGUE_SIZE = 256,
    MAX_SIZE_BEFORE_FRAME = 4096, /* of the quick paths that need none */
    MAX_DISTANCE = JL_ARM_MAX_FUNCTION_SIZE / 2,
    MAX_EMPTY_SIZE = 1024 /* more zeros or traps than a function holds */
};

/* Where the run that saves the link register at an address begins, if it is a prologue; or 0. */
static uint64_t entry_before(struct jl_decoder *decoder, uint64_t save, uint64_t lowest)
{
    uint64_t start = save;
    while (start > lowest && save - start < MAX_PROLOGUE_SIZE &&
           !jl_arm_ends_run(jl_arm_decode(decoder, start - STEP)))
        start -= STEP;
    struct jl_arm_state state;
    jl_arm_state_init(&state, true);
    for (uint64_t at = start; at <= save; at += STEP)
        jl_arm_execute(&state, jl_arm_decode(decoder, at));
    return jl_arm_has_saved_link(&state) ? start : 0;
}

/* Gives 0 and the last address that was looked at if there is no prologue that way. */
static uint64_t nearest_entry(struct jl_decoder *decoder, uint64_t *at, int step,
                              struct jl_range limits)
{
    for (unsigned empty = 0; jl_range_holds(limits, *at) && empty < MAX_EMPTY_SIZE;
         *at += (uint64_t)step) {
        struct jl_arm_instruction instruction = jl_arm_decode(decoder, *at);
        empty = instruction.operation == JL_ARM_STOP ? empty + STEP : 0;
        uint64_t entry =
            jl_arm_copies_link(instruction) ? entry_before(decoder, *at, limits.start) : 0;
        if (entry)
            return entry;
    }
    return 0;
}

bool jl_arm_find_function(struct jl_decoder *decoder, uint64_t address, struct jl_range limits,
                          struct jl_range *bounds)
{
    address -= address % STEP;
    limits.start = JL_MAX(limits.start, address - JL_MIN(address, (uint64_t)MAX_DISTANCE));
    limits.end = JL_MIN(limits.end, address + MAX_DISTANCE);
    uint64_t ahead = address, behind = address;
    uint64_t next = nearest_entry(decoder, &ahead, STEP, limits);
    if (next && next <= address) { /* the address is in that prologue */
        bounds->start = next;
        ahead += STEP;
        next = nearest_entry(decoder, &ahead, STEP, limits);
    } else {
        bounds->start = nearest_entry(decoder, &behind, -STEP, limits);
    }
    bounds->end = next > address ? next : ahead;
    return bounds->start && bounds->start <= address && address < bounds->end;
}

int32_t jl_arm_record_depth(struct jl_decoder *decoder, struct jl_range function)
{
    struct jl_arm_state state;
    jl_arm_state_init(&state, true);
    for (uint64_t at = function.start;
         at < function.end && at - function.start < MAX_SIZE_BEFORE_FRAME; at += STEP) {
        struct jl_arm_instruction instruction = jl_arm_decode(decoder, at);
        jl_arm_execute(&state, instruction);
        const struct jl_arm_slot *slot = jl_arm_slot_with(&state, JL_ARM_FP);
        if (slot &&
            jl_arm_is_same(state.values[JL_ARM_FP], jl_formula_sum(JL_ARM_SP, slot->offset)))
            return -slot->offset;
        if (instruction.operation == JL_ARM_CALL)
            break;
        if (jl_arm_ends_run(instruction) && !slot)
            jl_arm_state_init(&state, true);
    }
    return 0;
}
