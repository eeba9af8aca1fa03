#include "continuous/push.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>

#include "continuous/http.h"
#include "continuous/pyroscope.h"
#include "store/store.h"
#include "support/clock.h"
#include "support/must.h"

#define FIRST_DELAY JL_SECOND
#define LONGEST_DELAY (300 * JL_SECOND)
#define TIME_TO_FINISH (5 * JL_SECOND)

struct jl_push {
    char *url, *query;
    struct jl_http *http;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* guards the next two */
    JL_ARRAY(char *) paths;
    bool is_closing;

    /* The thread's own. */
    struct jl_spool spool;
    struct jl_spooled request; /* on its way, if it has a path */
    uint64_t delay;            /* 0 unless the last try failed */
    uint64_t next_try;
    long last_refusal; /* a status; each is reported once in a row */
    uint64_t refused;
};

struct jl_push *jl_push_create(const struct jl_push_options *options, struct jl_error *error)
{
    struct jl_push *push = jl_must_alloc(1, sizeof *push);
    pthread_mutex_init(&push->lock, NULL);
    struct jl_credentials credentials;
    if (jl_credentials_load(&credentials, options->credentials_path, error))
        push->url = jl_pyroscope_url(options->server, error);
    if (push->url)
        push->query = jl_pyroscope_query(options->service, &options->labels, error);
    if (push->query)
        push->http = jl_http_create(push->url, &credentials, error);
    jl_credentials_deinit(&credentials);
    if (push->http && jl_spool_open(&push->spool, options->stem, options->spool_bytes, error))
        return push;
    jl_push_destroy(push);
    return NULL;
}

static void spool_file(struct jl_push *push, const char *path)
{
    struct jl_error error;
    uint64_t dropped = push->spool.dropped;
    struct jl_profile *profile = jl_store_load(path, &error);
    if (!profile || !jl_pyroscope_spool(&push->spool, push->query, profile, &error))
        jl_warn("a period will not be pushed: %s", error.text);
    if (!dropped && push->spool.dropped)
        jl_warn("%s is full: the oldest requests are being dropped", push->spool.folder);
    jl_profile_destroy(profile);
}

/* Returns whether the recording is over. */
static bool spool_queued_files(struct jl_push *push)
{
    pthread_mutex_lock(&push->lock);
    char **paths = push->paths.items;
    size_t count = push->paths.count;
    bool is_closing = push->is_closing;
    memset(&push->paths, 0, sizeof push->paths);
    pthread_mutex_unlock(&push->lock);
    for (size_t i = 0; i < count; i++) {
        spool_file(push, paths[i]);
        free(paths[i]);
    }
    free(paths);
    return is_closing;
}

/* Other failures, bad credentials among them, can be mended while the request waits. */
static bool is_refused_for_good(long status)
{
    return status == 400 || status == 413 || status == 422;
}

/* The spread keeps a fleet from coming back all at once. */
static void back_off(struct jl_push *push, const struct jl_http_reply *reply)
{
    if (!push->delay && reply->status)
        jl_warn("%s answered %ld, and will be tried again: %s", push->url, reply->status,
                reply->text);
    else if (!push->delay)
        jl_warn("cannot push to %s, and will try again: %s", push->url, reply->text);
    push->delay = JL_MIN(JL_MAX(2 * push->delay, FIRST_DELAY), LONGEST_DELAY);
    uint64_t now = jl_now(), spread = jl_hash_word(now) % (push->delay / 4);
    uint64_t asked = JL_MIN(reply->retry_after, LONGEST_DELAY / JL_SECOND) * JL_SECOND;
    push->next_try = now + JL_MAX(push->delay, asked) + spread;
}

static void conclude(struct jl_push *push, const struct jl_http_reply *reply)
{
    bool is_accepted = reply->status / 100 == 2, is_refused = is_refused_for_good(reply->status);
    jl_spooled_release(&push->request, is_accepted || is_refused);
    if (!is_accepted && !is_refused) {
        back_off(push, reply);
        return;
    }
    if (is_refused && reply->status != push->last_refusal)
        jl_warn("%s refused a request with %ld: %s", push->url, reply->status, reply->text);
    else if (is_accepted && push->delay)
        jl_say("%s accepts requests again", push->url);
    push->refused += is_refused;
    push->last_refusal = is_refused ? reply->status : 0;
    push->delay = 0;
}

static void *push_until_closed(void *context)
{
    struct jl_push *push = context;
    for (uint64_t deadline = UINT64_MAX;;) {
        if (spool_queued_files(push) && deadline == UINT64_MAX)
            deadline = jl_now() + TIME_TO_FINISH;
        uint64_t now = jl_now();
        if (now >= deadline || push->next_try >= deadline)
            break;
        bool may_send = !push->request.path && now >= push->next_try;
        if (may_send && jl_spool_peek(&push->spool, &push->request))
            jl_http_post(push->http, push->request.query, push->request.body,
                         push->request.body_size);
        else if (may_send && deadline != UINT64_MAX)
            break;
        uint64_t until =
            JL_MIN(deadline, now < push->next_try ? push->next_try : now + LONGEST_DELAY);
        struct jl_http_reply reply;
        if (jl_http_wait(push->http, (int)((until - now) / JL_MILLISECOND) + 1, &reply))
            conclude(push, &reply);
    }
    return NULL;
}

/* Signals are the recorder's business. */
static void start_thread(struct jl_push *push)
{
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    JL_MUST(pthread_create(&push->thread, NULL, push_until_closed, push) == 0);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    push->has_thread = true;
}

void jl_push_profile(struct jl_push *push, const char *path)
{
    pthread_mutex_lock(&push->lock);
    JL_PUSH(&push->paths, jl_must_strdup(path));
    pthread_mutex_unlock(&push->lock);
    if (!push->has_thread)
        start_thread(push);
    jl_http_interrupt(push->http);
}

static void finish(struct jl_push *push)
{
    pthread_mutex_lock(&push->lock);
    push->is_closing = true;
    pthread_mutex_unlock(&push->lock);
    jl_http_interrupt(push->http);
    pthread_join(push->thread, NULL);
    size_t waiting = jl_spool_count(&push->spool);
    if (waiting || push->refused || push->spool.dropped)
        jl_warn("not everything was pushed: %" PRIu64 " refused, %" PRIu64
                " dropped from a full spool, "
                "%zu left in %s for the next run",
                push->refused, push->spool.dropped, waiting, push->spool.folder);
}

void jl_push_destroy(struct jl_push *push)
{
    if (!push)
        return;
    if (push->has_thread)
        finish(push);
    jl_http_destroy(push->http);
    jl_spooled_release(&push->request, false);
    jl_spool_close(&push->spool);
    pthread_mutex_destroy(&push->lock);
    free(push->query);
    free(push->url);
    free(push);
}
