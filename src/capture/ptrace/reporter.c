#include "capture/ptrace/reporter.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "capture/procfs.h"
#include "support/clock.h"
#include "support/must.h"

#define PATIENCE (10 * JL_MILLISECOND) /* between looks at whether the recorder is stopped */

static void note_hang_up(struct jl_reporter *reporter)
{
    reporter->channel = -1;
    reporter->is_finishing = reporter->is_away = true;
    JL_ARRAY_FREE(&reporter->backlog);
}

static void send_backlog(struct jl_reporter *reporter)
{
    struct jl_trace_report *reports = reporter->backlog.items;
    size_t sent = 0;
    while (sent < reporter->backlog.count && send(reporter->channel, &reports[sent],
                                                  sizeof *reports, MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
        sent++;
    reporter->backlog.count -= sent;
    if (sent)
        memmove(reports, reports + sent, reporter->backlog.count * sizeof *reports);
}

static void take_order(struct jl_reporter *reporter)
{
    struct jl_trace_order order;
    ssize_t size = recv(reporter->channel, &order, sizeof order, MSG_DONTWAIT);
    if (size != sizeof order) {
        if (size >= 0 || errno != EAGAIN)
            note_hang_up(reporter);
        return;
    }
    reporter->is_away = false;
    if (order.kind == JL_ORDER_SAMPLE)
        reporter->sample_until = order.value;
    else if (order.kind == JL_ORDER_RELEASE)
        reporter->released_ticket = order.value;
    else if (order.kind == JL_ORDER_FINISH)
        reporter->is_finishing = true;
    else
        JL_PUSH(&reporter->errands, order);
}

static void exchange(struct jl_reporter *reporter, uint64_t until, const sigset_t *mask)
{
    uint64_t now = jl_now(), left = until - JL_MIN(until, now);
    struct timespec timeout = {.tv_nsec = (long)JL_MIN(left, JL_SECOND - 1)};
    struct pollfd channel = {reporter->channel, POLLIN | (reporter->backlog.count ? POLLOUT : 0)};
    if (ppoll(&channel, 1, &timeout, mask) <= 0)
        return;
    if (channel.revents & POLLOUT)
        send_backlog(reporter);
    if (channel.revents & ~POLLOUT)
        take_order(reporter);
}

void jl_reporter_wait(struct jl_reporter *reporter, uint64_t until)
{
    sigset_t all_but_child;
    sigfillset(&all_but_child);
    sigdelset(&all_but_child, SIGCHLD);
    exchange(reporter, until, &all_but_child);
}

/* Keeps the backlog as small as the number of live threads, however long the recorder is away. */
static bool forget_unseen_life(struct jl_reporter *reporter, uint32_t tid)
{
    struct jl_trace_report *reports = reporter->backlog.items;
    size_t kept = 0;
    bool is_unseen = false;
    for (size_t i = 0; i < reporter->backlog.count; i++) {
        is_unseen |= reports[i].tid == tid && (reports[i].kind == JL_REPORT_CREATED ||
                                               reports[i].kind == JL_REPORT_TAKEN_OVER);
        if (!is_unseen || reports[i].tid != tid)
            reports[kept++] = reports[i];
    }
    reporter->backlog.count = kept;
    return is_unseen;
}

void jl_reporter_tell(struct jl_reporter *reporter, struct jl_trace_report report)
{
    if (reporter->channel < 0 || (report.kind == JL_REPORT_PAUSE && reporter->backlog.count) ||
        (report.kind == JL_REPORT_GONE && forget_unseen_life(reporter, report.tid)))
        return;
    JL_PUSH(&reporter->backlog, report);
    send_backlog(reporter);
}

static bool is_stopped(uint32_t pid)
{
    struct jl_proc_stat stat;
    return !jl_read_thread_stat(pid, pid, &stat) || stat.state == 'T' || stat.state == 't';
}

void jl_reporter_begin_hold(struct jl_reporter *reporter, struct jl_trace_report report)
{
    report.ticket = ++reporter->last_ticket;
    jl_reporter_tell(reporter, report);
    reporter->next_look = jl_now() + PATIENCE;
}

bool jl_reporter_await_release(struct jl_reporter *reporter, uint64_t until)
{
    if (!reporter->is_away)
        exchange(reporter, JL_MIN(until, reporter->next_look), NULL);
    if (jl_now() >= reporter->next_look) {
        reporter->is_away |= is_stopped(reporter->recorder);
        reporter->next_look = jl_now() + PATIENCE;
    }
    return reporter->is_away || reporter->released_ticket == reporter->last_ticket;
}
