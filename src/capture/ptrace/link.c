#include "capture/ptrace/link.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/array.h"
#include "capture/ptrace/call_recall.h"
#include "capture/registers.h"
#include "support/clock.h"

#define MAX_FINISH (2 * JL_SECOND)

static bool start(struct jl_tracer_link *link, void (*run)(int channel, const void *options),
                  const void *options, struct jl_error *error)
{
    link->tracer = (struct jl_companion){.channel = -1};
    if (!jl_recall_is_possible())
        return JL_FAIL(error, "the ptrace sampler needs Linux 5.3 or later on this kind of CPU");
    return jl_companion_start(&link->tracer, "jl-tracer", run, options) ||
           JL_FAIL(error, "cannot start the tracer process: %s", strerror(errno));
}

bool jl_link_open(struct jl_tracer_link *link, struct jl_tracer_options options,
                  struct jl_error *error)
{
    link->interval = options.interval;
    options.recorder = (uint32_t)getpid();
    return start(link, jl_tracer_run, &options, error);
}

bool jl_link_open_stopper(struct jl_tracer_link *link, const struct jl_stopper_options *options,
                          uint64_t interval, struct jl_error *error)
{
    link->interval = interval;
    return start(link, jl_stopper_run, options, error);
}

void jl_link_order(const struct jl_tracer_link *link, struct jl_trace_order order)
{
    (void)TEMP_FAILURE_RETRY(send(link->tracer.channel, &order, sizeof order, MSG_NOSIGNAL));
}

bool jl_link_receive(struct jl_tracer_link *link, struct jl_trace_report *report, uint64_t until)
{
    uint64_t now = jl_now(), left = until - JL_MIN(until, now);
    struct timespec timeout = {(time_t)(left / JL_SECOND), (long)(left % JL_SECOND)};
    if (left && ppoll(&(struct pollfd){link->tracer.channel, POLLIN}, 1, &timeout, NULL) <= 0)
        return false;
    ssize_t size = recv(link->tracer.channel, report, sizeof *report, MSG_DONTWAIT);
    /* An error tells only that the tracer left orders unread: its last reports will still come. */
    if (size == 0)
        jl_companion_join(&link->tracer);
    return size == sizeof *report;
}

void jl_link_release(const struct jl_tracer_link *link, const struct jl_trace_report *report)
{
    if (report->ticket)
        jl_link_order(link, (struct jl_trace_order){JL_ORDER_RELEASE, report->ticket});
}

void jl_link_deliver_samples(struct jl_tracer_link *link, const struct jl_trace_report *report,
                             struct jl_live_threads *threads, const struct jl_event_sink *sink)
{
    struct jl_live_thread *tracee = jl_live_thread(threads, report->tid);
    struct jl_event event = {JL_EVENT_SAMPLE, report->pid, report->tid};
    event.sample.weight = link->interval * report->sample.count;
    event.sample.repeats = (uint32_t)report->sample.count - 1;
    event.sample.registers = jl_registers_from_kernel(&report->sample.registers);
    event.sample.thread_pointer =
        report->sample.registers.words[jl_capture_host()->thread_pointer_word];
    /* If we are stopped meanwhile the thread is let go, and its stack is then another. */
    if (!jl_thread_memory_open(&link->memory, jl_live_thread_probe(tracee), &report->sample.times,
                               &tracee->needs, &event.sample)) {
        jl_live_threads_deliver(threads, sink,
                                &(struct jl_event){JL_EVENT_LOST, .lost = {report->sample.count}});
        return;
    }
    jl_live_threads_deliver(threads, sink, &event);
    jl_thread_memory_note_needs(&link->memory, &tracee->needs);
}

void jl_link_close(struct jl_tracer_link *link,
                   void (*handle)(void *context, const struct jl_trace_report *report),
                   void *context)
{
    jl_link_order(link, (struct jl_trace_order){JL_ORDER_FINISH});
    struct jl_trace_report report;
    for (uint64_t until = jl_now() + MAX_FINISH; link->tracer.pid && jl_now() < until;)
        if (jl_link_receive(link, &report, until))
            handle(context, &report);
    /* A transfer that it is repairing may be blocked for long, and it sees that through alone. */
    if (link->tracer.pid)
        close(link->tracer.channel);
    link->tracer = (struct jl_companion){.channel = -1};
}

void jl_explain_refusal(struct jl_error *error, const struct jl_trace_report *report)
{
    uint32_t other = jl_read_thread_status(report->tid ? report->tid : report->pid).tracer;
    if (other)
        jl_error_set(error, "cannot trace process %u: %u is tracing it already", report->pid,
                     other);
    else
        jl_error_set(error, "cannot trace process %u: %s%s", report->pid, strerror(report->cause),
                     report->cause == EPERM ? " (`jitlens doctor` says what is allowed here)" : "");
}
