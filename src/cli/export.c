#include <unistd.h>

#include "cli/commands.h"
#include "cli/load.h"
#include "cli/output.h"
#include "views/formats.h"
#include "web/page.h"

#define FORMAT_NAMES "folded, firefox, pprof, otlp, speedscope, svg or html"

struct format {
    const char *name;
    jl_exporter *write;
    const char *options; /* those that it heeds */
    bool is_binary;
};

static const struct format formats[] = {
    {"folded", jl_export_folded, "split-tiers thread-ids weights"},
    {"firefox", jl_export_firefox, "weights source-dir"},
    {"pprof", jl_export_pprof, "split-tiers", .is_binary = true},
    {"otlp", jl_export_otlp, "split-tiers", .is_binary = true},
    {"speedscope", jl_export_speedscope, "split-tiers weights"},
    {"svg", jl_export_svg, "split-tiers thread-ids weights"},
    {"html", jl_export_html, "source-dir"},
};

static const struct jl_option export_options[] = {
    {"format", 'f', "FORMAT", FORMAT_NAMES},
    {"output", 'o', "OUT", "write to this file, not to standard output"},
    JL_GUEST_OPTION,
    {"split-tiers", 0, NULL, "give each tier of a function a frame of its own"},
    {"thread-ids", 0, NULL, "keep threads of one name apart"},
    {"weights", 0, NULL, "count nanoseconds or events, not samples"},
    {"source-dir", 0, "DIR", "include the source files in this folder (firefox, html)"},
    JL_TRUST_SOURCES_OPTION,
    {0},
};

static const struct format *find_format(const char *name)
{
    for (size_t i = 0; i < JL_COUNT_OF(formats); i++) {
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    }
    return NULL;
}

static void warn_of_unheeded_options(const struct jl_arguments *arguments,
                                     const struct format *format)
{
    static const char *const options[] = {"split-tiers", "thread-ids", "weights", "source-dir"};
    for (size_t i = 0; i < JL_COUNT_OF(options); i++) {
        if (jl_option_text(arguments, options[i]) && !strstr(format->options, options[i]))
            jl_warn("--%s has no effect with --format %s", options[i], format->name);
    }
}

static const char *source_text(void *sources, uint32_t file, size_t *length)
{
    struct jl_source_file source = jl_sources_read(sources, file);
    *length = source.length;
    return source.text;
}

static int export_profile(const struct jl_arguments *arguments, const struct format *format,
                          const struct jl_profile *profile)
{
    struct jl_export_options options = {
        .split_tiers = jl_option_text(arguments, "split-tiers"),
        .by_weight = jl_option_text(arguments, "weights"),
        .with_thread_ids = jl_option_text(arguments, "thread-ids"),
        .source_text = jl_option_text(arguments, "source-dir") ? source_text : NULL,
        .context = jl_load_sources(arguments, profile, JL_FOR_SHARING),
    };
    struct jl_output output;
    int status = options.context ? jl_output_open(&output, arguments) : JL_EXIT_FAILURE;
    if (status == JL_EXIT_OK) {
        format->write(profile, &options, &output.sink);
        status = jl_output_close(&output);
    }
    jl_sources_destroy(options.context);
    return status;
}

static int run_export(const struct jl_arguments *arguments)
{
    const char *name = jl_option_text(arguments, "format");
    if (!name)
        return jl_usage_error(arguments, "say which --format: " FORMAT_NAMES);
    const struct format *format = find_format(name);
    if (!format)
        return jl_usage_error(arguments, "--format takes " FORMAT_NAMES ", not '%s'", name);
    if (format->is_binary && !jl_option_text(arguments, "output") && isatty(STDOUT_FILENO))
        return jl_usage_error(arguments, "%s is not text: name a file with -o", name);
    warn_of_unheeded_options(arguments, format);
    struct jl_profile *profile;
    int status = jl_load_profile_to_share(arguments, &profile);
    if (status == JL_EXIT_OK)
        status = export_profile(arguments, format, profile);
    jl_profile_destroy(profile);
    return status;
}

const struct jl_command jl_export_command = {
    .name = "export",
    .synopsis = "[FILE] --format FORMAT [-o OUT]",
    .summary = "Write a profile in another tool's format",
    .options = {export_options, jl_filter_options},
    .most_operands = 1,
    .run = run_export,
};
