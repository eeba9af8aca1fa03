#include "builtin/ticker.h"

#if JL_SAMPLES != JL_SAMPLES_NOWHERE

#include <errno.h>
#include <stdatomic.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/os.h"

enum {
    THREAD_PLACES = 8192,
    PLACES_TRIED = 32,
    NEWCOMER_PLACES = 16,
    LONGEST_NAP = 10000000,
    TIME_BETWEEN_ROUNDS = 20000000, /* of listing the threads and collecting the samples */
    REQUESTS_BETWEEN_ROUNDS = 256,
    MAX_PERIODS_CARRIED = 16,
    OWN_THREADS = 2,
    FEW_THREADS = 32,
    TICKS_UNTIL_IDLE = 64,
    TICKS_BETWEEN_IDLE_CHECKS = 8,
    REQUESTS_BETWEEN_MASK_CHECKS = 32,
    UNSAMPLED_PLACES = THREAD_PLACES,
    LARGEST_REQUEST = 1 << 30,
    REQUEST_IS_WAITING = 1 /* the count is in the other bits */
};

struct ticked_thread {
    _Atomic uint32_t id;             /* 0: the place is free */
    _Atomic uint32_t request;        /* set by the ticker, and cleared by the thread's handler */
    char name[JL_THREAD_NAME_BYTES]; /* changes only while there is no request */
    struct jl_listed_thread listed;
    uint64_t cpu_time;
    int64_t debt; /* CPU time that no sample stands for yet */
    uint64_t idle_ticks, times_due;
    bool has_blocked; /* it has been seen with the signal blocked */
};

struct jl_ticker {
    struct jl_ticker_plan plan;
    struct jl_thread_source source;
    bool is_running, is_first_listing;
    atomic_bool must_stop;
    _Atomic uint64_t lost;
    size_t requests; /* since the last round */
    /* What the process's CPU clock would say if it had only the time that has been seen. */
    _Atomic uint64_t time_seen;
    pthread_t ticking, collecting;
    _Atomic uint32_t ticking_id, collecting_id;
    pthread_mutex_t bell_mutex;
    pthread_cond_t bell;
    bool has_rung;
    _Atomic uint32_t newcomers[NEWCOMER_PLACES];
    size_t count, unplaced;
    struct ticked_thread *watched[THREAD_PLACES];
    struct ticked_thread places[THREAD_PLACES];
    atomic_size_t unsampled_written, unsampled_read;
    struct jl_unsampled unsampled[UNSAMPLED_PLACES];
};

static struct ticked_thread *find_place(struct jl_ticker *ticker, uint32_t id, uint32_t holder)
{
    for (uint32_t i = 0; i < PLACES_TRIED; i++) {
        struct ticked_thread *place = &ticker->places[(id + i * 257) % THREAD_PLACES];
        if (place->id == holder)
            return place;
    }
    return NULL;
}

bool jl_ticker_take_request(struct jl_ticker *ticker, struct jl_sample_request *request)
{
    uint32_t id = jl_thread_own_id();
    struct ticked_thread *thread = find_place(ticker, id, id);
    if (!thread)
        ticker->newcomers[id % NEWCOMER_PLACES] = id;
    if (!thread || !thread->request)
        return false;
    memcpy(request->name, thread->name, sizeof request->name);
    if (JL_SAMPLES == JL_SAMPLES_LINUX)
        jl_thread_own_name(request->name);
    uint32_t asked = atomic_exchange(&thread->request, 0);
    request->thread = id;
    request->count = asked >> 1;
    request->is_waiting = asked & REQUEST_IS_WAITING;
    return asked != 0;
}

static bool is_own_thread(const struct jl_ticker *ticker, uint32_t id)
{
    return id == ticker->ticking_id || id == ticker->collecting_id;
}

static void watch_thread(void *context, const struct jl_listed_thread *listed)
{
    struct jl_ticker *ticker = context;
    struct ticked_thread *thread = find_place(ticker, listed->id, listed->id);
    if (!thread && !is_own_thread(ticker, listed->id)) {
        thread = find_place(ticker, listed->id, 0);
        ticker->unplaced += !thread;
        if (!thread)
            return;
        /* A new thread's clock began at 0. Its first sample falls anywhere in its first period. */
        thread->cpu_time = thread->idle_ticks = thread->times_due = 0;
        thread->has_blocked = false;
        if (ticker->is_first_listing || ticker->source.is_partial)
            jl_thread_cpu_time(listed, &thread->cpu_time);
        thread->debt = -(int64_t)(jl_hash_word(listed->id) % ticker->plan.period);
        thread->id = listed->id;
        ticker->watched[ticker->count++] = thread;
    }
    if (thread)
        thread->listed = *listed;
}

