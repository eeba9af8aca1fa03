/*
 * The samplers that the kernel drives, perf and bpf. Pumping moves records from the kernel's rings
 * to a queue and delivers them. A second thread, the drainer, only does the moving, when a ring
 * fills while the sink is busy. It also varies the CPUs' timers: that holds back their next tick,
 * so it must not be done at a pump, whose time follows what the target does.
 */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "capture/bpf/copier.h"
#include "capture/host.h"
#include "capture/launch.h"
#include "capture/live_threads.h"
#include "capture/perf_events.h"
#include "capture/ptrace/selective.h"
#include "capture/samplers.h"
#include "capture/timer_guard.h"
#include "capture/timer_jitter.h"
#include "capture/waits.h"
#include "support/clock.h"
#include "support/must.h"
#include "support/thread.h"

#define MIN_PUMP_PERIOD (20 * JL_MILLISECOND)
#define MAX_PUMP_PERIOD (100 * JL_MILLISECOND)
#define TRACKING_PAUSE JL_MILLISECOND /* after one wake for tracking events, before the next */

enum {
    CALM_PER_PUMP_PERIOD = 4,
    DRAIN_PERIOD_MILLISECONDS = 250,
    QUEUE_BYTES_PER_CPU = 32 << 20,
    MAX_QUEUE_BYTES = 256 << 20,
};

struct descriptors {
    struct pollfd *items;
    size_t count, capacity;
};

struct kernel_sampler {
    struct jl_source source;
    struct jl_target *target;
    struct jl_live_threads *threads;
    struct jl_waits *waits;         /* or NULL */
    struct jl_selective *selective; /* or NULL */
    struct jl_queue_batch batch;
    struct jl_map first_origins; /* thread and stream to the one event that is listened to */
    struct descriptors wakers; /* the ends of the named processes, the tracer, the tracking rings */
    size_t end_count;
    uint64_t start_time, next_tracking_wake;
    uint64_t code_version, new_code_time;
    bool has_surveyed, has_finished;

    pthread_t drainer;
    struct descriptors drainer_wakers; /* the order to quit, jitter_alarm, the rings of samples */
    int jitter_alarm;                  /* a timerfd, open while the drainer runs */

    pthread_mutex_t lock; /* for what follows */
    struct jl_perf_events *events;
    struct jl_copier *copier;   /* NULL for the perf sampler */
    struct jl_tracker *tracker; /* the copier's, or NULL */
    struct jl_queue queue;
    struct jl_timer_jitter jitter;
};

static void add_descriptor(struct descriptors *list, int descriptor)
{
    JL_PUSH(list, (struct pollfd){.fd = descriptor, .events = POLLIN});
}

static void add_rings(struct descriptors *list, const struct jl_perf_events *events, size_t stream)
{
    for (size_t i = 0; i < events->cpus.count; i++)
        if (events->streams[stream].rings[i].control)
            add_descriptor(list, events->streams[stream].rings[i].descriptor);
}

static void drain(struct kernel_sampler *sampler)
{
    jl_perf_events_drain(sampler->events, &sampler->queue);
    if (sampler->tracker)
        sampler->events->tracking_lost += jl_tracker_drain(sampler->tracker, &sampler->queue);
    if (sampler->copier)
        jl_copier_drain(sampler->copier, &sampler->queue);
}

static void vary_timers(struct kernel_sampler *sampler)
{
    jl_perf_events_set_period(sampler->events, jl_timer_jitter_choose(&sampler->jitter, jl_now()));
    uint64_t dwell = jl_timer_jitter_dwell(&sampler->jitter);
    struct itimerspec next = {.it_value = {(time_t)(dwell / JL_SECOND), (long)(dwell % JL_SECOND)}};
    (void)timerfd_settime(sampler->jitter_alarm, 0, &next, NULL);
}

