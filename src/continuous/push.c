#include "continuous/push.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>

#include "continuous/otlp_http.h"
#include "continuous/pyroscope.h"
#include "continuous/schedule.h"
#include "store/store.h"
#include "support/clock.h"
#include "support/must.h"

#define LONGEST_WAIT (300 * JL_SECOND)
#define TIME_TO_FINISH (5 * JL_SECOND)
#define STALE_AGE (3600 * JL_SECOND) /* by default Pyroscope refuses what began earlier */

enum {
    MAX_WARNINGS_TOLD = 10
};

struct jl_push {
    const struct jl_protocol *protocol;
    struct jl_destination destination;
    struct jl_http *http;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* guards the next two */
    JL_ARRAY(char *) paths;
    bool is_closing;

    /* The thread's own. */
    struct jl_spool spool;
    struct jl_schedule schedule;
    struct jl_spooled request;   /* on its way, if it has contents */
    bool is_failing;             /* as the user was last told */
    struct jl_map told_warnings; /* by hash */
    uint64_t unread_periods;
};

struct jl_push *jl_push_create(const struct jl_push_options *options, struct jl_error *error)
{
    struct jl_push *push = jl_must_alloc(1, sizeof *push);
    pthread_mutex_init(&push->lock, NULL);
    push->protocol =
        jl_is_otlp_server(options->server) ? &jl_otlp_protocol : &jl_pyroscope_protocol;
    struct jl_credentials credentials;
    if (jl_credentials_load(&credentials, options->credentials_path, error) &&
        push->protocol->configure(&push->destination, options, error))
        push->http = jl_http_create(&push->destination.http, &credentials, error);
    jl_credentials_deinit(&credentials);
    if (push->http && jl_spool_open(&push->spool, options->stem, push->protocol->spool_extension,
                                    options->spool_bytes, error))
        return push;
    jl_push_destroy(push);
    return NULL;
}

