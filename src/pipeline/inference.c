#include "pipeline/inference.h"

#include "arch/x86_64/analysis/stepper.h"
#include "pipeline/code_source.h"
#include "pipeline/frame_records.h"
#include "pipeline/guide.h"
#include "support/must.h"

enum {
    MOST_SECOND_TRIES = 8,
    IMPORT_WORK_PER_SAMPLE = 20000 /* instructions: nothing is lost while an import is slow */
};

/*
 * A step that was checked in full, which the rest of its batch only repeats. It lasts no longer:
 * new code can have its call in the same place, lead to the same caller, and save other registers.
 */
struct settled_step {
    struct jl_pc pc;
    uint64_t callers[4]; /* the latest first */
    uint64_t batch, generation;
    const struct jl_rule *rule;
    enum jl_method method;
};

struct jl_inference_state {
    struct jl_code_watch watch;
    struct jl_analyser *analyser;
    uint64_t sample_count, sample_time; /* tell one sample from the next */
    uint64_t generation;
    struct settled_step settled[512];
    struct jl_map i386_frames;
};

void jl_inference_destroy(struct jl_inference_state *state)
{
    if (!state)
        return;
    jl_analyser_destroy(state->analyser);
    jl_code_watch_deinit(&state->watch);
    jl_map_deinit(&state->i386_frames);
    free(state);
}

struct jl_analyser *jl_inference_analyser(struct jl_moment *moment)
{
    struct jl_pipeline *pipeline = moment->pipeline;
    struct jl_inference_state *state = moment->space->inference;
    if (!pipeline->cpu || pipeline->cpu->arch != JL_ARCH_X86_64)
        return NULL;
    if (!state) {
        state = moment->space->inference = jl_must_alloc(1, sizeof *state);
        struct jl_code_source source = jl_code_source_over(&state->watch);
        state->analyser = jl_analyser_create(&source, &pipeline->rules);
    }
    state->watch.moment = moment;
    bool is_new_sample =
        state->sample_count != pipeline->sample_count + 1 || state->sample_time != moment->time;
    if (state->generation != moment->space->generation) {
        jl_analyser_forget(state->analyser, (struct jl_range){0, UINT64_MAX});
        jl_code_watch_deinit(&state->watch); /* it stays usable, and empty */
        jl_map_deinit(&state->i386_frames);
    }
    if (is_new_sample)
        jl_stepper_begin_sample(state->analyser);
    if (is_new_sample && !pipeline->host.is_live)
        jl_analyser_grant(state->analyser, IMPORT_WORK_PER_SAMPLE);
    state->generation = moment->space->generation;
    state->sample_count = pipeline->sample_count + 1;
    state->sample_time = moment->time;
    return state->analyser;
}

struct jl_map *jl_inference_i386_frames(struct jl_moment *moment)
{
    jl_inference_analyser(moment);
    return &moment->space->inference->i386_frames;
}

bool jl_inference_is_code_lost(struct jl_moment *moment, uint64_t address)
{
    return jl_inference_analyser(moment) &&
           jl_code_watch_is_lost(&moment->space->inference->watch, address);
}

static const struct jl_rule *rule_from_generator(struct jl_moment *moment,
                                                 const struct jl_place *place, struct jl_pc pc)
{
    if (place->kind == JL_PLACE_BINARY)
        return place->binary->is_injected ? jl_native_rule(moment, place, pc) : NULL;
    struct jl_generated_code *code = jl_moment_code(moment, jl_pc_for_lookup(pc)).code;
    return code ? jl_generated_rule(moment, code, jl_pc_for_lookup(pc)) : NULL;
}

static bool is_final(enum jl_ending ending)
{
    return ending == JL_STEPPED || ending == JL_END_ROOT || ending == JL_END_COPY_RAN_OUT;
}

static enum jl_ending step_without_code(struct jl_moment *moment, struct jl_walk *walk,
                                        struct jl_analyser *analyser, const struct jl_rule *offered)
{
    enum jl_ending ending = offered ? jl_step_to_code(moment, walk, offered) : JL_END_NO_RULE;
    return is_final(ending) ? ending : jl_step_by_frame_record(moment, walk, analyser);
}

static struct settled_step *settled_step_at(const struct jl_moment *moment, struct jl_pc pc)
{
    struct jl_inference_state *state = moment->space->inference;
    return &state->settled[jl_hash_word(pc.address) % JL_COUNT_OF(state->settled)];
}

static bool holds_for(const struct settled_step *step, const struct jl_moment *moment,
                      struct jl_pc pc)
{
    return step->pc.address == pc.address && step->pc.is_return == pc.is_return &&
           step->generation == moment->space->generation &&
           step->batch == moment->pipeline->host.batch;
}

static bool repeat_step(const struct jl_moment *moment, struct jl_walk *walk)
{
    const struct settled_step *step = settled_step_at(moment, walk->registers.pc);
    if (!holds_for(step, moment, walk->registers.pc))
        return false;
    struct jl_walk caller = *walk;
    if (jl_walk_step(&caller, step->rule) != JL_STEPPED)
        return false;
    for (size_t i = 0; i < JL_COUNT_OF(step->callers) && step->callers[i]; i++) {
        if (step->callers[i] != caller.registers.pc.address)
            continue;
        walk->registers = caller.registers;
        walk->method = step->method;
        return true;
    }
    return false;
}