static void *drain_while_busy(void *context)
{
    struct kernel_sampler *sampler = context;
    struct descriptors *wakers = &sampler->drainer_wakers;
    while (poll(wakers->items, wakers->count, DRAIN_PERIOD_MILLISECONDS) <= 0 ||
           !wakers->items[0].revents) {
        pthread_mutex_lock(&sampler->lock);
        if (wakers->items[1].revents)
            vary_timers(sampler);
        drain(sampler);
        pthread_mutex_unlock(&sampler->lock);
    }
    return NULL;
}

static bool start_drainer(struct kernel_sampler *sampler, struct jl_error *error)
{
    int quit = eventfd(0, EFD_CLOEXEC);
    if (quit < 0)
        return JL_FAIL(error, "eventfd: %s", strerror(errno));
    sampler->jitter_alarm = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (sampler->jitter_alarm < 0) {
        jl_error_set(error, "timerfd_create: %s", strerror(errno));
        close(quit);
        return false;
    }
    add_descriptor(&sampler->drainer_wakers, quit);
    add_descriptor(&sampler->drainer_wakers, sampler->jitter_alarm);
    for (size_t i = JL_FIRST_SAMPLE_STREAM; i < sampler->events->stream_count; i++)
        add_rings(&sampler->drainer_wakers, sampler->events, i);
    if (sampler->copier)
        add_descriptor(&sampler->drainer_wakers, jl_copier_ring(sampler->copier));
    if (jl_start_quiet_thread(&sampler->drainer, drain_while_busy, sampler, error))
        return true;
    close(quit);
    close(sampler->jitter_alarm);
    JL_ARRAY_FREE(&sampler->drainer_wakers);
    return false;
}

static void end_drainer(struct kernel_sampler *sampler)
{
    if (!sampler->drainer_wakers.count)
        return;
    int quit = sampler->drainer_wakers.items[0].fd;
    (void)eventfd_write(quit, 1);
    pthread_join(sampler->drainer, NULL);
    close(quit);
    close(sampler->jitter_alarm);
    JL_ARRAY_FREE(&sampler->drainer_wakers);
}

static uint64_t origin_key(uint32_t tid, uint32_t stream)
{
    return (uint64_t)tid << 32 | stream;
}

static void forget_origins(struct kernel_sampler *sampler, uint32_t tid)
{
    const struct jl_ids *cpus = &sampler->events->cpus;
    for (size_t i = 0; i < cpus->count; i++)
        for (size_t stream = 0; stream < sampler->events->stream_count; stream++)
            jl_map_remove(&sampler->first_origins,
                          origin_key(tid, jl_stream_on_cpu(stream, cpus->items[i])));
}

/* Whether another perf event already reports the same things about this thread. */
static bool is_duplicate(struct kernel_sampler *sampler, const struct jl_queued *queued)
{
    const struct jl_event *event = &queued->event;
    if (!sampler->events->may_overlap || !queued->origin.id)
        return false;
    if (event->kind == JL_EVENT_EXIT) {
        forget_origins(sampler, event->tid);
        return !jl_live_thread(sampler->threads, event->tid);
    }
    uint32_t actor = event->kind == JL_EVENT_FORK ? event->fork.parent_tid : event->tid;
    uint64_t key = origin_key(actor, queued->origin.stream);
    uint64_t first = jl_map_get(&sampler->first_origins, key);
    if (!first)
        JL_MUST(jl_map_put(&sampler->first_origins, key, queued->origin.id));
    return first && first != queued->origin.id;
}

/* The idle task has pid 0, and so has whatever lies outside our pid namespace. */
static bool is_nobody(const struct jl_event *event)
{
    if (event->kind == JL_EVENT_LOST)
        return false;
    return !event->pid || event->pid == UINT32_MAX || event->tid == UINT32_MAX;
}

static void deliver_losses(struct kernel_sampler *sampler, const struct jl_event_sink *sink,
                           uint64_t count)
{
    struct jl_event event = {.kind = JL_EVENT_LOST, .lost = {count}};
    if (count)
        jl_live_threads_deliver(sampler->threads, sink, &event);
}