static void spool_file(struct jl_push *push, const char *path)
{
    struct jl_error error;
    struct jl_profile *profile = jl_store_load(path, &error);
    if (profile)
        push->protocol->spool(&push->spool, &push->destination, profile);
    else
        jl_warn("a period will not be pushed: %s", error.text);
    push->unread_periods += !profile;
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

static uint64_t stale_before(void)
{
    return jl_read_clock(CLOCK_REALTIME) - STALE_AGE;
}

/*
 * Pyroscope checks its rate limit before a profile's age, so it never refuses for good a request
 * that is too large for the limiter. Such a request is given up here, once it is too old as well.
 */
static void retry_later(struct jl_push *push, const struct jl_spool_entry *entry,
                        const char *reason, uint64_t retry_after)
{
    bool is_hopeless = jl_schedule_failed(&push->schedule, entry, jl_now(), retry_after);
    if (is_hopeless && entry->time < stale_before())
        jl_spool_remove(&push->spool, entry, reason);
    if (push->schedule.delay && !push->is_failing) {
        jl_warn("%s; it will be tried again", reason);
        push->is_failing = true;
    }
}

/* Each once, and not so many that they fill a service's log. */
static void tell_warning(struct jl_push *push, const char *text)
{
    uint64_t hash = jl_hash_bytes(text, strlen(text));
    if (push->told_warnings.count >= MAX_WARNINGS_TOLD || jl_map_get(&push->told_warnings, hash))
        return;
    jl_warn("%s warns: %s", push->destination.http.url, text);
    JL_MUST(jl_map_put(&push->told_warnings, hash, 1));
}

static void note_answer(struct jl_push *push, const struct jl_push_verdict *verdict)
{
    uint64_t rate = push->protocol->bytes_a_second;
    uint64_t pause = rate ? push->request.plain_size * JL_SECOND / rate : 0;
    bool is_taken = verdict->kind != JL_REFUSED;
    jl_schedule_answered(&push->schedule, is_taken, jl_now() + pause);
    if (is_taken && push->is_failing)
        jl_say("%s accepts requests again", push->destination.http.url);
    push->is_failing &= !is_taken;
    if (verdict->kind == JL_ACCEPTED && *verdict->text)
        tell_warning(push, verdict->text);
}

static void conclude(struct jl_push *push, const struct jl_http_reply *reply)
{
    const struct jl_spool_entry *entry = &push->request.entry;
    const char *url = push->destination.http.url;
    struct jl_push_verdict verdict =
        reply->status ? push->protocol->judge(reply) : (struct jl_push_verdict){JL_TRY_AGAIN};
    char *reason = reply->status
                       ? jl_must_format("%s answered %ld: %s", url, reply->status, verdict.text)
                       : jl_must_format("cannot push to %s: %s", url, reply->body);
    if (verdict.kind == JL_TRY_AGAIN)
        retry_later(push, entry, reason, reply->retry_after);
    else if (!jl_spool_remove(&push->spool, entry, verdict.kind == JL_ACCEPTED ? NULL : reason))
        retry_later(push, entry, "a request cannot be removed from the spool", 0);
    else
        note_answer(push, &verdict);
    free(reason);
    jl_spooled_deinit(&push->request);
}

static void send_request(struct jl_push *push, const struct jl_spool_entry *entry)
{
    struct jl_spooled *request = &push->request;
    int error = jl_spool_read(&push->spool, entry, request);
    if (!error && push->destination.wants_plain_bodies && !jl_spooled_inflate(request)) {
        jl_spooled_deinit(request);
        error = EBADMSG;
    }
    if (!error) {
        jl_http_post(push->http, request->query, request->body, request->body_size);
        return;
    }
    char *reason =
        jl_must_format("cannot read a request in %s: %s", push->spool.folder, strerror(error));
    if (error != EBADMSG || !jl_spool_remove(&push->spool, entry, reason))
        retry_later(push, entry, reason, 0);
    free(reason);
}

/* Sends a request if one is due. Returns when the next is, or UINT64_MAX if there is none. */
static uint64_t send_what_is_due(struct jl_push *push, uint64_t now)
{
    uint64_t again;
    struct jl_spool_entries entries = jl_spool_list(&push->spool);
    const struct jl_spool_entry *entry =
        jl_schedule_pick(&push->schedule, &entries, now, stale_before(), &again);
    if (entry)
        send_request(push, entry);
    free(entries.items);
    return JL_MAX(again, now);
}

static void *push_until_closed(void *context)
{
    struct jl_push *push = context;
    for (uint64_t deadline = UINT64_MAX;;) {
        if (spool_queued_files(push) && deadline == UINT64_MAX)
            deadline = jl_now() + TIME_TO_FINISH;
        uint64_t now = jl_now();
        if (now >= deadline)
            break;
        uint64_t until = push->request.contents ? deadline : send_what_is_due(push, now);
        if (push->request.contents)
            until = deadline;
        else if (deadline != UINT64_MAX && until >= deadline)
            break;
        uint64_t next_report = jl_losses_tell(&push->spool.losses, now);
        until = JL_MIN(JL_MIN(until, next_report), now + LONGEST_WAIT);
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
    jl_losses_tell(&push->spool.losses, UINT64_MAX);
    struct jl_spool_entries waiting = jl_spool_list(&push->spool);
    uint64_t lost = push->spool.losses.total + push->unread_periods;
    if (waiting.count || lost)
        jl_warn("not everything was pushed: %" PRIu64 " given up, %zu left in %s for the next run",
                lost, waiting.count, push->spool.folder);
    free(waiting.items);
}

void jl_push_destroy(struct jl_push *push)
{
    if (!push)
        return;
    if (push->has_thread)
        finish(push);
    jl_http_destroy(push->http);
    jl_spooled_deinit(&push->request);
    jl_schedule_deinit(&push->schedule);
    jl_spool_close(&push->spool);
    pthread_mutex_destroy(&push->lock);
    jl_map_deinit(&push->told_warnings);
    jl_http_options_deinit(&push->destination.http);
    jl_pairs_deinit(&push->destination.attributes);
    free(push->destination.query);
    free(push);
}
