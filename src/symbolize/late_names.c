#include "symbolize/late_names.h"

#include <stdio.h>

#include "base/rank.h"
#include "profile/calls.h"
#include "support/clock.h"
#include "support/must.h"

/* With the longest wait, this bounds the memory for samples and for superseded code. */
enum {
    MAX_UNSETTLED_SAMPLES = 1 << 20
};

/* Most runtimes leave a few samples unnamed for good, and those are not worth a wait. */
enum {
    LEAST_AWAITED_PERCENT = 5
};

/* A sample whose generated frames may yet get other names. */
struct unsettled_sample {
    uint64_t number, time;
    uint32_t stack;
    uint8_t flags;
    bool stays_doubtful; /* for a reason that no map or dump can clear */
    bool has_unnamed;
};

struct space_samples {
    struct jl_name_counts counts;
    JL_ARRAY(struct unsettled_sample) unsettled;
};

static struct space_samples *samples_of(const struct jl_late_names *late,
                                        const struct jl_address_space *space)
{
    return jl_map_get_pointer(&late->spaces, space->id);
}

void jl_late_names_deinit(struct jl_late_names *late)
{
    jl_map_deinit(&late->spaces);
    JL_ARRAY_FREE(&late->path);
}

/* Of the innermost generated code that has no name. NULL if the walk did not get past that. */
static const struct jl_code *native_caller(const struct jl_profile *profile, uint32_t stack)
{
    bool is_past_unnamed = false;
    for (; stack; stack = profile->stacks.items[stack].caller) {
        const struct jl_code *code = jl_stack_code(profile, stack);
        if (is_past_unnamed && code->tier == JL_TIER_NATIVE)
            return code;
        is_past_unnamed |= (code->flags & JL_CODE_UNNAMED) && code->tier == JL_TIER_GENERATED;
    }
    return NULL;
}

/* A majority vote, by binary. */
static void count_caller(struct jl_name_counts *counts, const struct jl_profile *profile,
                         uint32_t stack)
{
    const struct jl_code *code = native_caller(profile, stack);
    const char *path =
        code ? jl_profile_text(profile, profile->modules.items[code->module].path) : "";
    if (counts->caller_lead &&
        strncmp(path, counts->caller_path, sizeof counts->caller_path - 1) != 0) {
        counts->caller_lead--;
        return;
    }
    counts->caller_lead++;
    snprintf(counts->caller_path, sizeof counts->caller_path, "%s", path);
    snprintf(counts->caller, sizeof counts->caller, "%s",
             code ? jl_function_name(profile, code->function) : "");
}

static void count_final_naming(struct jl_late_names *late, struct space_samples *samples,
                               const struct jl_naming *naming, uint32_t stack)
{
    samples->counts.unnamed += naming->has_unnamed;
    if (naming->has_unnamed)
        count_caller(&samples->counts, late->names->period->profile, stack);
    late->early_count += naming->is_early;
}

void jl_late_names_note(struct jl_late_names *late, const struct jl_naming *naming,
                        bool has_lasting_doubt, const struct jl_sample *sample)
{
    const struct jl_address_space *space = naming->view.space;
    struct space_samples *samples = samples_of(late, space);
    if (!samples) {
        samples = jl_must_alloc(1, sizeof *samples);
        JL_MUST(jl_map_put(&late->spaces, space->id, (uintptr_t)samples));
    }
    samples->counts.samples++;
    if (!naming->has_renamable)
        return;
    if (!space->host->is_changing ||
        (!naming->has_unnamed &&
         naming->view.time < jl_generated_settled_until(space->generated))) {
        count_final_naming(late, samples, naming, sample->stack);
        return;
    }
    JL_PUSH(&samples->unsettled,
            (struct unsettled_sample){late->names->period->sample_count, naming->view.time,
                                      sample->stack, sample->flags, has_lasting_doubt,
                                      naming->has_unnamed});
    late->unsettled_count++;
}

bool jl_late_names_are_awaited(const struct jl_late_names *late)
{
    uint64_t all = 0, unnamed = 0;
    size_t at = 0;
    for (struct space_samples *samples; (samples = jl_map_next_pointer(&late->spaces, &at));) {
        all += samples->counts.samples;
        for (size_t i = 0; i < samples->unsettled.count; i++)
            unnamed += samples->unsettled.items[i].has_unnamed;
    }
    return unnamed * 100 > all * LEAST_AWAITED_PERCENT;
}