static void deliver_queued(struct kernel_sampler *sampler, const struct jl_event_sink *sink,
                           struct jl_queued *queued)
{
    if (is_nobody(&queued->event) || is_duplicate(sampler, queued) ||
        !jl_selective_follow(sampler->selective, &queued->event))
        return;
    struct jl_event *event = &queued->event;
    /* Whichever period the kernel tells, the varied ones average out to the interval. */
    if (event->kind == JL_EVENT_SAMPLE && sampler->events->has_free_timers && !event->sample.event)
        event->sample.weight = sampler->source.facts.interval;
    const struct jl_live_thread *exiting =
        event->kind == JL_EVENT_EXIT ? jl_live_thread(sampler->threads, event->tid) : NULL;
    if (sampler->copier)
        jl_copier_follow(sampler->copier, event, exiting && exiting->process->thread_count == 1);
    if (exiting && sampler->source.facts.interval && !sampler->source.facts.samples_cpus)
        jl_guard_creators_timer(sampler->threads, exiting);
    jl_waits_follow(sampler->waits, sink, event);
    jl_live_threads_deliver(sampler->threads, sink, event);
}

/* Delivers some of the samples at the start, or else one event, and returns the count. */
static size_t deliver_run(struct kernel_sampler *sampler, const struct jl_event_sink *sink,
                          struct jl_queued **events, size_t left)
{
    size_t count = jl_queue_preview(events, left, sink);
    count += !count;
    for (size_t i = 0; i < count; i++) {
        deliver_queued(sampler, sink, events[i]);
        jl_copier_end_loan(sampler->copier, events[i]->loan);
    }
    pthread_mutex_lock(&sampler->lock);
    for (size_t i = 0; i < count; i++)
        jl_queue_release(&sampler->queue, events[i]);
    pthread_mutex_unlock(&sampler->lock);
    return count;
}

/*
 * Whatever a record depends on, such as its mapping, was written before its own time was taken. So
 * all that is older than the start of a drain can go out at once.
 */
static void deliver_until(struct kernel_sampler *sampler, const struct jl_event_sink *sink,
                          uint64_t time)
{
    pthread_mutex_lock(&sampler->lock);
    time = JL_MAX(time, sampler->queue.newest_time);
    drain(sampler);
    jl_queue_take(&sampler->queue, time, &sampler->batch);
    uint64_t dropped = sampler->queue.dropped, tracking_lost = sampler->events->tracking_lost;
    sampler->queue.dropped = sampler->events->tracking_lost = 0;
    time = JL_MIN(time, JL_MAX(jl_now(), sampler->queue.newest_time));
    pthread_mutex_unlock(&sampler->lock);

    if (!sampler->has_surveyed)
        jl_live_threads_survey(sampler->threads, sink, sampler->target, sampler->start_time);
    sampler->has_surveyed = true;
    jl_refine_tsc_conversion(&sampler->source.facts.tsc);
    if (sink->prepare)
        sink->prepare(sink->context, time);
    for (size_t done = 0; done < sampler->batch.count;)
        done +=
            deliver_run(sampler, sink, sampler->batch.items + done, sampler->batch.count - done);
    deliver_losses(sampler, sink, dropped);
    sampler->threads->time = JL_MAX(sampler->threads->time, time);
    if (tracking_lost)
        jl_live_threads_note_loss(sampler->threads);
    jl_selective_seize_wanted(sampler->selective);
}

static void deliver_all(void *sampler, const struct jl_event_sink *sink)
{
    deliver_until(sampler, sink, jl_now());
}

static void catch_up(void *context, const struct jl_event_sink *sink, uint32_t tid, uint64_t time)
{
    struct kernel_sampler *sampler = context;
    (void)tid;
    if (time > sampler->threads->time)
        deliver_until(sampler, sink, jl_now());
}

static bool poll_for(struct pollfd *descriptors, size_t count, uint64_t duration)
{
    struct timespec timeout = {.tv_nsec = (long)duration};
    return ppoll(descriptors, count, &timeout, NULL) != 0;
}

