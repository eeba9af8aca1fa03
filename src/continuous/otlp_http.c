#include "continuous/otlp_http.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "base/text.h"
#include "support/must.h"
#include "views/otlp.h"
#include "views/protobuf.h"

#define WORD "otlp"
#define SIGNAL_PATH "/v1development/profiles"
#define DEFAULT_ENDPOINT "http://localhost:4318"
#define GENERAL "OTEL_EXPORTER_OTLP_"
#define PER_SIGNAL GENERAL "PROFILES_"

enum {
    DEFAULT_TIMEOUT_MILLISECONDS = 10000,
    /* Before compression. Proxies, and a Collector's next hop by gRPC, refuse a few times this. */
    MAX_BYTES = 1 << 20,
    MAX_SAMPLES = MAX_BYTES / sizeof(uint64_t)
};

/* Field numbers of ExportProfilesServiceResponse, its partial success, and google.rpc.Status. */
enum {
    RESPONSE_PARTIAL_SUCCESS = 1,
    PARTIAL_REJECTED = 1,
    PARTIAL_MESSAGE = 2,
    STATUS_MESSAGE = 2
};

struct otel_variable {
    const char *name;
    const char *value; /* NULL if it is not set, or empty */
    bool is_general;
};

static struct otel_variable read_variable(const char *name, bool is_general)
{
    const char *value = getenv(name);
    return (struct otel_variable){name, value && value[strspn(value, " \t\r\n")] ? value : NULL,
                                  is_general};
}

static struct otel_variable read_setting(const char *per_signal, const char *general)
{
    struct otel_variable own = read_variable(per_signal, false);
    return own.value ? own : read_variable(general, true);
}

#define SETTING(suffix) read_setting(PER_SIGNAL suffix, GENERAL suffix)

static char *trimmed_copy(const char *text)
{
    char *whole = jl_must_strdup(text), *copy = jl_must_strdup(jl_trim(whole));
    free(whole);
    return copy;
}

static bool has_value(struct otel_variable variable, const char *word)
{
    char *value = trimmed_copy(variable.value ? variable.value : "");
    bool is_equal = strcasecmp(value, word) == 0;
    free(value);
    return is_equal;
}

static bool names_url(const char *server)
{
    return strcmp(server, WORD) != 0;
}

bool jl_is_otlp_server(const char *server)
{
    return !names_url(server) || jl_starts_with(server, WORD ":") ||
           jl_ends_with(server, SIGNAL_PATH) || jl_ends_with(server, SIGNAL_PATH "/");
}

/* Only the variable for profiles gives a whole URL. */
static char *url_of(struct otel_variable endpoint, struct jl_error *error)
{
    char *given = trimmed_copy(endpoint.value);
    char *url = jl_http_url(endpoint.name, given, endpoint.is_general ? SIGNAL_PATH : NULL, error);
    free(given);
    return url;
}

/*
 * The general protocol tells what listens at the general endpoint, and nothing of another. A port
 * that takes JSON takes protobuf too.
 */
static bool check_protocol(bool uses_general_endpoint, struct jl_error *error)
{
    struct otel_variable protocol = SETTING("PROTOCOL");
    if (!protocol.value || has_value(protocol, "http/protobuf") ||
        (protocol.is_general && (!uses_general_endpoint || has_value(protocol, "http/json"))))
        return true;
    return JL_FAIL(error,
                   "%s is '%s', and jitlens sends only http/protobuf: name the server's HTTP port, "
                   "as in --push otlp:http://HOST:4318",
                   protocol.name, protocol.value);
}

static bool choose_url(struct jl_http_options *http, const char *server, struct jl_error *error)
{
    struct otel_variable endpoint = SETTING("ENDPOINT");
    bool is_named = names_url(server);
    if (!check_protocol(!is_named && endpoint.value && endpoint.is_general, error))
        return false;
    if (is_named)
        endpoint = (struct otel_variable){
            "--push", server + (jl_starts_with(server, WORD ":") ? strlen(WORD ":") : 0), true};
    else if (!endpoint.value)
        endpoint.value = DEFAULT_ENDPOINT;
    http->url = url_of(endpoint, error);
    return http->url;
}

