#include "capture/ptrace/stop_schedule.h"

#include <string.h>

#include "capture/host.h"
#include "capture/procfs.h"
#include "capture/ptrace/transfers.h"

#define MAX_REST (8 * JL_MILLISECOND)          /* between looks at a thread that is doing nothing */
#define REST_PER_THREAD (JL_MILLISECOND / 200) /* a few times what a look at one takes */
#define MIN_WATCH_REST JL_MILLISECOND

enum {
    SHARE_OF_IDLENESS_BETWEEN_LOOKS = 8,
    SHARE_OF_IDLENESS_IF_NEW = 1024,
    SHARE_OF_LIFE_UNSEEN = 8
};

static void interrupt(struct jl_traced_thread *thread)
{
    thread->interrupted_at = jl_now();
    jl_syscall_repair_interrupt(&thread->repair, thread->probe.tid);
}

static void ask_for_sample(struct jl_tracer *tracer, struct jl_traced_thread *thread)
{
    /* A process can stop being dumpable at any time, and become so again. */
    thread->is_left_alone = thread->is_32_bit || !jl_transfers_are_visible(thread->probe.tid);
    if (thread->is_left_alone && jl_tracer_is_selective(tracer) && !thread->is_perfs)
        jl_reporter_tell(&tracer->reporter, jl_traced_change_sampler(thread, true));
    else if (thread->is_left_alone)
        thread->sampled_time = thread->times.running; /* the audit gives that time its row */
    else if (thread->repair.entered_at || thread->repair.part_size)
        thread->owes_sample = true;
    else
        interrupt(thread);
}

static void note_name(struct jl_tracer *tracer, struct jl_traced_thread *thread, const char *name)
{
    uint64_t hash = jl_hash_bytes(name, strlen(name));
    if (hash == thread->name_hash || jl_tracer_is_selective(tracer))
        return;
    thread->name_hash = hash;
    struct jl_trace_report report = jl_traced_report(thread, JL_REPORT_NAME);
    memcpy(report.name, name, strnlen(name, sizeof report.name - 1));
    jl_reporter_tell(&tracer->reporter, report);
}

static bool lacks_first_sample(const struct jl_tracer *tracer,
                               const struct jl_traced_thread *thread)
{
    return thread->sampled_time < tracer->options.interval;
}

/*
 * A new thread often waits for its one piece of work, and could do that and end within a rest. So
 * its rests grow slowly, as far as the cost of looking at all threads allows.
 */
static uint64_t rest_for(const struct jl_tracer *tracer, const struct jl_traced_thread *thread,
                         uint64_t idleness)
{
    uint64_t rest = JL_MIN(idleness / SHARE_OF_IDLENESS_BETWEEN_LOOKS, MAX_REST);
    uint64_t rest_if_new =
        JL_MAX(idleness / SHARE_OF_IDLENESS_IF_NEW, tracer->threads.count * REST_PER_THREAD);
    return lacks_first_sample(tracer, thread) ? JL_MIN(rest, rest_if_new) : rest;
}

uint64_t jl_schedule_spacing(const struct jl_tracer *tracer, const struct jl_traced_thread *thread)
{
    bool is_paced =
        tracer->options.is_paced && !thread->is_perfs && !jl_traced_is_leaving(tracer, thread);
    return JL_MAX(is_paced ? jl_pace_spacing(&tracer->pace, thread->sampled_time) : 0,
                  tracer->options.interval);
}

