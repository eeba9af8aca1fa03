/* The ptrace sampler as a source: it starts the tracer, and turns its reports into events. */
#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/host.h"
#include "capture/launch.h"
#include "capture/procfs.h"
#include "capture/ptrace/protocol.h"
#include "capture/ptrace/syscall_repair.h"
#include "capture/ptrace/tracees.h"
#include "capture/ptrace/tracer.h"
#include "capture/registers.h"
#include "capture/samplers.h"
#include "capture/thread_memory.h"
#include "support/clock.h"
#include "support/companion.h"
#include "support/must.h"

#define PUMP_PERIOD (20 * JL_MILLISECOND)
#define MAX_FINISH (2 * JL_SECOND)

struct ptrace_sampler {
    struct jl_source source;
    struct jl_target *target;
    struct jl_companion tracer; /* its channel is -1 once it has gone or been left to itself */
    bool has_surveyed, target_has_ended, is_stopped, is_subreaper;
    struct jl_tracees tracees;
    struct jl_thread_memory memory;
};

static void give_order(const struct ptrace_sampler *sampler, struct jl_trace_order order)
{
    (void)TEMP_FAILURE_RETRY(send(sampler->tracer.channel, &order, sizeof order, MSG_NOSIGNAL));
}

/* Returns false if none has come by that time. */
static bool receive(struct ptrace_sampler *sampler, struct jl_trace_report *report, uint64_t until)
{
    uint64_t now = jl_now(), left = until - JL_MIN(until, now);
    struct timespec timeout = {(time_t)(left / JL_SECOND), (long)(left % JL_SECOND)};
    if (ppoll(&(struct pollfd){sampler->tracer.channel, POLLIN}, 1, &timeout, NULL) <= 0)
        return false;
    ssize_t size = recv(sampler->tracer.channel, report, sizeof *report, MSG_DONTWAIT);
    /* An error tells only that the tracer left orders unread: its last reports will still come. */
    if (size == 0)
        jl_companion_join(&sampler->tracer);
    return size == sizeof *report;
}

static void prepare(const struct ptrace_sampler *sampler, uint64_t time)
{
    const struct jl_event_sink *sink = sampler->tracees.sink;
    if (sink->prepare)
        sink->prepare(sink->context, time);
}

static void deliver_loss(struct ptrace_sampler *sampler, uint64_t count)
{
    jl_tracees_deliver(&sampler->tracees, &(struct jl_event){JL_EVENT_LOST, .lost = {count}});
}

