#include "capture/ptrace/selective.h"

#include "base/text.h"
#include "capture/procfs.h"
#include "capture/ptrace/link.h"
#include "support/clock.h"
#include "support/must.h"

#define GRANT (20 * JL_MILLISECOND) /* of sampling, so that a busy recorder holds no thread */
#define MAX_EVENT_AGE (100 * JL_MILLISECOND) /* beyond it, a pid may be a stranger's by now */
#define PROBATION (3 * JL_MILLISECOND)       /* a child that runs so long was not forked to exec */
#define PROBATION_WATCH (100 * JL_MILLISECOND) /* after a fork, in which we look often */
#define PROBATION_PERIOD (2 * JL_MILLISECOND)

enum standing {
    UNWANTED,
    ON_PROBATION,
    WANTED,
    ORDERED,
    SPARED
};

struct jl_process_tracing {
    enum standing standing;
    uint64_t sampled; /* on probation */
};

struct jl_selective {
    struct jl_selective_host host;
    const struct jl_event_sink *sink; /* while reports are served */
    struct jl_ids wanted;
    struct jl_map heirs; /* pids that a wanted process has forked, until they are in the table */
    size_t ordered_count;
    uint64_t granted_until, probation_watch_end;
    struct jl_error failure; /* why there is no tracer */
    bool has_warned, has_announced;
    struct jl_tracer_link link;
};

struct jl_selective *jl_selective_create(struct jl_selective_host host)
{
    struct jl_selective *selective = jl_must_alloc(1, sizeof *selective);
    selective->host = host;
    struct jl_tracer_options options = {
        .interval = host.facts->interval, .is_paced = host.is_paced, .reports_pauses = host.waits};
    if (jl_link_open(&selective->link, options, &selective->failure))
        jl_error_set(&selective->failure, "the tracer process was killed");
    return selective;
}

static void warn_once(struct jl_selective *selective, const char *why)
{
    if (!selective->has_warned)
        jl_warn("%s; the perf sampler alone cannot read an interpreter's frames", why);
    selective->has_warned = true;
}

/* NULL for a process that is not known. */
static struct jl_process_tracing *tracing_of(const struct jl_selective *selective, uint32_t pid)
{
    struct jl_live_process *process = jl_live_process(selective->host.threads, pid);
    if (process && !process->tracing)
        process->tracing = jl_must_alloc(1, sizeof *process->tracing);
    return process ? process->tracing : NULL;
}

static enum standing standing_of(const struct jl_selective *selective, uint32_t pid)
{
    const struct jl_live_process *process = jl_live_process(selective->host.threads, pid);
    return process && process->tracing ? process->tracing->standing : UNWANTED;
}

static void set_standing(struct jl_selective *selective, uint32_t pid, enum standing standing)
{
    enum standing before = standing_of(selective, pid);
    struct jl_process_tracing *tracing = before == standing ? NULL : tracing_of(selective, pid);
    if (!tracing)
        return;
    *tracing = (struct jl_process_tracing){standing};
    selective->ordered_count += (standing == ORDERED) - (before == ORDERED);
    if (standing == WANTED)
        JL_PUSH(&selective->wanted, pid);
    if (standing == ORDERED || before == ORDERED)
        jl_link_order(
            &selective->link,
            (struct jl_trace_order){before == ORDERED ? JL_ORDER_LEAVE : JL_ORDER_SEIZE, pid});
}

static void grant_sampling(struct jl_selective *selective)
{
    selective->granted_until = jl_now() + GRANT;
    jl_link_order(&selective->link,
                  (struct jl_trace_order){JL_ORDER_SAMPLE, selective->granted_until});
}

/* LeakSanitizer traces its own process at the end, and fails the program if it cannot. */
static bool is_leak_checker(const char *path)
{
    const char *name = jl_base_name(path);
    return jl_starts_with(name, "libasan.") || jl_starts_with(name, "liblsan.") ||
           jl_starts_with(name, "libclang_rt.asan");
}

