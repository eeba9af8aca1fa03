#include "capture/perf_events.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/hash.h"
#include "capture/bpf/copier.h"
#include "capture/process_tree.h"
#include "capture/registers.h"
#include "support/clock.h"
#include "support/must.h"

#define FORMAT_LOST (UINT64_C(1) << 4) /* Linux 6.0 */
#define SYSCTL(name) "/proc/sys/kernel/" name

enum {
    KIB = 1024,
    MAX_RING = 8 * KIB * KIB,
    ALL_RINGS = 256 * KIB * KIB,
    MAX_TRACKING_RING = 512 * KIB,
    MAX_STACK_COPY = 65528,
    MIN_STACK_COPY = 2 * KIB,
    SAMPLES_PER_RING = 16,
    MAX_ATTACH_PASSES = 64,
};

static long paranoia(void)
{
    return jl_read_number(SYSCTL("perf_event_paranoid"), 2);
}

static bool explain_unavailable(struct jl_error *error, int cause)
{
    const char *hint = "";
    if (cause == ENOSYS)
        hint = " (this kernel or sandbox has no perf events)";
    else if (cause == EACCES && paranoia() > 2)
        hint = " (with kernel.perf_event_paranoid above 2, only root may use it)";
    else if (cause == EPERM || cause == EACCES)
        hint = " (a seccomp filter or a security module forbids it)";
    return JL_FAIL(error, "perf_event_open: %s%s", strerror(cause), hint);
}

static bool is_accepted(const struct perf_event_attr *attr, int cpu)
{
    int descriptor = jl_perf_open(attr, 0, cpu, 0);
    if (descriptor >= 0)
        close(descriptor);
    return descriptor >= 0;
}

static struct perf_event_attr choose_tracking_attr(int cpu)
{
    struct perf_event_attr attr = jl_perf_idle_attr();
    attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attr.sample_id_all = 1;
    attr.read_format = FORMAT_LOST;
    if (!is_accepted(&attr, cpu))
        attr.read_format = 0;
    /*
     * Not build_id or ksymbol. Many kernels (6.1.170 for one) share one header among all who
     * listen, and leave the first flag or the size in it, which garbles the record of the next perf
     * user.
     */
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
    return attr;
}

static unsigned permitted_frequency(unsigned frequency)
{
    long most = jl_read_number(SYSCTL("perf_event_max_sample_rate"), frequency);
    if (most <= 0 || frequency <= most)
        return frequency;
    jl_warn("sampling at %ld Hz, the limit set by kernel.perf_event_max_sample_rate", most);
    return (unsigned)most;
}

static bool has_timer(const struct jl_perf_events *events)
{
    return events->options.events[0].trigger == JL_TRIGGER_TIMER;
}

/* BPF takes all hits of a tracepoint, so its perf events only keep it switched on. */
static bool only_arms(const struct jl_perf_events *events, const struct jl_perf_stream_set *set)
{
    return events->options.copier && set->event && set->attr.type == PERF_TYPE_TRACEPOINT;
}

static bool explain_refused_event(struct jl_error *error, const struct jl_sampled_event *event,
                                  int cause)
{
    if (event->trigger == JL_TRIGGER_TIMER)
        return explain_unavailable(error, cause);
    if (cause == EACCES || cause == EPERM)
        return JL_FAIL(error,
                       "sampling %s needs root, CAP_PERFMON or a lower kernel.perf_event_paranoid",
                       event->name);
    bool is_hardware = event->type != PERF_TYPE_SOFTWARE && event->type != PERF_TYPE_TRACEPOINT;
    if (is_hardware && (cause == ENOENT || cause == ENODEV))
        return JL_FAIL(error,
                       "this machine has no counter for %s (most virtual machines have none)",
                       event->name);
    if (is_hardware && cause == EOPNOTSUPP)
        return JL_FAIL(error, "this machine's counter for %s cannot trigger such samples",
                       event->name);
    return JL_FAIL(error, "cannot sample %s: %s", event->name, strerror(cause));
}

