#include "cli/continuous.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/load.h"
#include "continuous/periods.h"
#include "continuous/push.h"
#include "store/store.h"
#include "support/clock.h"
#include "support/must.h"
#include "support/resident.h"

enum {
    DEFAULT_KEEP = 60,
    MAX_NOTES_TOLD = 100,
    DEFAULT_PUSH_SECONDS = 10,
    LONGEST_PUSH_SECONDS = 1800, /* Pyroscope refuses what began more than an hour ago */
    LONGEST_SECONDS = 7 * 24 * 3600,
    DEFAULT_SPOOL_MEGABYTES = 64
};

const struct jl_option jl_continuous_options[] = {
    {"every", 0, "SECONDS", "close a profile this often; the time is added to FILE's name"},
    {"keep", 0, "COUNT", "how many of those profiles to keep (default 60)"},
    {"push", 0, "SERVER", "send each to Pyroscope at URL, or by OTLP: otlp:URL, or otlp alone"},
    {"service", 0, "NAME", "the service to push them as (default: the target's name)"},
    {"label", 0, "NAME=VALUE", "a label to push them with (may be repeated)"},
    {"push-credentials", 0, "FILE", "read JITLENS_PUSH_TOKEN and the like from this file"},
    {"spool-size", 0, "MB", "room for what could not be pushed yet (default 64)"},
    {0},
};

struct jl_continuous {
    char *stem;
    uint64_t length, keep;
    struct jl_push *push;
    uint64_t closed_periods;
    bool is_failing;
    struct jl_map told_notes; /* by hash */

    /* The open period. */
    uint64_t end;
    char *path;
    struct jl_store *store; /* NULL until its first save */
    bool is_published;
};

/* NULL for a whole machine. */
static char *name_of_target(const struct jl_target *target)
{
    if (target->kind == JL_TARGET_COMMAND)
        return jl_must_strdup(jl_base_name(target->arguments[0]));
    if (target->kind == JL_TARGET_MACHINE)
        return NULL;
    char *link = target->kind == JL_TARGET_CGROUP
                     ? jl_must_strdup(target->cgroup)
                     : jl_must_format("/proc/%d/exe", (int)target->pids[0]);
    char *path = realpath(link, NULL);
    char *name = jl_must_strdup(path ? jl_base_name(path) : "");
    free(path);
    free(link);
    return name;
}

static int start_pushing(struct jl_continuous *continuous, const struct jl_arguments *arguments,
                         const struct jl_target *target)
{
    uint64_t megabytes = DEFAULT_SPOOL_MEGABYTES;
    if (!jl_option_integer(arguments, "spool-size", 0, 1000000, &megabytes))
        return JL_EXIT_USAGE;
    char *default_service = name_of_target(target);
    struct jl_push_options options = {
        .server = jl_option_text(arguments, "push"),
        .service = jl_option_text(arguments, "service"),
        .default_service = default_service,
        .labels = jl_option_words(arguments, "label"),
        .credentials_path = jl_option_text(arguments, "push-credentials"),
        .stem = continuous->stem,
        .spool_bytes = megabytes * 1000000,
    };
    struct jl_error error;
    continuous->push = jl_push_create(&options, &error);
    free(options.labels.items);
    free(default_service);
    return continuous->push ? JL_EXIT_OK : jl_report_failure(&error);
}

static int check_combination(const struct jl_arguments *arguments)
{
    static const char *const for_pushing[] = {"service", "label", "push-credentials", "spool-size"};
    if (jl_option_text(arguments, "push"))
        return JL_EXIT_OK;
    for (size_t i = 0; i < JL_COUNT_OF(for_pushing); i++) {
        if (jl_option_text(arguments, for_pushing[i]))
            return jl_usage_error(arguments, "--%s needs --push", for_pushing[i]);
    }
    if (jl_option_text(arguments, "keep") && !jl_option_text(arguments, "every"))
        return jl_usage_error(arguments, "--keep needs --every");
    return JL_EXIT_OK;
}

static int check_folder(const char *stem)
{
    struct jl_error error;
    char *path = jl_period_path(stem, time(NULL));
    struct jl_store *trial = jl_store_create(path, &error);
    int status = trial ? JL_EXIT_OK : jl_report_failure(&error);
    jl_store_close(trial);
    free(path);
    return status;
}

