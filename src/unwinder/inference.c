#include "unwinder/inference.h"

#include "support/must.h"
#include "support/workers.h"
#include "target/object_search.h"
#include "unwinder/code_watch.h"

enum {
    MAX_SECOND_TRIES = 8,
    IMPORT_WORK_PER_SAMPLE = 20000, /* instructions: nothing is lost while an import is slow */
    SETTLED_STEP_COUNT = 512,
    MAX_WATCHED_PAGES = 4096,
    MAX_WATCHED_CODES = 1 << 15,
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

struct jl_inference {
    struct jl_tables *tables;
    struct jl_stepping stepping;
    struct jl_code_watch watch;
    uint64_t generation;          /* the address space's, of which all this holds */
    struct settled_step *settled; /* NULL until there is one */
    char gap[JL_WORKER_GAP];
};

struct jl_inference *jl_inference_create(struct jl_tables *tables)
{
    struct jl_inference *inference = jl_must_alloc(1, sizeof *inference);
    inference->tables = tables;
    inference->watch.view = &inference->stepping.view;
    inference->stepping.code = jl_code_source_over(&inference->watch);
    inference->stepping.rules = &tables->rules;
    return inference;
}

void jl_inference_destroy(struct jl_inference *inference)
{
    if (inference->tables->steps->destroy)
        inference->tables->steps->destroy(&inference->stepping);
    jl_code_watch_clear(&inference->watch);
    free(inference->settled);
    free(inference);
}

static void forget_code(struct jl_inference *inference)
{
    if (inference->tables->steps->forget)
        inference->tables->steps->forget(&inference->stepping);
    jl_code_watch_clear(&inference->watch);
}

struct jl_stepping *jl_inference_begin(struct jl_inference *inference,
                                       const struct jl_space_view *view)
{
    struct jl_stepping *stepping = &inference->stepping;
    stepping->view = *view;
    stepping->sample_number++;
    stepping->extra_work = view->space->host->is_changing ? 0 : IMPORT_WORK_PER_SAMPLE;
    if (inference->generation != view->space->generation)
        forget_code(inference);
    inference->generation = view->space->generation;
    return stepping;
}

void jl_inference_trim(struct jl_inference *inference)
{
    if (inference->watch.pages.count > MAX_WATCHED_PAGES ||
        inference->watch.seen_codes.count > MAX_WATCHED_CODES)
        forget_code(inference);
}

/* Without analysis no step rests on the bytes of generated code. */
bool jl_inference_is_code_lost(struct jl_inference *inference, uint64_t address)
{
    return inference->tables->steps->analysis && jl_code_watch_is_lost(&inference->watch, address);
}

static const struct jl_rule *rule_from_generator(struct jl_inference *inference,
                                                 const struct jl_place *place, struct jl_pc pc)
{
    if (place->kind == JL_PLACE_BINARY)
        return place->binary->is_injected ? jl_native_rule(inference->tables, place, pc) : NULL;
    uint64_t address = jl_pc_for_lookup(pc);
    struct jl_generated_code *code = jl_view_generated(&inference->stepping.view, address).code;
    return code ? jl_generated_rule(inference->tables, code, address) : NULL;
}

static bool is_final(enum jl_ending ending)
{
    return ending == JL_STEPPED || ending == JL_END_ROOT || ending == JL_END_COPY_RAN_OUT;
}

/* Gives `otherwise` if there is no frame record that can be trusted. */
static enum jl_ending step_by_frame_record(struct jl_inference *inference, struct jl_walk *walk,
                                           enum jl_ending otherwise)
{
    if (!jl_register_known(&walk->registers, walk->cpu->fp))
        return otherwise;
    enum jl_ending ending =
        inference->tables->steps->step_by_frame_record(&inference->stepping, walk);
    return is_final(ending) ? ending : otherwise;
}

static enum jl_ending step_without_code(struct jl_inference *inference, struct jl_walk *walk,
                                        const struct jl_rule *offered)
{
    enum jl_ending ending =
        offered ? jl_step_to_code(&inference->stepping.view, walk, offered) : JL_END_NO_RULE;
    return is_final(ending) ? ending : step_by_frame_record(inference, walk, JL_END_NO_RULE);
}

static struct settled_step *settled_step_at(struct jl_inference *inference, struct jl_pc pc)
{
    return &inference->settled[jl_hash_word(pc.address) % SETTLED_STEP_COUNT];
}

static bool holds_for(const struct settled_step *step, const struct jl_address_space *space,
                      struct jl_pc pc)
{
    return step->pc.address == pc.address && step->pc.is_return == pc.is_return &&
           step->generation == space->generation && step->batch == space->host->batch;
}

static bool repeat_step(struct jl_inference *inference, struct jl_walk *walk)
{
    const struct settled_step *step = settled_step_at(inference, walk->registers.pc);
    if (!holds_for(step, inference->stepping.view.space, walk->registers.pc))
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

static void remember_step(struct jl_inference *inference, struct jl_pc pc,
                          const struct jl_walk *caller)
{
    const struct jl_address_space *space = inference->stepping.view.space;
    const struct jl_rule *rule =
        inference->tables->steps->analysis->settled_rule(&inference->stepping);
    if (!rule || !jl_code_watch_is_steady(&inference->watch, jl_pc_for_lookup(pc)))
        return;
    if (!inference->settled)
        inference->settled = jl_must_alloc(SETTLED_STEP_COUNT, sizeof *inference->settled);
    struct settled_step *step = settled_step_at(inference, pc);
    if (!holds_for(step, space, pc) || step->rule != rule)
        *step = (struct settled_step){.pc = pc,
                                      .batch = space->host->batch,
                                      .generation = space->generation,
                                      .rule = rule,
                                      .method = caller->method};
    memmove(step->callers + 1, step->callers, sizeof step->callers - sizeof *step->callers);
    step->callers[0] = caller->registers.pc.address;
}

/* The rule of a binary that a compiler wrote, as opposed to perf inject; or NULL. */
static const struct jl_rule *compilers_rule(struct jl_inference *inference,
                                            const struct jl_place *place, struct jl_pc pc)
{
    return place->kind == JL_PLACE_BINARY && !place->binary->is_injected
               ? jl_native_rule(inference->tables, place, pc)
               : NULL;
}

enum jl_ending jl_infer_step(struct jl_inference *inference, struct jl_walk *walk,
                             const struct jl_walk_callbacks *callbacks)
{
    const struct jl_analysis_steps *analysis = inference->tables->steps->analysis;
    struct jl_stepping *stepping = &inference->stepping;
    struct jl_pc pc = walk->registers.pc;
    if (inference->settled && repeat_step(inference, walk))
        return JL_STEPPED;
    struct jl_place place = jl_space_locate(stepping->view.space, jl_pc_for_lookup(pc));
    bool is_missing = place.kind == JL_PLACE_MISSING_BINARY;
    jl_seek_object(&stepping->view, &place, jl_pc_for_lookup(pc));
    /* Only a frame record with no return address below it is right whatever the code was. */
    if (jl_inference_is_code_lost(inference, jl_pc_for_lookup(pc)))
        return is_missing ? JL_END_NO_BINARY
                          : step_by_frame_record(inference, walk, JL_END_CODE_CHANGED);

    const struct jl_rule *offered = rule_from_generator(inference, &place, pc);
    if (!analysis || !analysis->has_code(stepping, pc)) {
        if (is_missing)
            return JL_END_NO_BINARY;
        enum jl_ending ending = step_without_code(inference, walk, offered);
        if (!analysis || is_final(ending))
            return ending;
        /* Frame sizes are learned blindly only where no bytes are ever to be had. */
        if (place.kind == JL_PLACE_GENERATED && !stepping->view.space->memory.is_out_of_reach)
            return JL_END_CODE_CHANGED;
    }
    const struct jl_rule *rule = compilers_rule(inference, &place, pc);
    if (rule && (rule->flags & JL_RULE_ROOT))
        return analysis->step_past_root ? analysis->step_past_root(stepping, walk, callbacks)
                                        : JL_END_ROOT;
    enum jl_ending ending = analysis->step(stepping, walk, callbacks, offered);
    if (ending == JL_STEPPED)
        remember_step(inference, pc, walk);
    return ending == JL_END_NO_RULE && is_missing ? JL_END_NO_BINARY : ending;
}

static bool was_stepped_by_table(struct jl_inference *inference, const struct jl_frame *frame)
{
    struct jl_place place =
        jl_space_locate(inference->stepping.view.space, jl_pc_for_lookup(frame->pc));
    return compilers_rule(inference, &place, frame->pc);
}

enum jl_ending jl_infer_walk(struct jl_inference *inference, struct jl_walk *walk,
                             const struct jl_walk_callbacks *callbacks)
{
    struct jl_walk from = *walk;
    enum jl_ending ending = jl_walk_run(walk, callbacks);
    if (ending == JL_END_ROOT)
        return ending;
    JL_HOLD_TARGET(inference->stepping.view.space->host);
    for (unsigned tries = 0; tries < MAX_SECOND_TRIES; tries++) {
        if ((ending != JL_END_NO_RULE && ending != JL_END_CHECK_FAILED) || walk->is_ending_final ||
            walk->count <= from.count || !inference->tables->steps->analysis ||
            !was_stepped_by_table(inference, &walk->frames[walk->count - 1]))
            break;
        /* The registers of the last frame are gone, so the way to it is walked again. */
        from.capacity = walk->count - 1;
        if (jl_walk_run(&from, callbacks) != JL_END_TOO_DEEP)
            break;
        from.count = walk->count;
        from.capacity = walk->capacity;
        from.has_gap = walk->has_gap;
        enum jl_ending inferred = jl_infer_step(inference, &from, callbacks);
        if (inferred == JL_END_ROOT)
            return walk->has_gap ? JL_END_ROOT_AFTER_GAP : JL_END_ROOT;
        if (inferred != JL_STEPPED)
            break;
        *walk = from;
        ending = jl_walk_run(walk, callbacks);
    }
    return ending;
}

struct jl_range jl_infer_bounds(struct jl_inference *inference, uint64_t address)
{
    struct jl_range range = {address - address % JL_CODE_PAGE_SIZE};
    range.end = range.start + JL_CODE_PAGE_SIZE;
    if (inference->tables->steps->analysis)
        inference->tables->steps->analysis->group(&inference->stepping, address, &range);
    return range;
}
