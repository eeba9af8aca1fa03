/* The ptrace sampler as a source: it starts the tracer, and turns its reports into events. */
#include <sys/prctl.h>
#include <sys/wait.h>

#include "capture/host.h"
#include "capture/launch.h"
#include "capture/ptrace/link.h"
#include "capture/ptrace/tracees.h"
#include "capture/registers.h"
#include "capture/samplers.h"
#include "support/clock.h"
#include "support/must.h"

#define PUMP_PERIOD (20 * JL_MILLISECOND)

struct ptrace_sampler {
    struct jl_source source;
    struct jl_target *target;
    bool has_surveyed, target_has_ended, is_stopped, is_subreaper;
    struct jl_tracees tracees;
    struct jl_tracer_link link;
};

static void prepare(const struct ptrace_sampler *sampler, uint64_t time)
{
    const struct jl_event_sink *sink = sampler->tracees.sink;
    if (sink->prepare)
        sink->prepare(sink->context, time);
}

static void deliver_sample(struct ptrace_sampler *sampler, const struct jl_live_thread *tracee,
                           const struct jl_trace_report *report)
{
    struct jl_live_threads *threads = sampler->tracees.threads;
    struct jl_mapping_reader reader = {threads, sampler->tracees.sink, tracee};
    jl_mapping_watch_check(&reader, report->sample.registers.words[jl_capture_host()->pc_word]);
    threads->time = jl_now();
    prepare(sampler, threads->time);
    jl_link_deliver_samples(&sampler->link, report, threads, sampler->tracees.sink);
}

static bool has_target_ended(struct ptrace_sampler *sampler)
{
    struct jl_target *target = sampler->target;
    if (target->kind == JL_TARGET_COMMAND)
        return jl_target_command_has_ended(target);
    for (size_t i = 0; i < target->pid_count; i++)
        if (jl_tracees_include_process(&sampler->tracees, (uint32_t)target->pids[i]))
            return false;
    return true;
}

static void handle_death(struct ptrace_sampler *sampler, struct jl_live_thread *tracee, pid_t tid)
{
    const struct jl_target *target = sampler->target;
    if (tracee)
        jl_tracees_note_exit(&sampler->tracees, tracee);
    if (target->kind != JL_TARGET_COMMAND || tid == target->pid)
        sampler->target_has_ended = has_target_ended(sampler);
    else if (sampler->is_subreaper)
        (void)waitpid(tid, NULL, WNOHANG);
}

static void handle_report(void *context, const struct jl_trace_report *report)
{
    struct ptrace_sampler *sampler = context;
    struct jl_tracees *tracees = &sampler->tracees;
    struct jl_live_thread *tracee = jl_tracee(tracees, report->tid);
    if (report->kind == JL_REPORT_CREATED && !tracee)
        jl_tracees_adopt(tracees, report->pid, report->tid, report->creator_tid);
    else if (report->kind == JL_REPORT_EXEC)
        jl_tracees_note_exec(tracees, report->pid, report->former_tid);
    else if (report->kind == JL_REPORT_NAME && tracee)
        jl_tracees_note_name(tracees, tracee, report->name);
    else if (report->kind == JL_REPORT_SAMPLE && tracee)
        deliver_sample(sampler, tracee, report);
    else if (report->kind == JL_REPORT_LOST)
        jl_tracees_deliver(tracees, &(struct jl_event){JL_EVENT_LOST, .lost = {report->lost}});
    else if (report->kind == JL_REPORT_PAUSE)
        jl_waits_excuse(tracees->waits, report->tid, report->pause);
    else if (report->kind == JL_REPORT_EXITING && tracee)
        jl_tracees_note_exit(tracees, tracee);
    else if (report->kind == JL_REPORT_GONE || report->kind == JL_REPORT_DETACHED)
        handle_death(sampler, tracee, (pid_t)report->tid);
    jl_link_release(&sampler->link, report);
}

static void catch_up(void *context, const struct jl_event_sink *sink, uint32_t tid, uint64_t time)
{
    struct ptrace_sampler *sampler = context;
    const struct jl_live_thread *tracee = jl_tracee(&sampler->tracees, tid);
    (void)sink;
    if (!tracee)
        return;
    struct jl_mapping_reader reader = {sampler->tracees.threads, sampler->tracees.sink, tracee};
    jl_mapping_watch_check_sizes(&reader);
    prepare(sampler, time);
}

static void stop(struct jl_source *source, const struct jl_event_sink *sink)
{
    struct ptrace_sampler *sampler = (struct ptrace_sampler *)source;
    if (sampler->is_stopped)
        return;
    sampler->is_stopped = true;
    sampler->tracees.sink = sink;
    jl_link_close(&sampler->link, handle_report, sampler);
    sampler->tracees.threads->time = jl_now();
    jl_waits_finish(sampler->tracees.waits, sink);
}

