#include "base/text.h"
#include "cli/commands.h"
#include "cli/load.h"
#include "cli/load_pair.h"
#include "cli/output.h"
#include "support/must.h"
#include "web/page.h"

enum {
    DEFAULT_ROWS = 30,
    EXIT_REGRESSION = 3
};

static const struct jl_option diff_options[] = {
    {"format", 'f', "FORMAT", "table, json, svg or html (by default, as OUT ends)"},
    {"json", 0, NULL, "the same as --format json"},
    {"output", 'o', "OUT", "write to this file, not to standard output"},
    {"fail-over", 0, "PERCENT", "exit with 3 if anything grew by more than this share of BEFORE"},
    JL_GUEST_OPTION,
    JL_NORMALISE_OPTION,
    {"limit", 'n', "ROWS", "functions to list (30; in JSON, all)"},
    {0},
};

struct diff_request {
    const char *format;
    uint64_t limit;
    double fail_over; /* negative if not asked for */
};

static const char *format_of(const struct jl_arguments *arguments)
{
    const char *format = jl_option_text(arguments, "format");
    const char *path = jl_option_text(arguments, "output");
    if (format)
        return format;
    if (jl_option_text(arguments, "json") || (path && jl_ends_with(path, ".json")))
        return "json";
    if (path && jl_ends_with(path, ".html"))
        return "html";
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

static int show(const struct jl_arguments *arguments, const struct diff_request *request,
                struct jl_comparison *comparison)
{
    struct jl_output output;
    int status = jl_output_open(&output, arguments);
    if (status != JL_EXIT_OK)
        return status;
    if (strcmp(request->format, "svg") == 0)
        jl_write_comparison_svg(&output.sink, comparison);
    else if (strcmp(request->format, "html") == 0)
        jl_write_comparison_page(&output.sink, comparison);
    else if (strcmp(request->format, "json") == 0)
        jl_write_comparison_json(&output.sink, comparison, (size_t)request->limit);
    else
        write_table(&output, comparison, (size_t)request->limit);
    status = jl_output_close(&output);
    if (request->fail_over >= 0 && jl_report_regression(comparison, request->fail_over))
        return status == JL_EXIT_OK ? EXIT_REGRESSION : status;
    return status;
}

static int run_diff(const struct jl_arguments *arguments)
{
    struct diff_request request = {format_of(arguments), .fail_over = -1};
    bool is_json = strcmp(request.format, "json") == 0;
    if (!is_json && strcmp(request.format, "table") != 0 && strcmp(request.format, "svg") != 0 &&
        strcmp(request.format, "html") != 0)
        return jl_usage_error(arguments, "--format takes table, json, svg or html, not '%s'",
                              request.format);
    request.limit = is_json ? UINT32_MAX : DEFAULT_ROWS;
    if (!jl_option_integer(arguments, "limit", 0, UINT32_MAX, &request.limit) ||
        !jl_option_number(arguments, "fail-over", 0, 1e6, &request.fail_over))
        return JL_EXIT_USAGE;
    struct jl_profile_pair pair;
    int status = jl_load_pair(arguments, &pair);
    if (status == JL_EXIT_OK)
        status = show(arguments, &request, &pair.comparison);
    jl_profile_pair_deinit(&pair);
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
