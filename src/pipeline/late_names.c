#include "pipeline/late_names.h"

#include "pipeline/runtime_frames.h"
#include "pipeline/stacks.h"
#include "support/clock.h"
#include "support/must.h"

/* These bound the memory that waiting costs, in samples and in superseded code. */
enum {
    MOST_UNSETTLED_SAMPLES = 1 << 20
};
/* Beside an unsettled sample's flags: it has a doubt that no map or dump can clear. */
enum {
    DOUBTED_BY_RUNTIME = 0x80
};
#define LONGEST_WAIT (600 * JL_SECOND)
/* Events come nearly, but not quite, in time order. */
#define HISTORY_KEPT (2 * JL_SECOND)

static void count_final_naming(struct jl_moment *moment, const struct jl_naming *naming)
{
    moment->space->unnamed_count += naming->has_unnamed;
    moment->pipeline->early_count += naming->is_early;
}

void jl_late_names_note(struct jl_moment *moment, const struct jl_sample *sample,
                        const struct jl_naming *naming)
{
    struct jl_pipeline *pipeline = moment->pipeline;
    struct jl_space *space = moment->space;
    if (!naming->has_renamable)
        return;
    if (!pipeline->host.is_live ||
        (!naming->has_unnamed &&
         moment->time < jl_generated_settled_until(space->process.generated))) {
        count_final_naming(moment, naming);
        return;
    }
    uint8_t flags =
        (uint8_t)(sample->flags | (jl_runtime_doubts_sample(moment) ? DOUBTED_BY_RUNTIME : 0));
    JL_PUSH(&space->unsettled, (struct jl_unsettled_sample){pipeline->sample_count, moment->time,
                                                            sample->stack, flags});
    pipeline->unsettled_count++;
}

static uint32_t renamed(struct jl_moment *moment, uint32_t row, struct jl_naming *naming)
{
    const struct jl_profile *profile = moment->pipeline->profile;
    struct jl_location location = profile->locations.items[row];
    if (!jl_map_get(&moment->pipeline->renamable_codes, location.code))
        return row;
    struct jl_code old = profile->codes.items[location.code];
    uint64_t address = old.address + location.offset;
    struct jl_code_match match =
        jl_generated_find(moment->space->process.generated, address, moment->time);
    uint32_t new_row = jl_generated_location(moment, match, address);
    naming->is_doubtful |= match.is_doubtful;
    naming->is_early |= new_row && match.is_early && match.code->dump;
    naming->has_unnamed |=
        !new_row && (old.flags & JL_CODE_UNNAMED) && old.tier == JL_TIER_GENERATED;
    return new_row ? new_row : row;
}

static void replace_sample(struct jl_pipeline *pipeline, uint64_t number, uint32_t stack,
                           uint8_t flags)
{
    struct jl_profile *profile = pipeline->profile;
    uint64_t first_held = pipeline->sample_count - profile->samples.count;
    if (number >= first_held) {
        profile->samples.items[number - first_held].stack = stack;
        profile->samples.items[number - first_held].flags = flags;
    } else if (pipeline->options.revise) {
        pipeline->options.revise(pipeline->options.revise_context, number, stack, flags);
    }
}

static void settle_sample(struct jl_pipeline *pipeline, struct jl_space *space,
                          const struct jl_unsettled_sample *sample)
{
    struct jl_moment moment = {pipeline, space, NULL, sample->time};
    struct jl_naming naming = {.is_doubtful = sample->flags & DOUBTED_BY_RUNTIME};
    uint8_t old_flags = (uint8_t)(sample->flags & ~DOUBTED_BY_RUNTIME);
    pipeline->path.count = 0;
    for (uint32_t stack = sample->stack; stack;
         stack = pipeline->profile->stacks.items[stack].caller)
        JL_PUSH(&pipeline->path,
                renamed(&moment, pipeline->profile->stacks.items[stack].location, &naming));
    uint32_t stack = jl_intern_path(pipeline);
    uint8_t flags = (uint8_t)((old_flags & ~JL_SAMPLE_DOUBTFUL) |
                              (naming.is_doubtful ? JL_SAMPLE_DOUBTFUL : 0));
    if (stack != sample->stack || flags != old_flags)
        replace_sample(pipeline, sample->number, stack, flags);
    count_final_naming(&moment, &naming);
}

void jl_late_names_settle(struct jl_pipeline *pipeline, struct jl_space *space, uint64_t time)
{
    if (space->unsettled.count == 0)
        return;
    struct jl_generated *generated = space->process.generated;
    jl_generated_update(generated);
    /* With no dump to catch up, what is awaited is a map, which may come as late as the exit. */
    uint64_t caught_up = jl_generated_settled_until(generated);
    if (caught_up != UINT64_MAX)
        time = JL_MAX(time, caught_up);

    size_t settled = 0;
    for (; settled < space->unsettled.count && space->unsettled.items[settled].time < time;
         settled++)
        settle_sample(pipeline, space, &space->unsettled.items[settled]);
    space->unsettled.count -= settled;
    pipeline->unsettled_count -= settled;
    memmove(space->unsettled.items, space->unsettled.items + settled,
            space->unsettled.count * sizeof *space->unsettled.items);
}

static uint64_t earlier_by(uint64_t time, uint64_t duration)
{
    return time > duration ? time - duration : 0;
}

void jl_late_names_catch_up(struct jl_pipeline *pipeline)
{
    bool is_crowded = pipeline->unsettled_count > MOST_UNSETTLED_SAMPLES;
    for (size_t i = 0; i < pipeline->spaces.count; i++) {
        struct jl_space *space = pipeline->spaces.items[i];
        uint64_t overdue = earlier_by(pipeline->latest_time, LONGEST_WAIT);
        if (is_crowded && space->unsettled.count)
            overdue = JL_MAX(overdue, space->unsettled.items[space->unsettled.count / 2].time);
        jl_late_names_settle(pipeline, space, overdue);

        uint64_t needed =
            space->unsettled.count ? space->unsettled.items[0].time : pipeline->latest_time;
        jl_generated_prune(space->process.generated, earlier_by(needed, HISTORY_KEPT));
        jl_live_memory_trim(&space->process.memory);
    }
}
