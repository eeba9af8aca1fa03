/* libcurl is loaded on first use: it brings in TLS libraries, which would slow every start. */
#include "continuous/http.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "support/must.h"

void jl_http_options_deinit(struct jl_http_options *options)
{
    free(options->url);
    jl_pairs_deinit(&options->headers);
}

char *jl_http_url(const char *source, const char *server, const char *path, struct jl_error *error)
{
    if (!jl_starts_with(server, "http://") && !jl_starts_with(server, "https://")) {
        jl_error_set(error, "%s takes an http:// or https:// URL", source);
        return NULL;
    }
    const char *host = strstr(server, "://") + strlen("://");
    if (strpbrk(server, "?#") || memchr(host, '@', strcspn(host, "/"))) {
        jl_error_set(error,
                     "%s takes a URL with no query and no password; use --label and "
                     "--push-credentials",
                     source);
        return NULL;
    }
    char *base = jl_must_strdup(server);
    if (!path)
        return base;
    while (jl_ends_with(base, "/"))
        base[strlen(base) - 1] = '\0';
    char *url = jl_must_format("%s%s", base, jl_ends_with(base, path) ? "" : path);
    free(base);
    return url;
}

/* The headers that describe the body are ours to give. */
static bool is_allowed_header(const char *name)
{
    for (const char *at = name; *at; at++) {
        if (!isalnum((unsigned char)*at) && !strchr("!#$%&'*+-.^_`|~", *at))
            return false;
    }
    return strncasecmp(name, "Content-", strlen("Content-")) != 0 &&
           strcasecmp(name, "Transfer-Encoding") != 0;
}

static void set_header(struct jl_http_options *options, const char *name, const char *value)
{
    options->headers.ignores_case = true;
    jl_pairs_set(&options->headers, name, value);
}

bool jl_http_add_headers(struct jl_http_options *options, const char *source, const char *list,
                         struct jl_error *error)
{
    struct jl_pairs given = {0};
    size_t bad = jl_pairs_parse(&given, list);
    for (size_t i = 0; i < given.count && !bad; i++) {
        set_header(options, given.items[i].name, given.items[i].value);
        bad = is_allowed_header(given.items[i].name) ? 0 : i + 1;
    }
    jl_pairs_deinit(&given);
    return !bad || JL_FAIL(error,
                           "%s takes NAME=VALUE,... with no control character and no Content- "
                           "header, and its item %zu is not so",
                           source, bad);
}

#ifdef JL_HAVE_CURL

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "base/buffer.h"
#include "support/plugin.h"

enum {
    CONNECT_SECONDS = 10,
    MAX_ANSWER_BYTES = 64 << 10,
    SHORTEST_SECRET = 4 /* a shorter one would be found in any text */
};

#define CURL_FUNCTIONS(each)                                                                    \
    each(easy_init) each(easy_setopt) each(easy_getinfo) each(easy_strerror) each(easy_cleanup) \
        each(multi_init) each(multi_add_handle) each(multi_remove_handle) each(multi_perform)   \
            each(multi_poll) each(multi_wakeup) each(multi_info_read) each(multi_cleanup)       \
                each(slist_append) each(slist_free_all) each(url) each(url_set) each(url_cleanup)

static struct {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    CURL_FUNCTIONS(DECLARE)
} curl;

struct jl_http {
    const struct jl_http_options *options;
    char *password; /* or NULL */
    CURLM *multi;
    CURL *easy;
    struct curl_slist *headers;
    struct jl_buffer answer;
};

static bool load_curl(void)
{
    void *library = dlopen("libcurl.so.4", RTLD_LAZY);
    if (!library)
        library = dlopen("libcurl-gnutls.so.4", RTLD_LAZY);
#define AND_LOAD(name) &&jl_load_function(library, "curl_" #name, &curl.name)
    return library CURL_FUNCTIONS(AND_LOAD);
}

static bool is_valid_url(const char *text)
{
    CURLU *url = curl.url();
    JL_MUST(url);
    bool is_valid = curl.url_set(url, CURLUPART_URL, text, 0) == CURLUE_OK;
    curl.url_cleanup(url);
    return is_valid;
}

static size_t keep_start_of_answer(char *bytes, size_t unit, size_t count, void *context)
{
    struct jl_buffer *answer = context;
    jl_put_bytes(answer, bytes, JL_MIN(unit * count, MAX_ANSWER_BYTES - answer->size));
    return unit * count;
}

