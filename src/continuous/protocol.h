/* What differs between the kinds of server that --push sends to. */
#ifndef JL_CONTINUOUS_PROTOCOL_H
#define JL_CONTINUOUS_PROTOCOL_H

#include "continuous/http.h"
#include "continuous/spool.h"
#include "views/filter.h"

struct jl_push_options {
    const char *server;
    const char *service;         /* or NULL */
    const char *default_service; /* the target's name; NULL for a whole machine */
    struct jl_words labels;
    const char *credentials_path; /* or NULL */
    const char *stem;             /* the spool is beside the profiles */
    uint64_t spool_bytes;
};

/* A server, and what is said of the recording in each request. Empty when zeroed. */
struct jl_destination {
    struct jl_http_options http;
    bool wants_plain_bodies;    /* the spool holds them gzipped */
    char *query;                /* for Pyroscope */
    struct jl_pairs attributes; /* for OTLP */
};

struct jl_push_verdict {
    enum {
        JL_ACCEPTED,
        JL_PARTLY_ACCEPTED,
        JL_REFUSED, /* the same request can never succeed */
        JL_TRY_AGAIN
    } kind;
    char text[512]; /* the server's words, clean. With JL_ACCEPTED they are a warning. */
};

struct jl_protocol {
    const char *spool_extension; /* so that a server is never sent another kind's requests */
    uint64_t bytes_a_second;     /* before compression; 0: no limit */

    /* What it has filled in is the caller's to free, also after a failure. */
    bool (*configure)(struct jl_destination *destination, const struct jl_push_options *options,
                      struct jl_error *error);
    /* Adds a profile to the spool, as many requests as the limits call for. */
    void (*spool)(struct jl_spool *spool, const struct jl_destination *destination,
                  const struct jl_profile *profile);
    /* For a reply that has a status. */
    struct jl_push_verdict (*judge)(const struct jl_http_reply *reply);
};

#endif
