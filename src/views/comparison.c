#include "views/comparison.h"

#include <math.h>

#include "base/text.h"
#include "support/message.h"
#include "support/must.h"
#include "views/drift.h"
#include "views/matching.h"
#include "views/quality.h"

/* A positive bias is weight that only before may be missing; a negative one, only after. */
static struct jl_margin margin_for(double bias, double drift_up, double drift_down)
{
    return (struct jl_margin){fmax(bias, 0) + drift_up, fmax(-bias, 0) + drift_down};
}

/* A count of samples has about its own size as its variance. viewer/changes.js has this test too.
 */
static struct jl_change change_of(const struct jl_series_change *series,
                                  const uint64_t amounts[JL_SIDE_COUNT], struct jl_margin margin)
{
    struct jl_change change = {{amounts[JL_BEFORE], amounts[JL_AFTER]}, .margin = margin};
    double variance = 0;
    for (enum jl_side side = JL_BEFORE; side < JL_SIDE_COUNT; side++) {
        change.weights[side] = (double)amounts[side] * series->scales[side];
        variance += JL_MAX(change.weights[side], series->periods[side]) * series->periods[side];
    }
    double growth = change.weights[JL_AFTER] - change.weights[JL_BEFORE];
    double all_before = (double)series->sides[JL_BEFORE]->whole * series->scales[JL_BEFORE];
    double noise = JL_DEVIATIONS_OF_NOISE * sqrt(variance);
    change.percent = 100 * growth / all_before;
    change.is_noise = fabs(growth) <= noise;
    change.is_unclear =
        !change.is_noise && fabs(growth) <= noise + (growth > 0 ? margin.growth : margin.fall);
    return change;
}

/* A row of unplaced time changes with the sampler's luck, which says nothing of the program. */
static bool is_unplaced(const char *name)
{
    return (jl_starts_with(name, JL_NOT_SAMPLED_PREFIX) &&
            strcmp(name, JL_UNSAMPLED_KERNEL_NAME) != 0) ||
           jl_starts_with(name, "[incomplete: ");
}

static void judge(const struct jl_series_change *series, const char *name, struct jl_change *change,
                  struct jl_margin margin)
{
    bool is_approximate = change->is_approximate;
    *change = change_of(series, change->amounts,
                        is_unplaced(name) ? (struct jl_margin){INFINITY, INFINITY} : margin);
    change->is_approximate = is_approximate;
}

/* Time can drift into a function's callees as well as out of them. */
static struct jl_margin margin_of_totals(const struct jl_series_change *series)
{
    double drift = fmax(series->drift[JL_BEFORE], series->drift[JL_AFTER]);
    return margin_for(series->total_bias, drift, drift);
}

struct jl_change jl_total_change_of(const struct jl_series_change *series, const char *name,
                                    const uint64_t amounts[JL_SIDE_COUNT])
{
    struct jl_change change = {{amounts[JL_BEFORE], amounts[JL_AFTER]}};
    judge(series, name, &change, margin_of_totals(series));
    return change;
}

/* A mark that has a row for its self on one side has its total on the other too. */
static void add_totals_of_marks(struct jl_series_change *series, struct jl_profile *names,
                                enum jl_side side)
{
    const struct jl_hot *hot = series->sides[side];
    for (size_t i = 0; i < hot->marks.count; i++) {
        const struct jl_hot_function *mark = &hot->marks.items[i];
        uint32_t row = jl_profile_string(names, jl_function_name(hot->profile, mark->function));
        if (row && row <= series->functions.count)
            series->functions.items[row - 1].total.amounts[side] += mark->total;
    }
}

