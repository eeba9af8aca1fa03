/* The report's tables of functions and lines. */
#include "support/must.h"
#include "views/lines.h"
#include "views/sections.h"

enum {
    TEXT_BYTES = 256,
    INTERPRETED_ROWS = 10
};

/* A function, or one tier of it. */
struct table_row {
    const struct jl_hot_function *function;
    enum jl_tier tier; /* JL_TIER_COUNT for all together */
    uint64_t self, total, rank;
};

struct table {
    struct table_row *items;
    size_t count, capacity;
};

const char *jl_describe_parts(const uint64_t *parts, unsigned count,
                              const char *(*name_of)(unsigned part), uint64_t total,
                              bool always_shares, char text[JL_PARTS_TEXT_BYTES])
{
    size_t length = 0;
    text[0] = '\0';
    for (unsigned shown = 0;;) {
        unsigned top = count;
        for (unsigned part = 0; part < count; part++) {
            if (parts[part] && !(shown >> part & 1) && (top == count || parts[part] > parts[top]))
                top = part;
        }
        if (top == count)
            return text;
        bool has_share = always_shares || parts[top] < total;
        length += (size_t)snprintf(text + length, JL_PARTS_TEXT_BYTES - length, "%s%s%s%s",
                                   shown ? ", " : "", name_of(top), has_share ? " " : "",
                                   has_share ? JL_SHARE_TEXT(parts[top], total) : "");
        shown |= 1u << top;
    }
}

static const char *name_of_tier(unsigned tier)
{
    return tier == JL_TIER_MARK ? "no frame" : jl_tier_name(tier);
}

static const char *describe_tiers(const uint64_t *by_tier, uint64_t total, bool always_shares,
                                  char text[JL_PARTS_TEXT_BYTES])
{
    return jl_describe_parts(by_tier, JL_TIER_COUNT, name_of_tier, total, always_shares, text);
}

void jl_print_series(const struct jl_terminal *out, const struct jl_hot *hot, bool is_heading)
{
    const struct jl_profile *profile = hot->profile;
    bool is_time = jl_series_is_time(profile, hot->series);
    size_t threads = 0;
    for (size_t i = 0; i < hot->track_count; i++)
        threads += !jl_is_ended_threads_row(profile, hot->tracks[i].thread);
    char tiers[JL_PARTS_TEXT_BYTES];
    char weight[64] = "";
    if (hot->weight)
        snprintf(weight, sizeof weight, " %s%s,",
                 is_time ? JL_DURATION_TEXT(hot->weight) : JL_COUNT_TEXT(hot->weight),
                 is_time ? "" : " events");
    char *title = jl_must_format("%s: %s samples,%s in %s thread%s",
                                 jl_series_name(profile, hot->series), JL_COUNT_TEXT(hot->samples),
                                 weight, JL_COUNT_TEXT(threads), threads == 1 ? "" : "s");
    if (is_heading)
        jl_print_heading(out, "== %s", title);
    else
        jl_print_heading(out, "%s", title);
    char *line =
        jl_must_format("By tier: %s", describe_tiers(hot->by_tier, hot->whole, true, tiers));
    if (!jl_is_waiting(hot) && jl_has_tiers(profile))
        jl_print_paragraph(out, 0, line);
    free(line);
    free(title);
}

static struct table rows_of(const struct jl_hot *hot, bool split_tiers)
{
    struct table table = {0};
    for (size_t i = 0; i < hot->functions.count; i++) {
        const struct jl_hot_function *function = &hot->functions.items[i];
        if (!split_tiers)
            JL_PUSH(&table,
                    (struct table_row){function, JL_TIER_COUNT, function->self, function->total});
        for (enum jl_tier tier = 0; split_tiers && tier < JL_TIER_COUNT; tier++) {
            if (function->total_by_tier[tier])
                JL_PUSH(&table, (struct table_row){function, tier, function->self_by_tier[tier],
                                                   function->total_by_tier[tier]});
        }
    }
    return table;
}

static int compare_rows(const void *left, const void *right)
{
    const struct table_row *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    if (a->function->depth != b->function->depth)
        return a->function->depth < b->function->depth ? -1 : 1;
    if (a->function != b->function)
        return a->function < b->function ? -1 : 1;
    return (int)a->tier - (int)b->tier;
}

/* Sorts by rank, and drops the rows whose rank is 0. */
static void sort_rows(struct table *table)
{
    if (table->count)
        qsort(table->items, table->count, sizeof *table->items, compare_rows);
    while (table->count && !table->items[table->count - 1].rank)
        table->count--;
}

static void print_function(const struct jl_terminal *out, const struct jl_hot *hot,
                           const char *numbers, const struct table_row *row)
{
    char place[TEXT_BYTES], mix[JL_PARTS_TEXT_BYTES];
    const char *tiers = jl_tier_name(row->tier);
    if (row->tier == JL_TIER_COUNT)
        tiers = describe_tiers(row->function->total_by_tier, row->total, false, mix);
    jl_place_after_name(hot->profile, row->function->function, place, sizeof place);
    bool is_known = jl_has_tiers(hot->profile) || !row->function->total_by_tier[JL_TIER_NATIVE];
    char *after = is_known ? jl_must_format("  (%s)%s%s", tiers, *place ? "  " : "", place)
                           : jl_must_strdup("");
    jl_print_row(out, numbers, jl_function_name(hot->profile, row->function->function), after);
    free(after);
}