static void choose_rate(const struct jl_perf_events *events, const struct jl_perf_stream_set *set,
                        struct perf_event_attr *attr)
{
    if (only_arms(events, set))
        return;
    bool takes_all = set->event->takes_all_if_cheap && events->options.copier;
    uint64_t period = set->event->period ? set->event->period : takes_all;
    attr->freq = !period;
    attr->sample_period = period ? period : events->options.frequency;
    /* With a fixed period, asking for it makes the kernel sample every software event. */
    attr->sample_type |= attr->freq ? PERF_SAMPLE_PERIOD : 0;
}

static bool choose_sample_attr(struct jl_perf_events *events, struct jl_perf_stream_set *set,
                               bool may_see_kernel, struct jl_error *error)
{
    const struct perf_event_attr *tracking = &events->streams[JL_STREAM_TRACKING].attr;
    const struct jl_sampled_event *event = set->event;
    struct perf_event_attr *attr = &set->attr;
    if (!may_see_kernel && (event->needs_kernel || event->skips_user))
        return JL_FAIL(error,
                       "%s is counted in the kernel, and sampling there needs root, CAP_PERFMON or "
                       "kernel.perf_event_paranoid 1",
                       event->name);
    *attr = jl_perf_idle_attr();
    attr->type = event->type;
    attr->config = event->config;
    attr->sample_id_all = 1;
    attr->read_format = tracking->read_format;
    attr->sample_type = tracking->sample_type | PERF_SAMPLE_IP;
    attr->exclude_user = event->skips_user;
    attr->exclude_kernel = event->skips_kernel || !may_see_kernel;
    attr->precise_ip = event->precision & 3U;
    choose_rate(events, set, attr);
    if (!events->options.copier) {
        attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                             (attr->exclude_kernel ? 0 : PERF_SAMPLE_CALLCHAIN);
        attr->exclude_callchain_user = 1;
        attr->sample_regs_user = jl_perf_register_mask(jl_capture_host());
    }
    if (!is_accepted(attr, (int)events->cpus.items[0]))
        return explain_refused_event(error, event, errno);
    attr->exclude_idle = event->trigger == JL_TRIGGER_TIMER;
    return true;
}

static bool choose_attrs(struct jl_perf_events *events, struct jl_error *error)
{
    int cpu = (int)events->cpus.items[0];
    struct perf_event_attr trial = jl_perf_idle_attr();
    if (!is_accepted(&trial, cpu))
        return explain_unavailable(error, errno);
    trial.exclude_kernel = 0;
    bool may_see_kernel = is_accepted(&trial, cpu);
    struct perf_event_attr *tracking = &events->streams[JL_STREAM_TRACKING].attr;
    *tracking = choose_tracking_attr(cpu);
    events->options.frequency = permitted_frequency(events->options.frequency);
    for (size_t i = JL_FIRST_SAMPLE_STREAM; i < events->stream_count; i++)
        if (!choose_sample_attr(events, &events->streams[i], may_see_kernel, error))
            return false;
    if (events->options.token) { /* BPF sees the mappings that these ask for; they have no ring */
        *tracking = jl_perf_idle_attr();
        tracking->config1 = events->options.token;
        tracking->mmap = 1;
    }
    return true;
}

static void close_rings(struct jl_perf_events *events)
{
    for (size_t stream = 0; stream < events->stream_count; stream++)
        for (size_t i = 0; i < events->cpus.count; i++)
            jl_perf_ring_close(&events->streams[stream].rings[i]);
}

static bool open_rings(struct jl_perf_events *events, size_t size)
{
    size_t tracking_size = JL_MIN(size / 8, (size_t)MAX_TRACKING_RING);
    tracking_size = JL_MAX(tracking_size, (size_t)getpagesize());
    for (size_t i = 0; i < events->cpus.count; i++) {
        int cpu = (int)events->cpus.items[i];
        if (!jl_perf_ring_open(&events->streams[JL_STREAM_TRACKING].rings[i], cpu, tracking_size,
                               1))
            return false;
        for (size_t j = JL_FIRST_SAMPLE_STREAM; !events->options.copier && j < events->stream_count;
             j++)
            if (!jl_perf_ring_open(&events->streams[j].rings[i], cpu, size, size / 4))
                return false;
    }
    return true;
}

