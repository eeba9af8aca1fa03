#include "arch/aarch64/steps/table_checks.h"

#include "arch/aarch64/analysis/instruction.h"
#include "arch/aarch64/steps/state.h"

enum {
    STEP = JL_ARM_INSTRUCTION_SIZE,
    MAX_RUN_SIZE = 256,
    MAX_THREAD_PROLOGUE = 48, /* bytes from clone's system call to the child's first call */
    CLONE = 220,
    CLONE3 = 435
};

#define SYSTEM_CALL UINT32_C(0xd4000001)

/* Straight from the file, since these checks are made for every frame. 0 if there is none. */
static uint32_t word_at(const struct jl_place *place, uint64_t linked)
{
    struct jl_piece segment;
    uint32_t word = 0;
    if (place->kind == JL_PLACE_BINARY &&
        jl_image_segment_at(place->binary->image, linked, &segment) &&
        jl_piece_holds(&segment, linked, sizeof word))
        memcpy(&word, segment.bytes + (linked - segment.address), sizeof word);
    return word;
}

static struct jl_arm_instruction instruction_at(const struct jl_place *place, uint64_t linked)
{
    return jl_arm_decode_word(word_at(place, linked));
}

/* Whether an address is one that a coroutine library plants at the bottom of a new stack. */
static bool is_coroutine_exit(const struct jl_place *place, uint64_t linked)
{
    const uint32_t go_nop = 0xaa0003e0, link_to_x0 = 0xaa1303e0, zero_to_x0 = 0xd2800000;
    if ((word_at(place, linked) & 0xfffff01f) == 0xd503201f) /* bti, or a nop in its place */
        linked += STEP;
    uint32_t first = word_at(place, linked);
    unsigned second = instruction_at(place, linked + STEP).operation;
    return (first == link_to_x0 && second == JL_ARM_BRANCH) || /* makecontext's */
           (first == zero_to_x0 && second == JL_ARM_CALL) ||   /* Boost.Context's */
           (word_at(place, linked - STEP) == go_nop &&         /* goexit */
            jl_arm_decode_word(first).operation == JL_ARM_CALL);
}

enum jl_return_kind jl_arm_classify_return(struct jl_stepping *stepping,
                                           const struct jl_place *place, uint64_t address)
{
    (void)stepping;
    (void)address;
    uint64_t linked = place->linked + 1, start, end;
    if (instruction_at(place, linked - STEP).operation == JL_ARM_CALL)
        return JL_RETURN_PUSHED;
    const struct jl_rule *next = jl_binary_rule(place->binary, linked);
    if ((next && (next->flags & JL_RULE_ROOT)) || is_coroutine_exit(place, linked))
        return JL_RETURN_AT_BOTTOM;
    if (!jl_binary_function_bounds(place->binary, linked, &start, &end) || start != linked)
        return JL_RETURN_PUSHED;
    for (uint64_t at = start; at < end; at += STEP) {
        struct jl_arm_instruction instruction = instruction_at(place, at);
        bool leaves = instruction.operation == JL_ARM_JUMP &&
                      jl_arm_target(instruction, at) - start >= end - start;
        if (leaves || instruction.operation == JL_ARM_RETURN ||
            instruction.operation == JL_ARM_JUMP_AWAY || at - start > MAX_RUN_SIZE)
            return JL_RETURN_TO_TRAMPOLINE;
    }
    return JL_RETURN_AT_BOTTOM;
}

bool jl_arm_contradicts_rule(struct jl_stepping *stepping, const struct jl_place *place,
                             struct jl_pc pc, const struct jl_rule *rule)
{
    (void)stepping;
    uint64_t start, end, at = place->linked - place->linked % STEP;
    if (rule->cfa.base != JL_ARM_SP || (rule->flags & (JL_RULE_ROOT | JL_RULE_SIGNAL)) ||
        !jl_binary_function_bounds(place->binary, place->linked, &start, &end))
        return false;
    for (uint64_t lowest = JL_MAX(start, at - JL_MIN(at, (uint64_t)MAX_RUN_SIZE)); at > lowest;) {
        struct jl_arm_instruction instruction = instruction_at(place, at -= STEP);
        if (jl_arm_ends_run(instruction) && (instruction.operation != JL_ARM_CALL || !pc.is_return))
            break;
        /* A table that changes there knows of it, as Go's do of a large frame. */
        if (instruction.operation == JL_ARM_SUM && instruction.first == JL_ARM_SP &&
            instruction.base != JL_ARM_SP) {
            const struct jl_rule *before = jl_binary_rule(place->binary, at);
            const struct jl_rule *after = jl_binary_rule(place->binary, at + STEP);
            return before && after && jl_rules_agree(before, after) &&
                   instruction.base != JL_ARM_FP;
        }
    }
    return false;
}

/* Parent and child go on from the same system call, so only their registers tell them apart. */
bool jl_arm_is_new_thread(struct jl_stepping *stepping, const struct jl_registers *registers)
{
    const uint32_t needed = 1u << 0 | 1u << 1 | 1u << 8;
    if ((registers->known & needed) != needed || registers->value[0] != 0 ||
        registers->value[1] == 0 || (registers->value[8] != CLONE && registers->value[8] != CLONE3))
        return false;
    JL_HOLD_TARGET(stepping->view.space->host);
    struct jl_place place = jl_space_locate(stepping->view.space, registers->pc.address);
    bool is_after_call = false, starts_function = false;
    for (uint64_t distance = 0; distance < MAX_THREAD_PROLOGUE; distance += STEP) {
        struct jl_arm_instruction ahead = instruction_at(&place, place.linked + distance);
        is_after_call |= word_at(&place, place.linked - STEP - distance) == SYSTEM_CALL;
        starts_function |= ahead.operation == JL_ARM_CALL && ahead.base != JL_ARM_NONE;
    }
    return is_after_call && starts_function;
}
