/* A comparison as a table, as JSON and as a differential flame graph. */
#include <inttypes.h>
#include <math.h>

#include "support/must.h"
#include "views/comparison.h"
#include "views/json.h"
#include "views/quality.h"
#include "views/terminal.h"

enum {
    NOISY_ROWS = 5,
    GUEST_ROWS = 10
};

static double size_of(const struct jl_change *change)
{
    return fabs(change->percent);
}

static bool is_all_noise(const struct jl_function_change *function)
{
    return function->self.is_noise && function->total.is_noise;
}

/* In the order in which they are listed. */
enum change_kind {
    REAL_IN_SELF,
    REAL_IN_TOTAL,
    UNCLEAR,
    NOISE
};

static enum change_kind kind_of(const struct jl_function_change *function)
{
    if (jl_change_is_real(&function->self))
        return REAL_IN_SELF;
    return jl_change_is_real(&function->total) ? REAL_IN_TOTAL
           : is_all_noise(function)            ? NOISE
                                               : UNCLEAR;
}

static int compare_changes(const void *left, const void *right)
{
    const struct jl_function_change *a = left, *b = right;
    if (kind_of(a) != kind_of(b))
        return kind_of(a) < kind_of(b) ? -1 : 1;
    bool by_total = kind_of(a) == REAL_IN_TOTAL;
    double a_size = size_of(by_total ? &a->total : &a->self);
    double b_size = size_of(by_total ? &b->total : &b->self);
    return a_size != b_size ? (a_size > b_size ? -1 : 1) : strcmp(a->name, b->name);
}

static void sort_changes(struct jl_series_change *series)
{
    if (series->functions.count)
        qsort(series->functions.items, series->functions.count, sizeof *series->functions.items,
              compare_changes);
}

static const char *format_weight(char *text, const struct jl_series_change *series, double weight)
{
    return (series->is_time ? jl_format_duration : jl_format_count)(text, (uint64_t)(weight + 0.5));
}

#define WEIGHT_TEXT(series, change, side) \
    format_weight(JL_SHORT_TEXT, series, (change).weights[side])

static const char *verdict(const struct jl_change *change)
{
    if (!jl_change_is_real(change))
        return change->is_noise ? "noise" : "unclear";
    return change->percent > 0 ? "slower" : "faster";
}

static const char *format_change(char *text, const struct jl_change *change)
{
    snprintf(text, sizeof JL_SHORT_TEXT, "%s%+.1f%%", change->is_approximate ? "~" : "",
             change->percent);
    return text;
}

static void print_change(const struct jl_terminal *out, const struct jl_series_change *series,
                         const struct jl_function_change *function)
{
    char numbers[256], place[256];
    snprintf(numbers, sizeof numbers, "%10s %10s %8s %-7s %8s %-7s ",
             WEIGHT_TEXT(series, function->self, JL_BEFORE),
             WEIGHT_TEXT(series, function->self, JL_AFTER),
             format_change(JL_SHORT_TEXT, &function->self), verdict(&function->self),
             format_change(JL_SHORT_TEXT, &function->total), verdict(&function->total));
    bool has_file = function->profile->functions.items[function->function].file;
    jl_function_place(function->profile, function->function, place, sizeof place);
    bool shows_place = has_file && !strstr(function->name, place);
    char *after =
        jl_must_format("%s%s%s%s%s", shows_place ? "  " : "", shows_place ? place : "",
                       function->old_name ? "  (was " : "",
                       function->old_name ? function->old_name : "", function->old_name ? ")" : "");
    jl_print_row(out, numbers, function->name, after);
    free(after);
}

static void print_column_names(const struct jl_terminal *out)
{
    jl_print_line(out, "%10s %10s %8s %6s  %8s %6s  %s", "before", "after", "self", "", "total", "",
                  "function");
}

/* As under an interpreter, whose own functions would otherwise fill the table. */
static bool host_hides_guest(const struct jl_hot *hot)
{
    return jl_has_guest(hot) && hot->in_guests < hot->under_guests;
}

static void print_guest_changes(const struct jl_terminal *out,
                                const struct jl_series_change *series, size_t limit)
{
    struct jl_series_change guests = {0};
    for (size_t i = 0; i < series->functions.count; i++) {
        struct jl_function_change function = series->functions.items[i];
        function.self = function.as_guest;
        if (!function.self.is_noise)
            JL_PUSH(&guests.functions, function);
    }
    if (!guests.functions.count)
        return;
    sort_changes(&guests);
    jl_print_heading(out, "Guest functions that changed, with the native code that they call");
    print_column_names(out);
    for (size_t i = 0; i < JL_MIN(limit, guests.functions.count); i++)
        print_change(out, series, &guests.functions.items[i]);
    jl_print_heading(out, "All functions");
    free(guests.functions.items);
}

