#include "capture/snapshot.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/bpf/thread_reader.h"
#include "capture/host.h"
#include "capture/live.h"
#include "capture/procfs.h"
#include "capture/ptrace/link.h"
#include "support/clock.h"
#include "support/must.h"
#include "support/remote_memory.h"

#define INTERVAL JL_MILLISECOND /* what each stack is said to stand for */
#define LONGEST_SILENCE (20 * JL_MILLISECOND)
#define PATIENCE (5 * JL_SECOND)           /* for a thread that is ready to get a CPU */
#define PATIENCE_UNSTOPPED (JL_SECOND / 4) /* for one that cannot be stopped to leave its CPU */

enum {
    GENTLE_ROUNDS = 2,
    PAUSE_MICROSECONDS = 2000,
    MAX_WALKS = 8,         /* of a thread that keeps waking while it is walked */
    MUTEX_OWNER_OFFSET = 8 /* in glibc's pthread_mutex_t, which begins with its futex */
};

struct pending_thread {
    size_t status; /* its position among them */
    unsigned walks;
    bool is_refused;
};

struct snapshot {
    struct jl_source source;
    struct jl_target *target;
    struct jl_thread_statuses *statuses;
    struct jl_live_threads *threads;
    struct jl_thread_reader *reader;  /* or NULL */
    const struct jl_event_sink *sink; /* during the pump */
    struct jl_map pending;            /* by tid */
    uint64_t progress_time;
    struct jl_error refusal; /* why running threads cannot be stopped, or "" */
    struct jl_tracer_link link;
};

static void prepare(struct snapshot *snapshot)
{
    snapshot->threads->time = jl_now();
    if (snapshot->sink->prepare)
        snapshot->sink->prepare(snapshot->sink->context, snapshot->threads->time);
}

static void settle(struct snapshot *snapshot, uint32_t tid)
{
    free(jl_map_get_pointer(&snapshot->pending, tid));
    jl_map_remove(&snapshot->pending, tid);
    snapshot->progress_time = jl_now();
}

/* A wait of no length still shows that the thread outlived the reading of its name. */
static void end_walk(struct snapshot *snapshot, struct jl_live_thread *thread,
                     struct pending_thread *pending, uint64_t waited)
{
    struct jl_event wait = {JL_EVENT_WAIT, thread->process->pid, thread->tid, jl_now(),
                            .wait = {waited}};
    jl_live_threads_deliver(snapshot->threads, snapshot->sink, &wait);
    if (!snapshot->link.memory.has_moved || ++pending->walks == MAX_WALKS)
        settle(snapshot, thread->tid);
}

static void note_sleep(const struct jl_thread_probe *probe, struct jl_thread_status *status)
{
    if (!jl_thread_file_read(probe->pid, probe->tid, "wchan", status->kernel_wait,
                             sizeof status->kernel_wait) ||
        !strcmp(status->kernel_wait, "0"))
        status->kernel_wait[0] = '\0';
    struct jl_blocked_call call;
    if (jl_thread_probe_call(probe, &call) && call.number == SYS_futex)
        status->futex = call.arguments[0];
}

/* The times are read first, so all that follows is of one moment if they are the same after it. */
static void read_in_place(struct snapshot *snapshot, struct jl_live_thread *thread,
                          struct pending_thread *pending)
{
    struct jl_thread_status *kept = &snapshot->statuses->items[pending->status];
    const struct jl_thread_probe *probe = jl_live_thread_probe(thread);
    struct jl_thread_times times;
    struct jl_proc_stat stat = {.state = 'X'};
    if (!jl_thread_probe_times(probe, &times) || !jl_thread_probe_stat(probe, &stat) ||
        stat.state == 'Z' || stat.state == 'X') {
        if (!pending->walks)
            kept->state = stat.state;
        settle(snapshot, thread->tid);
        return;
    }
    if (stat.state == 't' && snapshot->link.tracer.pid)
        return; /* the tracer has stopped it, and will report */
    struct jl_thread_status status = {probe->pid, probe->tid, stat.state, times};
    if (!pending->walks)
        *kept = status;
    struct jl_event event = {JL_EVENT_SAMPLE, probe->pid, probe->tid, jl_now()};
    struct jl_sample_event *sample = &event.sample;
    *sample = (struct jl_sample_event){.weight = INTERVAL, .is_waiting = stat.state != 'R'};
    if (!jl_thread_reader_read(snapshot->reader, thread->tid, sample) &&
        !(sample->is_waiting && jl_thread_probe_sleeper(probe, &sample->registers)))
        return;
    if (sample->is_waiting)
        note_sleep(probe, &status);
    else
        sample->kernel_chain.count = 0; /* they are the frames that preempted it */
    struct jl_thread_memory *memory = &snapshot->link.memory;
    if (!jl_thread_memory_open(memory, probe, &times, &thread->needs, sample))
        return;
    if (!sample->registers.pc.address) /* a worker of the kernel's, as for io_uring */
        sample->user_chain.count = 0;
    *kept = status;
    jl_live_threads_deliver(snapshot->threads, snapshot->sink, &event);
    jl_thread_memory_note_needs(memory, &thread->needs);
    end_walk(snapshot, thread, pending, sample->is_waiting ? INTERVAL : 0);
}