static void run_period(struct ptrace_sampler *sampler, const struct jl_event_sink *sink)
{
    struct jl_tracees *tracees = &sampler->tracees;
    tracees->sink = sink;
    if (!sampler->has_surveyed)
        jl_live_threads_survey(tracees->threads, sink, sampler->target, jl_now());
    sampler->has_surveyed = true;
    prepare(sampler, jl_now());
    uint64_t until = jl_now() + PUMP_PERIOD;
    jl_link_order(&sampler->link, (struct jl_trace_order){JL_ORDER_SAMPLE, until});
    while (!sampler->target_has_ended && jl_now() < until) {
        tracees->threads->time = jl_now();
        jl_waits_look(tracees->waits, sink);
        struct jl_trace_report report;
        if (jl_link_receive(&sampler->link, &report, JL_MIN(until, jl_waits_due(tracees->waits))))
            handle_report(sampler, &report);
    }
}

static enum jl_pump pump(struct jl_source *source, const struct jl_event_sink *sink,
                         struct jl_error *error)
{
    struct ptrace_sampler *sampler = (struct ptrace_sampler *)source;
    if (sampler->is_stopped)
        return JL_PUMP_DONE;
    jl_refine_tsc_conversion(&source->facts.tsc);
    run_period(sampler, sink);
    /* Even without a tracer, a command is seen to its end. */
    if (!sampler->link.tracer.pid &&
        (sampler->target->kind != JL_TARGET_COMMAND || has_target_ended(sampler))) {
        jl_error_set(error, "sampling ended early: the tracer process was killed");
        return JL_PUMP_FAILED;
    }
    /* No report tells of the end of a command that was detached. */
    if (sampler->target->kind == JL_TARGET_COMMAND &&
        !jl_tracees_include_process(&sampler->tracees, (uint32_t)sampler->target->pid))
        sampler->target_has_ended = has_target_ended(sampler);
    if (!sampler->target_has_ended)
        return JL_PUMP_MORE;
    stop(source, sink);
    return JL_PUMP_DONE;
}

static void discard(void *context, const struct jl_event *event)
{
    (void)context, (void)event;
}

static void destroy(struct jl_source *source)
{
    struct ptrace_sampler *sampler = (struct ptrace_sampler *)source;
    stop(source, &(struct jl_event_sink){.deliver = discard});
    jl_waits_destroy(sampler->tracees.waits);
    free(sampler);
}

static bool await_attachment(struct ptrace_sampler *sampler, struct jl_error *error)
{
    while (sampler->link.tracer.pid) {
        struct jl_trace_report report;
        if (!jl_link_receive(&sampler->link, &report, jl_now() + JL_SECOND))
            continue;
        if (report.kind == JL_REPORT_SEIZED) {
            jl_tracees_add(&sampler->tracees, report.pid, report.tid);
            continue;
        }
        if (report.kind == JL_REPORT_ATTACHED)
            return true;
        jl_explain_refusal(error, &report);
        if (report.kind == JL_REPORT_REFUSED)
            return false;
        jl_warn("%s; that child is left out", error->text);
    }
    return JL_FAIL(error, "the tracer process ended as it began");
}

/* Yama lets only a tracer or an ancestor read memory, so a command's orphans must come to us. */
static bool keep_orphans(const struct jl_target *target)
{
    return target->kind == JL_TARGET_COMMAND &&
           jl_read_number("/proc/sys/kernel/yama/ptrace_scope", 0) == 1 &&
           prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

struct jl_source *jl_ptrace_sampler_start(struct jl_target *target, struct jl_live_threads *threads,
                                          const struct jl_live_options *options,
                                          struct jl_error *error)
{
    static const struct jl_source_operations operations = {pump, stop, destroy};
    static const struct jl_source_event cpu_clock = {"cpu-clock", true};
    if (target->kind != JL_TARGET_COMMAND && target->kind != JL_TARGET_PROCESS) {
        jl_error_set(error, "the ptrace sampler takes a command or -p, not a cgroup or a machine");
        return NULL;
    }
    uint64_t interval = JL_SECOND / options->frequency;
    struct ptrace_sampler *sampler = jl_must_alloc(1, sizeof *sampler);
    struct jl_tracer_options tracing = {target, .interval = interval,
                                        .is_paced = options->may_stop_less,
                                        .reports_pauses = options->with_waits};
    if (!jl_link_open(&sampler->link, tracing, error)) {
        free(sampler);
        return NULL;
    }
    sampler->target = target;
    sampler->tracees.threads = threads;
    if (options->with_waits)
        sampler->tracees.waits = jl_waits_create(
            (struct jl_waits_host){threads, false, interval, sampler, catch_up}, target);
    sampler->source.operations = &operations;
    sampler->source.facts =
        (struct jl_source_facts){.events = &cpu_clock, .event_count = 1, .interval = interval};
    if (!await_attachment(sampler, error)) {
        destroy(&sampler->source);
        return NULL;
    }
    if (options->is_trial)
        return &sampler->source;
    sampler->is_subreaper = keep_orphans(target);
    jl_say("under ptrace, debuggers cannot attach to the target");
    return &sampler->source;
}