/* thread is NULL for one that has ended. */
static void note_unsampled(struct jl_ticker *ticker, struct ticked_thread *thread, uint64_t periods,
                           bool is_waiting, const char *reason)
{
    size_t written = ticker->unsampled_written;
    bool has_room = written - ticker->unsampled_read < UNSAMPLED_PLACES;
    uint32_t count = has_room ? (uint32_t)JL_MIN(periods, UINT32_MAX) : 0;
    ticker->lost += periods - count;
    if (!count)
        return;
    struct jl_unsampled *unsampled = &ticker->unsampled[written % UNSAMPLED_PLACES];
    *unsampled = (struct jl_unsampled){
        {0, count, is_waiting, "[ended]"}, jl_os_read_clock(CLOCK_MONOTONIC), reason};
    if (thread) {
        jl_thread_read_name(&ticker->source, &thread->listed);
        unsampled->request.thread = thread->id;
        memcpy(unsampled->request.name, thread->listed.name, sizeof thread->listed.name);
    }
    ticker->unsampled_written = written + 1;
    ticker->requests++;
}

static bool has_ended(const struct ticked_thread *thread)
{
    return !jl_thread_cpu_time(&thread->listed, &(uint64_t){0});
}

static void note_ended(struct jl_ticker *ticker, uint64_t periods, bool is_waiting)
{
    note_unsampled(ticker, NULL, periods, is_waiting, "thread ended");
}

/* Debt is rounded up, as it is for a sample, since it began at a random point of a period. */
static void forget_thread(struct jl_ticker *ticker, size_t position)
{
    struct ticked_thread *thread = ticker->watched[position];
    uint64_t period = ticker->plan.period;
    uint64_t unpaid = ((uint64_t)JL_MAX(thread->debt, 0) + period - 1) / period;
    uint32_t asked = atomic_exchange(&thread->request, 0);
    if (!is_own_thread(ticker, thread->id))
        note_ended(ticker, unpaid + (asked >> 1), asked & REQUEST_IS_WAITING);
    thread->id = 0;
    ticker->watched[position] = ticker->watched[--ticker->count];
}

static void find_threads(struct jl_ticker *ticker, bool is_thorough)
{
    if (jl_threads_need_listing(&ticker->source) || is_thorough) {
        ticker->unplaced = 0;
        jl_threads_list(&ticker->source, watch_thread, ticker);
    }
    for (size_t i = 0; ticker->source.is_partial && i < NEWCOMER_PLACES; i++) {
        struct jl_listed_thread newcomer = {.id = atomic_exchange(&ticker->newcomers[i], 0)};
        if (newcomer.id)
            watch_thread(ticker, &newcomer);
    }
    ticker->is_first_listing = false;
}

/*
 * Time with the signal blocked must not go to the place that unblocks it. Looking costs as much as
 * a sample, so it is done every time only where there is cause, or much to misplace.
 */
static bool blocks_signal(struct jl_ticker *ticker, struct ticked_thread *thread, uint32_t count,
                          bool has_run)
{
    bool is_unanswered = thread->request != 0;
    bool is_checks_turn = thread->times_due++ % REQUESTS_BETWEEN_MASK_CHECKS == 0;
    if (!is_unanswered && !is_checks_turn && !thread->has_blocked && count == 1)
        return false;
    bool blocks =
        jl_thread_blocks_signal(&ticker->source, &thread->listed, is_unanswered && has_run);
    thread->has_blocked |= blocks;
    return blocks;
}

static void send_request(struct jl_ticker *ticker, struct ticked_thread *thread)
{
    ticker->requests++;
    if (jl_thread_interrupt(&ticker->source, &thread->listed))
        return;
    uint32_t asked = atomic_exchange(&thread->request, 0);
    if (!has_ended(thread))
        note_unsampled(ticker, thread, asked >> 1, asked & REQUEST_IS_WAITING, "signal refused");
    else
        note_ended(ticker, asked >> 1, asked & REQUEST_IS_WAITING);
}

/*
 * A thread that has not answered yet, and does not block the signal, is waiting for a CPU or is in
 * the kernel, and so is still where it was. If it has run, the host may have taken or discarded the
 * signal, so another is sent.
 */
static void request_sample(struct jl_ticker *ticker, struct ticked_thread *thread, uint64_t periods,
                           bool is_waiting, bool has_run)
{
    uint32_t count = (uint32_t)JL_MIN(periods, LARGEST_REQUEST);
    if (thread->request >= LARGEST_REQUEST || blocks_signal(ticker, thread, count, has_run)) {
        note_unsampled(ticker, thread, count, is_waiting, "signal blocked");
        return;
    }
    uint32_t asked = thread->request;
    if (!asked || !atomic_compare_exchange_strong(&thread->request, &asked, asked + (count << 1))) {
        memcpy(thread->name, thread->listed.name, sizeof thread->name);
        thread->request = count << 1 | is_waiting;
    } else if (!has_run) {
        return;
    }
    send_request(ticker, thread);
}

