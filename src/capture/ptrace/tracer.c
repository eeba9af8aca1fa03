#include "capture/ptrace/tracer.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "capture/ptrace/seize.h"
#include "capture/ptrace/stop_schedule.h"
#include "capture/ptrace/stops.h"
#include "support/must.h"

static void run_errands(struct jl_tracer *tracer)
{
    struct jl_reporter *reporter = &tracer->reporter;
    for (size_t i = 0; i < reporter->errands.count && !reporter->is_finishing; i++) {
        uint32_t pid = (uint32_t)reporter->errands.items[i].value;
        if (reporter->errands.items[i].kind == JL_ORDER_LEAVE) {
            jl_map_remove(&tracer->chosen, pid);
        } else {
            JL_MUST(jl_map_put(&tracer->chosen, pid, true));
            jl_seize_alone(pid, reporter, jl_tracer_add_thread, tracer);
        }
    }
    reporter->errands.count = 0;
}

static bool is_needed(const struct jl_tracer *tracer)
{
    const struct jl_reporter *reporter = &tracer->reporter;
    if (!reporter->is_finishing || reporter->backlog.count)
        return true;
    size_t at = 0;
    for (struct jl_traced_thread *thread; (thread = jl_map_next_pointer(&tracer->threads, &at));) {
        if (!thread->has_exited && jl_syscall_repair_wind_down(&thread->repair))
            return true;
    }
    return false;
}

static void end_wait(int number)
{
    (void)number;
}

/* With autogroups, the tracer's own session is a group in which its niceness counts for nothing. */
static void keep_priority(void)
{
    int niceness = getpriority(PRIO_PROCESS, 0);
    int file = niceness < 0 ? open("/proc/self/autogroup", O_WRONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return;
    (void)dprintf(file, "%d", niceness);
    close(file);
}

void jl_tracer_run(int channel, const void *context)
{
    struct jl_tracer tracer = {*(const struct jl_tracer_options *)context};
    tracer.reporter = (struct jl_reporter){channel, tracer.options.recorder};
    keep_priority();
    (void)sigaction(SIGCHLD, &(struct sigaction){.sa_handler = end_wait}, NULL);
    tracer.reporter.is_finishing =
        !jl_tracer_is_selective(&tracer) &&
        !jl_seize(tracer.options.target, &tracer.reporter, jl_tracer_add_thread, &tracer);
    for (;;) {
        if (jl_now() >= tracer.next_tick)
            jl_schedule_tick(&tracer);
        bool has_more = jl_serve_stops(&tracer);
        run_errands(&tracer);
        if (!is_needed(&tracer))
            return;
        uint64_t next_tick = tracer.threads.count ? tracer.next_tick : UINT64_MAX;
        jl_reporter_wait(&tracer.reporter, has_more ? 0 : next_tick);
    }
}