static void deliver_sample(struct ptrace_sampler *sampler, struct jl_live_thread *tracee,
                           const struct jl_trace_report *report)
{
    struct jl_event event = {JL_EVENT_SAMPLE, report->pid, report->tid};
    event.sample.weight = sampler->source.facts.interval;
    event.sample.registers = jl_registers_from_kernel(&report->sample.registers);
    unsigned word = jl_capture_host()->thread_pointer_word;
    event.sample.thread_pointer = word ? report->sample.registers.words[word] : 0;
    struct jl_mapping_reader reader = {sampler->tracees.threads, sampler->tracees.sink, tracee};
    jl_mapping_watch_check(&reader, event.sample.registers.pc.address);
    /* If we are stopped meanwhile the thread is let go, and its stack is then another. */
    if (!jl_thread_memory_open(&sampler->memory, jl_live_thread_probe(tracee),
                               &report->sample.times, tracee->stack_needed, &event.sample)) {
        deliver_loss(sampler, report->sample.count);
        return;
    }
    event.time = jl_now();
    prepare(sampler, event.time);
    for (uint64_t i = 0; i < report->sample.count; i++)
        jl_tracees_deliver(&sampler->tracees, &event);
    tracee->stack_needed = sampler->memory.stack_needed;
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

static void handle_report(struct ptrace_sampler *sampler, const struct jl_trace_report *report)
{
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
        deliver_loss(sampler, report->lost);
    else if (report->kind == JL_REPORT_PAUSE)
        jl_waits_excuse(tracees->waits, report->tid, report->pause);
    else if (report->kind == JL_REPORT_EXITING && tracee)
        jl_tracees_note_exit(tracees, tracee);
    else if (report->kind == JL_REPORT_GONE)
        handle_death(sampler, tracee, (pid_t)report->tid);
    if (report->ticket)
        give_order(sampler, (struct jl_trace_order){JL_ORDER_RELEASE, report->ticket});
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
    give_order(sampler, (struct jl_trace_order){JL_ORDER_FINISH});
    struct jl_trace_report report;
    for (uint64_t until = jl_now() + MAX_FINISH; sampler->tracer.pid && jl_now() < until;)
        if (receive(sampler, &report, until))
            handle_report(sampler, &report);
    /* A transfer that it is repairing may be blocked for long, and it sees that through alone. */
    if (sampler->tracer.pid)
        close(sampler->tracer.channel);
    sampler->tracer.channel = -1;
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
    give_order(sampler, (struct jl_trace_order){JL_ORDER_SAMPLE, until});
    while (!sampler->target_has_ended && jl_now() < until) {
        tracees->threads->time = jl_now();
        jl_waits_look(tracees->waits, sink);
        struct jl_trace_report report;
        if (receive(sampler, &report, JL_MIN(until, jl_waits_due(tracees->waits))))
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
    if (!sampler->tracer.pid &&
        (sampler->target->kind != JL_TARGET_COMMAND || has_target_ended(sampler))) {
        jl_error_set(error, "sampling ended early: the tracer process was killed");
        return JL_PUMP_FAILED;
    }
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

static void explain_refusal(struct jl_error *error, uint32_t pid, int cause)
{
    uint32_t other = jl_read_thread_status(pid).tracer;
    if (other)
        jl_error_set(error, "cannot trace process %u: %u is tracing it already", pid, other);
    else
        jl_error_set(error, "cannot trace process %u: %s%s", pid, strerror(cause),
                     cause == EPERM ? " (`jitlens doctor` says what is allowed here)" : "");
}

static bool await_attachment(struct ptrace_sampler *sampler, struct jl_error *error)
{
    while (sampler->tracer.pid) {
        struct jl_trace_report report;
        if (!receive(sampler, &report, jl_now() + JL_SECOND))
            continue;
        if (report.kind == JL_REPORT_SEIZED) {
            jl_tracees_add(&sampler->tracees, report.pid, report.tid);
            continue;
        }
        if (report.kind == JL_REPORT_ATTACHED)
            return true;
        explain_refusal(error, report.pid, report.cause);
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

static bool can_trace(const struct jl_target *target, struct jl_error *error)
{
    if (target->kind != JL_TARGET_COMMAND && target->kind != JL_TARGET_PROCESS)
        return JL_FAIL(error,
                       "the ptrace sampler takes a command or -p, not a cgroup or a machine");
    return jl_syscall_repair_is_possible() ||
           JL_FAIL(error, "the ptrace sampler does not run on this kind of CPU");
}

struct jl_source *jl_ptrace_sampler_start(struct jl_target *target, struct jl_live_threads *threads,
                                          const struct jl_live_options *options,
                                          struct jl_error *error)
{
    static const struct jl_source_operations operations = {pump, stop, destroy};
    static const struct jl_source_event cpu_clock = {"cpu-clock", true};
    if (!can_trace(target, error))
        return NULL;
    uint64_t interval = JL_SECOND / options->frequency;
    struct jl_companion tracer;
    if (!jl_companion_start(&tracer, "jl-tracer", jl_tracer_run,
                            &(struct jl_tracer_options){target, (uint32_t)getpid(), interval,
                                                        options->with_waits})) {
        jl_error_set(error, "cannot start the tracer process: %s", strerror(errno));
        return NULL;
    }
    struct ptrace_sampler *sampler = jl_must_alloc(1, sizeof *sampler);
    sampler->target = target;
    sampler->tracer = tracer;
    sampler->tracees.threads = threads;
    if (options->with_waits)
        sampler->tracees.waits = jl_waits_create(
            (struct jl_waits_host){threads, NULL, interval, sampler, catch_up}, target);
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
    jl_say("under ptrace, debuggers cannot attach to the target, and set-uid programs that it runs "
           "gain no privilege");
    return &sampler->source;
}
