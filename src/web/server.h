/*
 * An HTTP server for one user's browser. Other users of the machine, and other sites in that
 * browser, can reach its port too, so:
 *
 * - it listens on 127.0.0.1 only, and everything is under a random path;
 * - a request's Host must be a loopback name, which defeats DNS rebinding;
 * - a request from another origin is refused, unless that is the one partner that was named;
 * - it knows nothing of files: a site answers each request from memory.
 *
 * Requests are answered one at a time, on a thread of the server's.
 */
#ifndef JL_WEB_SERVER_H
#define JL_WEB_SERVER_H

#include "profile/sink.h"
#include "support/message.h"

struct jl_request {
    const char *path; /* what follows the secret and its slash */
    const char *body; /* of a POST, ending in a NUL; NULL for a GET */
};

struct jl_reply {
    const char *content_type;     /* stays NULL if there is no such thing */
    const struct jl_buffer *kept; /* the body, if it outlives the server; otherwise: */
    struct jl_sink *sink;
};

struct jl_web_site {
    void (*answer)(void *context, const struct jl_request *request, struct jl_reply *reply);
    void *context;
    const char *partner; /* the URL of a site that may read the answers, or NULL */
};

struct jl_server;

/* Port 0 takes any free one. The site must outlive the server. Returns NULL on failure. */
struct jl_server *jl_server_start(const struct jl_web_site *site, uint16_t port,
                                  struct jl_error *error);
void jl_server_stop(struct jl_server *server); /* accepts NULL */

uint16_t jl_server_port(const struct jl_server *server);

/* "http://127.0.0.1:PORT/SECRET", with no slash at its end. */
const char *jl_server_url(const struct jl_server *server);

/*
 * Returns a URL, which the caller frees, that redirects to target the first time it is used. It is
 * for a browser's command line, which every user can read. At most one call for each server.
 */
char *jl_server_ticket(struct jl_server *server, const char *target);

#endif