static void print_series(const struct jl_terminal *out, struct jl_series_change *series,
                         size_t limit)
{
    sort_changes(series);
    jl_print_heading(out, "%s: %s before, %s after: %+.1f%%, %s", series->name,
                     WEIGHT_TEXT(series, series->whole, JL_BEFORE),
                     WEIGHT_TEXT(series, series->whole, JL_AFTER), series->whole.percent,
                     verdict(&series->whole));
    if (host_hides_guest(series->sides[JL_BEFORE]) || host_hides_guest(series->sides[JL_AFTER]))
        print_guest_changes(out, series, JL_MIN(limit, GUEST_ROWS));
    print_column_names(out);
    size_t noisy = 0, shown = 0;
    bool has_unclear = series->whole.is_unclear, has_approximate = false;
    for (; shown < JL_MIN(limit, series->functions.count); shown++) {
        noisy += is_all_noise(&series->functions.items[shown]);
        if (noisy > NOISY_ROWS && limit < series->functions.count)
            break;
        const struct jl_function_change *function = &series->functions.items[shown];
        print_change(out, series, function);
        has_unclear |= function->self.is_unclear || function->total.is_unclear;
        has_approximate |= function->self.is_approximate || function->total.is_approximate;
    }
    if (shown < series->functions.count)
        jl_print_line(out, "%57s(%zu more%s)", "", series->functions.count - shown,
                      is_all_noise(&series->functions.items[shown]) ? ", all within noise" : "");
    if (has_unclear)
        jl_print_paragraph(out, 0,
                           "unclear: time that one profile did not sample, or its incomplete "
                           "stacks, could account for the change.");
    if (has_unclear && series->drift[JL_BEFORE] + series->drift[JL_AFTER] > 0)
        jl_print_paragraph(out, 0,
                           "So could ptrace, whose samples drift to functions that make system "
                           "calls. The bpf and perf samplers have no such drift.");
    if (has_approximate)
        jl_print_paragraph(out, 0,
                           "~: approximate, since time can move between a compiled method and the "
                           "methods inlined into it.");
}

void jl_print_comparison(FILE *file, struct jl_comparison *comparison, size_t limit)
{
    struct jl_terminal out = jl_terminal_for(file);
    for (enum jl_side side = JL_BEFORE; side < JL_SIDE_COUNT; side++) {
        struct jl_quality quality;
        jl_quality_measure(&quality, comparison->lists[side].items[0].profile);
        jl_print_line(&out, "%-7s %s (%s samples, %s complete%s)",
                      side ? "After:" : "Before:", comparison->names[side],
                      JL_COUNT_TEXT(quality.samples),
                      JL_SHARE_TEXT(quality.complete, quality.stacks),
                      !side && comparison->is_normalised ? "; scaled to the size of after" : "");
    }
    jl_print_line(&out, "Changes are shares of the whole profile before.");
    if (comparison->remark)
        jl_print_paragraph(&out, 0, comparison->remark);
    for (size_t i = 0; i < comparison->series.count; i++)
        print_series(&out, &comparison->series.items[i], limit);
}

static void write_change(struct jl_sink *sink, const struct jl_series_change *series,
                         const char *key, const struct jl_change *change)
{
    jl_json_key(sink, key);
    jl_sink_format(sink,
                   "{\"before\": %.0f, \"after\": %.0f, \"before_samples\": %" PRIu64
                   ", \"after_samples\": %" PRIu64 ", \"percent\": %.3f, \"noise\": %s",
                   change->weights[JL_BEFORE], change->weights[JL_AFTER],
                   jl_hot_samples(series->sides[JL_BEFORE], change->amounts[JL_BEFORE]),
                   jl_hot_samples(series->sides[JL_AFTER], change->amounts[JL_AFTER]),
                   change->percent, jl_change_is_real(change) ? "false" : "true");
    jl_json_flag(sink, "unclear", change->is_unclear);
    jl_json_flag(sink, "approximate", change->is_approximate);
    jl_sink_char(sink, '}');
}