/* What may be locked is shared with the user's other recordings, so only trying tells. */
static bool open_largest_rings(struct jl_perf_events *events, struct jl_error *error)
{
    size_t size = MAX_RING;
    while (size * events->cpus.count * events->options.event_count > ALL_RINGS)
        size /= 2;
    for (; !open_rings(events, size); size /= 2) {
        int cause = errno;
        close_rings(events);
        if (cause != EPERM && cause != ENOMEM)
            return JL_FAIL(error, "cannot make a perf ring: %s", strerror(cause));
        if (size / SAMPLES_PER_RING <= MIN_STACK_COPY || size <= (size_t)getpagesize())
            return JL_FAIL(error, "no memory can be locked for a perf ring: raise `ulimit -l`, or "
                                  "end this user's other recordings");
    }
    /* A record takes its full size in the ring however little of the stack there is. */
    for (size_t i = JL_FIRST_SAMPLE_STREAM; !events->options.copier && i < events->stream_count;
         i++)
        events->streams[i].attr.sample_stack_user =
            (uint32_t)JL_MIN(size / SAMPLES_PER_RING, (size_t)MAX_STACK_COPY);
    return true;
}

struct jl_perf_events *jl_perf_events_create(struct jl_perf_options options, struct jl_error *error)
{
    struct jl_perf_events *events = jl_must_alloc(1, sizeof *events);
    events->options = options;
    events->stream_count = JL_FIRST_SAMPLE_STREAM + options.event_count;
    for (size_t i = 0; i < options.event_count; i++) {
        const struct jl_sampled_event *event = &options.events[i];
        events->streams[JL_FIRST_SAMPLE_STREAM + i].event = event;
        events->described[i] =
            (struct jl_source_event){event->name, event->trigger == JL_TRIGGER_TIMER};
    }
    jl_list_online_cpus(&events->cpus);
    for (size_t stream = 0; stream < events->stream_count; stream++)
        events->streams[stream].rings =
            jl_must_alloc(events->cpus.count, sizeof(struct jl_perf_ring));
    if (!choose_attrs(events, error) || !(options.token || open_largest_rings(events, error))) {
        jl_perf_events_destroy(events);
        return NULL;
    }
    for (size_t stream = 0; stream < events->stream_count; stream++)
        events->streams[stream].layout =
            jl_perf_layout_of(&events->streams[stream].attr, JL_ARCH_HOST);
    for (uint32_t i = 0; i < options.event_count; i++)
        events->streams[JL_FIRST_SAMPLE_STREAM + i].layout.event = i;
    return events;
}

static void close_links(struct jl_perf_events *events)
{
    for (size_t i = 0; i < events->links.count; i++)
        close(events->links.items[i]);
    JL_ARRAY_FREE(&events->links);
}

void jl_perf_events_destroy(struct jl_perf_events *events)
{
    if (!events)
        return;
    close_links(events);
    for (size_t stream = 0; stream < events->stream_count; stream++) {
        struct jl_perf_stream_set *set = &events->streams[stream];
        for (size_t i = 0; i < set->descriptors.count; i++)
            close(set->descriptors.items[i]);
        JL_ARRAY_FREE(&set->descriptors);
    }
    close_rings(events);
    for (size_t stream = 0; stream < events->stream_count; stream++)
        free(events->streams[stream].rings);
    JL_ARRAY_FREE(&events->cpus);
    free(events);
}

/* Sends an event's output to its ring, or else to the BPF program. Sets errno. */
static bool connect_output(struct jl_perf_events *events, size_t stream, size_t cpu, int descriptor)
{
    const struct jl_perf_stream_set *set = &events->streams[stream];
    if (set->rings[cpu].control)
        return !ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, set->rings[cpu].descriptor);
    if (!set->event)
        return true;
    int link =
        jl_copier_attach(events->options.copier, descriptor, stream - JL_FIRST_SAMPLE_STREAM);
    if (link >= 0)
        JL_PUSH(&events->links, link);
    return link >= 0;
}

