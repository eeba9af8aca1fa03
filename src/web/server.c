#include "web/server.h"

#include <arpa/inet.h>
#include <errno.h>
#include <microhttpd.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "support/must.h"

enum {
    SECRET_LENGTH = 32,
    LARGEST_BODY = 64 << 10,
    MAX_CONNECTIONS = 256,
    IDLE_SECONDS = 30
};

struct jl_server {
    const struct jl_web_site *site;
    struct MHD_Daemon *daemon;
    uint16_t port;
    char secret[SECRET_LENGTH + 1], ticket[SECRET_LENGTH + 1];
    char *url, *partner_origin;
    _Atomic(char *) ticket_target;
};

static bool make_secret(char secret[SECRET_LENGTH + 1])
{
    unsigned char bytes[SECRET_LENGTH];
    if (getentropy(bytes, sizeof bytes) != 0)
        return false;
    for (size_t i = 0; i < SECRET_LENGTH; i++)
        secret[i] = "abcdefghijklmnopqrstuvwxyz234567"[bytes[i] % 32];
    return true;
}

/* Returns what follows "/SECRET", or NULL. The time taken says nothing of how close a guess was. */
static const char *after_secret(const char *path, const char *secret)
{
    if (strnlen(path, SECRET_LENGTH + 1) <= SECRET_LENGTH)
        return NULL;
    volatile int difference = path[0] ^ '/';
    for (size_t i = 0; i < SECRET_LENGTH; i++)
        difference |= path[i + 1] ^ secret[i];
    return difference ? NULL : path + SECRET_LENGTH + 1;
}

/* Any port will do, since SSH may forward from another. */
static bool is_loopback_host(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; host && i < JL_COUNT_OF(names); i++) {
        if (strncasecmp(host, names[i], strlen(names[i])) != 0)
            continue;
        const char *port = host + strlen(names[i]);
        return !*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]);
    }
    return false;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static bool is_from_partner(const struct jl_server *server, struct MHD_Connection *connection)
{
    const char *origin = header(connection, "Origin");
    return origin && server->partner_origin && strcmp(origin, server->partner_origin) == 0;
}

static void add_header(struct MHD_Response *response, const char *name, const char *value)
{
    if (response)
        MHD_add_response_header(response, name, value);
}

static struct MHD_Response *text_response(const char *text)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(text), jl_must_strdup(text), MHD_RESPMEM_MUST_FREE);
    add_header(response, "Content-Type", "text/plain; charset=utf-8");
    return response;
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status,
                               struct MHD_Response *response)
{
    if (!response)
        return MHD_NO;
    add_header(response, "Cache-Control", "no-store");
    add_header(response, "Content-Security-Policy", "frame-ancestors 'none'");
    add_header(response, "Referrer-Policy", "no-referrer");
    add_header(response, "X-Content-Type-Options", "nosniff");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    return respond(connection, status, text_response(why));
}

static enum MHD_Result refuse_unknown(struct MHD_Connection *connection)
{
    return refuse(connection, MHD_HTTP_NOT_FOUND, "Use the address that 'jitlens view' printed.\n");
}

static enum MHD_Result redirect(struct MHD_Connection *connection, char *owned_target)
{
    struct MHD_Response *response = text_response("");
    add_header(response, "Location", owned_target);
    free(owned_target);
    return respond(connection, MHD_HTTP_SEE_OTHER, response);
}

static enum MHD_Result allow_partner(const struct jl_server *server,
                                     struct MHD_Connection *connection)
{
    struct MHD_Response *response = text_response("");
    add_header(response, "Access-Control-Allow-Origin", server->partner_origin);
    add_header(response, "Access-Control-Allow-Methods", "GET, POST");
    add_header(response, "Access-Control-Allow-Headers", "Content-Type, User-Agent");
    add_header(response, "Access-Control-Allow-Private-Network", "true");
    return respond(connection, MHD_HTTP_NO_CONTENT, response);
}

static enum MHD_Result ask_site(const struct jl_server *server, struct MHD_Connection *connection,
                                struct jl_request request)
{
    struct jl_buffer body = {0};
    struct jl_sink sink;
    jl_sink_init_memory(&sink, &body);
    struct jl_reply reply = {.sink = &sink};
    server->site->answer(server->site->context, &request, &reply);
    JL_MUST(jl_sink_flush(&sink));
    if (!reply.content_type) {
        jl_buffer_deinit(&body);
        return refuse_unknown(connection);
    }
    const struct jl_buffer *sent = reply.kept ? reply.kept : &body;
    struct MHD_Response *response = MHD_create_response_from_buffer(
        sent->size, sent->bytes, reply.kept ? MHD_RESPMEM_PERSISTENT : MHD_RESPMEM_MUST_COPY);
    jl_buffer_deinit(&body);
    add_header(response, "Content-Type", reply.content_type);
    if (is_from_partner(server, connection))
        add_header(response, "Access-Control-Allow-Origin", server->partner_origin);
    return respond(connection, MHD_HTTP_OK, response);
}