static size_t origin_length(const char *url)
{
    const char *host = strstr(url, "://");
    host = host ? host + strlen("://") : url;
    return (size_t)(host - url) + strcspn(host, "/");
}

/* Whether a variable names an endpoint, and that is another server than the URL's. */
static bool names_other_server(struct otel_variable endpoint, const char *url)
{
    if (!endpoint.value)
        return false;
    char *other = trimmed_copy(endpoint.value);
    size_t length = origin_length(url);
    bool is_other = origin_length(other) != length || strncasecmp(other, url, length) != 0;
    free(other);
    return is_other;
}

/* A key that the environment has for one server must not go to another that --push names. */
static bool read_headers(struct jl_http_options *http, const char *server, struct jl_error *error)
{
    struct otel_variable headers = SETTING("HEADERS"), endpoint = SETTING("ENDPOINT");
    if (!headers.value)
        return true;
    if (names_url(server) && (headers.is_general || !endpoint.is_general) &&
        names_other_server(endpoint, http->url)) {
        jl_warn("%s is not sent, since %s names another server; use JITLENS_PUSH_HEADERS",
                headers.name, endpoint.name);
        return true;
    }
    return jl_http_add_headers(http, headers.name, headers.value, error);
}

static bool read_path(struct otel_variable variable, const char **path, struct jl_error *error)
{
    *path = variable.value;
    return !*path || access(*path, R_OK) == 0 ||
           JL_FAIL(error, "cannot read %s, which %s names: %s", *path, variable.name,
                   strerror(errno));
}

static bool read_certificates(struct jl_http_options *http, struct jl_error *error)
{
    if (!jl_starts_with(http->url, "https:"))
        return true;
    struct otel_variable key = SETTING("CLIENT_KEY");
    return read_path(SETTING("CERTIFICATE"), &http->authorities, error) &&
           read_path(SETTING("CLIENT_CERTIFICATE"), &http->client_certificate, error) &&
           read_path(key, &http->client_key, error) &&
           (!http->client_key || http->client_certificate ||
            JL_FAIL(error, "%s needs %s", key.name, GENERAL "CLIENT_CERTIFICATE"));
}

/* The specification has a value that cannot be used ignored, with a warning. */
static void read_tuning(struct jl_destination *destination)
{
    struct jl_http_options *http = &destination->http;
    struct otel_variable compression = SETTING("COMPRESSION"), timeout = SETTING("TIMEOUT");
    destination->wants_plain_bodies = has_value(compression, "none");
    http->content_encoding = destination->wants_plain_bodies ? NULL : "gzip";
    if (compression.value && http->content_encoding && !has_value(compression, "gzip"))
        jl_warn("%s is ignored: it takes gzip or none, not '%s'", compression.name,
                compression.value);
    http->timeout_milliseconds = DEFAULT_TIMEOUT_MILLISECONDS;
    if (!timeout.value)
        return;
    char *end;
    long milliseconds = strtol(timeout.value, &end, 10);
    if (milliseconds < 0 || milliseconds > INT32_MAX || end[strspn(end, " \t\r\n")])
        jl_warn("%s is ignored: it takes a number of milliseconds, not '%s'", timeout.name,
                timeout.value);
    else
        http->timeout_milliseconds = milliseconds;
}

static bool is_clean(const char *text)
{
    return !text[jl_text_clean_prefix(text, strlen(text))];
}

static bool add_label(struct jl_pairs *attributes, const char *label, struct jl_error *error)
{
    const char *equals = strchr(label, '=');
    if (!equals || equals == label || !is_clean(label))
        return JL_FAIL(error, "--label takes NAME=VALUE, not '%s'", label);
    char *name = jl_must_format("%.*s", (int)(equals - label), label);
    jl_pairs_set(attributes, name, equals + 1);
    free(name);
    return true;
}

