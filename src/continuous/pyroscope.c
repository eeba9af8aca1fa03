#include "continuous/pyroscope.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "base/text.h"
#include "support/clock.h"
#include "support/must.h"
#include "views/pprof.h"

enum {
    MOST_SAMPLES = 16000,
    MOST_BYTES = 4 << 20,
    DEEPEST_STACK = 1000,
    MOST_LABELS = 16, /* of 30 on a series; the server adds its own */
    LONGEST_LABEL = 1024
};

char *jl_pyroscope_url(const char *server, struct jl_error *error)
{
    const char *host = strstr(server, "://");
    host = host ? host + strlen("://") : server;
    if (strpbrk(server, "?#") || memchr(host, '@', strcspn(host, "/"))) {
        jl_error_set(error, "--push takes a URL with no query and no password; use --label and "
                            "--push-credentials");
        return NULL;
    }
    char *base = jl_must_strdup(server);
    while (jl_ends_with(base, "/"))
        base[strlen(base) - 1] = '\0';
    char *url = jl_must_format("%s%s", base, jl_ends_with(base, "/ingest") ? "" : "/ingest");
    free(base);
    return url;
}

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
    for (size_t i = 0; i < nth; i++) {
        if (strncmp(labels->items[i], label, name_length + 1) == 0)
            return JL_FAIL(error, "the label %.*s is given twice", (int)name_length, label);
    }
    return nth < MOST_LABELS || JL_FAIL(error, "at most %d labels can be given", MOST_LABELS);
}

static void write_plain_name(struct jl_sink *sink, const char *name)
{
    for (size_t i = 0; name[i] && i < LONGEST_LABEL; i++)
        jl_sink_char(
            sink, (char)(isalnum((unsigned char)name[i]) || strchr("-.", name[i]) ? name[i] : '_'));
}

char *jl_pyroscope_query(const char *service, const struct jl_words *labels, struct jl_error *error)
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

static bool spool_parts(struct jl_spool *spool, const char *query, const struct jl_pprof *pprof,
                        struct jl_error *error)
{
    struct jl_buffer body = {0};
    bool is_spooled = true;
    for (size_t first = 0, part = 0, most = MOST_SAMPLES;
         is_spooled && first < pprof->samples.count;) {
        size_t count = JL_MIN(most, pprof->samples.count - first);
        body.size = 0;
        jl_pprof_encode(pprof, first, count, &body);
        if (body.size > MOST_BYTES && count > 1) {
            most = count / 2;
            continue;
        }
        is_spooled =
            jl_spool_add(spool, pprof->profile->facts.start_unix_time, part++, query, &body, error);
        first += count;
    }
    jl_buffer_deinit(&body);
    return is_spooled;
}

bool jl_pyroscope_spool(struct jl_spool *spool, const char *query, const struct jl_profile *profile,
                        struct jl_error *error)
{
    uint64_t start = profile->facts.start_unix_time, end = start + profile->facts.duration;
    char *timed = jl_must_format("%s&from=%" PRIu64 "&until=%" PRIu64, query, start / JL_SECOND,
                                 end / JL_SECOND + 1);
    struct jl_pprof pprof = {profile, .merges_threads = true, .deepest_stack = DEEPEST_STACK};
    jl_pprof_merge(&pprof);
    bool is_spooled = spool_parts(spool, timed, &pprof, error);
    jl_pprof_deinit(&pprof);
    free(timed);
    return is_spooled;
}