static void find_leak_checker(void *is_found, const struct jl_mapping_event *mapping)
{
    *(bool *)is_found |= is_leak_checker(mapping->path);
}

static void spare(struct jl_selective *selective, uint32_t pid)
{
    set_standing(selective, pid, SPARED);
    warn_once(selective, "a process that has LeakSanitizer is not traced");
}

static void seize(struct jl_selective *selective, uint32_t pid)
{
    bool checks_leaks = false;
    (void)jl_visit_code_mappings(pid, pid, find_leak_checker, &checks_leaks);
    if (checks_leaks) {
        spare(selective, pid);
    } else if (!selective->link.tracer.pid) {
        warn_once(selective, selective->failure.text);
    } else {
        set_standing(selective, pid, ORDERED);
        grant_sampling(selective);
    }
}

void jl_selective_seize_wanted(struct jl_selective *selective)
{
    if (!selective)
        return;
    for (size_t i = 0; i < selective->wanted.count; i++)
        if (standing_of(selective, selective->wanted.items[i]) == WANTED)
            seize(selective, selective->wanted.items[i]);
    selective->wanted.count = 0;
}

void jl_selective_want(struct jl_selective *selective, uint32_t pid)
{
    if (!selective || standing_of(selective, pid) != UNWANTED)
        return;
    set_standing(selective, pid, WANTED);
    /* The rest of the batch may take long, as it opens the new program's files. */
    if (jl_now() < selective->host.threads->time + MAX_EVENT_AGE)
        seize(selective, pid);
}

static void follow_fork(struct jl_selective *selective, const struct jl_event *event)
{
    enum standing parents = standing_of(selective, event->fork.parent_pid);
    jl_map_remove(&selective->heirs, event->pid);
    if (parents == UNWANTED || parents == SPARED)
        return;
    JL_MUST(jl_map_put(&selective->heirs, event->pid, true));
    selective->probation_watch_end = event->time + PROBATION_WATCH;
}

static bool follow_sample(struct jl_selective *selective, struct jl_event *event)
{
    const struct jl_live_thread *thread = jl_live_thread(selective->host.threads, event->tid);
    if (thread && thread->is_traced)
        return false;
    enum standing standing = standing_of(selective, event->pid);
    event->sample.memory.has_missed_heap = standing != UNWANTED && standing != SPARED;
    if (standing != ON_PROBATION)
        return true;
    struct jl_process_tracing *tracing = tracing_of(selective, event->pid);
    tracing->sampled += event->sample.weight;
    if (tracing->sampled >= PROBATION)
        set_standing(selective, event->pid, WANTED);
    return true;
}

static bool ends_program(const struct jl_selective *selective, const struct jl_event *event)
{
    const struct jl_live_thread *thread =
        event->kind == JL_EVENT_EXIT ? jl_live_thread(selective->host.threads, event->tid) : NULL;
    return (thread && thread->process->thread_count == 1) ||
           (event->kind == JL_EVENT_NAME && event->name.is_exec);
}

bool jl_selective_follow(struct jl_selective *selective, struct jl_event *event)
{
    if (!selective)
        return true;
    if (event->kind == JL_EVENT_FORK && event->pid != event->fork.parent_pid) {
        follow_fork(selective, event);
        return true;
    }
    if (event->pid && jl_map_get(&selective->heirs, event->pid)) {
        jl_map_remove(&selective->heirs, event->pid);
        set_standing(selective, event->pid, ON_PROBATION);
    }
    if (ends_program(selective, event))
        set_standing(selective, event->pid, UNWANTED);
    else if (event->kind == JL_EVENT_MAPPING && standing_of(selective, event->pid) == ORDERED &&
             is_leak_checker(event->mapping.path))
        spare(selective, event->pid);
    return event->kind != JL_EVENT_SAMPLE || follow_sample(selective, event);
}

uint64_t jl_selective_begin_wait(struct jl_selective *selective, uint64_t until)
{
    if (!selective)
        return until;
    uint64_t now = jl_now();
    if (now < selective->probation_watch_end)
        until = JL_MIN(until, now + PROBATION_PERIOD);
    if (!selective->ordered_count)
        return until;
    if (selective->granted_until < until)
        grant_sampling(selective);
    return JL_MIN(until, selective->granted_until);
}

