#include "views/sources.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "profile/calls.h"
#include "support/clock.h"
#include "support/message.h"
#include "support/must.h"
#include "support/source_text.h"

struct jl_sources {
    const struct jl_profile *profile;
    enum jl_audience audience;
    bool trusts_sources;
    uint32_t *line_counts;    /* from jl_least_line_counts */
    JL_ARRAY(char *) folders; /* the user's */
    char *current_folder;     /* NULL if it is not allowed */
    JL_ARRAY(struct jl_source_file) results;
    struct jl_map result_of_file; /* position plus 1 */
};

static const char not_found[] = "not found: name the folder that holds it with --source-dir";
static const char not_known[] = "not of a known language: name its folder with --source-dir";
static const char not_allowed[] = "not in an allowed folder: name one with --source-dir";
static const char other_text[] = "it has changed since the recording, so its lines may have moved";
static const char maybe_other_text[] =
    "it was written after the code that ran, so its lines may have moved (if not: --trust-sources)";

uint32_t *jl_least_line_counts(const struct jl_profile *profile)
{
    uint32_t *counts = jl_must_alloc(profile->strings.count, sizeof *counts);
    bool *is_used = jl_used_stacks(profile);
    JL_MUST(is_used);
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        const struct jl_location *location = jl_stack_location(profile, stack);
        for (uint32_t level = 0; is_used[stack] && level <= location->inline_count; level++) {
            struct jl_call call = jl_call_at(profile, location, level);
            uint32_t home = profile->functions.items[call.function].file;
            counts[call.file] = JL_MAX(counts[call.file], JL_MAX(call.line, 1));
            counts[home] = JL_MAX(counts[home], 1);
        }
    }
    free(is_used);
    counts[0] = 0;
    return counts;
}

/* The rest of path, from its slash on, if path is in or is the folder. Both are resolved. */
static const char *part_below(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    bool is_inside = strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length]);
    return is_inside ? path + length : NULL;
}

static char *current_project_folder(void)
{
    const char *spelled_home = getenv("HOME");
    char *here = realpath(".", NULL), *home = spelled_home ? realpath(spelled_home, NULL) : NULL;
    if (here && (strcmp(here, "/") == 0 || (home && part_below(home, here)))) {
        free(here);
        here = NULL;
    }
    free(home);
    return here;
}

struct jl_sources *jl_sources_create(const struct jl_profile *profile, enum jl_audience audience,
                                     bool trusts_sources)
{
    struct jl_sources *sources = jl_must_alloc(1, sizeof *sources);
    *sources =
        (struct jl_sources){profile, audience, trusts_sources, jl_least_line_counts(profile)};
    if (audience != JL_FOR_SHARING)
        sources->current_folder = current_project_folder();
    return sources;
}

void jl_sources_destroy(struct jl_sources *sources)
{
    if (!sources)
        return;
    for (size_t i = 0; i < sources->folders.count; i++)
        free(sources->folders.items[i]);
    for (size_t i = 0; i < sources->results.count; i++)
        free((char *)sources->results.items[i].text);
    free(sources->folders.items);
    free(sources->current_folder);
    free(sources->results.items);
    jl_map_deinit(&sources->result_of_file);
    free(sources->line_counts);
    free(sources);
}

bool jl_sources_allow(struct jl_sources *sources, const char *folder)
{
    char *as_folder = jl_must_format("%s/", folder);
    char *resolved = realpath(*folder ? as_folder : "", NULL);
    free(as_folder);
    if (resolved)
        JL_PUSH(&sources->folders, resolved);
    return resolved;
}

static bool has_source_extension(const char *path)
{
    static const char *const extensions[] = {
        "asm",    "c",     "c++",  "cc",    "cjs",  "cl", "clj", "cpp", "cs",  "cts", "cu",
        "cxx",    "d",     "dart", "def",   "erl",  "ex", "exs", "f",   "f90", "fs",  "go",
        "groovy", "h",     "hh",   "hpp",   "hrl",  "hs", "hxx", "inc", "inl", "ipp", "java",
        "jl",     "js",    "jsx",  "kt",    "lisp", "ll", "lua", "m",   "mjs", "ml",  "mlir",
        "mm",     "mts",   "nim",  "php",   "pl",   "py", "pyx", "r",   "rb",  "rkt", "rs",
        "s",      "scala", "scm",  "swift", "tcc",  "tq", "ts",  "tsx", "vb",  "wat", "zig",
    };
    const char *dot = strrchr(jl_base_name(path), '.');
    for (size_t i = 0; dot && i < JL_COUNT_OF(extensions); i++) {
        if (strcasecmp(dot + 1, extensions[i]) == 0)
            return true;
    }
    return false;
}

static bool is_visible_in(const char *path, const char *folder)
{
    const char *rest = folder ? part_below(path, folder) : NULL;
    return rest && !strstr(rest, "/.");
}

static bool is_in_users_folder(const struct jl_sources *sources, const char *path)
{
    for (size_t i = 0; i < sources->folders.count; i++) {
        if (is_visible_in(path, sources->folders.items[i]))
            return true;
    }
    return false;
}

/* A JIT's own language can have any extension, but so can a key that must not be passed on. */
static bool may_be_source(const struct jl_sources *sources, const char *path)
{
    return has_source_extension(path) ||
           (sources->audience != JL_FOR_SHARING && is_in_users_folder(sources, path));
}