/* Sets errno. */
static int open_event(struct jl_perf_stream_set *set, const struct perf_event_attr *attr,
                      enum jl_target_kind target, int subject, uint32_t cpu)
{
    int descriptor = jl_perf_open(attr, subject, (int)cpu,
                                  target == JL_TARGET_CGROUP ? PERF_FLAG_PID_CGROUP : 0);
    if (descriptor >= 0)
        JL_PUSH(&set->descriptors, descriptor);
    return descriptor;
}

/*
 * A tracepoint's program is attached once, for all CPUs, and by an event that is not inherited: on
 * Linux 6.12 the end of any inherited copy would detach it.
 */
static bool arm(struct jl_perf_events *events, size_t stream, const struct perf_event_attr *attr,
                enum jl_target_kind target, int subject)
{
    struct jl_perf_stream_set *set = &events->streams[stream];
    struct perf_event_attr anchor = *attr;
    anchor.inherit = 0;
    if (!set->descriptors.count) {
        int descriptor = open_event(set, &anchor, target, subject, events->cpus.items[0]);
        if (descriptor < 0 || !connect_output(events, stream, 0, descriptor))
            return false;
    }
    return !attr->inherit || open_event(set, attr, target, subject, events->cpus.items[0]) >= 0;
}

/* Opens one stream on every CPU, for a thread, a cgroup or everything. Sets errno. */
static bool open_stream(struct jl_perf_events *events, size_t stream, enum jl_target_kind target,
                        int subject)
{
    struct jl_perf_stream_set *set = &events->streams[stream];
    struct perf_event_attr attr = set->attr;
    attr.inherit = target == JL_TARGET_COMMAND || target == JL_TARGET_PROCESS;
    bool is_timer = set->event && set->event->trigger == JL_TRIGGER_TIMER;
    events->samples_cpus |= is_timer && !attr.inherit;
    events->has_free_timers |= is_timer && target == JL_TARGET_MACHINE;
    attr.enable_on_exec = target == JL_TARGET_COMMAND;
    /* A copy inherited while its parent is being enabled could stay disabled. */
    attr.disabled = target == JL_TARGET_COMMAND;
    if (only_arms(events, set))
        return arm(events, stream, &attr, target, subject);
    for (size_t i = 0; i < events->cpus.count; i++) {
        int descriptor = open_event(set, &attr, target, subject, events->cpus.items[i]);
        if (descriptor < 0 || !connect_output(events, stream, i, descriptor))
            return false;
    }
    return true;
}

/*
 * Where BPF knows the targets, one event for each CPU will do. But a uprobe's breakpoint goes into
 * every process that its events watch.
 */
static bool watches_cpus(const struct jl_perf_events *events, size_t stream)
{
    const struct jl_sampled_event *event = events->streams[stream].event;
    return event ? events->options.is_filtered && event->trigger != JL_TRIGGER_PROBE
                 : events->options.token != 0;
}

/* Tracking comes first, so that no sample is without its mappings. */
static bool open_for(struct jl_perf_events *events, enum jl_target_kind target, int subject)
{
    for (size_t i = 0; i < events->stream_count; i++)
        if (!watches_cpus(events, i) && !open_stream(events, i, target, subject))
            return false;
    return true;
}

static bool explain_process_failure(struct jl_error *error, pid_t pid, int cause)
{
    const char *hint = "";
    if (cause == EACCES || cause == EPERM)
        hint = " (it is another user's, or is not dumpable; try as root)";
    else if (cause == EMFILE)
        hint = " (each thread needs descriptors for each CPU; raise `ulimit -Hn`, or use "
               "--cgroup)";
    return JL_FAIL(error, "cannot watch process %d: %s%s", pid, strerror(cause), hint);
}

/* Gives events to the threads that have none of their own. Returns errno, or 0. */
static int watch_threads(struct jl_perf_events *events, uint32_t pid, struct jl_map *seen)
{
    struct jl_ids tids = {0};
    int cause = 0;
    jl_list_threads(pid, &tids);
    for (size_t i = 0; i < tids.count && !cause; i++) {
        if (jl_map_get(seen, tids.items[i]))
            continue;
        JL_MUST(jl_map_put(seen, tids.items[i], true));
        if (!open_for(events, JL_TARGET_PROCESS, (int)tids.items[i]) && errno != ESRCH)
            cause = errno;
    }
    JL_ARRAY_FREE(&tids);
    return cause;
}

