#include "cli/load.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "readers/readers.h"
#include "session/import.h"
#include "store/store.h"
#include "support/clock.h"
#include "support/must.h"
#include "views/extract.h"
#include "views/guest.h"
#include "views/waits.h"

const struct jl_option jl_filter_options[] = {
    {"process", 0, "PID|NAME", "only this process (may be repeated, as may the next four)"},
    {"thread", 0, "TID|NAME", "only this thread"},
    {"event", 0, "NAME", "only samples of this event; 'waiting' is time off the CPU"},
    {"function", 0, "NAME", "only stacks that hold this function"},
    {"wait", 0, "KIND", "only waits of this kind, such as lock or io; 'blocked' is all but idle"},
    {"from", 0, "SECONDS", "only samples from this time after the start"},
    {"to", 0, "SECONDS", "only samples before this time"},
    {0},
};

const char *jl_profile_path(const struct jl_arguments *arguments, size_t nth)
{
    return nth < arguments->operand_count ? arguments->operands[nth] : JL_DEFAULT_PROFILE;
}

static bool parse_time_range(const struct jl_arguments *arguments, struct jl_filter *filter)
{
    const double longest = 1e9;
    double from = 0, to = 0;
    if (!jl_option_number(arguments, "from", 0, longest, &from) ||
        !jl_option_number(arguments, "to", 0, longest, &to))
        return false;
    filter->from = (uint64_t)llround(from * JL_SECOND);
    filter->to = (uint64_t)llround(to * JL_SECOND);
    if (jl_option_text(arguments, "to") && filter->to <= filter->from) {
        jl_usage_error(arguments, "--to must be later than --from");
        return false;
    }
    return true;
}

static bool parse_wait_kinds(const struct jl_arguments *arguments, struct jl_filter *filter)
{
    const char *word;
    for (size_t i = 0; (word = jl_option_nth(arguments, "wait", i)); i++) {
        unsigned kinds = strcmp(word, "blocked") == 0 ? ~(1u << JL_WAIT_IDLE) : 0;
        for (enum jl_wait_kind kind = 0; kind < JL_WAIT_KIND_COUNT; kind++)
            kinds |= (unsigned)(strcmp(word, jl_wait_kind_name(kind)) == 0) << kind;
        if (!kinds) {
            jl_usage_error(arguments,
                           "--wait takes blocked, idle, lock, io, sleep, join, runtime, condition, "
                           "poll or unknown, not '%s'",
                           word);
            return false;
        }
        filter->wait_kinds |= kinds;
    }
    return true;
}

struct jl_words jl_option_words(const struct jl_arguments *arguments, const char *option)
{
    struct jl_words words = {0};
    for (const char *word; (word = jl_option_nth(arguments, option, words.count));)
        JL_PUSH(&words, word);
    return words;
}

bool jl_parse_filter(const struct jl_arguments *arguments, struct jl_filter *filter)
{
    *filter = (struct jl_filter){.from = 0};
    if (!parse_time_range(arguments, filter) || !parse_wait_kinds(arguments, filter))
        return false;
    filter->processes = jl_option_words(arguments, "process");
    filter->threads = jl_option_words(arguments, "thread");
    filter->events = jl_option_words(arguments, "event");
    filter->functions = jl_option_words(arguments, "function");
    return true;
}

static bool is_perf_data(const char *path)
{
    struct stat status;
    if (strcmp(path, "-") == 0)
        return true;
    if (stat(path, &status) != 0)
        return false;
    if (S_ISDIR(status.st_mode)) {
        char *header = jl_must_format("%s/data", path);
        bool has_header = stat(header, &status) == 0;
        free(header);
        return has_header;
    }
    if (!S_ISREG(status.st_mode)) /* a profile cannot come down a pipe, but perf's stream can */
        return S_ISFIFO(status.st_mode);
    char magic[8] = "";
    FILE *file = fopen(path, "rb");
    bool is_read = file && fread(magic, sizeof magic, 1, file) == 1;
    if (file)
        fclose(file);
    return is_read && (memcmp(magic, "PERF", 4) == 0 || memcmp(magic + 4, "FREP", 4) == 0);
}