static bool is_in_allowed_folder(const struct jl_sources *sources, const char *path)
{
    return is_in_users_folder(sources, path) || is_visible_in(path, sources->current_folder) ||
           (sources->audience == JL_FOR_TERMINAL && is_visible_in(path, "/"));
}

static bool fits_checksum(const struct jl_source_stamp *stamp, const char *text, size_t length)
{
    /* Text that was only added to, as a JIT adds to its listing, has its lines where they were. */
    struct jl_text_checksum sum = jl_checksum_text(text, length, stamp->size);
    return sum.size == stamp->size && sum.crc32 == stamp->checksum;
}

static bool reaches_line(const char *text, uint32_t line)
{
    for (; line > 1 && (text = strchr(text, '\n')); line--)
        text++;
    return text;
}

/* Why a text may not be the one that ran, or NULL. */
static const char *doubt_about(const struct jl_sources *sources, uint32_t file, const char *text,
                               const struct stat *status)
{
    const struct jl_profile *profile = sources->profile;
    const struct jl_source_stamp *fitting = NULL;
    uint64_t written_by = UINT64_MAX;
    for (size_t i = 0; i < profile->source_stamps.count; i++) {
        const struct jl_source_stamp *stamp = &profile->source_stamps.items[i];
        if (stamp->file != file)
            continue;
        if (!stamp->has_checksum)
            written_by = JL_MIN(written_by, stamp->written_by);
        else if (fitting && fitting->size == stamp->size && fitting->checksum == stamp->checksum)
            continue; /* each part of a recording has its own */
        else if (fits_checksum(stamp, text, (size_t)status->st_size))
            fitting = stamp;
        else
            return other_text;
    }
    if (!fitting && !reaches_line(text, sources->line_counts[file]))
        return other_text;
    if (!fitting && profile->facts.start_unix_time)
        written_by = JL_MIN(written_by, profile->facts.start_unix_time + profile->facts.duration);
    bool is_newer = jl_nanoseconds(status->st_mtim) > written_by;
    return is_newer && !sources->trusts_sources ? maybe_other_text : NULL;
}

static struct jl_source_file read_text(const struct jl_sources *sources, uint32_t file,
                                       const char *path)
{
    struct jl_source_file source = {.refusal = "not a readable text file of at most 32 MiB"};
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return source;
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_size <= JL_MAX_SOURCE_BYTES) {
        char *text = jl_must_alloc((size_t)status.st_size + 1, 1);
        ssize_t length = read(fd, text, (size_t)status.st_size);
        if (length == status.st_size && strlen(text) == (size_t)length) {
            source.refusal = doubt_about(sources, file, text, &status);
            source.has_changed = source.refusal;
        }
        if (source.refusal)
            free(text);
        else
            source = (struct jl_source_file){text, (size_t)length};
    }
    close(fd);
    return source;
}

static struct jl_source_file try_path(const struct jl_sources *sources, uint32_t file,
                                      const char *path)
{
    struct jl_source_file source = {.refusal = not_found};
    char *resolved = realpath(path, NULL);
    if (resolved && !is_in_allowed_folder(sources, resolved))
        source.refusal = not_allowed;
    else if (resolved && !may_be_source(sources, resolved))
        source.refusal = sources->audience == JL_FOR_SHARING
                             ? "its extension is not that of a known language"
                             : not_known;
    else if (resolved)
        source = read_text(sources, file, resolved);
    if (source.text && sources->audience == JL_FOR_SHARING)
        jl_say("including the source file %s", resolved);
    free(resolved);
    return source;
}

/* Tries the path as it is, then ever shorter ends of it in each of the user's folders. */
static struct jl_source_file search(const struct jl_sources *sources, uint32_t file,
                                    const char *path)
{
    struct jl_source_file first = try_path(sources, file, path);
    if (first.refusal != not_found && first.refusal != not_allowed && first.refusal != not_known &&
        !first.has_changed)
        return first;
    for (const char *end = path; end; end = strchr(end + 1, '/')) {
        for (size_t i = 0; i < sources->folders.count; i++) {
            char *candidate = jl_must_format("%s/%s", sources->folders.items[i], end);
            struct jl_source_file source = try_path(sources, file, candidate);
            free(candidate);
            /* With no checksum to go by, an older namesake must not stand in for the file. */
            if (source.text || source.refusal == maybe_other_text)
                return source;
            if (source.has_changed)
                first = source;
        }
    }
    return first;
}

struct jl_source_file jl_sources_read(struct jl_sources *sources, uint32_t file)
{
    if (file >= sources->profile->strings.count || !sources->line_counts[file])
        return (struct jl_source_file){.refusal = "no sampled frame names it"};
    size_t position = (size_t)jl_map_get(&sources->result_of_file, file);
    if (position)
        return sources->results.items[position - 1];
    char *path = jl_source_path(jl_profile_text(sources->profile, file));
    struct jl_source_file source =
        *path ? search(sources, file, path) : (struct jl_source_file){.refusal = not_found};
    if (source.has_changed && sources->audience == JL_FOR_SHARING)
        jl_warn("leaving out the source file %s: %s", path, source.refusal);
    free(path);
    JL_PUSH(&sources->results, source);
    JL_MUST(jl_map_put(&sources->result_of_file, file, sources->results.count));
    return source;
}