static bool is_named(const struct jl_target *target, uint32_t pid)
{
    for (size_t i = 0; i < target->pid_count; i++)
        if ((uint32_t)target->pids[i] == pid)
            return true;
    return false;
}

static bool watch_trees(struct jl_perf_events *events, const struct jl_target *target,
                        struct jl_map *seen, struct jl_error *error)
{
    struct jl_ids pids = {0};
    bool is_watched = true;
    jl_list_process_trees(target->pids, target->pid_count, &pids);
    for (size_t i = 0; i < pids.count && is_watched; i++) {
        int cause = watch_threads(events, pids.items[i], seen);
        if (!cause)
            continue;
        explain_process_failure(error, (pid_t)pids.items[i], cause);
        /* A descendant may be another user's. Its time shows as not sampled. */
        is_watched = (cause == EACCES || cause == EPERM) && !is_named(target, pids.items[i]);
        if (is_watched)
            jl_warn("%s", error->text);
    }
    JL_ARRAY_FREE(&pids);
    return is_watched;
}

/*
 * A new thread inherits the events that its creator has at that moment, which may be all, some or
 * none. So every thread is given its own until a listing shows no new one, and the reader passes
 * over what then comes twice. Where threads never stop coming, a few passes reach all creators.
 */
static bool watch_processes(struct jl_perf_events *events, const struct jl_target *target,
                            struct jl_error *error)
{
    struct jl_map seen = {0};
    bool is_watched = watch_trees(events, target, &seen, error);
    size_t first_listed = seen.count;
    for (size_t pass = 1, known = 0; is_watched && known < seen.count && pass < MAX_ATTACH_PASSES;
         pass++) {
        known = seen.count;
        is_watched = watch_trees(events, target, &seen, error);
    }
    events->may_overlap = seen.count > first_listed;
    jl_map_deinit(&seen);
    if (is_watched && !events->streams[JL_STREAM_TRACKING].descriptors.count)
        return explain_process_failure(error, target->pids[0], ESRCH);
    return is_watched;
}

