/* Posts to one URL, a request at a time, without blocking. */
#ifndef JL_CONTINUOUS_HTTP_H
#define JL_CONTINUOUS_HTTP_H

#include <stddef.h>
#include <stdint.h>

#include "continuous/credentials.h"
#include "support/pairs.h"

struct jl_http_options {
    char *url;
    const char *content_type;
    const char *content_encoding;                              /* or NULL */
    struct jl_pairs headers;                                   /* their values are secrets */
    long timeout_milliseconds;                                 /* 0: none */
    const char *authorities, *client_certificate, *client_key; /* PEM files, or NULL */
};

void jl_http_options_deinit(struct jl_http_options *options);

/*
 * The server's URL, made to end in path unless that is NULL. Returns NULL on failure, and blames
 * source. Neither this nor the next quotes what it was given, which may hold a secret.
 */
char *jl_http_url(const char *source, const char *server, const char *path, struct jl_error *error);
/* From a list as in pairs.h. */
bool jl_http_add_headers(struct jl_http_options *options, const char *source, const char *list,
                         struct jl_error *error);

struct jl_http_reply {
    long status;          /* 0 if the server gave none */
    uint64_t retry_after; /* seconds; 0 if it did not say */
    bool is_in_kind;      /* it has the request's content type */
    /* The start of the answer, or why there was none, and a NUL. Our secrets in it are starred. */
    const char *body;
    size_t size;
};

struct jl_http;

/* Borrows the options, and adds the credentials' headers to them. NULL on failure. */
struct jl_http *jl_http_create(struct jl_http_options *options,
                               const struct jl_credentials *credentials, struct jl_error *error);
void jl_http_destroy(struct jl_http *http); /* accepts NULL, and abandons a request */

/* Borrows the body until the request is over. The query may be empty. */
void jl_http_post(struct jl_http *http, const char *query, const void *body, size_t size);

/*
 * Works on the request, if there is one. Returns true when it is over, and then fills reply, which
 * lasts until the next post.
 */
bool jl_http_wait(struct jl_http *http, int milliseconds, struct jl_http_reply *reply);

/* From any thread: ends the current or the next wait early. */
void jl_http_interrupt(struct jl_http *http);

#endif