static void add_up_functions(struct jl_series_change *series, const struct jl_map *old_names)
{
    struct jl_profile *names = jl_profile_create(); /* a name's string is its row plus 1 */
    JL_MUST(names);
    for (enum jl_side side = JL_BEFORE; side < JL_SIDE_COUNT; side++) {
        const struct jl_hot *hot = series->sides[side];
        for (size_t i = 0; i < hot->functions.count; i++) {
            const struct jl_hot_function *function = &hot->functions.items[i];
            const char *name = jl_function_name(hot->profile, function->function);
            uint32_t row = jl_profile_string(names, *name ? name : "[unknown]");
            JL_MUST(row);
            if (row > series->functions.count)
                JL_PUSH(&series->functions, (struct jl_function_change){name});
            struct jl_function_change *change = &series->functions.items[row - 1];
            uint32_t old_name = (uint32_t)jl_map_get(old_names, function->function);
            if (side == JL_BEFORE && old_name)
                change->old_name = jl_profile_text(hot->profile, old_name);
            change->profile = hot->profile;
            change->function = function->function;
            change->as_guest.amounts[side] += function->as_guest;
            change->as_guest.is_approximate |=
                jl_is_approximate(function->approximate.self, function->as_guest);
            change->self.amounts[side] += function->self;
            change->total.amounts[side] += function->total;
            change->self.is_approximate |=
                jl_is_approximate(function->approximate.self, function->self);
            change->total.is_approximate |=
                jl_is_approximate(function->approximate.total, function->total);
        }
    }
    for (enum jl_side side = JL_BEFORE; side < JL_SIDE_COUNT; side++)
        add_totals_of_marks(series, names, side);
    jl_profile_destroy(names);
}

/* The functions that make system calls, and the guest functions that those run for. */
struct system_callers {
    struct jl_map functions; /* as jl_find_system_callers gives them */
    struct jl_map guests;    /* by the hash of a name */
};

static uint64_t hash_of_name(const char *name)
{
    return jl_hash_bytes(name, strlen(name));
}

static void find_guest_callers(const struct jl_profile *profile, struct system_callers *callers)
{
    uint32_t *guest_frames = jl_find_guest_frames(profile);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        const struct jl_location *guest = jl_stack_location(profile, guest_frames[stack]);
        const char *name = jl_function_name(profile, jl_stack_code(profile, stack)->function);
        if (!guest_frames[stack] || !jl_is_system_caller(&callers->functions, name))
            continue;
        name = jl_function_name(profile, jl_call_at(profile, guest, guest->inline_count).function);
        JL_MUST(jl_map_put(&callers->guests, hash_of_name(name), true));
    }
    free(guest_frames);
}

/* A way to give each sample to one function. */
struct attribution {
    const struct system_callers *callers;
    bool is_by_guest;
    bool is_in_self; /* and not in as_guest */
};

static struct jl_change *own_change(struct jl_function_change *function, struct attribution how)
{
    return how.is_in_self ? &function->self : &function->as_guest;
}

static bool makes_system_calls(const char *name, struct attribution how)
{
    return how.is_by_guest ? jl_map_get(&how.callers->guests, hash_of_name(name))
                           : jl_is_system_caller(&how.callers->functions, name);
}

/* Drift can account for as much as the functions that make system calls have gained on a side. */
static double measure_drift(const struct jl_series_change *series, enum jl_side side,
                            struct attribution how)
{
    if (!jl_has_traced_threads(series->sides[side]->profile))
        return 0;
    double gained = 0, lost = 0;
    for (size_t i = 0; i < series->functions.count; i++) {
        const uint64_t *amounts = own_change(&series->functions.items[i], how)->amounts;
        double excess = (double)amounts[side] * series->scales[side] -
                        (double)amounts[!side] * series->scales[!side];
        if (makes_system_calls(series->functions.items[i].name, how))
            gained += fmax(excess, 0);
        else
            lost += fmax(-excess, 0);
    }
    /* If both drift, only their load differs, and what one function gains another must lose. */
    return jl_has_traced_threads(series->sides[!side]->profile) ? fmin(gained, lost) : gained;
}

static void judge_own_changes(struct jl_series_change *series, struct attribution how)
{
    for (enum jl_side side = JL_BEFORE; side < JL_SIDE_COUNT; side++)
        series->drift[side] = measure_drift(series, side, how);
    for (size_t i = 0; i < series->functions.count; i++) {
        struct jl_function_change *function = &series->functions.items[i];
        enum jl_side rises = makes_system_calls(function->name, how) ? JL_AFTER : JL_BEFORE;
        judge(series, function->name, own_change(function, how),
              margin_for(series->self_bias, series->drift[rises], series->drift[!rises]));
    }
}