static bool read_attributes(struct jl_pairs *attributes, const struct jl_push_options *options,
                            struct jl_error *error)
{
    jl_otlp_read_attributes(attributes);
    for (size_t i = 0; i < options->labels.count; i++) {
        if (!add_label(attributes, options->labels.items[i], error))
            return false;
    }
    const char *service = options->service;
    if (!service && !jl_pairs_get(attributes, JL_OTLP_SERVICE))
        service = options->default_service;
    if (service && *service) {
        char name[1024];
        jl_text_clean_copy(name, sizeof name, service, strlen(service));
        jl_pairs_set(attributes, JL_OTLP_SERVICE, name);
    }
    return true;
}

static bool configure(struct jl_destination *destination, const struct jl_push_options *options,
                      struct jl_error *error)
{
    struct jl_http_options *http = &destination->http;
    http->content_type = "application/x-protobuf";
    if (!choose_url(http, options->server, error) || !read_headers(http, options->server, error) ||
        !read_certificates(http, error))
        return false;
    read_tuning(destination);
    return read_attributes(&destination->attributes, options, error);
}

static void spool_profile(struct jl_spool *spool, const struct jl_destination *destination,
                          const struct jl_profile *profile)
{
    const struct jl_otlp otlp = {profile, &destination->attributes};
    struct jl_spool_parts parts = {
        spool, profile->facts.start_unix_time, "", profile->samples.count, MAX_SAMPLES, MAX_BYTES};
    while (jl_spool_next_part(&parts))
        jl_otlp_encode(&otlp, parts.first, parts.count, &parts.body);
}

/* A proxy's answer is text or HTML, where the server's own is a Status. */
static struct jl_push_verdict judge_failure(const struct jl_http_reply *reply)
{
    long status = reply->status;
    bool may_pass_later =
        status < 400 || status == 429 || status == 502 || status == 503 || status == 504;
    struct jl_push_verdict verdict = {may_pass_later ? JL_TRY_AGAIN : JL_REFUSED};
    struct jl_cursor text = jl_cursor_over(reply->body, reply->size);
    if (reply->is_in_kind)
        text = jl_protobuf_find(text, STATUS_MESSAGE).bytes;
    size_t length =
        jl_text_clean_copy(verdict.text, sizeof verdict.text, (const char *)text.data, text.size);
    if (status == 404)
        snprintf(verdict.text + length, sizeof verdict.text - length,
                 " (a Collector has this path only with a profiles pipeline)");
    return verdict;
}

static struct jl_push_verdict judge(const struct jl_http_reply *reply)
{
    if (reply->status / 100 != 2)
        return judge_failure(reply);
    if (!reply->is_in_kind && reply->size && *reply->body == '<')
        return (struct jl_push_verdict){JL_TRY_AGAIN,
                                        "a web page, so this is not an OTLP endpoint"};
    struct jl_cursor body = jl_cursor_over(reply->body, reply->is_in_kind ? reply->size : 0);
    struct jl_cursor partial = jl_protobuf_find(body, RESPONSE_PARTIAL_SUCCESS).bytes;
    struct jl_cursor text = jl_protobuf_find(partial, PARTIAL_MESSAGE).bytes;
    int64_t rejected = (int64_t)jl_protobuf_find(partial, PARTIAL_REJECTED).number;
    struct jl_push_verdict verdict = {rejected > 0 ? JL_PARTLY_ACCEPTED : JL_ACCEPTED};
    int length = rejected <= 0 ? 0
                               : snprintf(verdict.text, sizeof verdict.text,
                                          "it rejected %" PRId64 " of the profiles%s", rejected,
                                          text.size ? ": " : "");
    jl_text_clean_copy(verdict.text + length, sizeof verdict.text - (size_t)length,
                       (const char *)text.data, text.size);
    return verdict;
}

const struct jl_protocol jl_otlp_protocol = {".otlp", 0, configure, spool_profile, judge};
