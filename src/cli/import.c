#include "session/import.h"

#include <errno.h>

#include "cli/commands.h"
#include "cli/recording.h"
#include "support/cleaner.h"
#include "support/must.h"
#include "support/replace.h"

static const struct jl_option options[] = {
    {"output", 'o', "FILE", "where to write the profile (default " JL_DEFAULT_PROFILE ")"},
    {"jit-dir", 0, "DIR", "look here first for perf maps and jitdumps; may be repeated"},
    {"symbol-dir", 0, "DIR",
     "look here first for binaries, debug files and kallsyms; may be repeated"},
    {NULL},
};

/* The caller frees the list, also on failure. */
static bool list_directories(const struct jl_arguments *arguments, const char *option,
                             const char ***list, size_t *count, struct jl_error *error)
{
    *list = jl_must_alloc(arguments->given_count, sizeof **list);
    for (const char *path; (path = jl_option_nth(arguments, option, *count));) {
        struct stat status;
        errno = ENOTDIR;
        if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
            return JL_FAIL(error, "--%s %s: %s", option, path, strerror(errno));
        (*list)[(*count)++] = path;
    }
    return true;
}

static bool import_to(const char *output, const char *input,
                      const struct jl_session_options *search, struct jl_error *error)
{
    if (jl_is_same_file(input, output))
        return JL_FAIL(error, "%s is the file to import; give -o another name", output);
    jl_cleaner_start();
    /* Only a trial, so that a bad path is found before the long part. */
    struct jl_store *store = jl_store_create(output, error);
    if (!store)
        return false;
    jl_store_close(store);
    struct jl_profile *profile = jl_import_profile(input, search, error);
    store = profile ? jl_store_create(output, error) : NULL;
    size_t count = profile ? profile->samples.count : 0;
    struct jl_earlier earlier = {0};
    bool is_saved = store && jl_store_commit(store, profile, error) &&
                    jl_earlier_replace(&earlier, store, output, error);
    jl_store_close(store);
    jl_earlier_settle(&earlier, count == 0);
    jl_profile_destroy(profile);
    if (is_saved)
        jl_say("wrote %zu samples to %s", count, output);
    return is_saved;
}

static int run(const struct jl_arguments *arguments)
{
    const char *output = jl_recording_path(arguments);
    if (!output)
        return JL_EXIT_USAGE;
    const char **jit_directories = NULL, **symbol_directories = NULL;
    struct jl_session_options search = {0};
    struct jl_error error;
    bool is_done = list_directories(arguments, "jit-dir", &jit_directories,
                                    &search.jit_directory_count, &error) &&
                   list_directories(arguments, "symbol-dir", &symbol_directories,
                                    &search.symbol_directory_count, &error);
    search.jit_directories = jit_directories;
    search.symbol_directories = symbol_directories;
    is_done = is_done && import_to(output, arguments->operands[0], &search, &error);
    free(jit_directories);
    free(symbol_directories);
    return is_done ? JL_EXIT_OK : jl_report_failure(&error);
}

const struct jl_command jl_import_command = {
    .name = "import",
    .synopsis = "PERF_DATA|REPLAY [-o FILE] [--jit-dir DIR] [--symbol-dir DIR]",
    .summary = "Turn a recording made by perf, or a replay file, into a profile",
    .options = {options},
    .fewest_operands = 1,
    .most_operands = 1,
    .run = run,
};