static void judge_functions(struct jl_series_change *series, bool is_cpu, bool is_guest_only)
{
    struct system_callers callers = {0};
    const struct jl_profile *before = series->sides[JL_BEFORE]->profile,
                            *after = series->sides[JL_AFTER]->profile;
    if (is_cpu && (jl_has_traced_threads(before) || jl_has_traced_threads(after))) {
        jl_find_system_callers(before, &callers.functions);
        jl_find_system_callers(after, &callers.functions);
        find_guest_callers(before, &callers);
        find_guest_callers(after, &callers);
    }
    judge_own_changes(series, (struct attribution){&callers, .is_by_guest = true});
    judge_own_changes(series, (struct attribution){&callers, is_guest_only, .is_in_self = true});
    for (size_t i = 0; i < series->functions.count; i++) {
        struct jl_function_change *function = &series->functions.items[i];
        judge(series, function->name, &function->total, margin_of_totals(series));
    }
    jl_map_deinit(&callers.functions);
    jl_map_deinit(&callers.guests);
}

static bool is_cpu_time(const struct jl_hot *hot)
{
    return hot->series != jl_waiting_series(hot->profile) &&
           jl_series_is_time(hot->profile, hot->series);
}

/* Both are amounts, as in struct jl_hot. */
struct sampling {
    double period;  /* weighted by itself, since the heavy samples make most of the error */
    double cut_off; /* in stacks that lack callers, whose totals are short by so much */
};

static struct sampling measure_sampling(const struct jl_hot *hot)
{
    struct sampling sampling = {0};
    bool has_stops = !jl_is_waiting(hot) && jl_has_traced_threads(hot->profile);
    for (const struct jl_track *track = hot->tracks; track < hot->tracks + hot->track_count;
         track++) {
        for (size_t i = 0; i < track->length; i++) {
            const struct jl_sample *sample = track->samples[i];
            double weight = (double)jl_sample_weight(track, sample);
            /* However many samples a stop counts for, it is one look at the thread. */
            bool is_stop = has_stops && sample->ending != JL_END_NOT_SAMPLED;
            sampling.period += weight * weight / (is_stop ? 1 : sample->count) / (double)hot->whole;
            if (sample->ending != JL_END_ROOT && sample->ending != JL_END_NOT_SAMPLED)
                sampling.cut_off += weight;
        }
    }
    return sampling;
}

static void compare_series(struct jl_comparison *comparison, const struct jl_hot *before,
                           const struct jl_hot *after)
{
    struct jl_series_change series = {jl_series_name(after->profile, after->series),
                                      jl_series_is_time(after->profile, after->series),
                                      {before, after}};
    bool has_weights = before->weight && after->weight;
    series.is_time &= has_weights;
    double whole_bias = 0;
    for (enum jl_side side = JL_BEFORE; side < JL_SIDE_COUNT; side++) {
        const struct jl_hot *hot = series.sides[side],
                            *model = comparison->is_normalised ? after : hot;
        double scale = (double)(has_weights ? model->weight : model->samples) / (double)hot->whole;
        struct sampling sampling = measure_sampling(hot);
        series.scales[side] = scale;
        series.periods[side] = sampling.period * scale;

        struct jl_unplaced_time unplaced = {0};
        if (has_weights && is_cpu_time(hot))
            unplaced = comparison->unplaced[side];
        double signed_scale = side == JL_BEFORE ? scale : -scale;
        double missing = (double)unplaced.not_sampled + (double)unplaced.lost;
        series.self_bias += signed_scale * missing;
        series.total_bias += signed_scale * (missing + sampling.cut_off);
        whole_bias +=
            signed_scale * (comparison->has_only_some_stacks ? missing : (double)unplaced.lost);
    }
    series.whole =
        change_of(&series, (uint64_t[]){before->whole, after->whole}, margin_for(whole_bias, 0, 0));
    add_up_functions(&series, &comparison->old_names);
    judge_functions(&series, is_cpu_time(after), comparison->is_guest_only);
    JL_PUSH(&comparison->series, series);
}

