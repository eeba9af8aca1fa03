#include "continuous/pyroscope.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "base/text.h"
#include "profile/tracks.h"
#include "support/clock.h"
#include "support/must.h"
#include "views/pprof.h"

enum {
    MAX_SAMPLES = 16000,
    /* The rate limiter holds 2 MiB for all of a tenant's hosts, and never admits more at once. */
    MAX_BYTES = 512 << 10,
    BYTES_A_SECOND = 4 << 20,
    TIMEOUT_MILLISECONDS = 30000,
    DEEPEST_STACK = 1000,
    MAX_LABELS = 16, /* of 30 on a series; the server adds its own */
    LONGEST_LABEL = 1024
};

static void write_escaped(struct jl_sink *sink, const char *text)
{
    for (; *text; text++) {
        if (isalnum((unsigned char)*text) || strchr("-._", *text))
            jl_sink_char(sink, *text);
        else
            jl_sink_format(sink, "%%%02X", (unsigned char)*text);
    }
}

static bool check_label(const struct jl_words *labels, size_t nth, struct jl_error *error)
{
    const char *label = labels->items[nth];
    size_t name_length = 0, length = strlen(label);
    while (isalnum((unsigned char)label[name_length]) || label[name_length] == '_')
        name_length++;
    const char *value = label + name_length + (label[name_length] == '=');
    if (!isalpha((unsigned char)*label) || label[name_length] != '=' || !*value ||
        strpbrk(value, "{},=") || jl_text_clean_prefix(label, length) < length ||
        length > LONGEST_LABEL)
        return JL_FAIL(error,
                       "--label takes NAME=VALUE, with letters, digits and _ in the name and "
                       "none of {},= in the value, not '%s'",
                       label);
    /* It would replace the samples' own, and the server would take their series for copies. */
    if (jl_starts_with(label, "process="))
        return JL_FAIL(error, "the label process is set by jitlens: choose another name");
    for (size_t i = 0; i < nth; i++) {
        if (strncmp(labels->items[i], label, name_length + 1) == 0)
            return JL_FAIL(error, "the label %.*s is given twice", (int)name_length, label);
    }
    return nth < MAX_LABELS || JL_FAIL(error, "at most %d labels can be given", MAX_LABELS);
}

static void write_plain_name(struct jl_sink *sink, const char *name)
{
    for (size_t i = 0; name[i] && i < LONGEST_LABEL; i++)
        jl_sink_char(
            sink, (char)(isalnum((unsigned char)name[i]) || strchr("-.", name[i]) ? name[i] : '_'));
}

/* The start of every query. Characters that a service cannot hold become _. */
static char *make_query(const char *service, const struct jl_words *labels, struct jl_error *error)
{
    bool has_host = false;
    for (size_t i = 0; i < labels->count; i++) {
        if (!check_label(labels, i, error))
            return NULL;
        has_host |= jl_starts_with(labels->items[i], "host=");
    }
    struct jl_buffer query = {0};
    struct jl_sink sink;
    jl_sink_init_memory(&sink, &query);
    jl_sink_text(&sink, "format=pprof&spyName=jitlens&name=");
    write_plain_name(&sink, *service ? service : "unknown");
    write_escaped(&sink, "{");
    for (size_t i = 0; i < labels->count; i++) {
        write_escaped(&sink, i ? "," : "");
        write_escaped(&sink, labels->items[i]);
    }
    char host[HOST_NAME_MAX + 1] = "";
    if (!has_host && gethostname(host, HOST_NAME_MAX) == 0 && *host) {
        write_escaped(&sink, labels->count ? ",host=" : "host=");
        write_plain_name(&sink, host);
    }
    write_escaped(&sink, "}");
    jl_sink_char(&sink, '\0');
    JL_MUST(jl_sink_flush(&sink));
    return (char *)query.bytes;
}

static bool configure(struct jl_destination *destination, const struct jl_push_options *options,
                      struct jl_error *error)
{
    const char *service = options->service ? options->service : options->default_service;
    destination->http =
        (struct jl_http_options){.url = jl_http_url("--push", options->server, "/ingest", error),
                                 .content_type = "application/octet-stream",
                                 .timeout_milliseconds = TIMEOUT_MILLISECONDS};
    if (destination->http.url)
        destination->query = make_query(service ? service : "machine", &options->labels, error);
    return destination->query;
}

/*
 * The server takes profiles with the same labels and millisecond for replicas, and shows only one
 * of them. So each part begins a millisecond after the last.
 */
static void spool_parts(struct jl_spool *spool, const char *query, struct jl_pprof pprof)
{
    struct jl_profile shifted = *pprof.profile;
    struct jl_spool_parts parts = {
        spool, shifted.facts.start_unix_time, query, pprof.samples.count, MAX_SAMPLES, MAX_BYTES};
    pprof.profile = &shifted;
    while (jl_spool_next_part(&parts)) {
        shifted.facts.start_unix_time = parts.time + parts.part * JL_MILLISECOND;
        jl_pprof_encode(&pprof, parts.first, parts.count, &parts.body);
    }
}

/*
 * The server files a whole request under the name of its CPU series. Without one, the waits of an
 * idle period would be filed apart from those of all other periods.
 */
static void declare_cpu_series(struct jl_pprof *pprof)
{
    uint32_t waiting = jl_waiting_series(pprof->profile);
    if (pprof->series.items[0] == waiting && pprof->profile->events.count > 1) {
        pprof->series.items[0] = 1;
        JL_PUSH(&pprof->series, waiting);
    }
}

static void spool_profile(struct jl_spool *spool, const struct jl_destination *destination,
                          const struct jl_profile *profile)
{
    uint64_t start = profile->facts.start_unix_time, end = start + profile->facts.duration;
    char *timed = jl_must_format("%s&from=%" PRIu64 "&until=%" PRIu64, destination->query,
                                 start / JL_SECOND, end / JL_SECOND + 1);
    struct jl_pprof pprof = {profile, .merges_threads = true, .deepest_stack = DEEPEST_STACK};
    jl_pprof_merge(&pprof);
    declare_cpu_series(&pprof);
    spool_parts(spool, timed, pprof);
    jl_pprof_deinit(&pprof);
    free(timed);
}

/*
 * The server answers 422 to its own troubles too, and older releases to a rate limit, so only the
 * text tells. Other failures, bad credentials among them, can be mended while the request waits.
 */
static struct jl_push_verdict judge(const struct jl_http_reply *reply)
{
    long status = reply->status;
    if (status / 100 == 2)
        return (struct jl_push_verdict){JL_ACCEPTED};
    bool is_for_good = status == 400 || status == 413 ||
                       (status == 422 && strstr(reply->body, "invalid_argument"));
    struct jl_push_verdict verdict = {is_for_good ? JL_REFUSED : JL_TRY_AGAIN};
    jl_text_clean_copy(verdict.text, sizeof verdict.text, reply->body, reply->size);
    return verdict;
}

const struct jl_protocol jl_pyroscope_protocol = {".request", BYTES_A_SECOND, configure,
                                                  spool_profile, judge};
