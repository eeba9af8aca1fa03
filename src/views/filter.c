#include "views/filter.h"

#include <stdio.h>
#include <string.h>

#include "profile/calls.h"
#include "support/must.h"

static bool passes(const struct jl_words *words, const char *name, const uint32_t *id)
{
    char number[16] = "";
    if (id)
        snprintf(number, sizeof number, "%u", (unsigned)*id);
    for (size_t i = 0; i < words->count; i++) {
        if (strcmp(words->items[i], name) == 0 || (id && strcmp(words->items[i], number) == 0))
            return true;
    }
    return words->count == 0;
}

static bool *choose_threads(const struct jl_filter *filter, const struct jl_profile *profile)
{
    bool *is_chosen = jl_must_alloc(profile->threads.count, sizeof *is_chosen);
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct jl_profile_thread *thread = &profile->threads.items[i];
        const struct jl_profile_process *process = &profile->processes.items[thread->process];
        is_chosen[i] =
            passes(&filter->threads, jl_profile_text(profile, thread->name), &thread->tid) &&
            passes(&filter->processes, jl_profile_text(profile, process->name), &process->pid);
    }
    return is_chosen;
}

static bool *sampled_functions(const struct jl_profile *profile)
{
    bool *is_sampled = jl_must_alloc(profile->functions.count, sizeof *is_sampled);
    bool *is_used = jl_used_stacks(profile);
    JL_MUST(is_used);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        const struct jl_location *location = jl_stack_location(profile, stack);
        for (uint32_t level = 0; is_used[stack] && level <= location->inline_count; level++)
            is_sampled[jl_call_at(profile, location, level).function] = true;
    }
    free(is_used);
    return is_sampled;
}

size_t jl_find_functions(const struct jl_profile *profile, const char *name, bool *is_found)
{
    bool *is_sampled = sampled_functions(profile);
    size_t found = 0;
    for (int is_loose = 0; is_loose <= 1 && !found; is_loose++) {
        for (uint32_t function = 1; function < profile->functions.count; function++) {
            const char *own = jl_function_name(profile, function);
            if (is_sampled[function] && (is_loose ? !!strstr(own, name) : !strcmp(own, name))) {
                is_found[function] = true;
                found++;
            }
        }
    }
    free(is_sampled);
    return found;
}

static bool *choose_stacks(const struct jl_words *names, const struct jl_profile *profile)
{
    bool *is_wanted = jl_must_alloc(profile->functions.count, sizeof *is_wanted);
    for (size_t i = 0; i < names->count; i++)
        jl_find_functions(profile, names->items[i], is_wanted);
    bool *is_chosen = jl_must_alloc(profile->stacks.count, sizeof *is_chosen);
    is_chosen[0] = names->count == 0;
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        const struct jl_location *location = jl_stack_location(profile, stack);
        is_chosen[stack] = is_chosen[profile->stacks.items[stack].caller];
        for (uint32_t level = 0; !is_chosen[stack] && level <= location->inline_count; level++)
            is_chosen[stack] = is_wanted[jl_call_at(profile, location, level).function];
    }
    free(is_wanted);
    return is_chosen;
}

/* How many of the samples that a wait stands for come before a time. They are evenly spaced. */
static uint32_t count_before(const struct jl_sample *wait, uint64_t time)
{
    if (time <= wait->time)
        return 0;
    if (time - wait->time >= wait->weight)
        return wait->count;
    double exact = (double)(time - wait->time) * wait->count / (double)wait->weight;
    uint32_t whole = (uint32_t)exact;
    return whole + (whole < exact && whole < wait->count);
}

static bool cut_to_range(struct jl_sample *sample, uint64_t from, uint64_t to)
{
    if (!(sample->flags & JL_SAMPLE_WAITING) || sample->count <= 1)
        return sample->time >= from && sample->time < to;
    uint64_t end = JL_MIN(sample->time + sample->weight, to);
    sample->count = count_before(sample, to) - count_before(sample, from);
    sample->time = JL_MAX(sample->time, from);
    sample->weight = end - sample->time;
    return sample->count > 0;
}

void jl_filter_apply(const struct jl_filter *filter, struct jl_profile *profile)
{
    bool *has_thread = choose_threads(filter, profile);
    bool *has_stack = choose_stacks(&filter->functions, profile);
    uint64_t to = filter->to ? filter->to : UINT64_MAX;
    size_t kept = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct jl_sample sample = profile->samples.items[i];
        const char *event = jl_series_name(profile, jl_series_of(profile, &sample));
        if (has_thread[sample.thread] && has_stack[sample.stack] &&
            passes(&filter->events, event, NULL) && cut_to_range(&sample, filter->from, to))
            profile->samples.items[kept++] = sample;
    }
    profile->samples.count = kept;
    kept = 0;
    for (size_t i = 0; i < profile->markers.count; i++) {
        struct jl_marker marker = profile->markers.items[i];
        if (has_thread[marker.thread] && marker.time + marker.duration >= filter->from &&
            marker.time < to)
            profile->markers.items[kept++] = marker;
    }
    profile->markers.count = kept;
    free(has_stack);
    free(has_thread);
}