int jl_continuous_create(const struct jl_arguments *arguments, const char *output,
                         const struct jl_target *target, struct jl_continuous **continuous)
{
    *continuous = NULL;
    bool is_pushing = jl_option_text(arguments, "push");
    double seconds = DEFAULT_PUSH_SECONDS;
    uint64_t keep = DEFAULT_KEEP;
    if (check_combination(arguments) != JL_EXIT_OK ||
        !jl_option_number(arguments, "every", 1,
                          is_pushing ? LONGEST_PUSH_SECONDS : LONGEST_SECONDS, &seconds) ||
        !jl_option_integer(arguments, "keep", 1, UINT32_MAX, &keep))
        return JL_EXIT_USAGE;
    if (!is_pushing && !jl_option_text(arguments, "every"))
        return JL_EXIT_OK;
    struct jl_continuous *made = jl_must_alloc(1, sizeof *made);
    *made = (struct jl_continuous){jl_period_stem(output), (uint64_t)(seconds * JL_SECOND), keep};
    int status = check_folder(made->stem);
    if (status == JL_EXIT_OK && is_pushing)
        status = start_pushing(made, arguments, target);
    if (status == JL_EXIT_OK)
        *continuous = made;
    else
        jl_continuous_destroy(made);
    return status;
}

void jl_continuous_destroy(struct jl_continuous *continuous)
{
    if (!continuous)
        return;
    jl_push_destroy(continuous->push);
    if (continuous->closed_periods)
        jl_say("wrote %" PRIu64 " period%s as %s-*.jitlens, and kept %" PRIu64,
               continuous->closed_periods, continuous->closed_periods == 1 ? "" : "s",
               continuous->stem, JL_MIN(continuous->closed_periods, continuous->keep));
    free(continuous->path);
    free(continuous->stem);
    jl_map_deinit(&continuous->told_notes);
    free(continuous);
}

void jl_continuous_revise(void *continuous, uint64_t sample_number, uint32_t stack, uint8_t flags)
{
    jl_store_revise(((struct jl_continuous *)continuous)->store, sample_number, stack, flags);
}

static bool save(struct jl_continuous *continuous, struct jl_profile *profile)
{
    struct jl_error error;
    if (!continuous->store)
        continuous->store = jl_store_create(continuous->path, &error);
    bool is_saved = continuous->store && jl_store_commit(continuous->store, profile, &error) &&
                    jl_store_publish(continuous->store, &error);
    if (!is_saved && !continuous->is_failing)
        jl_warn("%s; periods are lost until that is mended", error.text);
    else if (is_saved && continuous->is_failing)
        jl_say("%s is being saved again", continuous->path);
    continuous->is_failing = !is_saved;
    continuous->is_published |= is_saved;
    return is_saved;
}

/* Each once, and not so many that they fill a service's log. The profiles hold them all. */
static void tell_new_notes(struct jl_continuous *continuous, const struct jl_profile *profile)
{
    for (size_t i = 1; i < profile->notes.count && continuous->told_notes.count < MAX_NOTES_TOLD;
         i++) {
        const char *note = jl_profile_text(profile, profile->notes.items[i]);
        uint64_t hash = jl_hash_bytes(note, strlen(note));
        if (!jl_map_get(&continuous->told_notes, hash))
            jl_warn("%s", note);
        JL_MUST(jl_map_put(&continuous->told_notes, hash, 1));
    }
}

static bool close_period(struct jl_continuous *continuous, struct jl_profile *profile)
{
    tell_new_notes(continuous, profile);
    bool is_saved = save(continuous, profile);
    jl_store_close(continuous->store);
    continuous->store = NULL;
    if (continuous->is_published) {
        continuous->closed_periods++;
        if (continuous->push)
            jl_push_profile(continuous->push, continuous->path);
        jl_periods_trim(continuous->stem, (size_t)continuous->keep, continuous->path);
    }
    continuous->is_published = false;
    return is_saved;
}

/* Periods keep to their beat, unless the recorder was held up for a whole one. */
static void open_period(struct jl_continuous *continuous, uint64_t now)
{
    bool is_on_beat = continuous->path && now < continuous->end + continuous->length;
    continuous->end = (is_on_beat ? continuous->end : now) + continuous->length;
    free(continuous->path);
    continuous->path = jl_period_path(continuous->stem, time(NULL));
}

uint64_t jl_continuous_step(struct jl_continuous *continuous, struct jl_session *session)
{
    uint64_t now = jl_now();
    if (!continuous->path) {
        open_period(continuous, now);
    } else if (now < continuous->end) {
        if (!jl_session_get_ready(session))
            return now;
        jl_session_catch_up(session);
        save(continuous, jl_session_profile(session));
    } else {
        struct jl_profile *profile = jl_session_end_period(session);
        close_period(continuous, profile);
        jl_profile_destroy(profile);
        jl_give_back_memory();
        open_period(continuous, now);
    }
    return JL_MIN(now + JL_SECOND, continuous->end);
}

/* An empty sliver at the end would only push a real period out. */
bool jl_continuous_finish(struct jl_continuous *continuous, struct jl_profile *profile)
{
    if (continuous->closed_periods && !continuous->store && !profile->samples.count)
        return !continuous->is_failing;
    return close_period(continuous, profile);
}
