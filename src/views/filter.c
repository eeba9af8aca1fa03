#include "views/filter.h"

#include <stdio.h>
#include <string.h>

#include "profile/calls.h"
#include "support/must.h"
#include "views/waits.h"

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

bool *jl_sampled_functions(const struct jl_profile *profile)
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
    bool *is_sampled = jl_sampled_functions(profile);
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

/* For each thread row, one that still has samples: itself, or else one of its process, or else 0.
 */
static uint32_t *find_sampled_threads(const struct jl_profile *profile)
{
    struct jl_lineage lineage;
    JL_MUST(jl_lineage_init(&lineage, profile));
    const struct jl_profile_thread *threads = profile->threads.items;
    uint32_t *of_thread = jl_must_alloc(profile->threads.count, sizeof *of_thread);
    uint32_t *of_process = jl_must_alloc(profile->processes.count, sizeof *of_process);
    for (size_t i = profile->samples.count; i-- > 0;) {
        uint32_t row = profile->samples.items[i].thread;
        of_thread[row] = of_process[lineage.processes[threads[row].process]] = row;
    }
    for (size_t row = 0; row < profile->threads.count; row++) {
        if (!of_thread[row])
            of_thread[row] = of_process[lineage.processes[threads[row].process]];
    }
    free(of_process);
    jl_lineage_deinit(&lineage);
    return of_thread;
}

/* A compilation belongs to a process, so it can move from a thread that is left out to another. */
static void keep_markers_of_samples(struct jl_profile *profile)
{
    bool *is_sampled = jl_sampled_functions(profile);
    uint32_t *sampled_threads = find_sampled_threads(profile);
    size_t kept = 0;
    for (size_t i = 0; i < profile->markers.count; i++) {
        struct jl_marker marker = profile->markers.items[i];
        uint32_t thread = sampled_threads[marker.thread];
        bool stays = marker.code ? thread && is_sampled[profile->codes.items[marker.code].function]
                                 : thread == marker.thread;
        marker.thread = thread;
        if (stays)
            profile->markers.items[kept++] = marker;
    }
    profile->markers.count = kept;
    free(sampled_threads);
    free(is_sampled);
}

static bool has_wait_kind(unsigned kinds, struct jl_wait_classifier *classifier,
                          const struct jl_sample *sample)
{
    return !kinds || (sample->flags & JL_SAMPLE_WAITING &&
                      kinds >> jl_classify_wait(classifier, sample->stack).kind & 1);
}

void jl_filter_deinit(struct jl_filter *filter)
{
    free(filter->processes.items);
    free(filter->threads.items);
    free(filter->events.items);
    free(filter->functions.items);
}

void jl_filter_apply(const struct jl_filter *filter, struct jl_profile *profile)
{
    bool *has_thread = choose_threads(filter, profile);
    bool *has_stack = choose_stacks(&filter->functions, profile);
    struct jl_wait_classifier *classifier = jl_wait_classifier_create(profile);
    uint64_t to = filter->to ? filter->to : UINT64_MAX;
    size_t kept = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct jl_sample sample = profile->samples.items[i];
        const char *event = jl_series_name(profile, jl_series_of(profile, &sample));
        if (has_thread[sample.thread] && has_stack[sample.stack] &&
            passes(&filter->events, event, NULL) &&
            has_wait_kind(filter->wait_kinds, classifier, &sample) &&
            cut_to_range(&sample, filter->from, to))
            profile->samples.items[kept++] = sample;
    }
    profile->samples.count = kept;
    jl_wait_classifier_destroy(classifier);
    if (filter->threads.count || filter->events.count || filter->functions.count ||
        filter->wait_kinds)
        keep_markers_of_samples(profile);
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
