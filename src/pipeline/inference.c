#include "pipeline/inference.h"

#include "pipeline/guide.h"

static enum jl_ending step_to_code(struct jl_moment *moment, struct jl_walk *walk, const struct jl_rule *rule)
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

enum jl_ending jl_infer_step(struct jl_moment *moment, struct jl_walk *walk)
{
    uint64_t address = jl_pc_for_lookup(walk->registers.pc);
    struct jl_place place = jl_moment_place(moment, address);
    if (place.kind == JL_PLACE_MISSING_BINARY)
        return JL_END_NO_BINARY;
    struct jl_generated_code *code = jl_moment_code(moment, address).code;
    const struct jl_rule *rule = code ? jl_generated_rule(moment, code, address) : jl_native_rule(moment, &place, walk->registers.pc);
    enum jl_ending ending = rule ? step_to_code(moment, walk, rule) : JL_END_NO_RULE;
    if (ending == JL_STEPPED || ending == JL_END_COPY_RAN_OUT)
        return ending;

    struct jl_rule frame_pointer;
    jl_rule_frame_pointer(walk->cpu, &frame_pointer);
    ending = step_to_code(moment, walk, &frame_pointer);
    return ending == JL_STEPPED || ending == JL_END_COPY_RAN_OUT ? ending : JL_END_NO_RULE;
}

void jl_infer_bounds(struct jl_moment *moment, uint64_t address, uint64_t *start, uint64_t *end)
{
    (void)moment;
    *start = address / JL_CODE_PAGE_SIZE * JL_CODE_PAGE_SIZE;
    *end = *start + JL_CODE_PAGE_SIZE;
}

void jl_inference_destroy(struct jl_inference_state *state)
{
    free(state);
}