int jl_selective_descriptor(const struct jl_selective *selective)
{
    return selective ? selective->link.tracer.channel : -1;
}

static void announce(struct jl_selective *selective)
{
    if (!selective->has_announced)
        jl_say("processes whose script frames perf cannot read are sampled by ptrace, so debuggers "
               "cannot attach to them; --sampler perf traces none");
    selective->has_announced = true;
    selective->host.facts->sampler = JL_PERF_WITH_PTRACE;
}

/* The events up to now tell of the thread and its mappings, and are its former sampler's. */
static void handle_thread_report(struct jl_selective *selective,
                                 const struct jl_trace_report *report)
{
    const struct jl_selective_host *host = &selective->host;
    host->catch_up(host->context, selective->sink);
    struct jl_live_thread *thread = jl_live_thread(host->threads, report->tid);
    if (!thread)
        return;
    thread->is_traced = report->kind == JL_REPORT_TAKEN_OVER || report->kind == JL_REPORT_SAMPLE;
    if (thread->is_traced)
        announce(selective);
    if (report->kind == JL_REPORT_SAMPLE)
        jl_link_deliver_samples(&selective->link, report, host->threads, selective->sink);
    /* The tracer leaves at an exec, and an order for the new program may have come before that. */
    if (report->kind == JL_REPORT_EXEC && standing_of(selective, report->pid) == ORDERED)
        jl_link_order(&selective->link, (struct jl_trace_order){JL_ORDER_SEIZE, report->pid});
}

static void handle_report(void *context, const struct jl_trace_report *report)
{
    struct jl_selective *selective = context;
    struct jl_error refusal;
    switch (report->kind) {
    case JL_REPORT_TAKEN_OVER:
    case JL_REPORT_HANDED_BACK:
    case JL_REPORT_EXEC:
    case JL_REPORT_SAMPLE:
        handle_thread_report(selective, report);
        break;
    case JL_REPORT_LOST:
        jl_live_threads_deliver(selective->host.threads, selective->sink,
                                &(struct jl_event){JL_EVENT_LOST, .lost = {report->lost}});
        break;
    case JL_REPORT_PAUSE:
        jl_waits_excuse(selective->host.waits, report->tid, report->pause);
        break;
    case JL_REPORT_REFUSED:
        jl_explain_refusal(&refusal, report);
        warn_once(selective, refusal.text);
        break;
    default:
        break;
    }
    jl_link_release(&selective->link, report);
}

static void hand_all_back(struct jl_selective *selective)
{
    const struct jl_selective_host *host = &selective->host;
    host->catch_up(host->context, selective->sink);
    size_t at = 0;
    for (struct jl_live_thread *thread; (thread = jl_live_threads_next(host->threads, &at));)
        thread->is_traced = false;
}

void jl_selective_serve(struct jl_selective *selective, const struct jl_event_sink *sink)
{
    struct jl_trace_report report;
    selective->sink = sink;
    if (jl_link_receive(&selective->link, &report, 0)) {
        handle_report(selective, &report);
    } else if (!selective->link.tracer.pid && selective->ordered_count) {
        hand_all_back(selective);
        warn_once(selective, selective->failure.text);
    }
}

void jl_selective_finish(struct jl_selective *selective, const struct jl_event_sink *sink)
{
    if (!selective)
        return;
    selective->sink = sink;
    jl_link_close(&selective->link, handle_report, selective);
    selective->has_warned = true; /* of nothing that the last events may want */
}

static void release(void *link, const struct jl_trace_report *report)
{
    jl_link_release(link, report);
}

void jl_selective_destroy(struct jl_selective *selective)
{
    if (!selective)
        return;
    jl_link_close(&selective->link, release, &selective->link);
    jl_map_deinit(&selective->heirs);
    JL_ARRAY_FREE(&selective->wanted);
    free(selective);
}