void jl_late_names_restack(struct jl_late_names *late, const struct jl_address_space *space,
                           uint64_t sample_number, uint32_t stack)
{
    struct space_samples *samples = samples_of(late, space);
    size_t after =
        samples ? JL_RANK(samples->unsettled.items, samples->unsettled.count, number, sample_number)
                : 0;
    if (after && samples->unsettled.items[after - 1].number == sample_number)
        samples->unsettled.items[after - 1].stack = stack;
}

static void replace_sample(const struct jl_late_names *late, uint64_t number, uint32_t stack,
                           uint8_t flags)
{
    const struct jl_period *period = late->names->period;
    uint64_t first_held = period->sample_count - period->profile->samples.count;
    if (number >= first_held) {
        period->profile->samples.items[number - first_held].stack = stack;
        period->profile->samples.items[number - first_held].flags = flags;
    } else if (late->reviser.revise) {
        late->reviser.revise(late->reviser.context, number, stack, flags);
    }
}

/* Only the frames from the outermost one that has changed inwards get new rows. */
static uint32_t renamed_stack(struct jl_late_names *late, struct jl_naming *naming, uint32_t stack)
{
    struct jl_profile *profile = late->names->period->profile;
    uint32_t unchanged = stack;
    size_t changed_depth = 0;
    late->path.count = 0;
    for (; stack; stack = profile->stacks.items[stack].caller) {
        struct jl_stack frame = profile->stacks.items[stack];
        JL_PUSH(&late->path, jl_renamed_location(late->names, naming, frame.location));
        if (late->path.items[late->path.count - 1] != frame.location) {
            changed_depth = late->path.count;
            unchanged = frame.caller;
        }
    }
    for (stack = unchanged; changed_depth > 0; changed_depth--)
        stack = jl_profile_stack(profile, stack, late->path.items[changed_depth - 1]);
    return stack;
}

static void settle_sample(struct jl_late_names *late, struct jl_address_space *space,
                          const struct unsettled_sample *sample)
{
    struct jl_naming naming = {{space, sample->time}, .is_doubtful = sample->stays_doubtful};
    uint32_t stack = renamed_stack(late, &naming, sample->stack);
    uint8_t flags = (uint8_t)((sample->flags & ~JL_SAMPLE_DOUBTFUL) |
                              (naming.is_doubtful ? JL_SAMPLE_DOUBTFUL : 0));
    if (stack != sample->stack || flags != sample->flags)
        replace_sample(late, sample->number, stack, flags);
    count_final_naming(late, samples_of(late, space), &naming, stack);
}

/* Settles the samples that the space's dumps have caught up with, and all from before a time. */
static void settle(struct jl_late_names *late, struct jl_address_space *space,
                   struct space_samples *samples, uint64_t time)
{
    if (!samples->unsettled.count)
        return;
    jl_generated_update(space->generated);
    /* With no dump to catch up, what is awaited is a map, which may come as late as the exit. */
    uint64_t caught_up = jl_generated_settled_until(space->generated);
    if (caught_up != UINT64_MAX)
        time = JL_MAX(time, caught_up);

    size_t settled = 0;
    for (; settled < samples->unsettled.count && samples->unsettled.items[settled].time < time;
         settled++)
        settle_sample(late, space, &samples->unsettled.items[settled]);
    samples->unsettled.count -= settled;
    late->unsettled_count -= settled;
    memmove(samples->unsettled.items, samples->unsettled.items + settled,
            samples->unsettled.count * sizeof *samples->unsettled.items);
}

uint64_t jl_late_names_catch_up(struct jl_late_names *late, struct jl_address_space *space,
                                uint64_t now)
{
    struct space_samples *samples = samples_of(late, space);
    if (!samples || !samples->unsettled.count)
        return now;
    uint64_t overdue = now - JL_MIN(now, JL_LONGEST_WAIT_FOR_NAMES);
    if (late->unsettled_count > MAX_UNSETTLED_SAMPLES)
        overdue = JL_MAX(overdue, samples->unsettled.items[samples->unsettled.count / 2].time);
    settle(late, space, samples, overdue);
    return samples->unsettled.count ? samples->unsettled.items[0].time : now;
}

struct jl_name_counts jl_late_names_close(struct jl_late_names *late,
                                          struct jl_address_space *space)
{
    struct space_samples *samples = samples_of(late, space);
    if (!samples)
        return (struct jl_name_counts){0};
    settle(late, space, samples, UINT64_MAX);
    struct jl_name_counts counts = samples->counts;
    jl_map_remove(&late->spaces, space->id);
    JL_ARRAY_FREE(&samples->unsettled);
    free(samples);
    return counts;
}