/* Tracking events wake us, since the files of a new process must be opened while it lives. */
static void wait_for_events(struct kernel_sampler *sampler, uint64_t duration)
{
    struct descriptors *wakers = &sampler->wakers;
    uint64_t now = jl_now();
    if (now < sampler->next_tracking_wake) {
        uint64_t pause = JL_MIN(duration, sampler->next_tracking_wake - now);
        if (poll_for(wakers->items, sampler->end_count + 1, pause))
            return;
        duration -= pause;
    }
    if (poll_for(wakers->items, wakers->count, duration) &&
        !wakers->items[sampler->end_count].revents)
        sampler->next_tracking_wake = jl_now() + TRACKING_PAUSE;
}

/* A traced thread stands still for its sample, so the tracer's reports are served as they come. */
static void wait_until(struct kernel_sampler *sampler, const struct jl_event_sink *sink,
                       uint64_t until)
{
    struct pollfd *tracer = &sampler->wakers.items[sampler->end_count];
    until = jl_selective_begin_wait(sampler->selective, until);
    for (uint64_t now = jl_now(); now < until; now = jl_now()) {
        *tracer = (struct pollfd){jl_selective_descriptor(sampler->selective), POLLIN};
        wait_for_events(sampler, until - now);
        if (!tracer->revents)
            return;
        jl_selective_serve(sampler->selective, sink);
    }
}

/* Each wake finds the caches cold, and is needed soon only while there is new code to be read. */
static uint64_t pump_period(struct kernel_sampler *sampler, uint64_t now)
{
    if (sampler->code_version != sampler->source.code_version)
        sampler->new_code_time = now;
    sampler->code_version = sampler->source.code_version;
    uint64_t period = (now - sampler->new_code_time) / CALM_PER_PUMP_PERIOD;
    return JL_MIN(JL_MAX(period, MIN_PUMP_PERIOD), MAX_PUMP_PERIOD);
}

/* Marks a process as over by a descriptor that poll passes by, and that is not "none". */
enum {
    NO_DESCRIPTOR = -1,
    ENDED = -2
};

static bool processes_have_ended(struct kernel_sampler *sampler)
{
    size_t ended = 0;
    for (size_t i = 0; i < sampler->end_count; i++) {
        struct pollfd *end = &sampler->wakers.items[i];
        if (end->fd >= 0 && end->revents) {
            close(end->fd);
            end->fd = ENDED;
        }
        ended += end->fd == ENDED ||
                 (end->fd == NO_DESCRIPTOR && sampler->has_surveyed &&
                  !jl_live_process(sampler->threads, (uint32_t)sampler->target->pids[i]));
    }
    return ended == sampler->end_count;
}

static bool target_has_ended(struct kernel_sampler *sampler)
{
    const struct pollfd *end = sampler->wakers.items;
    switch (sampler->target->kind) {
    case JL_TARGET_COMMAND:
        return (end->fd < 0 || end->revents) && jl_target_command_has_ended(sampler->target);
    case JL_TARGET_PROCESS:
        return processes_have_ended(sampler);
    default:
        return false;
    }
}

static void stop(struct jl_source *source, const struct jl_event_sink *sink)
{
    struct kernel_sampler *sampler = (struct kernel_sampler *)source;
    if (sampler->has_finished)
        return;
    sampler->has_finished = true;
    jl_selective_finish(sampler->selective, sink);
    jl_perf_events_disable(sampler->events);
    end_drainer(sampler);
    deliver_until(sampler, sink, UINT64_MAX);
    jl_waits_finish(sampler->waits, sink);
    deliver_losses(sampler, sink, jl_perf_events_untold_losses(sampler->events));
    if (sampler->events->was_throttled)
        jl_warn("the kernel held back samples at times, as they took too long: use a lower -F, or "
                "a higher -c");
}