int jl_load_whole_profile(const struct jl_arguments *arguments, size_t nth,
                          struct jl_profile **profile)
{
    const char *path = jl_profile_path(arguments, nth);
    struct jl_error error;
    *profile = is_perf_data(path)         ? jl_import_profile(path, NULL, &error)
               : jl_is_text_profile(path) ? jl_read_text_profile(path, &error)
                                          : jl_store_load(path, &error);
    return *profile ? JL_EXIT_OK : jl_report_failure(&error);
}

static int load(const struct jl_arguments *arguments, size_t nth, bool warns_if_empty,
                struct jl_profile **profile)
{
    *profile = NULL;
    struct jl_filter filter;
    if (!jl_parse_filter(arguments, &filter))
        return JL_EXIT_USAGE;
    int status = jl_load_whole_profile(arguments, nth, profile);
    if (*profile) {
        bool had_samples = (*profile)->samples.count > 0;
        jl_filter_apply(&filter, *profile);
        if (warns_if_empty && had_samples && !(*profile)->samples.count)
            jl_warn("no sample in %s passes the filters", jl_profile_path(arguments, nth));
    }
    jl_filter_deinit(&filter);
    return status;
}

int jl_load_profile(const struct jl_arguments *arguments, size_t nth, struct jl_profile **profile)
{
    return load(arguments, nth, true, profile);
}

int jl_load_profile_quietly(const struct jl_arguments *arguments, size_t nth,
                            struct jl_profile **profile)
{
    return load(arguments, nth, false, profile);
}

void jl_note_filters(const struct jl_arguments *arguments, struct jl_profile *profile)
{
    char *text = jl_must_strdup(jl_option_text(arguments, "guest") ? "--guest" : "");
    for (const struct jl_option *option = jl_filter_options; option->name; option++) {
        const char *value;
        for (size_t i = 0; (value = jl_option_nth(arguments, option->name, i)); i++) {
            char *longer =
                jl_must_format("%s%s--%s %s", text, *text ? " " : "", option->name, value);
            free(text);
            text = longer;
        }
    }
    profile->filter = jl_profile_string(profile, text);
    free(text);
}

int jl_load_profile_to_share(const struct jl_arguments *arguments, struct jl_profile **profile)
{
    int status = jl_load_profile(arguments, 0, profile);
    bool is_guest_only = jl_option_text(arguments, "guest");
    if (status != JL_EXIT_OK || !(is_guest_only || *jl_filter_remark(arguments, NULL)))
        return status;
    if (is_guest_only)
        jl_keep_guest_frames(*profile);
    struct jl_profile *extract = jl_extract(*profile, !jl_option_text(arguments, "process"));
    jl_profile_destroy(*profile);
    jl_note_filters(arguments, extract);
    *profile = extract;
    return JL_EXIT_OK;
}

const char *jl_filter_remark(const struct jl_arguments *arguments, const char *except)
{
    for (const struct jl_option *option = jl_filter_options; option->name; option++) {
        bool is_excepted = except && strcmp(option->name, except) == 0;
        if (!is_excepted && jl_option_text(arguments, option->name))
            return " that passes the filters";
    }
    return "";
}

struct jl_sources *jl_load_sources(const struct jl_arguments *arguments,
                                   const struct jl_profile *profile, enum jl_audience audience)
{
    struct jl_sources *sources =
        jl_sources_create(profile, audience, jl_option_text(arguments, "trust-sources"));
    const char *folder;
    for (size_t i = 0; (folder = jl_option_nth(arguments, "source-dir", i)); i++) {
        if (!jl_sources_allow(sources, folder)) {
            jl_say("cannot read the folder %s: %s", folder, strerror(errno));
            jl_sources_destroy(sources);
            return NULL;
        }
    }
    return sources;
}
