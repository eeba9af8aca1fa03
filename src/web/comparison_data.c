#include "web/comparison_data.h"

#include <float.h>
#include <math.h>

#include "support/must.h"
#include "views/extract.h"
#include "views/json.h"
#include "views/quality.h"

struct both_sides {
    const struct jl_comparison *comparison;
    struct jl_profile *profile;
    struct jl_map functions_by_name;
};

static const struct jl_profile *profile_of(const struct both_sides *both, enum jl_side side)
{
    return both->comparison->lists[side].items[0].profile;
}

static bool is_waiting(const struct jl_series_change *series)
{
    return series->sides[JL_AFTER]->series == jl_waiting_series(series->sides[JL_AFTER]->profile);
}

static void add_samples(struct jl_profile *to, const struct jl_hot *hot, const uint32_t *stacks,
                        uint32_t thread, uint16_t event)
{
    for (const struct jl_track *track = hot->tracks; track < hot->tracks + hot->track_count;
         track++) {
        for (size_t i = 0; i < track->length; i++) {
            struct jl_sample sample = *track->samples[i];
            sample.weight = jl_sample_weight(track, &sample);
            sample.time = 0;
            sample.thread = thread;
            sample.stack = stacks[sample.stack];
            sample.event = event;
            jl_profile_add_sample(to, sample);
        }
    }
}

static void add_side(struct both_sides *both, enum jl_side side)
{
    const struct jl_profile *from = profile_of(both, side);
    uint32_t *stacks = jl_merge_stacks(from, both->profile, &both->functions_by_name);
    for (size_t i = 0; i < both->comparison->series.count; i++)
        add_samples(both->profile, both->comparison->series.items[i].sides[side], stacks, side + 1,
                    (uint16_t)(i + 1));
    free(stacks);
    both->profile->facts.lost += from->facts.lost;
    both->profile->facts.is_finished &= from->facts.is_finished;
}

static void fill_profile(struct both_sides *both)
{
    const struct jl_comparison *comparison = both->comparison;
    const struct jl_profile *after = profile_of(both, JL_AFTER);
    struct jl_profile *to = both->profile;
    char *title =
        jl_must_format("%s \u2192 %s", comparison->names[JL_BEFORE], comparison->names[JL_AFTER]);
    to->facts = (struct jl_profile_facts){
        jl_profile_string(to, title),
        jl_profile_string(to, jl_profile_text(after, after->facts.sampler)), after->facts.arch,
        .is_finished = true};
    free(title);
    to->filter = jl_profile_string(to, jl_profile_text(after, after->filter));
    if (comparison->remark)
        jl_profile_note(to, comparison->remark);
    for (size_t i = 0; i < comparison->series.count; i++) {
        const struct jl_series_change *series = &comparison->series.items[i];
        jl_profile_add_event(to, series->name, series->is_time ? "nanoseconds" : "count");
    }
    for (enum jl_side side = JL_BEFORE; side < JL_SIDE_COUNT; side++) {
        uint32_t process = jl_profile_add_process(to, (struct jl_profile_process){side + 1});
        jl_profile_add_thread(to, (struct jl_profile_thread){process, side + 1});
    }
    /* The first to name a function gives it its file and line. */
    add_side(both, JL_AFTER);
    add_side(both, JL_BEFORE);
}

static uint32_t row_of(struct both_sides *both, const struct jl_function_change *function)
{
    return (uint32_t)jl_map_get(&both->functions_by_name,
                                jl_profile_string(both->profile, function->name));
}

static void write_pair(struct jl_sink *sink, const char *key, double first, double second)
{
    jl_sink_format(sink, "\"%s\": [%.17g, %.17g]", key, fmin(first, DBL_MAX),
                   fmin(second, DBL_MAX));
}

static void write_margin(struct jl_sink *sink, const char *key, const struct jl_change *change)
{
    write_pair(sink, key, change->margin.growth, change->margin.fall);
}

static void write_series(struct both_sides *both, const struct jl_series_change *series,
                         struct jl_sink *sink)
{
    jl_sink_format(sink, "{\"deviations\": %d, \"allBefore\": %.17g, ", JL_DEVIATIONS_OF_NOISE,
                   series->whole.weights[JL_BEFORE]);
    write_pair(sink, "scales", series->scales[JL_BEFORE], series->scales[JL_AFTER]);
    jl_sink_char(sink, ',');
    write_pair(sink, "periods", series->periods[JL_BEFORE], series->periods[JL_AFTER]);
    jl_sink_char(sink, ',');
    write_margin(sink, "wholeMargin", &series->whole);
    jl_sink_text(sink, ", \"functions\": {");
    for (size_t i = 0; i < series->functions.count; i++) {
        const struct jl_function_change *function = &series->functions.items[i];
        jl_sink_format(sink, "%s\"%u\": {", i ? "," : "", row_of(both, function));
        write_margin(sink, "self", &function->self);
        jl_sink_char(sink, ',');
        write_margin(sink, "total", &function->total);
        if (function->old_name)
            jl_json_text(sink, "oldName", function->old_name);
        jl_sink_char(sink, '}');
    }
    jl_sink_text(sink, "}}");
}

static void write_side(const struct both_sides *both, enum jl_side side, struct jl_sink *sink)
{
    struct jl_quality quality;
    jl_quality_measure(&quality, profile_of(both, side));
    jl_json_open_row(sink, side, "name", both->comparison->names[side]);
    jl_json_number(sink, "samples", quality.samples);
    jl_json_number(sink, "complete", quality.complete);
    jl_json_number(sink, "stacks", quality.stacks);
    jl_sink_char(sink, '}');
}

struct jl_profile *jl_write_comparison_data(const struct jl_comparison *comparison,
                                            struct jl_sink *sink)
{
    struct both_sides both = {comparison, jl_profile_create()};
    JL_MUST(both.profile);
    fill_profile(&both);
    jl_sink_text(sink, "{\"sides\": [");
    for (enum jl_side side = JL_BEFORE; side < JL_SIDE_COUNT; side++)
        write_side(&both, side, sink);
    jl_sink_char(sink, ']');
    jl_json_flag(sink, "isNormalised", comparison->is_normalised);
    jl_sink_text(sink, ", \"series\": {");
    for (size_t i = 0; i < comparison->series.count; i++) {
        const struct jl_series_change *series = &comparison->series.items[i];
        jl_sink_text(sink, i ? "," : "");
        if (is_waiting(series))
            jl_sink_text(sink, "\"waiting\": ");
        else
            jl_sink_format(sink, "\"%zu\": ", i + 1);
        write_series(&both, series, sink);
    }
    jl_sink_text(sink, "}}");
    jl_map_deinit(&both.functions_by_name);
    JL_MUST(!both.profile->failed);
    return both.profile;
}
