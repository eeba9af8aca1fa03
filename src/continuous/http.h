/* Posts to one URL, a request at a time, without blocking. */
#ifndef JL_CONTINUOUS_HTTP_H
#define JL_CONTINUOUS_HTTP_H

#include <stddef.h>
#include <stdint.h>

#include "continuous/credentials.h"

struct jl_http_reply {
    long status;          /* 0 if the server gave none */
    uint64_t retry_after; /* seconds; 0 if it did not say */
    char text[512];       /* the start of its answer, or why there was none */
};

struct jl_http;

/* Returns NULL on failure, as when there is no libcurl. */
struct jl_http *jl_http_create(const char *url, const struct jl_credentials *credentials,
                               struct jl_error *error);
void jl_http_destroy(struct jl_http *http); /* accepts NULL, and abandons a request */

/* Borrows the body until the request is over. */
void jl_http_post(struct jl_http *http, const char *query, const void *body, size_t size);

/* Works on the request, if there is one. Returns true when it is over, and then fills reply. */
bool jl_http_wait(struct jl_http *http, int milliseconds, struct jl_http_reply *reply);

/* From any thread: ends the current or the next wait early. */
void jl_http_interrupt(struct jl_http *http);

#endif
