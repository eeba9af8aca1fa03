#include "views/report.h"

#include "cli/commands.h"
#include "cli/load.h"
#include "cli/output.h"

enum {
    DEFAULT_ROWS = 20
};

static const struct jl_option report_options[] = {
    {"json", 0, NULL, "write JSON, for programs"},
    JL_GUEST_OPTION,
    {"limit", 'n', "ROWS", "rows in each table (20; in JSON, all)"},
    {"min-percent", 0, "PERCENT", "the smallest call to show in the tree"},
    {"inverted", 0, NULL, "make the tree go from hot functions to their callers"},
    {"split-tiers", 0, NULL, "show each tier of a function apart"},
    {0},
};

static int write_json(const struct jl_arguments *arguments, const struct jl_report *report,
                      size_t limit)
{
    struct jl_output output;
    int status = jl_output_open(&output, arguments);
    if (status != JL_EXIT_OK)
        return status;
    jl_write_json_report(&output.sink, report, limit);
    return jl_output_close(&output);
}

static int run_report(const struct jl_arguments *arguments)
{
    bool is_json = jl_option_text(arguments, "json");
    uint64_t limit = is_json ? UINT32_MAX : DEFAULT_ROWS;
    struct jl_report_options options = {
        .min_percent = -1,
        .split_tiers = jl_option_text(arguments, "split-tiers"),
        .is_guest_only = jl_option_text(arguments, "guest"),
        .is_inverted = jl_option_text(arguments, "inverted"),
    };
    if (!jl_option_integer(arguments, "limit", 0, UINT32_MAX, &limit) ||
        !jl_option_number(arguments, "min-percent", 0, 100, &options.min_percent))
        return JL_EXIT_USAGE;
    options.limit = (size_t)limit;
    struct jl_profile *profile;
    int status = jl_load_profile(arguments, 0, &profile);
    if (status != JL_EXIT_OK)
        return status;
    struct jl_report report;
    jl_report_init(&report, profile, options.is_guest_only);
    if (is_json)
        status = write_json(arguments, &report, options.limit);
    else
        jl_print_report(stdout, &report, &options);
    jl_report_deinit(&report);
    jl_profile_destroy(profile);
    return status;
}

const struct jl_command jl_report_command = {
    .name = "report",
    .synopsis = "[FILE] [--guest] [--json]",
    .summary = "Show the hottest functions and lines, the call tree and the profile's quality",
    .options = {report_options, jl_filter_options},
    .most_operands = 1,
    .run = run_report,
};