/*
 * A sample may be up to a period early, so that jitter does not give now none and now two. A thread
 * that is not running keeps its debt: where it stopped says nothing of where its time went.
 */
static void tick_by_cpu_time(struct jl_ticker *ticker, struct ticked_thread *thread, uint64_t used)
{
    int64_t period = (int64_t)ticker->plan.period;
    thread->debt += (int64_t)used;
    if (!used || thread->debt <= 0)
        return;
    int64_t periods = JL_MAX(thread->debt / period, 1);
    enum jl_run_state state = jl_thread_state(&ticker->source, &thread->listed, thread->cpu_time);
    if (state == JL_THREAD_RUNS || (state == JL_THREAD_STATE_UNKNOWN && ticker->source.is_partial &&
                                    (int64_t)used > period * 3 / 4)) {
        request_sample(ticker, thread, (uint64_t)periods, false, true);
    } else {
        periods = JL_MAX(periods - MAX_PERIODS_CARRIED, 0);
        note_unsampled(ticker, thread, (uint64_t)periods, false, "ran between ticks");
    }
    thread->debt -= periods * period;
}

static void tick_by_wall_time(struct jl_ticker *ticker, struct ticked_thread *thread, uint64_t used,
                              uint64_t periods)
{
    enum jl_run_state state = jl_thread_state(&ticker->source, &thread->listed, thread->cpu_time);
    bool is_waiting = state == JL_THREAD_STATE_UNKNOWN ? used < ticker->plan.period / 4
                                                       : state == JL_THREAD_SLEEPS;
    request_sample(ticker, thread, periods, is_waiting, used != 0);
}

static void tick_threads(struct jl_ticker *ticker, uint64_t periods)
{
    bool may_pass_over = !ticker->plan.is_wall && ticker->count > FEW_THREADS;
    ticker->lost += ticker->plan.is_wall ? ticker->unplaced * periods : 0;
    for (size_t i = ticker->count; i-- > 0;) {
        struct ticked_thread *thread = ticker->watched[i];
        uint64_t time;
        if (++thread->idle_ticks > TICKS_UNTIL_IDLE && may_pass_over &&
            thread->idle_ticks % TICKS_BETWEEN_IDLE_CHECKS)
            continue;
        if (is_own_thread(ticker, thread->id) || !jl_thread_cpu_time(&thread->listed, &time) ||
            time < thread->cpu_time) {
            forget_thread(ticker, i);
            continue;
        }
        uint64_t used = time - thread->cpu_time;
        thread->cpu_time = time;
        ticker->time_seen += used;
        thread->idle_ticks = used ? 0 : thread->idle_ticks;
        if (ticker->plan.is_wall)
            tick_by_wall_time(ticker, thread, used, periods);
        else
            tick_by_cpu_time(ticker, thread, used);
    }
}

static void ring_bell(struct jl_ticker *ticker)
{
    pthread_mutex_lock(&ticker->bell_mutex);
    ticker->has_rung = true;
    pthread_mutex_unlock(&ticker->bell_mutex);
    pthread_cond_signal(&ticker->bell);
}

/* A process whose main thread called pthread_exit() ends with its last thread, so ours must end. */
static bool outlives_host(struct jl_ticker *ticker)
{
    bool may_have = !ticker->count || (ticker->count == 1 && ticker->watched[0]->idle_ticks);
    return may_have && jl_threads_of_host_ended(&ticker->source, OWN_THREADS);
}

static void *run_ticker(void *context)
{
    struct jl_ticker *ticker = context;
    ticker->ticking_id = jl_thread_own_id();
    jl_thread_ask_for_punctuality();
    uint64_t period = ticker->plan.period, last_round = jl_os_read_clock(CLOCK_MONOTONIC);
    for (uint64_t due = last_round + period; !ticker->must_stop;) {
        uint64_t now = jl_os_read_clock(CLOCK_MONOTONIC);
        if (now < due) {
            nanosleep(&(struct timespec){.tv_nsec = (long)JL_MIN(due - now, LONGEST_NAP)}, NULL);
            continue;
        }
        uint64_t periods = 1 + (now - due) / period;
        due += periods * period;
        bool is_round = now - last_round >= TIME_BETWEEN_ROUNDS;
        find_threads(ticker, is_round);
        tick_threads(ticker, periods);
        if (is_round && outlives_host(ticker))
            ticker->must_stop = true;
        if (is_round || ticker->requests >= REQUESTS_BETWEEN_ROUNDS) {
            ticker->requests = 0;
            ring_bell(ticker);
        }
        last_round = is_round ? now : last_round;
    }
    ticker->time_seen += jl_os_read_clock(CLOCK_THREAD_CPUTIME_ID);
    return NULL;
}

