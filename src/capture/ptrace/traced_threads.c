#include "capture/ptrace/traced_threads.h"

#include <elf.h>

#include "capture/procfs.h"
#include "support/clock.h"
#include "support/must.h"

struct jl_trace_report jl_traced_report(const struct jl_traced_thread *thread,
                                        enum jl_trace_report_kind kind)
{
    return (struct jl_trace_report){kind, thread->probe.pid, thread->probe.tid};
}

bool jl_tracer_is_selective(const struct jl_tracer *tracer)
{
    return !tracer->options.target;
}

bool jl_traced_is_leaving(const struct jl_tracer *tracer, const struct jl_traced_thread *thread)
{
    return jl_tracer_is_selective(tracer) && !jl_map_get(&tracer->chosen, thread->probe.pid);
}

void jl_tracer_add_thread(void *context, uint32_t pid, uint32_t tid)
{
    struct jl_tracer *tracer = context;
    struct jl_traced_thread *thread = jl_must_alloc(1, sizeof *thread);
    jl_thread_probe_init(&thread->probe, pid, tid);
    jl_recall_init(&thread->repair.recall, tid);
    (void)jl_thread_probe_times(&thread->probe, &thread->times);
    thread->sampled_time = thread->times.running;
    thread->unchanged_since = jl_now();
    thread->is_perfs = jl_tracer_is_selective(tracer);
    char header[EI_NIDENT] = "";
    (void)jl_thread_file_read(pid, tid, "exe", header, sizeof header);
    thread->is_left_alone = thread->is_32_bit = header[EI_CLASS] == ELFCLASS32;
    JL_MUST(jl_map_put(&tracer->threads, tid, (uintptr_t)thread));
}

void jl_tracer_remove_thread(struct jl_tracer *tracer, uint32_t tid)
{
    struct jl_traced_thread *thread = jl_map_get_pointer(&tracer->threads, tid);
    if (!thread)
        return;
    jl_map_remove(&tracer->threads, tid);
    jl_thread_probe_deinit(&thread->probe);
    jl_recall_deinit(&thread->repair.recall);
    free(thread);
}

bool jl_traced_read_times(struct jl_traced_thread *thread, uint64_t now)
{
    struct jl_thread_times times;
    if (!jl_thread_probe_times(&thread->probe, &times))
        return false;
    if (jl_thread_has_run(thread->times, times)) {
        thread->unchanged_since = now;
        thread->was_resumed = thread->was_seen_asleep = false;
    }
    thread->times = times;
    return true;
}

struct jl_trace_report jl_traced_change_sampler(struct jl_traced_thread *thread, bool is_perfs)
{
    thread->is_perfs = is_perfs;
    thread->sampled_time = thread->times.running;
    return jl_traced_report(thread, is_perfs ? JL_REPORT_HANDED_BACK : JL_REPORT_TAKEN_OVER);
}