/* To curl, "NAME;" is a header with no value, and "NAME:" takes away one of its own. */
static void add_header(struct jl_http *http, const char *name, const char *value)
{
    char *header =
        jl_must_format("%s%s%s", name, value && !*value ? ";" : ": ", value ? value : "");
    http->headers = curl.slist_append(http->headers, header);
    JL_MUST(http->headers);
    free(header);
}

static void configure_headers(struct jl_http *http, bool has_user)
{
    const struct jl_http_options *options = http->options;
    add_header(http, "Content-Type", options->content_type);
    if (options->content_encoding)
        add_header(http, "Content-Encoding", options->content_encoding);
    add_header(http, "Expect", NULL);
    for (size_t i = 0; i < options->headers.count; i++) {
        const struct jl_pair *header = &options->headers.items[i];
        if (!has_user || strcasecmp(header->name, "Authorization") != 0)
            add_header(http, header->name, header->value);
    }
    curl.easy_setopt(http->easy, CURLOPT_HTTPHEADER, http->headers);
    curl.easy_setopt(http->easy, CURLOPT_USERAGENT, "jitlens/" JITLENS_VERSION_TEXT);
}

static void configure_tls(struct jl_http *http)
{
    const struct jl_http_options *options = http->options;
    const char *authorities = options->authorities ? options->authorities : getenv("SSL_CERT_FILE");
    if (authorities && *authorities)
        curl.easy_setopt(http->easy, CURLOPT_CAINFO, authorities);
    if (options->authorities) /* in the place of the system's, not beside them */
        curl.easy_setopt(http->easy, CURLOPT_CAPATH, NULL);
    curl.easy_setopt(http->easy, CURLOPT_SSLCERT, options->client_certificate);
    curl.easy_setopt(http->easy, CURLOPT_SSLKEY, options->client_key);
}