static void print_rows(const struct jl_terminal *out, const struct jl_hot *hot,
                       const struct table_row *rows, size_t count)
{
    for (const struct table_row *row = rows; count--; row++) {
        const struct jl_hot_function *function = row->function;
        bool is_compiled = row->tier != JL_TIER_INTERPRETED; /* an interpreter's frames are exact */
        char numbers[TEXT_BYTES];
        snprintf(
            numbers, sizeof numbers, "%7s %7s %9s  ",
            JL_MARKED_SHARE_TEXT(row->self, hot->whole,
                                 is_compiled && row->self &&
                                     jl_is_approximate(function->approximate.self, function->self)),
            JL_MARKED_SHARE_TEXT(
                row->total, hot->whole,
                is_compiled && jl_is_approximate(function->approximate.total, function->total)),
            JL_COUNT_TEXT(jl_hot_samples(hot, row->rank)));
        print_function(out, hot, numbers, row);
    }
}

static void print_column_names(const struct jl_terminal *out)
{
    jl_print_line(out, "%7s %7s %9s  %s", "self", "total", "samples", "function");
}

void jl_print_by_self(const struct jl_terminal *out, const struct jl_hot *hot,
                      const struct jl_report_options *options)
{
    struct table table = rows_of(hot, options->split_tiers);
    for (size_t i = 0; i < table.count; i++)
        table.items[i].rank = table.items[i].self;
    sort_rows(&table);
    print_column_names(out);
    print_rows(out, hot, table.items, JL_MIN(table.count, options->limit));
    free(table.items);
}

/* Start-up code and wrappers have large totals, say little, and could fill the table. */
static bool only_passes_on(const struct jl_hot_function *function)
{
    return function->passed_on >= function->total - function->total / 10 &&
           function->self <= function->total / 50;
}

void jl_print_by_total(const struct jl_terminal *out, const struct jl_hot *hot,
                       const struct jl_report_options *options)
{
    struct table table = rows_of(hot, options->split_tiers);
    bool is_crowded = table.count > options->limit;
    for (size_t i = 0; i < table.count; i++) {
        struct table_row *row = &table.items[i];
        row->rank = is_crowded && only_passes_on(row->function) ? 0 : row->total;
    }
    sort_rows(&table);
    jl_print_heading(out, "Hottest by total%s",
                     is_crowded ? ", without those that only pass their time on to one callee"
                                : "");
    print_column_names(out);
    print_rows(out, hot, table.items, JL_MIN(table.count, options->limit));
    free(table.items);
}

static void print_ranked(const struct jl_terminal *out, const struct jl_hot *hot,
                         struct table *table, const char *title, size_t limit)
{
    sort_rows(table);
    if (table->count) {
        jl_print_heading(out, "%s, with the stubs and native code that they call", title);
        jl_print_line(out, "%15s %9s  %s", "share", "samples", "function");
    }
    for (size_t i = 0; i < JL_MIN(table->count, limit); i++) {
        const struct table_row *row = &table->items[i];
        bool is_approximate = row->rank > row->function->interpreting &&
                              jl_is_approximate(row->function->approximate.self, row->rank);
        char numbers[TEXT_BYTES];
        snprintf(numbers, sizeof numbers, "%15s %9s  ",
                 JL_MARKED_SHARE_TEXT(row->rank, hot->whole, is_approximate),
                 JL_COUNT_TEXT(jl_hot_samples(hot, row->rank)));
        print_function(out, hot, numbers, row);
    }
    free(table->items);
}

void jl_print_guests(const struct jl_terminal *out, const struct jl_hot *hot, size_t limit)
{
    struct table table = rows_of(hot, false);
    for (size_t i = 0; i < table.count; i++)
        table.items[i].rank = table.items[i].function->as_guest;
    print_ranked(out, hot, &table, "Hottest guest functions", limit);
}

void jl_print_interpreted(const struct jl_terminal *out, const struct jl_hot *hot, size_t limit)
{
    struct table table = rows_of(hot, false);
    bool repeats_guests = jl_has_guest(hot);
    for (size_t i = 0; i < table.count; i++) {
        const struct jl_hot_function *function = table.items[i].function;
        repeats_guests &= function->interpreting == function->as_guest;
        table.items[i].rank =
            function->interpreting > hot->whole / 100 ? function->interpreting : 0;
    }
    if (repeats_guests)
        table.count = 0;
    print_ranked(out, hot, &table, "Hot but interpreted", JL_MIN(limit, INTERPRETED_ROWS));
}

void jl_print_lines(const struct jl_terminal *out, const struct jl_hot *hot, size_t limit)
{
    struct jl_hot_lines lines = jl_find_hot_lines(hot);
    if (lines.count) {
        jl_print_heading(out, "Hottest lines");
        jl_print_line(out, "%15s %9s  %s", "share", "samples", "line");
    }
    for (size_t i = 0; i < JL_MIN(lines.count, limit); i++) {
        const struct jl_hot_line *line = &lines.items[i];
        char place[TEXT_BYTES];
        jl_print_line(out, "%15s %9s  %s  in %s",
                      JL_MARKED_SHARE_TEXT(line->amount, hot->whole,
                                           jl_is_approximate(line->approximate, line->amount)),
                      JL_COUNT_TEXT(jl_hot_samples(hot, line->amount)),
                      jl_line_place(hot->profile, line->file, line->line, place, sizeof place),
                      jl_function_name(hot->profile, line->function));
    }
    free(lines.items);
}