static void read_all_in_place(struct snapshot *snapshot)
{
    prepare(snapshot);
    for (size_t i = 0; i < snapshot->statuses->count; i++) {
        uint32_t tid = snapshot->statuses->items[i].tid;
        struct pending_thread *pending = jl_map_get_pointer(&snapshot->pending, tid);
        if (pending)
            read_in_place(snapshot, jl_live_thread(snapshot->threads, tid), pending);
    }
}

static void read_stopped(struct snapshot *snapshot, const struct jl_trace_report *report,
                         struct pending_thread *pending)
{
    struct jl_live_thread *thread = jl_live_thread(snapshot->threads, report->tid);
    prepare(snapshot);
    snapshot->statuses->items[pending->status] = (struct jl_thread_status){
        report->pid, report->tid, report->sample.state, report->sample.times};
    jl_link_deliver_samples(&snapshot->link, report, snapshot->threads, snapshot->sink);
    end_walk(snapshot, thread, pending, 0);
}

static void handle_report(void *context, const struct jl_trace_report *report)
{
    struct snapshot *snapshot = context;
    struct pending_thread *pending = jl_map_get_pointer(&snapshot->pending, report->tid);
    if (report->kind == JL_REPORT_SAMPLE && pending) {
        read_stopped(snapshot, report, pending);
    } else if (report->kind == JL_REPORT_REFUSED && pending) {
        pending->is_refused = true;
        jl_explain_refusal(&snapshot->refusal, report);
    }
}

static bool has_patience(const struct snapshot *snapshot, uint64_t patience)
{
    return snapshot->pending.count && jl_now() - snapshot->progress_time < patience;
}

/* A thread that has gone into an uninterruptible sleep does not stop, but can be read in place. */
static void serve_stopper(struct snapshot *snapshot, size_t reports_due)
{
    struct jl_trace_report report;
    while (reports_due && snapshot->link.tracer.pid && has_patience(snapshot, PATIENCE)) {
        if (jl_link_receive(&snapshot->link, &report, jl_now() + LONGEST_SILENCE)) {
            handle_report(snapshot, &report);
            reports_due--;
        } else {
            read_all_in_place(snapshot);
        }
    }
    jl_link_close(&snapshot->link, handle_report, snapshot);
}

/* Returns false if none of the threads that are left can be stopped. */
static bool stop_and_read(struct snapshot *snapshot, bool stops_sleepers)
{
    struct jl_stopper_options options = {.stops_sleepers = stops_sleepers};
    for (size_t i = 0; i < snapshot->statuses->count; i++) {
        const struct jl_thread_status *status = &snapshot->statuses->items[i];
        const struct pending_thread *pending = jl_map_get_pointer(&snapshot->pending, status->tid);
        if (!pending || pending->is_refused)
            continue;
        JL_PUSH(&options.pids, status->pid);
        JL_PUSH(&options.tids, status->tid);
    }
    bool is_started = options.tids.count &&
                      jl_link_open_stopper(&snapshot->link, &options, INTERVAL, &snapshot->refusal);
    if (is_started)
        serve_stopper(snapshot, options.tids.count);
    JL_ARRAY_FREE(&options.pids);
    JL_ARRAY_FREE(&options.tids);
    return is_started;
}

static void read_running_threads(struct snapshot *snapshot)
{
    snapshot->progress_time = jl_now();
    /* A thread that is still left after some rounds never sleeps for long. */
    for (unsigned round = 0;
         has_patience(snapshot, PATIENCE) && stop_and_read(snapshot, round >= GENTLE_ROUNDS);
         round++)
        read_all_in_place(snapshot);
    while (has_patience(snapshot, PATIENCE_UNSTOPPED) && usleep(PAUSE_MICROSECONDS) == 0)
        read_all_in_place(snapshot);
    if (snapshot->pending.count)
        jl_warn("%zu running thread%s no stack: %s", snapshot->pending.count,
                snapshot->pending.count == 1 ? " has" : "s have",
                snapshot->refusal.text[0] ? snapshot->refusal.text
                                          : "no stop came within five seconds");
}

