#include <limits.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/load.h"
#include "cli/output.h"
#include "support/must.h"
#include "views/comparison.h"

enum {
    DEFAULT_ROWS = 30,
    EXIT_REGRESSION = 3
};

static const struct jl_option diff_options[] = {
    {"format", 'f', "FORMAT", "table, json, or svg for a flame graph (by default, as OUT ends)"},
    {"json", 0, NULL, "the same as --format json"},
    {"output", 'o', "OUT", "write to this file, not to standard output"},
    {"fail-over", 0, "PERCENT", "exit with 3 if anything grew by more than this share of BEFORE"},
    JL_GUEST_OPTION,
    {"normalise", 0, NULL, "scale BEFORE to the size of AFTER, to compare shares"},
    {"limit", 'n', "ROWS", "functions to list (30; in JSON, all)"},
    {0},
};

struct diff_request {
    const char *format;
    uint64_t limit;
    double fail_over; /* negative if not asked for */
    struct jl_filter filter;
};

static const char *format_of(const struct jl_arguments *arguments)
{
    const char *format = jl_option_text(arguments, "format");
    const char *path = jl_option_text(arguments, "output");
    if (format)
        return format;
    if (jl_option_text(arguments, "json") || (path && jl_ends_with(path, ".json")))
        return "json";
    return path && jl_ends_with(path, ".svg") ? "svg" : "table";
}

static void write_table(struct jl_output *output, struct jl_comparison *comparison, size_t limit)
{
    if (!output->path) {
        jl_print_comparison(stdout, comparison, limit);
        fflush(stdout);
        return;
    }
    char *text;
    size_t length;
    FILE *memory = open_memstream(&text, &length);
    JL_MUST(memory);
    jl_print_comparison(memory, comparison, limit);
    JL_MUST(fclose(memory) == 0);
    jl_sink_bytes(&output->sink, text, length);
    free(text);
}

static int explain_mismatch(const struct jl_arguments *arguments,
                            const struct jl_comparison *comparison)
{
    const struct jl_hot_list *lists = comparison->lists;
    if (!lists[JL_BEFORE].count || !lists[JL_AFTER].count) {
        jl_say("nothing to compare: %s has no sample%s",
               comparison->names[lists[JL_BEFORE].count > 0], jl_filter_remark(arguments, NULL));
        return JL_EXIT_FAILURE;
    }
    const struct jl_hot *before = lists[JL_BEFORE].items, *after = lists[JL_AFTER].items;
    jl_say("cannot compare %s in %s with %s in %s", jl_series_name(before->profile, before->series),
           comparison->names[JL_BEFORE], jl_series_name(after->profile, after->series),
           comparison->names[JL_AFTER]);
    return JL_EXIT_FAILURE;
}

static int show(const struct jl_arguments *arguments, const struct diff_request *request,
                struct jl_comparison *comparison)
{
    if (!comparison->series.count)
        return explain_mismatch(arguments, comparison);
    struct jl_output output;
    int status = jl_output_open(&output, arguments);
    if (status != JL_EXIT_OK)
        return status;
    if (strcmp(request->format, "svg") == 0)
        jl_write_comparison_svg(&output.sink, comparison);
    else if (strcmp(request->format, "json") == 0)
        jl_write_comparison_json(&output.sink, comparison, (size_t)request->limit);
    else
        write_table(&output, comparison, (size_t)request->limit);
    status = jl_output_close(&output);
    if (request->fail_over >= 0 && jl_report_regression(comparison, request->fail_over))
        return status == JL_EXIT_OK ? EXIT_REGRESSION : status;
    return status;
}

static int compare(const struct jl_arguments *arguments, const struct diff_request *request,
                   struct jl_profile *const profiles[JL_SIDE_COUNT])
{
    char names[JL_SIDE_COUNT][PATH_MAX];
    for (enum jl_side side = JL_BEFORE; side < JL_SIDE_COUNT; side++) {
        const char *path = jl_profile_path(arguments, side);
        jl_text_clean_copy(names[side], sizeof names[side], path, strlen(path));
    }
    struct jl_comparison comparison = {{names[JL_BEFORE], names[JL_AFTER]},
                                       .is_normalised = jl_option_text(arguments, "normalise"),
                                       .is_guest_only = jl_option_text(arguments, "guest")};
    struct jl_error error;
    if (!jl_make_alike(profiles, comparison.names, &comparison.remark, &error))
        return jl_report_failure(&error);
    for (enum jl_side side = JL_BEFORE; side < JL_SIDE_COUNT; side++) {
        /* Unplaced time is in no function, so it is measured before the filter on those. */
        struct jl_filter of_tasks = request->filter;
        of_tasks.functions = (struct jl_words){0};
        jl_filter_apply(&of_tasks, profiles[side]);
        comparison.unplaced[side] = jl_unplaced_time(profiles[side]);
        jl_filter_apply(&(struct jl_filter){.functions = request->filter.functions},
                        profiles[side]);
    }
    comparison.has_only_some_stacks = request->filter.functions.count > 0;
    jl_compare(&comparison, profiles);
    int status = show(arguments, request, &comparison);
    jl_comparison_deinit(&comparison);
    return status;
}

static int run_diff(const struct jl_arguments *arguments)
{
    struct diff_request request = {format_of(arguments), .fail_over = -1};
    bool is_json = strcmp(request.format, "json") == 0;
    if (!is_json && strcmp(request.format, "table") != 0 && strcmp(request.format, "svg") != 0)
        return jl_usage_error(arguments, "--format takes table, json or svg, not '%s'",
                              request.format);
    request.limit = is_json ? UINT32_MAX : DEFAULT_ROWS;
    if (!jl_option_integer(arguments, "limit", 0, UINT32_MAX, &request.limit) ||
        !jl_option_number(arguments, "fail-over", 0, 1e6, &request.fail_over) ||
        !jl_parse_filter(arguments, &request.filter))
        return JL_EXIT_USAGE;
    struct jl_profile *profiles[JL_SIDE_COUNT] = {NULL};
    int status = jl_load_whole_profile(arguments, JL_BEFORE, &profiles[JL_BEFORE]);
    if (status == JL_EXIT_OK)
        status = jl_load_whole_profile(arguments, JL_AFTER, &profiles[JL_AFTER]);
    if (status == JL_EXIT_OK)
        status = compare(arguments, &request, profiles);
    jl_filter_deinit(&request.filter);
    jl_profile_destroy(profiles[JL_BEFORE]);
    jl_profile_destroy(profiles[JL_AFTER]);
    return status;
}

const struct jl_command jl_diff_command = {
    .name = "diff",
    .synopsis = "BEFORE AFTER [--guest] [--fail-over PERCENT]",
    .summary = "Show what got slower and faster between two profiles",
    .options = {diff_options, jl_filter_options},
    .fewest_operands = 2,
    .most_operands = 2,
    .run = run_diff,
};