static void remember_step(const struct jl_moment *moment, struct jl_pc pc,
                          const struct jl_walk *caller)
{
    struct jl_inference_state *state = moment->space->inference;
    const struct jl_rule *rule = jl_stepper_settled_rule(state->analyser);
    if (!rule || !jl_code_watch_is_steady(&state->watch, jl_pc_for_lookup(pc)))
        return;
    struct settled_step *step = settled_step_at(moment, pc);
    if (!holds_for(step, moment, pc) || step->rule != rule)
        *step = (struct settled_step){.pc = pc,
                                      .batch = moment->pipeline->host.batch,
                                      .generation = moment->space->generation,
                                      .rule = rule,
                                      .method = caller->method};
    memmove(step->callers + 1, step->callers, sizeof step->callers - sizeof *step->callers);
    step->callers[0] = caller->registers.pc.address;
}

/* Only a frame record with no return address below it is right whatever the code was. */
static enum jl_ending step_over_lost_code(struct jl_moment *moment, struct jl_walk *walk,
                                          struct jl_analyser *analyser)
{
    enum jl_ending ending = jl_step_by_frame_record(moment, walk, analyser);
    return is_final(ending) ? ending : JL_END_CODE_CHANGED;
}

static bool is_root_by_table(struct jl_moment *moment, const struct jl_place *place,
                             struct jl_pc pc)
{
    const struct jl_rule *rule = jl_native_rule(moment, place, pc);
    return rule && (rule->flags & JL_RULE_ROOT) && !place->binary->is_injected;
}

enum jl_ending jl_infer_step(struct jl_moment *moment, struct jl_walk *walk)
{
    struct jl_pc pc = walk->registers.pc;
    struct jl_analyser *analyser = jl_inference_analyser(moment);
    if (analyser && repeat_step(moment, walk))
        return JL_STEPPED;
    struct jl_place place = jl_moment_place(moment, jl_pc_for_lookup(pc));
    bool is_missing = place.kind == JL_PLACE_MISSING_BINARY;
    if (jl_inference_is_code_lost(moment, jl_pc_for_lookup(pc)))
        return is_missing ? JL_END_NO_BINARY : step_over_lost_code(moment, walk, analyser);

    const struct jl_rule *offered = rule_from_generator(moment, &place, pc);
    if (!analyser || !jl_stepper_has_code(analyser, pc)) {
        if (is_missing)
            return JL_END_NO_BINARY;
        enum jl_ending ending = step_without_code(moment, walk, analyser, offered);
        if (!analyser || is_final(ending))
            return ending;
        /* Frame sizes are learned blindly only where no bytes are ever to be had. */
        if (place.kind == JL_PLACE_GENERATED && !moment->space->process.memory.is_out_of_reach)
            return JL_END_CODE_CHANGED;
    }
    struct jl_walk_callbacks guide = jl_guide_for(moment);
    if (is_root_by_table(moment, &place, pc))
        return jl_stepper_step_past_root(analyser, walk, &guide);
    enum jl_ending ending = jl_stepper_step(analyser, walk, &guide, offered);
    if (ending == JL_STEPPED)
        remember_step(moment, pc, walk);
    return ending == JL_END_NO_RULE && is_missing ? JL_END_NO_BINARY : ending;
}

static bool was_stepped_by_table(struct jl_moment *moment, const struct jl_frame *frame)
{
    struct jl_place place = jl_moment_place(moment, jl_pc_for_lookup(frame->pc));
    return place.kind == JL_PLACE_BINARY && !place.binary->is_injected &&
           jl_native_rule(moment, &place, frame->pc);
}

enum jl_ending jl_infer_walk(struct jl_moment *moment, struct jl_walk *walk,
                             const struct jl_walk_callbacks *guide)
{
    struct jl_walk from = *walk;
    enum jl_ending ending = jl_walk_run(walk, guide);
    for (unsigned tries = 0; tries < MOST_SECOND_TRIES; tries++) {
        if ((ending != JL_END_NO_RULE && ending != JL_END_CHECK_FAILED) ||
            walk->count <= from.count || walk->cpu->arch != JL_ARCH_X86_64 ||
            !was_stepped_by_table(moment, &walk->frames[walk->count - 1]))
            break;
        /* The registers of the last frame are gone, so the way to it is walked again. */
        from.capacity = walk->count - 1;
        if (jl_walk_run(&from, guide) != JL_END_TOO_DEEP)
            break;
        from.count = walk->count;
        from.capacity = walk->capacity;
        enum jl_ending inferred = jl_infer_step(moment, &from);
        if (inferred == JL_END_ROOT)
            return walk->has_gap ? JL_END_ROOT_AFTER_GAP : JL_END_ROOT;
        if (inferred != JL_STEPPED)
            break;
        *walk = from;
        ending = jl_walk_run(walk, guide);
    }
    return ending;
}

void jl_infer_bounds(struct jl_moment *moment, uint64_t address, uint64_t *start, uint64_t *end)
{
    struct jl_analyser *analyser = jl_inference_analyser(moment);
    struct jl_range range = {address - address % JL_CODE_PAGE_SIZE};
    range.end = range.start + JL_CODE_PAGE_SIZE;
    if (analyser)
        jl_analyser_group(analyser, address, &range);
    *start = range.start;
    *end = range.end;
}