void jl_write_comparison_json(struct jl_sink *sink, struct jl_comparison *comparison, size_t limit)
{
    jl_sink_text(sink, "{\"events\": [");
    for (size_t i = 0; i < comparison->series.count; i++) {
        struct jl_series_change *series = &comparison->series.items[i];
        sort_changes(series);
        jl_json_open_row(sink, i, "name", series->name);
        jl_json_text(sink, "unit", series->is_time ? "nanoseconds" : "count");
        write_change(sink, series, "whole", &series->whole);
        jl_sink_text(sink, ", \"functions\": [");
        for (size_t row = 0; row < JL_MIN(limit, series->functions.count); row++) {
            const struct jl_function_change *function = &series->functions.items[row];
            jl_json_open_row(sink, row, "name", function->name);
            const struct jl_function *place =
                &function->profile->functions.items[function->function];
            jl_json_text(sink, "before_name", function->old_name ? function->old_name : "");
            jl_json_text(sink, "file", jl_profile_text(function->profile, place->file));
            jl_json_line(sink, place->line);
            write_change(sink, series, "self", &function->self);
            write_change(sink, series, "total", &function->total);
            jl_sink_char(sink, '}');
        }
        jl_sink_text(sink, "]}");
    }
    jl_sink_char(sink, ']');
    jl_json_text(sink, "remark", comparison->remark ? comparison->remark : "");
    jl_sink_text(sink, "}\n");
}

static const struct jl_legend_entry change_legend[] = {
    {"#ff7878", "slower"},
    {"#78aaff", "faster"},
    {"#e2e2e2", "within noise, or unclear; a frame's width is before plus after"},
    {NULL, NULL},
};

static void paint_by_change(const struct jl_flame *flame, uint32_t node, struct jl_flame_look *look)
{
    const struct jl_series_change *series = flame->context;
    const struct jl_node *frame = &flame->tree.nodes.items[node];
    struct jl_change change =
        frame->depth == 0
            ? series->whole
            : jl_total_change_of(series, jl_profile_text(flame->names, (uint32_t)frame->key),
                                 flame->frames.items[node].weights);
    double before = change.weights[JL_BEFORE], after = change.weights[JL_AFTER];
    double strength = sqrt(fabs(after - before) / JL_MAX(before, after));
    unsigned pale = (unsigned)(225 - 105 * strength) & 0xff, middle = (pale + 220) / 2 & 0xff;
    if (!jl_change_is_real(&change))
        snprintf(look->colour, sizeof look->colour, "#e2e2e2");
    else if (after > before)
        snprintf(look->colour, sizeof look->colour, "#ff%02x%02x", pale, pale);
    else
        snprintf(look->colour, sizeof look->colour, "#%02x%02xff", pale, middle);
    snprintf(look->details, sizeof look->details, "%s before, %s after, %+.1f%% of the whole, %s",
             WEIGHT_TEXT(series, change, JL_BEFORE), WEIGHT_TEXT(series, change, JL_AFTER),
             change.percent, verdict(&change));
}

/* Threads are merged, since their names and number change from run to run. */
static void add_side(struct jl_flame *flame, const struct jl_series_change *series,
                     enum jl_side side)
{
    const double width_of_all = 1e12;
    const struct jl_hot *hot = series->sides[side];
    struct jl_call_tree calls;
    JL_MUST(jl_call_tree_init(&calls, hot->profile, 0));
    uint32_t top = jl_tree_child(&calls.tree, 0, 0);
    for (size_t i = 0; i < hot->track_count; i++)
        jl_call_tree_add(&calls, top, &hot->tracks[i]);
    JL_MUST(!calls.tree.failed);
    jl_tree_sum(&calls.tree);
    double both = series->whole.weights[JL_BEFORE] + series->whole.weights[JL_AFTER];
    jl_flame_add(flame, &calls, side, width_of_all * series->scales[side] / both, false);
    jl_call_tree_deinit(&calls);
}

void jl_write_comparison_svg(struct jl_sink *sink, const struct jl_comparison *comparison)
{
    size_t count = comparison->series.count;
    struct jl_flame *flames = jl_must_alloc(count, sizeof *flames);
    for (size_t i = 0; i < count; i++) {
        const struct jl_series_change *series = &comparison->series.items[i];
        jl_flame_init(&flames[i]);
        flames[i].title = jl_must_format("%s: %+.1f%%, %s", series->name, series->whole.percent,
                                         verdict(&series->whole));
        flames[i].paint = paint_by_change;
        flames[i].context = series;
        add_side(&flames[i], series, JL_BEFORE);
        add_side(&flames[i], series, JL_AFTER);
    }
    char *title = jl_must_format("From %s to %s%s%s", comparison->names[JL_BEFORE],
                                 comparison->names[JL_AFTER], comparison->remark ? ". " : "",
                                 comparison->remark ? comparison->remark : "");
    jl_write_flames(sink, title, change_legend, flames, count);
    for (size_t i = 0; i < count; i++)
        jl_flame_deinit(&flames[i]);
    free(title);
    free(flames);
}
