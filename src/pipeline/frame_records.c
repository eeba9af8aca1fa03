#include "pipeline/frame_records.h"

#include "arch/x86_64/analysis/stepper.h"
#include "arch/x86_64/registers.h"
#include "pipeline/guide.h"
#include "runtimes/table.h"

enum {
    LARGEST_FRAME = 1 << 20,
    NEAR_CODE = 4096,    /* stands in for the bounds of a function that has none */
    PROLOGUE_LENGTH = 4, /* push rbp; mov rbp, rsp */
};

enum jl_ending jl_step_to_code(struct jl_moment *moment, struct jl_walk *walk,
                               const struct jl_rule *rule)
{
    struct jl_walk trial = *walk;
    enum jl_ending ending = jl_walk_step(&trial, rule);
    walk->missing_address = trial.missing_address;
    if (ending != JL_STEPPED)
        return ending;
    if (!jl_moment_has_code_at(moment, jl_pc_for_lookup(trial.registers.pc)))
        return JL_END_CHECK_FAILED;
    *walk = trial;
    return JL_STEPPED;
}

static bool promises_frame_pointers(const struct jl_space *space)
{
    for (size_t i = 0; jl_runtimes[i]; i++)
        if ((space->runtimes >> i & 1) && jl_runtimes[i]->keeps_frame_pointers)
            return true;
    return false;
}

static bool function_around(struct jl_moment *moment, uint64_t address, struct jl_range *bounds)
{
    struct jl_place place = jl_moment_place(moment, address);
    if (place.kind == JL_PLACE_BINARY) {
        bool is_function =
            jl_binary_function_bounds(place.binary, place.linked, &bounds->start, &bounds->end);
        bounds->start += address - place.linked;
        bounds->end += address - place.linked;
        return is_function;
    }
    const struct jl_generated_code *code = jl_moment_code(moment, address).code;
    if (code)
        *bounds = (struct jl_range){code->address, code->address + code->size};
    return code != NULL;
}

/*
 * A return address below the frame record means that the record may be an ancestor's. Where the
 * runtime promises a record in every body, only a prologue or an epilogue can be without one.
 */
static bool passes_over_caller(struct jl_moment *moment, const struct jl_walk *walk,
                               struct jl_analyser *analyser)
{
    uint64_t sp = jl_walk_sp(walk), end = walk->registers.value[walk->cpu->fp], word;
    if (promises_frame_pointers(moment->space)) {
        if (walk->registers.pc.is_return)
            return false;
        bool has_pushed_rbp = jl_memory_word(walk->memory, sp, &word) && word == end;
        end = JL_MIN(end, sp + (has_pushed_rbp ? 16 : 8));
    }
    for (; sp < end && jl_memory_word(walk->memory, sp, &word); sp += 8)
        if (jl_stepper_may_return_to(analyser, walk->registers.pc, word))
            return true;
    return false;
}

/* Until a function has made a call, the link register holds the address that it returns to. */
static enum jl_ending step_from_arm_top(struct jl_moment *moment, struct jl_walk *walk,
                                        const struct jl_rule *by_record)
{
    const struct jl_cpu *cpu = walk->cpu;
    uint64_t pc = walk->registers.pc.address, recorded;
    uint64_t link = walk->registers.value[cpu->return_column] & cpu->code_mask;
    if (!jl_register_known(&walk->registers, cpu->return_column) ||
        !jl_moment_has_code_at(moment, link - 1) ||
        (jl_memory_word(walk->memory, walk->registers.value[cpu->fp] + 8, &recorded) &&
         (recorded & cpu->code_mask) == link))
        return jl_step_to_code(moment, walk, by_record);
    struct jl_range bounds;
    bool has_bounds = function_around(moment, pc, &bounds);
    if (has_bounds ? jl_range_holds(bounds, link - 1) : link - (pc - NEAR_CODE) < 2 * NEAR_CODE)
        return has_bounds || promises_frame_pointers(moment->space)
                   ? jl_step_to_code(moment, walk, by_record)
                   : JL_END_NO_RULE;
    struct jl_rule by_link;
    jl_rule_at_entry(cpu, &by_link);
    by_link.method = JL_BY_FRAME_POINTER;
    return jl_step_to_code(moment, walk, &by_link);
}

/* The first two instructions of a function whose runtime promises a frame record. */
static bool rule_in_prologue(struct jl_moment *moment, const struct jl_walk *walk,
                             struct jl_rule *rule)
{
    struct jl_pc pc = walk->registers.pc;
    struct jl_range bounds;
    uint64_t top;
    if (pc.is_return || !promises_frame_pointers(moment->space) ||
        !function_around(moment, pc.address, &bounds) ||
        !jl_memory_word(walk->memory, jl_walk_sp(walk), &top))
        return false;
    bool has_pushed_rbp =
        pc.address - bounds.start < PROLOGUE_LENGTH && top == walk->registers.value[JL_X86_RBP];
    jl_rule_at_entry(walk->cpu, rule);
    rule->method = JL_BY_FRAME_POINTER;
    rule->cfa.offset[0] += has_pushed_rbp ? 8 : 0;
    return has_pushed_rbp || pc.address == bounds.start;
}

enum jl_ending jl_step_by_frame_record(struct jl_moment *moment, struct jl_walk *walk,
                                       struct jl_analyser *analyser)
{
    const struct jl_cpu *cpu = walk->cpu;
    struct jl_rule rule;
    if (!jl_register_known(&walk->registers, cpu->fp))
        return JL_END_NO_RULE;
    if (!analyser || !rule_in_prologue(moment, walk, &rule)) {
        if (walk->registers.value[cpu->fp] - jl_walk_sp(walk) > LARGEST_FRAME && analyser)
            return JL_END_NO_RULE;
        if (analyser && passes_over_caller(moment, walk, analyser))
            return JL_END_NO_RULE;
        jl_rule_frame_pointer(cpu, &rule);
    }
    enum jl_ending ending = cpu->has_link_register && !walk->registers.pc.is_return
                                ? step_from_arm_top(moment, walk, &rule)
                                : jl_step_to_code(moment, walk, &rule);
    return ending == JL_STEPPED || ending == JL_END_COPY_RAN_OUT ? ending : JL_END_NO_RULE;
}