static bool watch_many(struct jl_perf_events *events, const struct jl_target *target,
                       struct jl_error *error)
{
    bool is_cgroup = target->kind == JL_TARGET_CGROUP;
    int filter = is_cgroup ? open(target->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (is_cgroup && filter < 0)
        return JL_FAIL(error, "%s: %s", target->cgroup, strerror(errno));
    int cause = open_for(events, target->kind, filter) ? 0 : errno;
    if (is_cgroup)
        close(filter);
    const char *subject = is_cgroup ? target->cgroup : "the whole machine";
    if (cause == EACCES || cause == EPERM)
        return JL_FAIL(error, "watching %s needs root, CAP_PERFMON or kernel.perf_event_paranoid 0",
                       subject);
    if (is_cgroup && cause == ENOENT)
        return JL_FAIL(error,
                       "%s: the perf_event controller does not reach this cgroup: it is mounted as "
                       "version 1, or cgroup.subtree_control of the root was never written",
                       subject);
    if (is_cgroup && cause == EBADF)
        return JL_FAIL(error, "%s: not a cgroup of version 2 or of the perf_event controller",
                       subject);
    return !cause || JL_FAIL(error, "cannot watch %s: %s", subject, strerror(cause));
}

bool jl_perf_events_watch(struct jl_perf_events *events, const struct jl_target *target,
                          struct jl_error *error)
{
    bool needs_more = false;
    for (size_t i = 0; i < events->stream_count; i++) {
        if (!watches_cpus(events, i))
            needs_more = true;
        else if (!open_stream(events, i, JL_TARGET_MACHINE, -1))
            return explain_unavailable(error, errno);
    }
    if (!needs_more)
        return true;
    switch (target->kind) {
    case JL_TARGET_COMMAND:
        return open_for(events, target->kind, target->pid) ||
               explain_process_failure(error, target->pid, errno);
    case JL_TARGET_PROCESS:
        return watch_processes(events, target, error);
    default:
        return watch_many(events, target, error);
    }
}

void jl_perf_events_disable(struct jl_perf_events *events)
{
    for (size_t stream = 0; stream < events->stream_count; stream++)
        for (size_t i = 0; i < events->streams[stream].descriptors.count; i++)
            (void)ioctl(events->streams[stream].descriptors.items[i], PERF_EVENT_IOC_DISABLE, 0);
    close_links(events); /* at a tracepoint, the program runs for a disabled event too */
}

/* The kernel has turned the frequency of a cpu-clock event into a period, so it takes one here. */
void jl_perf_events_set_period(struct jl_perf_events *events, uint64_t period)
{
    const struct jl_perf_stream_set *set = &events->streams[JL_FIRST_SAMPLE_STREAM];
    for (size_t i = 0; i < set->descriptors.count; i++)
        (void)ioctl(set->descriptors.items[i], PERF_EVENT_IOC_PERIOD, &period);
}

struct drain {
    struct jl_perf_events *events;
    struct jl_queue *queue;
    size_t stream;
    uint32_t cpu;
};

static void take_record(void *context, const void *record, size_t size)
{
    const struct drain *drain = context;
    struct jl_perf_events *events = drain->events;
    const struct jl_perf_layout *layout = &events->streams[drain->stream].layout;
    if (jl_perf_decode(layout, record, size, &events->decoded) != JL_PERF_EVENT) {
        events->was_throttled |= events->decoded.type == PERF_RECORD_THROTTLE;
        return;
    }
    const struct jl_event *event = &events->decoded.event;
    struct jl_origin origin = {0, jl_stream_on_cpu(drain->stream, drain->cpu)};
    if (event->kind == JL_EVENT_LOST) {
        events->lost += event->lost.count;
        events->tracking_lost += drain->stream == JL_STREAM_TRACKING ? event->lost.count : 0;
    } else {
        origin.id = jl_perf_record_id(layout, record, size);
    }
    jl_queue_add(drain->queue, event, origin);
}

void jl_perf_events_drain(struct jl_perf_events *events, struct jl_queue *queue)
{
    for (size_t i = 0; i < events->cpus.count; i++) {
        for (size_t stream = 0; stream < events->stream_count; stream++) {
            struct drain drain = {events, queue, stream, events->cpus.items[i]};
            jl_perf_ring_drain(&events->streams[stream].rings[i], events->scratch, take_record,
                               &drain);
        }
    }
}

struct counter {
    uint64_t value;
    uint64_t lost; /* 0 without FORMAT_LOST */
};

static struct counter add_up_counters(const struct jl_perf_stream_set *set)
{
    struct counter total = {0};
    for (size_t i = 0; i < set->descriptors.count; i++) {
        struct counter counter = {0};
        if (read(set->descriptors.items[i], &counter, sizeof counter) > 0)
            total = (struct counter){total.value + counter.value, total.lost + counter.lost};
    }
    return total;
}

uint64_t jl_perf_events_cpu_time(const struct jl_perf_events *events)
{
    if (!has_timer(events) || events->samples_cpus || events->may_overlap)
        return 0;
    return add_up_counters(&events->streams[JL_FIRST_SAMPLE_STREAM]).value;
}

uint64_t jl_perf_events_untold_losses(struct jl_perf_events *events)
{
    uint64_t total = 0;
    for (size_t stream = 0; stream < events->stream_count; stream++)
        total += add_up_counters(&events->streams[stream]).lost;
    uint64_t untold = total > events->lost ? total - events->lost : 0;
    events->lost += untold;
    return untold;
}

void jl_perf_events_describe(const struct jl_perf_events *events, struct jl_source_facts *facts)
{
    const struct perf_event_attr *attr = &events->streams[JL_FIRST_SAMPLE_STREAM].attr;
    facts->events = events->described;
    facts->event_count = events->options.event_count;
    facts->interval = has_timer(events) ? JL_SECOND / events->options.frequency : 0;
    facts->lacks_kernel = attr->exclude_kernel;
    facts->samples_cpus = events->samples_cpus;
    facts->stack_copy_size = attr->sample_stack_user;
}
