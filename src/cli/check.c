#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "check/check.h"
#include "cli/commands.h"
#include "formats/jitdump_reader.h"
#include "formats/perf_map_reader.h"
#include "support/file_bytes.h"

static const struct jl_option check_options[] = {
    {"all", 0, NULL, "show every defect, not only the first few of each kind"},
    {"list", 0, NULL, "list every function as well"},
    {0},
};

static bool looks_like_jitdump(const char *path, struct jl_cursor file)
{
    uint32_t magic;
    return jl_ends_with(path, ".dump") ||
           (jl_take_u32(&file, &magic) &&
            (magic == JL_JITDUMP_MAGIC || magic == jl_swap_u32(JL_JITDUMP_MAGIC)));
}

static bool looks_like_perf_map(const char *path, struct jl_cursor file)
{
    struct jl_perf_map_entry entry;
    for (struct jl_cursor line; jl_perf_map_take_line(&file, true, &line);) {
        enum jl_perf_map_line kind = jl_perf_map_parse(line, &entry);
        if (kind != JL_PERF_MAP_BLANK)
            return kind == JL_PERF_MAP_ENTRY || jl_ends_with(path, ".map");
    }
    return jl_ends_with(path, ".map");
}

static int run_check(const struct jl_arguments *arguments)
{
    const char *path = arguments->operands[0];
    struct jl_file_bytes bytes = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *problem = fd < 0 ? strerror(errno) : jl_file_bytes_load(fd, &bytes);
    if (fd >= 0)
        close(fd);

    struct jl_cursor file = jl_cursor_over(bytes.bytes, bytes.size);
    struct jl_findings findings = {
        .path = path,
        .out = stdout,
        .shows_all = jl_option_text(arguments, "all"),
        .lists_records = jl_option_text(arguments, "list"),
    };
    if (!problem && looks_like_jitdump(path, file))
        jl_check_jitdump(&findings, file);
    else if (!problem && looks_like_perf_map(path, file))
        jl_check_perf_map(&findings, file);
    else if (!problem)
        problem = "it is neither a perf map nor a jitdump";
    if (problem)
        jl_say("cannot check %s: %s", path, problem);
    jl_file_bytes_deinit(&bytes);
    return problem || findings.errors ? JL_EXIT_FAILURE : JL_EXIT_OK;
}

const struct jl_command jl_check_command = {
    .name = "check",
    .synopsis = "MAP_OR_DUMP",
    .summary = "Explain a perf map or jitdump, and find what would mislead perf or samply",
    .options = {check_options},
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run_check,
};