/* Redirects are not followed, so the credentials go to this server alone. */
static void configure(struct jl_http *http, char *const *credentials)
{
    bool has_user = credentials[JL_PUSH_USER] || credentials[JL_PUSH_PASSWORD];
    if (has_user) {
        curl.easy_setopt(http->easy, CURLOPT_USERNAME, credentials[JL_PUSH_USER]);
        curl.easy_setopt(http->easy, CURLOPT_PASSWORD, credentials[JL_PUSH_PASSWORD]);
    }
    if (credentials[JL_PUSH_PASSWORD])
        http->password = jl_must_strdup(credentials[JL_PUSH_PASSWORD]);
    configure_headers(http, has_user);
    configure_tls(http);
    curl.easy_setopt(http->easy, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(http->easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl.easy_setopt(http->easy, CURLOPT_TIMEOUT_MS, http->options->timeout_milliseconds);
    curl.easy_setopt(http->easy, CURLOPT_WRITEFUNCTION, keep_start_of_answer);
    curl.easy_setopt(http->easy, CURLOPT_WRITEDATA, &http->answer);
}

static bool add_credentials(struct jl_http_options *options, char *const *credentials,
                            struct jl_error *error)
{
    if (credentials[JL_PUSH_HEADERS] &&
        !jl_http_add_headers(options, "JITLENS_PUSH_HEADERS", credentials[JL_PUSH_HEADERS], error))
        return false;
    if (credentials[JL_PUSH_TENANT])
        set_header(options, "X-Scope-OrgID", credentials[JL_PUSH_TENANT]);
    if (credentials[JL_PUSH_TOKEN]) {
        char *bearer = jl_must_format("Bearer %s", credentials[JL_PUSH_TOKEN]);
        set_header(options, "Authorization", bearer);
        free(bearer);
    }
    return true;
}

struct jl_http *jl_http_create(struct jl_http_options *options,
                               const struct jl_credentials *credentials, struct jl_error *error)
{
    if (!load_curl()) {
        jl_error_set(error,
                     "--push needs libcurl 7.68 or later, and libcurl.so.4 could not be loaded");
        return NULL;
    }
    if (!is_valid_url(options->url)) {
        jl_error_set(error, "the server's URL has a malformed host, port or path");
        return NULL;
    }
    if (!add_credentials(options, credentials->values, error))
        return NULL;
    struct jl_http *http = jl_must_alloc(1, sizeof *http);
    *http = (struct jl_http){.options = options, .easy = curl.easy_init()};
    http->multi = curl.multi_init();
    JL_MUST(http->easy && http->multi);
    configure(http, credentials->values);
    return http;
}

void jl_http_destroy(struct jl_http *http)
{
    if (!http)
        return;
    curl.multi_remove_handle(http->multi, http->easy);
    curl.easy_cleanup(http->easy);
    curl.multi_cleanup(http->multi);
    curl.slist_free_all(http->headers);
    jl_buffer_deinit(&http->answer);
    free(http->password);
    free(http);
}

void jl_http_post(struct jl_http *http, const char *query, const void *body, size_t size)
{
    char *url = jl_must_format("%s%s%s", http->options->url, *query ? "?" : "", query);
    jl_buffer_reset(&http->answer);
    JL_MUST(curl.easy_setopt(http->easy, CURLOPT_URL, url) == CURLE_OK);
    curl.easy_setopt(http->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
    curl.easy_setopt(http->easy, CURLOPT_POSTFIELDS, body);
    JL_MUST(curl.multi_add_handle(http->multi, http->easy) == CURLM_OK);
    free(url);
}

static char *find_in(const struct jl_buffer *answer, const char *from, const char *text)
{
    return memmem(from, answer->size - (size_t)(from - (char *)answer->bytes), text, strlen(text));
}

/* The length stays, so that a protocol buffer still parses. */
static void hide(struct jl_buffer *answer, const char *secret)
{
    if (!secret || strlen(secret) < SHORTEST_SECRET)
        return;
    for (char *at = (char *)answer->bytes; (at = find_in(answer, at, secret)); at += strlen(secret))
        memset(at, '*', strlen(secret));
}

/* A server may quote the credentials that it refuses, with or without their scheme. */
static void hide_secrets(struct jl_http *http)
{
    static const char basic[] = "Basic ";
    const struct jl_pairs *headers = &http->options->headers;
    for (size_t i = 0; i < headers->count; i++) {
        const char *value = headers->items[i].value, *space = strchr(value, ' ');
        hide(&http->answer, value);
        hide(&http->answer, space ? space + 1 : NULL);
    }
    hide(&http->answer, http->password);
    char *at = (char *)http->answer.bytes;
    while (http->password && (at = find_in(&http->answer, at, basic))) {
        for (at += strlen(basic); *at && (isalnum((unsigned char)*at) || strchr("+/=", *at)); at++)
            *at = '*';
    }
}

static void read_reply(struct jl_http *http, struct jl_http_reply *reply)
{
    curl_off_t seconds = 0;
    const char *type = NULL, *own_type = http->options->content_type;
    curl.easy_getinfo(http->easy, CURLINFO_RESPONSE_CODE, &reply->status);
    curl.easy_getinfo(http->easy, CURLINFO_RETRY_AFTER, &seconds);
    curl.easy_getinfo(http->easy, CURLINFO_CONTENT_TYPE, &type);
    reply->retry_after = (uint64_t)JL_MAX(seconds, 0);
    reply->is_in_kind = type && strncasecmp(type, own_type, strlen(own_type)) == 0;
    reply->size = http->answer.size;
    jl_put_u8(&http->answer, '\0');
    JL_MUST(!http->answer.has_failed);
    hide_secrets(http);
    reply->body = (const char *)http->answer.bytes;
}

bool jl_http_wait(struct jl_http *http, int milliseconds, struct jl_http_reply *reply)
{
    int count;
    curl.multi_poll(http->multi, NULL, 0, milliseconds, NULL);
    curl.multi_perform(http->multi, &count);
    const CURLMsg *message = curl.multi_info_read(http->multi, &count);
    if (!message || message->msg != CURLMSG_DONE)
        return false;
    *reply = (struct jl_http_reply){.body = curl.easy_strerror(message->data.result)};
    if (message->data.result == CURLE_OK)
        read_reply(http, reply);
    curl.multi_remove_handle(http->multi, http->easy);
    return true;
}

void jl_http_interrupt(struct jl_http *http)
{
    curl.multi_wakeup(http->multi);
}

#else

struct jl_http *jl_http_create(struct jl_http_options *options,
                               const struct jl_credentials *credentials, struct jl_error *error)
{
    (void)options;
    (void)credentials;
    jl_error_set(error, "--push needs libcurl, and this jitlens was built without it");
    return NULL;
}

void jl_http_destroy(struct jl_http *http)
{
    (void)http;
}

void jl_http_post(struct jl_http *http, const char *query, const void *body, size_t size)
{
    (void)http, (void)query, (void)body, (void)size;
}

bool jl_http_wait(struct jl_http *http, int milliseconds, struct jl_http_reply *reply)
{
    (void)http, (void)milliseconds, (void)reply;
    return false;
}

void jl_http_interrupt(struct jl_http *http)
{
    (void)http;
}

#endif