/* Samplers have different names for CPU time. */
static const struct jl_hot *counterpart(const struct jl_hot *hot, const struct jl_hot_list *others)
{
    const char *name = jl_series_name(hot->profile, hot->series);
    const struct jl_hot *found = NULL;
    for (const struct jl_hot *other = others->items; other < others->items + others->count;
         other++) {
        if (strcmp(name, jl_series_name(other->profile, other->series)) == 0)
            return other;
        if (!found && is_cpu_time(hot) && is_cpu_time(other))
            found = other;
    }
    return found;
}

void jl_compare(struct jl_comparison *comparison, struct jl_profile *const profiles[JL_SIDE_COUNT])
{
    jl_match_functions(profiles[JL_BEFORE], profiles[JL_AFTER], &comparison->old_names);
    for (enum jl_side side = JL_BEFORE; side < JL_SIDE_COUNT; side++) {
        if (comparison->is_guest_only)
            jl_keep_guest_frames(profiles[side]);
        jl_hot_list_init(&comparison->lists[side], profiles[side]);
    }
    const struct jl_hot_list *lists = comparison->lists;
    for (size_t i = 0; i < lists[JL_AFTER].count && lists[JL_BEFORE].count; i++) {
        const struct jl_hot *after = &lists[JL_AFTER].items[i];
        const struct jl_hot *before = counterpart(after, &lists[JL_BEFORE]);
        if (before)
            compare_series(comparison, before, after);
    }
    for (enum jl_side side = JL_BEFORE; side < JL_SIDE_COUNT && comparison->series.count; side++) {
        for (size_t i = 0; i < lists[side].count; i++) {
            const struct jl_hot *hot = &lists[side].items[i];
            if (!counterpart(hot, &lists[!side]))
                jl_warn("only %s has samples of %s, so they are left out", comparison->names[side],
                        jl_series_name(hot->profile, hot->series));
        }
    }
}

void jl_comparison_deinit(struct jl_comparison *comparison)
{
    for (size_t i = 0; i < comparison->series.count; i++)
        free(comparison->series.items[i].functions.items);
    free(comparison->series.items);
    jl_map_deinit(&comparison->old_names);
    jl_hot_list_deinit(&comparison->lists[JL_BEFORE]);
    jl_hot_list_deinit(&comparison->lists[JL_AFTER]);
}

static double real_growth(const struct jl_change *change)
{
    return jl_change_is_real(change) ? change->percent : 0;
}

static bool report_growth(const char *name, const struct jl_change *change,
                          const struct jl_series_change *series, double percent)
{
    jl_say("%s grew by %.1f%% of all %s before, which is over %g%%", name, change->percent,
           series->name, percent);
    return true;
}

/* Names the function whose own code grew most, if that alone is too much: it is the best lead. */
static bool report_series(const struct jl_series_change *series, double percent)
{
    const struct jl_function_change *by_self = NULL, *by_total = NULL;
    for (size_t i = 0; i < series->functions.count; i++) {
        const struct jl_function_change *function = &series->functions.items[i];
        if (real_growth(&function->self) > (by_self ? by_self->self.percent : percent))
            by_self = function;
        if (real_growth(&function->total) > (by_total ? by_total->total.percent : percent))
            by_total = function;
    }
    if (by_self)
        return report_growth(by_self->name, &by_self->self, series, percent);
    if (real_growth(&series->whole) > percent)
        return report_growth("the whole profile", &series->whole, series, percent);
    return by_total && report_growth(by_total->name, &by_total->total, series, percent);
}

bool jl_report_regression(const struct jl_comparison *comparison, double percent)
{
    bool has_grown = false;
    for (size_t i = 0; i < comparison->series.count; i++)
        has_grown |= report_series(&comparison->series.items[i], percent);
    return has_grown;
}