/* Decides on a request from its head alone. For a POST it sets *body, and more calls follow. */
static enum MHD_Result admit(struct jl_server *server, struct MHD_Connection *connection,
                             const char *url, const char *method, void **body)
{
    if (!is_loopback_host(header(connection, "Host")))
        return refuse(connection, MHD_HTTP_FORBIDDEN, "The host must be 127.0.0.1 or localhost.\n");
    bool is_partner = is_from_partner(server, connection);
    if (header(connection, "Origin") && !is_partner)
        return refuse(connection, MHD_HTTP_FORBIDDEN, "Other sites may not use this server.\n");

    char *target = NULL;
    if (after_secret(url, server->ticket) &&
        (target = atomic_exchange(&server->ticket_target, NULL)))
        return redirect(connection, target);
    const char *path = after_secret(url, server->secret);
    if (path && !*path)
        return redirect(connection, jl_must_format("/%s/", server->secret));
    if (!path || *path != '/')
        return refuse_unknown(connection);

    if (strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0)
        return ask_site(server, connection, (struct jl_request){.path = path + 1});
    if (strcmp(method, "OPTIONS") == 0 && is_partner)
        return allow_partner(server, connection);
    if (strcmp(method, "POST") != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "That method is not allowed.\n");
    const char *length = header(connection, "Content-Length");
    if (length && strtoull(length, NULL, 10) > LARGEST_BODY)
        return refuse(connection, 413, "The request is too large.\n");
    *body = jl_must_alloc(1, sizeof(struct jl_buffer));
    return MHD_YES;
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *data,
                              size_t *data_size, void **state)
{
    (void)version;
    struct jl_server *server = context;
    struct jl_buffer *body = *state;
    if (!body)
        return admit(server, connection, url, method, state);
    if (!*data_size) {
        jl_put_u8(body, '\0');
        JL_MUST(!body->has_failed);
        struct jl_request request = {after_secret(url, server->secret) + 1, (char *)body->bytes};
        return ask_site(server, connection, request);
    }
    if (*data_size > LARGEST_BODY - body->size)
        return MHD_NO;
    jl_put_bytes(body, data, *data_size);
    *data_size = 0;
    return MHD_YES;
}

static void forget_request(void *context, struct MHD_Connection *connection, void **state,
                           enum MHD_RequestTerminationCode why)
{
    (void)context, (void)connection, (void)why;
    struct jl_buffer *body = *state;
    if (body)
        jl_buffer_deinit(body);
    free(body);
    *state = NULL;
}

/* Returns the socket and sets *port, or returns -1 and sets errno. */
static int listen_on_loopback(uint16_t *port)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -1;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(*port)};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (bind(fd, (struct sockaddr *)&address, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) != 0) {
        int cause = errno;
        close(fd);
        errno = cause;
        return -1;
    }
    *port = ntohs(address.sin_port);
    return fd;
}

static char *origin_of(const char *url)
{
    const char *host = strstr(url, "://");
    host = host ? host + strlen("://") : url;
    return jl_must_format("%.*s", (int)(host - url + strcspn(host, "/?#")), url);
}

static bool start(struct jl_server *server, struct jl_error *error)
{
    if (!make_secret(server->secret) || !make_secret(server->ticket))
        return JL_FAIL(error, "cannot get random bytes for the address: %s", strerror(errno));
    int fd = listen_on_loopback(&server->port);
    if (fd < 0)
        return JL_FAIL(error, "cannot listen on 127.0.0.1:%u: %s", server->port, strerror(errno));
    server->url = jl_must_format("http://127.0.0.1:%u/%s", server->port, server->secret);
    server->daemon =
        MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, handle, server,
                         MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_NOTIFY_COMPLETED, forget_request,
                         NULL, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
                         MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    return server->daemon || JL_FAIL(error, "cannot start the web server: %s", strerror(errno));
}

struct jl_server *jl_server_start(const struct jl_web_site *site, uint16_t port,
                                  struct jl_error *error)
{
    struct jl_server *server = jl_must_alloc(1, sizeof *server);
    server->site = site;
    server->port = port;
    server->partner_origin = site->partner ? origin_of(site->partner) : NULL;
    if (start(server, error))
        return server;
    jl_server_stop(server);
    return NULL;
}

void jl_server_stop(struct jl_server *server)
{
    if (!server)
        return;
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    free(server->ticket_target);
    free(server->partner_origin);
    free(server->url);
    free(server);
}

uint16_t jl_server_port(const struct jl_server *server)
{
    return server->port;
}

const char *jl_server_url(const struct jl_server *server)
{
    return server->url;
}

char *jl_server_ticket(struct jl_server *server, const char *target)
{
    server->ticket_target = jl_must_strdup(target);
    return jl_must_format("http://127.0.0.1:%u/%s", server->port, server->ticket);
}