/* Reading symbols can take long, and the ticks must go on meanwhile. */
static void *run_collector(void *context)
{
    struct jl_ticker *ticker = context;
    ticker->collecting_id = jl_thread_own_id();
    while (!ticker->must_stop) {
        pthread_mutex_lock(&ticker->bell_mutex);
        while (!ticker->has_rung)
            pthread_cond_wait(&ticker->bell, &ticker->bell_mutex);
        ticker->has_rung = false;
        pthread_mutex_unlock(&ticker->bell_mutex);
        ticker->plan.collect(ticker->plan.context);
    }
    ticker->time_seen += jl_os_read_clock(CLOCK_THREAD_CPUTIME_ID);
    return NULL;
}

struct jl_ticker *jl_ticker_create(const struct jl_ticker_plan *plan)
{
    struct jl_ticker *ticker = calloc(1, sizeof *ticker);
    if (ticker) {
        ticker->plan = *plan;
        ticker->bell_mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        ticker->bell = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    }
    return ticker;
}

/* After the host's last thread, one of these runs exit() and so may stop the profiler. */
static void join_own_thread(pthread_t thread)
{
    if (!pthread_equal(thread, pthread_self()))
        pthread_join(thread, NULL);
}

static void end_collector(struct jl_ticker *ticker)
{
    ticker->must_stop = true;
    ring_bell(ticker);
    join_own_thread(ticker->collecting);
    pthread_cond_destroy(&ticker->bell);
    pthread_mutex_destroy(&ticker->bell_mutex);
}

int jl_ticker_start(struct jl_ticker *ticker)
{
    if (!jl_threads_open(&ticker->source, ticker->plan.signal))
        return errno;
    ticker->is_first_listing = true;
    ticker->newcomers[0] = jl_thread_own_id();
    find_threads(ticker, true);
    ticker->time_seen = jl_os_read_clock(CLOCK_PROCESS_CPUTIME_ID);
    int error = jl_thread_spawn(&ticker->collecting, run_collector, ticker);
    if (!error) {
        error = jl_thread_spawn(&ticker->ticking, run_ticker, ticker);
        if (error)
            end_collector(ticker);
    }
    if (error)
        jl_threads_close(&ticker->source, false);
    ticker->is_running = !error;
    return error;
}

static void withdraw_requests(struct jl_ticker *ticker)
{
    for (size_t i = ticker->count; i-- > 0;) {
        struct ticked_thread *thread = ticker->watched[i];
        if (has_ended(thread)) {
            forget_thread(ticker, i);
            continue;
        }
        /* The latest period is only just due, and so is no loss. */
        uint32_t asked = atomic_exchange(&thread->request, 0);
        note_unsampled(ticker, thread, asked ? (asked >> 1) - 1 : 0, asked & REQUEST_IS_WAITING,
                       "signal unanswered");
    }
}

/* That includes the time of threads that ended between two ticks. */
static void count_unsampled_time(struct jl_ticker *ticker)
{
    uint64_t period = ticker->plan.period, time;
    for (size_t i = 0; i < ticker->count; i++) {
        struct ticked_thread *thread = ticker->watched[i];
        bool has_run = jl_thread_cpu_time(&thread->listed, &time) && time > thread->cpu_time;
        uint64_t used = has_run ? time - thread->cpu_time : 0;
        ticker->time_seen += used;
        uint64_t unpaid = (uint64_t)JL_MAX(thread->debt + (int64_t)used, 0) / period;
        note_unsampled(ticker, thread, unpaid, false, "ran between ticks");
    }
    time = jl_os_read_clock(CLOCK_PROCESS_CPUTIME_ID);
    note_ended(ticker, time > ticker->time_seen ? (time - ticker->time_seen) / period : 0, false);
}

void jl_ticker_stop(struct jl_ticker *ticker, bool is_inherited)
{
    if (!ticker->is_running)
        return;
    ticker->is_running = false;
    if (!is_inherited) {
        ticker->must_stop = true;
        join_own_thread(ticker->ticking);
        end_collector(ticker);
    }
    if (!is_inherited)
        withdraw_requests(ticker);
    if (!is_inherited && !ticker->plan.is_wall)
        count_unsampled_time(ticker);
    jl_threads_close(&ticker->source, is_inherited);
}

void jl_ticker_destroy(struct jl_ticker *ticker)
{
    free(ticker);
}

bool jl_ticker_take_unsampled(struct jl_ticker *ticker, struct jl_unsampled *unsampled)
{
    if (ticker->unsampled_read == ticker->unsampled_written)
        return false;
    *unsampled = ticker->unsampled[ticker->unsampled_read % UNSAMPLED_PLACES];
    ticker->unsampled_read++;
    return true;
}

uint64_t jl_ticker_take_lost(struct jl_ticker *ticker)
{
    return atomic_exchange(&ticker->lost, 0);
}

#endif