static enum jl_pump pump(struct jl_source *source, const struct jl_event_sink *sink,
                         struct jl_error *error)
{
    struct kernel_sampler *sampler = (struct kernel_sampler *)source;
    (void)error;
    if (sampler->has_finished)
        return JL_PUMP_DONE;
    uint64_t now = jl_now(), due = jl_waits_due(sampler->waits);
    if (sampler->has_surveyed && due > now)
        wait_until(sampler, sink, JL_MIN(now + pump_period(sampler, now), due));
    if (target_has_ended(sampler)) {
        stop(source, sink);
        return JL_PUMP_DONE;
    }
    deliver_until(sampler, sink, jl_now());
    jl_waits_look(sampler->waits, sink);
    return JL_PUMP_MORE;
}

static void destroy(struct jl_source *source)
{
    struct kernel_sampler *sampler = (struct kernel_sampler *)source;
    end_drainer(sampler);
    jl_selective_destroy(sampler->selective);
    for (size_t i = 0; i < sampler->end_count; i++)
        if (sampler->wakers.items[i].fd >= 0)
            close(sampler->wakers.items[i].fd);
    jl_perf_events_destroy(sampler->events);
    jl_waits_destroy(sampler->waits);
    jl_copier_destroy(sampler->copier);
    jl_queue_deinit(&sampler->queue);
    jl_map_deinit(&sampler->first_origins);
    JL_ARRAY_FREE(&sampler->batch);
    JL_ARRAY_FREE(&sampler->wakers);
    pthread_mutex_destroy(&sampler->lock);
    free(sampler);
}

static void note_missing(struct jl_source *source, const struct jl_event *sample, uint64_t address)
{
    struct kernel_sampler *sampler = (struct kernel_sampler *)source;
    if (jl_copier_note_missing(sampler->copier, sample, address))
        sampler->new_code_time = jl_now();
}

static void set_plan(struct jl_source *source, uint32_t pid, const struct jl_plan *plan)
{
    jl_copier_set_plan(((struct kernel_sampler *)source)->copier, pid, plan);
}

static void need_heap(struct jl_source *source, uint32_t pid)
{
    jl_selective_want(((struct kernel_sampler *)source)->selective, pid);
}

static uint64_t count_cpu_time(struct jl_source *source)
{
    return jl_perf_events_cpu_time(((struct kernel_sampler *)source)->events);
}

static bool start_watching(struct kernel_sampler *sampler, const struct jl_live_options *options,
                           struct jl_error *error)
{
    struct jl_perf_options wanted = {.frequency = options->frequency,
                                     .events = options->events,
                                     .event_count = options->event_count,
                                     .copier = sampler->copier,
                                     .is_filtered = sampler->tracker,
                                     .token =
                                         sampler->tracker ? jl_tracker_token(sampler->tracker) : 0};
    sampler->events = jl_perf_events_create(wanted, error);
    if (!sampler->events)
        return false;
    sampler->queue.byte_limit =
        JL_MIN(QUEUE_BYTES_PER_CPU * sampler->events->cpus.count, (size_t)MAX_QUEUE_BYTES);
    add_descriptor(&sampler->wakers, NO_DESCRIPTOR); /* the tracer's place */
    add_rings(&sampler->wakers, sampler->events, JL_STREAM_TRACKING);
    if (sampler->tracker)
        add_descriptor(&sampler->wakers, jl_tracker_ring(sampler->tracker));
    sampler->new_code_time = sampler->start_time = jl_now();
    if (!start_drainer(sampler, error) ||
        !jl_perf_events_watch(sampler->events, sampler->target, error))
        return false;
    if (sampler->tracker)
        jl_tracker_follow(sampler->tracker, sampler->target);
    jl_perf_events_describe(sampler->events, &sampler->source.facts);
    if (sampler->events->has_free_timers) {
        pthread_mutex_lock(&sampler->lock);
        sampler->jitter.interval = sampler->source.facts.interval;
        vary_timers(sampler);
        pthread_mutex_unlock(&sampler->lock);
    }
    if (options->with_waits)
        sampler->waits = jl_waits_create(
            (struct jl_waits_host){sampler->threads, sampler->copier != NULL,
                                   sampler->source.facts.interval, sampler, catch_up},
            sampler->target);
    return true;
}

