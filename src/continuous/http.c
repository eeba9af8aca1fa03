/* libcurl is loaded on first use: it brings in TLS libraries, which would slow every start. */
#include "continuous/http.h"

#ifdef JL_HAVE_CURL

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <stdio.h>

#include "base/text.h"
#include "support/must.h"
#include "support/plugin.h"

enum {
    CONNECT_SECONDS = 10,
    REQUEST_SECONDS = 30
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
    char *url;
    CURLM *multi;
    CURL *easy;
    struct curl_slist *headers;
    struct jl_http_reply reply;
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
    return is_valid && (jl_starts_with(text, "http://") || jl_starts_with(text, "https://"));
}

static size_t keep_start_of_answer(char *bytes, size_t unit, size_t count, void *context)
{
    struct jl_http_reply *reply = context;
    size_t length = strlen(reply->text);
    jl_text_clean_copy(reply->text + length, sizeof reply->text - length, bytes, unit * count);
    return unit * count;
}

static void add_header(struct jl_http *http, const char *start, const char *value)
{
    if (!value)
        return;
    char *header = jl_must_format("%s%s", start, value);
    http->headers = curl.slist_append(http->headers, header);
    JL_MUST(http->headers);
    free(header);
}

/* Redirects are not followed, so the credentials go to this server alone. */
static void configure(struct jl_http *http, char *const *credentials)
{
    add_header(http, "Content-Type: ", "application/octet-stream");
    add_header(http, "Expect:", "");
    add_header(http, "Authorization: Bearer ", credentials[JL_PUSH_TOKEN]);
    add_header(http, "X-Scope-OrgID: ", credentials[JL_PUSH_TENANT]);
    if (credentials[JL_PUSH_USER] || credentials[JL_PUSH_PASSWORD]) {
        curl.easy_setopt(http->easy, CURLOPT_USERNAME, credentials[JL_PUSH_USER]);
        curl.easy_setopt(http->easy, CURLOPT_PASSWORD, credentials[JL_PUSH_PASSWORD]);
    }
    const char *authorities = getenv("SSL_CERT_FILE");
    if (authorities && *authorities)
        curl.easy_setopt(http->easy, CURLOPT_CAINFO, authorities);
    curl.easy_setopt(http->easy, CURLOPT_HTTPHEADER, http->headers);
    curl.easy_setopt(http->easy, CURLOPT_USERAGENT, "jitlens/" JITLENS_VERSION_TEXT);
    curl.easy_setopt(http->easy, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(http->easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl.easy_setopt(http->easy, CURLOPT_TIMEOUT, (long)REQUEST_SECONDS);
    curl.easy_setopt(http->easy, CURLOPT_WRITEFUNCTION, keep_start_of_answer);
    curl.easy_setopt(http->easy, CURLOPT_WRITEDATA, &http->reply);
}

struct jl_http *jl_http_create(const char *url, const struct jl_credentials *credentials,
                               struct jl_error *error)
{
    if (!load_curl()) {
        jl_error_set(error,
                     "--push needs libcurl 7.68 or later, and libcurl.so.4 could not be loaded");
        return NULL;
    }
    if (!is_valid_url(url)) {
        jl_error_set(error, "--push takes an http:// or https:// URL");
        return NULL;
    }
    struct jl_http *http = jl_must_alloc(1, sizeof *http);
    *http = (struct jl_http){.url = jl_must_strdup(url), .easy = curl.easy_init()};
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
    free(http->url);
    free(http);
}

void jl_http_post(struct jl_http *http, const char *query, const void *body, size_t size)
{
    char *url = jl_must_format("%s?%s", http->url, query);
    http->reply = (struct jl_http_reply){0};
    JL_MUST(curl.easy_setopt(http->easy, CURLOPT_URL, url) == CURLE_OK);
    curl.easy_setopt(http->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
    curl.easy_setopt(http->easy, CURLOPT_POSTFIELDS, body);
    JL_MUST(curl.multi_add_handle(http->multi, http->easy) == CURLM_OK);
    free(url);
}

bool jl_http_wait(struct jl_http *http, int milliseconds, struct jl_http_reply *reply)
{
    int count;
    curl.multi_poll(http->multi, NULL, 0, milliseconds, NULL);
    curl.multi_perform(http->multi, &count);
    const CURLMsg *message = curl.multi_info_read(http->multi, &count);
    if (!message || message->msg != CURLMSG_DONE)
        return false;
    *reply = http->reply;
    if (message->data.result == CURLE_OK) {
        curl_off_t seconds = 0;
        curl.easy_getinfo(http->easy, CURLINFO_RESPONSE_CODE, &reply->status);
        curl.easy_getinfo(http->easy, CURLINFO_RETRY_AFTER, &seconds);
        reply->retry_after = (uint64_t)JL_MAX(seconds, 0);
    } else {
        snprintf(reply->text, sizeof reply->text, "%s", curl.easy_strerror(message->data.result));
    }
    curl.multi_remove_handle(http->multi, http->easy);
    return true;
}

void jl_http_interrupt(struct jl_http *http)
{
    curl.multi_wakeup(http->multi);
}

#else

struct jl_http *jl_http_create(const char *url, const struct jl_credentials *credentials,
                               struct jl_error *error)
{
    (void)url;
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