static void list_threads(struct snapshot *snapshot, uint32_t pid)
{
    struct jl_ids tids = {0};
    jl_list_threads(pid, &tids);
    jl_live_threads_describe(snapshot->threads, snapshot->sink, pid);
    for (size_t i = 0; i < tids.count; i++) {
        struct pending_thread pending = {snapshot->statuses->count};
        if (!jl_live_thread(snapshot->threads, tids.items[i]))
            continue;
        JL_PUSH(snapshot->statuses, (struct jl_thread_status){pid, tids.items[i]});
        JL_MUST(jl_map_put(&snapshot->pending, tids.items[i],
                           (uintptr_t)jl_must_copy(&pending, sizeof pending)));
    }
    JL_ARRAY_FREE(&tids);
}

static uint64_t task_key(uint32_t pid, uint32_t tid)
{
    return (uint64_t)pid << 32 | tid;
}

/* A mutex holds its owner's id in the process's own pid namespace. */
static void find_mutex_owners(const struct snapshot *snapshot)
{
    struct jl_thread_statuses *statuses = snapshot->statuses;
    struct jl_map tids = {0};
    for (size_t i = 0; i < statuses->count; i++) {
        const struct jl_thread_status *status = &statuses->items[i];
        uint32_t own_tid = jl_read_thread_status(status->tid).own_tid;
        if (own_tid)
            JL_MUST(jl_map_put(&tids, task_key(status->pid, own_tid), status->tid));
    }
    for (size_t i = 0; i < statuses->count; i++) {
        struct jl_thread_status *status = &statuses->items[i];
        uint32_t owner = 0;
        if (status->futex &&
            jl_remote_read(status->tid, status->futex + MUTEX_OWNER_OFFSET, &owner, sizeof owner))
            status->mutex_owner = (uint32_t)jl_map_get(&tids, task_key(status->pid, owner));
    }
    jl_map_deinit(&tids);
}

/* The waits that remain were all going on at one moment, so a circle of them is a deadlock. */
static void forget_owners_of_woken(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->statuses->count; i++) {
        struct jl_thread_status *status = &snapshot->statuses->items[i];
        struct jl_thread_times times;
        if (status->mutex_owner && (!jl_read_thread_times(status->pid, status->tid, &times) ||
                                    jl_thread_has_run(status->times, times)))
            status->mutex_owner = 0;
    }
}

static enum jl_pump pump(struct jl_source *source, const struct jl_event_sink *sink,
                         struct jl_error *error)
{
    struct snapshot *snapshot = (struct snapshot *)source;
    (void)error;
    snapshot->sink = sink;
    snapshot->threads->time = jl_now();
    for (size_t i = 0; i < snapshot->target->pid_count; i++)
        list_threads(snapshot, (uint32_t)snapshot->target->pids[i]);
    jl_refine_tsc_conversion(&source->facts.tsc);
    /* The first walks are slow, and a thread that woke during one may be asleep again. */
    read_all_in_place(snapshot);
    read_all_in_place(snapshot);
    if (snapshot->pending.count)
        read_running_threads(snapshot);
    find_mutex_owners(snapshot);
    forget_owners_of_woken(snapshot);
    return JL_PUMP_DONE;
}

static void destroy(struct jl_source *source)
{
    struct snapshot *snapshot = (struct snapshot *)source;
    size_t at = 0;
    for (void *pending; (pending = jl_map_next_pointer(&snapshot->pending, &at));)
        free(pending);
    jl_map_deinit(&snapshot->pending);
    jl_thread_reader_destroy(snapshot->reader);
    jl_live_threads_destroy(snapshot->threads);
    free(snapshot);
}

struct jl_source *jl_snapshot_open(struct jl_target *target, struct jl_thread_statuses *statuses,
                                   struct jl_error *error)
{
    static const struct jl_source_operations operations = {.pump = pump, .destroy = destroy};
    static const struct jl_source_event cpu_clock = {"cpu-clock", true};
    if (!jl_live_find_processes(target, error))
        return NULL;
    for (size_t i = 0; i < target->pid_count; i++) {
        if (jl_may_trace((uint32_t)target->pids[i]))
            continue;
        jl_error_set(error,
                     "cannot read process %d: %s (that takes the right to trace it; `jitlens "
                     "doctor` says what is allowed here)",
                     (int)target->pids[i], strerror(errno));
        return NULL;
    }
    jl_raise_descriptor_limit();
    jl_ask_for_prompt_wakes();
    struct snapshot *snapshot = jl_must_alloc(1, sizeof *snapshot);
    snapshot->source = (struct jl_source){
        &operations,
        {.sampler = "snapshot", .events = &cpu_clock, .event_count = 1, .interval = INTERVAL},
        .progress = -1};
    jl_describe_host(&snapshot->source.facts);
    snapshot->target = target;
    snapshot->statuses = statuses;
    snapshot->threads = jl_live_threads_create();
    snapshot->reader = jl_thread_reader_create();
    return &snapshot->source;
}