static void watch_for_end(struct kernel_sampler *sampler, pid_t pid)
{
    add_descriptor(&sampler->wakers, (int)syscall(SYS_pidfd_open, pid, 0));
    sampler->end_count++;
}

/* Takes over the copier. */
static struct jl_source *start(struct jl_target *target, struct jl_live_threads *threads,
                               struct jl_copier *copier, const struct jl_live_options *options,
                               struct jl_error *error)
{
    static const struct jl_source_operations plain = {pump, stop, destroy,
                                                      .count_cpu_time = count_cpu_time};
    static const struct jl_source_operations copying = {pump, stop, destroy, note_missing,
                                                        set_plan};
    struct kernel_sampler *sampler = jl_must_alloc(1, sizeof *sampler);
    sampler->source.operations = copier ? &copying : &plain;
    sampler->target = target;
    sampler->threads = threads;
    sampler->copier = copier;
    sampler->tracker = copier ? jl_copier_tracker(copier) : NULL;
    pthread_mutex_init(&sampler->lock, NULL);
    if (target->kind == JL_TARGET_COMMAND)
        watch_for_end(sampler, target->pid);
    for (size_t i = 0; i < target->pid_count; i++)
        watch_for_end(sampler, target->pids[i]);
    if (start_watching(sampler, options, error))
        return &sampler->source;
    destroy(&sampler->source);
    return NULL;
}

struct jl_source *jl_perf_sampler_start(struct jl_target *target, struct jl_live_threads *threads,
                                        const struct jl_live_options *options,
                                        struct jl_error *error)
{
    return start(target, threads, NULL, options, error);
}

struct jl_source *jl_tracing_perf_sampler_start(struct jl_target *target,
                                                struct jl_live_threads *threads,
                                                const struct jl_live_options *options,
                                                struct jl_error *error)
{
    static const struct jl_source_operations tracing = {pump, stop, destroy, .need_heap = need_heap,
                                                        .count_cpu_time = count_cpu_time};
    struct jl_source *source = start(target, threads, NULL, options, error);
    if (!source)
        return NULL;
    struct kernel_sampler *sampler = (struct kernel_sampler *)source;
    source->operations = &tracing;
    sampler->selective = jl_selective_create((struct jl_selective_host){
        threads, &source->facts, sampler->waits, options->may_stop_less, sampler, deliver_all});
    return source;
}

/*
 * The machine's first perf event waits some 15 ms for the scheduler's hooks to be switched on,
 * which then stay so for a second. That wait can pass while the BPF program is loaded.
 */
static void *wake_perf_events(void *unused)
{
    struct perf_event_attr attr = jl_perf_idle_attr();
    int descriptor = jl_perf_open(&attr, 0, -1, 0);
    if (descriptor >= 0)
        close(descriptor);
    return unused;
}

struct jl_source *jl_bpf_sampler_start(struct jl_target *target, struct jl_live_threads *threads,
                                       const struct jl_live_options *options,
                                       struct jl_error *error)
{
    /* A command's threads inherit perf events, but each running thread would need its own. */
    struct jl_copier_options wanted = {.tracking =
                                           target->kind == JL_TARGET_PROCESS   ? JL_TRACKING_CHANGES
                                           : target->kind == JL_TARGET_COMMAND ? JL_TRACKING_TARGETS
                                                                               : JL_TRACKING_NONE};
    wanted.events = options->events;
    wanted.event_count = options->event_count;
    wanted.cgroup = target->cgroup;
    pthread_t waker;
    bool is_waking = jl_start_thread(&waker, wake_perf_events, NULL);
    struct jl_copier *copier = jl_copier_create(wanted, error);
    if (!copier && wanted.tracking == JL_TRACKING_CHANGES) {
        wanted.tracking = JL_TRACKING_TARGETS;
        copier = jl_copier_create(wanted, error);
    }
    if (is_waking)
        pthread_join(waker, NULL);
    return copier ? start(target, threads, copier, options, error) : NULL;
}