static void look_at(struct jl_tracer *tracer, struct jl_traced_thread *thread, uint64_t now)
{
    struct jl_proc_stat stat;
    if (!jl_traced_read_times(thread, now))
        return;
    uint64_t unchanged_for = now - thread->unchanged_since, interval = tracer->options.interval;
    if (thread->was_resumed || thread->was_seen_asleep) {
        thread->next_look = now + rest_for(tracer, thread, unchanged_for);
        return;
    }
    if (!jl_thread_probe_stat(&thread->probe, &stat))
        return;
    if (stat.state != 'R') {
        thread->was_seen_asleep = true;
        thread->unchanged_since = jl_now();
        if (thread->is_perfs && !thread->is_left_alone && !jl_traced_is_leaving(tracer, thread))
            jl_reporter_tell(&tracer->reporter, jl_traced_change_sampler(thread, false));
    }
    /* A running thread's account is brought up to date only at the kernel's tick. */
    uint64_t unaccounted = thread->times.turns ? unchanged_for + interval : 0;
    if (stat.state == 'R' && thread->times.running + unaccounted >=
                                 thread->sampled_time + jl_schedule_spacing(tracer, thread))
        ask_for_sample(tracer, thread);
    note_name(tracer, thread, stat.name);
}

/* The younger a thread is, the more of its life it could take with it by ending. */
static bool is_overdue(const struct jl_tracer *tracer, const struct jl_traced_thread *thread,
                       struct jl_thread_times times)
{
    if (lacks_first_sample(tracer, thread) && jl_thread_has_run(thread->times, times))
        return true;
    uint64_t leeway = JL_MIN(thread->sampled_time / SHARE_OF_LIFE_UNSEEN, JL_MAX_CATCH_UP / 2);
    return times.running >= thread->sampled_time + jl_schedule_spacing(tracer, thread) + leeway;
}

void jl_schedule_watch(struct jl_tracer *tracer)
{
    const struct jl_reporter *reporter = &tracer->reporter;
    uint64_t now = jl_now();
    if (now < tracer->next_watch)
        return;
    bool may_stop = reporter->sample_until && !reporter->is_away && !reporter->is_finishing;
    bool is_sampling = tracer->was_sampling || now < reporter->sample_until;
    uint64_t cost_before = jl_read_clock(CLOCK_THREAD_CPUTIME_ID);
    size_t at = 0;
    for (struct jl_traced_thread *thread;
         may_stop && (thread = jl_map_next_pointer(&tracer->threads, &at));) {
        if (thread->has_exited || thread->interrupted_at || thread->owes_sample ||
            thread->repair.deadline || thread->is_perfs || thread->is_left_alone ||
            !(is_sampling || lacks_first_sample(tracer, thread)))
            continue;
        /* What is known of a thread that has stopped by itself must stay as it was before. */
        struct jl_thread_times times;
        struct jl_proc_stat stat;
        if (!jl_thread_probe_times(&thread->probe, &times) || !is_overdue(tracer, thread, times) ||
            !jl_thread_probe_stat(&thread->probe, &stat) || stat.state != 'R' ||
            !jl_traced_read_times(thread, now))
            continue;
        ask_for_sample(tracer, thread);
        note_name(tracer, thread, stat.name);
    }
    uint64_t cost = jl_read_clock(CLOCK_THREAD_CPUTIME_ID) - cost_before;
    tracer->next_watch = jl_now() + JL_MAX(JL_MAX(tracer->options.interval, MIN_WATCH_REST), cost);
}

void jl_schedule_tick(struct jl_tracer *tracer)
{
    const struct jl_reporter *reporter = &tracer->reporter;
    uint64_t now = jl_now();
    bool is_sampling = now < reporter->sample_until && !reporter->is_finishing;
    size_t at = 0;
    for (struct jl_traced_thread *thread; (thread = jl_map_next_pointer(&tracer->threads, &at));) {
        if (thread->has_exited || thread->interrupted_at)
            continue;
        if (thread->repair.deadline && now >= thread->repair.deadline)
            interrupt(thread);
        else if ((is_sampling || jl_traced_is_leaving(tracer, thread)) &&
                 !thread->repair.deadline && !thread->owes_sample && now >= thread->next_look)
            look_at(tracer, thread, now);
    }
    tracer->next_tick = now + jl_jittered(tracer->options.interval);
    tracer->was_sampling = is_sampling;
    if (is_sampling)
        tracer->next_watch = jl_now() + JL_MAX(tracer->options.interval, MIN_WATCH_REST);
    else
        jl_schedule_watch(tracer);
}
