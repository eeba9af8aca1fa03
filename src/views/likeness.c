#include "views/likeness.h"

#include "support/must.h"
#include "views/drift.h"
#include "views/quality.h"

/* Where a profile has the CPU time that its threads spent in the kernel. */
enum kernel_time {
    IN_KERNEL_FRAMES,
    IN_CALLERS, /* as their own time, or in frames that have no name */
    IN_ONE_ROW,
    NOWHERE
};

static bool has_sampler(const struct jl_profile *profile, const char *name)
{
    return strcmp(jl_profile_text(profile, profile->facts.sampler), name) == 0;
}

/* Only jitlens's own samplers compare their samples with the kernel's account. */
static bool has_unsampled_rows(const struct jl_profile *profile)
{
    return !profile->facts.lacks_unsampled && !has_sampler(profile, "perf.data");
}

static bool is_waiting(const struct jl_sample *sample)
{
    return sample->flags & JL_SAMPLE_WAITING;
}

static bool is_in_kernel(const struct jl_profile *profile, uint32_t stack)
{
    return jl_stack_code(profile, stack)->tier == JL_TIER_KERNEL;
}

struct kernel_frames {
    bool has_samples, are_there, have_names;
};

static struct kernel_frames find_kernel_frames(const struct jl_profile *profile, bool of_waits)
{
    struct kernel_frames found = {false};
    for (size_t i = 0; i < profile->samples.count && !found.have_names; i++) {
        const struct jl_sample *sample = &profile->samples.items[i];
        if (is_waiting(sample) != of_waits)
            continue;
        found.has_samples = true;
        if (is_in_kernel(profile, sample->stack)) {
            found.are_there = true;
            found.have_names = !(jl_stack_code(profile, sample->stack)->flags & JL_CODE_UNNAMED);
        }
    }
    return found;
}

static bool is_kernel_row(const struct jl_profile *profile, const struct jl_sample *sample)
{
    return sample->ending == JL_END_NOT_SAMPLED &&
           strcmp(jl_function_name(profile, jl_stack_code(profile, sample->stack)->function),
                  JL_UNSAMPLED_KERNEL_NAME) == 0;
}

static enum kernel_time kernel_time_of(const struct jl_profile *profile)
{
    struct kernel_frames frames = find_kernel_frames(profile, false);
    if (jl_has_traced_threads(profile))
        return IN_CALLERS;
    if (profile->facts.lacks_kernel)
        return has_unsampled_rows(profile) ? IN_ONE_ROW : NOWHERE;
    return frames.are_there && !frames.have_names ? IN_CALLERS : IN_KERNEL_FRAMES;
}

/* Each of these returns whether it changed a sample. */

static bool give_kernel_time_to_callers(struct jl_profile *profile, bool of_waits)
{
    bool has_changed = false;
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct jl_sample *sample = &profile->samples.items[i];
        while (is_waiting(sample) == of_waits && is_in_kernel(profile, sample->stack)) {
            sample->stack = profile->stacks.items[sample->stack].caller;
            has_changed = true;
        }
    }
    return has_changed;
}

static bool gather_kernel_time(struct jl_profile *profile)
{
    uint32_t mark =
        jl_profile_mark(profile, jl_ending_name(JL_END_NOT_SAMPLED), JL_UNSAMPLED_KERNEL_REASON);
    uint32_t row = jl_profile_stack(profile, 0, mark);
    JL_MUST(!profile->failed);
    bool has_changed = false;
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct jl_sample *sample = &profile->samples.items[i];
        if (!is_waiting(sample) && is_in_kernel(profile, sample->stack)) {
            sample->stack = row;
            sample->ending = JL_END_NOT_SAMPLED;
            has_changed = true;
        }
    }
    return has_changed;
}

static bool drop_kernel_time(struct jl_profile *profile)
{
    size_t count = profile->samples.count;
    profile->samples.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct jl_sample sample = profile->samples.items[i];
        if (is_waiting(&sample) ||
            !(is_in_kernel(profile, sample.stack) || is_kernel_row(profile, &sample)))
            profile->samples.items[profile->samples.count++] = sample;
    }
    return profile->samples.count < count;
}

/* Every wait is in the kernel, so a profile whose waits have no such frames could not see them. */
static bool make_waits_alike(struct jl_profile *const profiles[JL_SIDE_COUNT])
{
    struct kernel_frames before = find_kernel_frames(profiles[JL_BEFORE], true);
    struct kernel_frames after = find_kernel_frames(profiles[JL_AFTER], true);
    if (!before.has_samples || !after.has_samples ||
        (before.are_there == after.are_there && before.have_names == after.have_names))
        return false;
    give_kernel_time_to_callers(profiles[JL_BEFORE], true);
    give_kernel_time_to_callers(profiles[JL_AFTER], true);
    return true;
}

static bool lower_to(struct jl_profile *profile, enum kernel_time level)
{
    if (level == IN_CALLERS)
        return give_kernel_time_to_callers(profile, false);
    return level == IN_ONE_ROW ? gather_kernel_time(profile)
                               : level == NOWHERE && drop_kernel_time(profile);
}

bool jl_make_alike(struct jl_profile *const profiles[JL_SIDE_COUNT],
                   const char *const names[JL_SIDE_COUNT], const char **remark,
                   struct jl_error *error)
{
    static const char *const remarks[] = {
        [IN_CALLERS] = "One profile cannot name kernel frames, so in both their time goes to the "
                       "function that entered the kernel.",
        [IN_ONE_ROW] =
            "One profile could not sample the kernel, so kernel time is one row in both.",
        [NOWHERE] = "One profile has no time in the kernel, so that time is left out of both.",
    };
    enum kernel_time level =
        JL_MAX(kernel_time_of(profiles[JL_BEFORE]), kernel_time_of(profiles[JL_AFTER]));
    for (enum jl_side side = JL_BEFORE; side < JL_SIDE_COUNT; side++) {
        if (level > IN_CALLERS && jl_has_traced_threads(profiles[side]))
            return JL_FAIL(
                error,
                "cannot compare %s with %s: ptrace counts time in the kernel as a function's own, "
                "and %s could not sample that time; record both with one --sampler",
                names[JL_BEFORE], names[JL_AFTER], names[!side]);
    }
    *remark = make_waits_alike(profiles)
                  ? "One profile has no kernel frames in its waits, so they are left out of both."
                  : NULL;
    for (enum jl_side side = JL_BEFORE; side < JL_SIDE_COUNT; side++) {
        if (lower_to(profiles[side], level))
            *remark = remarks[level];
    }
    return true;
}

struct jl_unplaced_time jl_unplaced_time(const struct jl_profile *profile)
{
    struct jl_unplaced_time time = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct jl_sample *sample = &profile->samples.items[i];
        /* Where traced threads have their kernel time in callers, the other threads lack it. */
        if (sample->ending == JL_END_NOT_SAMPLED && !is_waiting(sample) &&
            (jl_has_traced_threads(profile) || !is_kernel_row(profile, sample)))
            time.not_sampled += sample->weight;
    }
    if (!has_unsampled_rows(profile))
        time.lost = profile->facts.lost * profile->facts.interval;
    return time;
}
