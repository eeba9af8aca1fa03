#include "capture/bpf/copier.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/cursor.h"
#include "capture/bpf/hints.h"
#include "capture/bpf/kernel_version.h"
#include "capture/procfs.h"
#include "capture/registers.h"
#include "support/bpf_object.h"
#include "support/must.h"

/* Made from copier.bpf.c by the build. */
extern const struct jl_bpf_bytes jl_copier_object;

enum {
    MIN_RING = 8 << 20,
    MAX_RING = 128 << 20,
    RING_BYTES_PER_CPU = 1 << 20,
};

_Static_assert((int)JL_MAX_SAMPLED_EVENTS <= JL_BPF_EVENTS, "a cookie tells the events apart");

struct jl_copier {
    struct bpf_object *object;
    const struct jl_sampled_event *events;
    struct jl_bpf_state *state;   /* shared with the program */
    struct jl_bpf_stacks *stacks; /* the same; one for each CPU */
    size_t stacks_count;
    struct jl_tracker *tracker; /* or NULL */
    int plans, hints, samples;  /* maps */
    bool has_plans, has_hints;

    struct ring_buffer *ring;
    struct jl_queue *queue; /* while draining */
    uint64_t lost;
    struct jl_piece notes[JL_PLAN_MAX_NOTES];
};

static size_t take_pieces(const struct jl_bpf_sample *head, size_t count, size_t end,
                          struct jl_cursor *rest, struct jl_piece *pieces)
{
    struct jl_cursor part;
    for (; count < end && jl_take_part(rest, head->pieces[count].size, &part); count++)
        pieces[count] = (struct jl_piece){head->pieces[count].address, part.size, part.data};
    return count;
}

static size_t take_notes(size_t end, struct jl_cursor *rest, struct jl_piece *notes)
{
    struct jl_bpf_note note;
    struct jl_cursor part;
    size_t count = 0;
    while (count < end && jl_take_bytes(rest, &note, sizeof note) &&
           jl_take_part(rest, (note.size + 7) / 8 * 8, &part))
        notes[count++] = (struct jl_piece){note.address, note.size, part.data};
    return count;
}

static int take_sample(void *context, void *record, size_t size)
{
    struct jl_copier *copier = context;
    const struct jl_bpf_sample *head = record;
    struct jl_cursor rest = jl_cursor_over(record, size), part;
    if (!jl_cursor_skip(&rest, sizeof *head) ||
        !jl_take_part(&rest, head->kernel_frame_count * sizeof(uint64_t), &part))
        return 0;
    struct jl_event event = {JL_EVENT_SAMPLE, head->pid, head->tid, head->time};
    struct jl_sample_event *sample = &event.sample;
    sample->weight = head->weight;
    sample->event = head->event;
    sample->is_exiting = head->is_exiting;
    sample->kernel_chain = (struct jl_chain){(const void *)part.data, head->kernel_frame_count};
    sample->registers = jl_registers_from_kernel(head->registers);
    if (sample->registers.pc.address)
        sample->user_chain = (struct jl_chain){&sample->registers.pc.address, 1};

    struct jl_piece pieces[JL_BPF_PIECES];
    struct jl_loan loan = {head->stacks_end, head->cpu, head->lent_size > 0};
    if (loan.holds_first_piece)
        pieces[0] = (struct jl_piece){head->pieces[0].address, head->lent_size,
                                      copier->stacks[loan.cpu].bytes +
                                          (loan.end - head->lent_size) % JL_BPF_STACK_RING};
    size_t count = take_pieces(head, loan.holds_first_piece,
                               head->note_count ? head->pieces_before_notes : 0, &rest, pieces);
    sample->memory = (struct jl_memory){.pieces = pieces, .notes = copier->notes};
    sample->memory.note_count = take_notes(head->note_count, &rest, copier->notes);
    sample->memory.piece_count = take_pieces(head, count, head->piece_count, &rest, pieces);
    sample->thread_pointer = head->thread_pointer;
    jl_queue_add_lent(copier->queue, &event, loan);
    return 0;
}

static struct bpf_map *map_named(const struct jl_copier *copier, const char *name)
{
    return bpf_object__find_map_by_name(copier->object, name);
}

static struct bpf_program *program_for(const struct jl_copier *copier, enum jl_trigger trigger)
{
    static const char *const names[JL_TRIGGER_COUNT] = {
        [JL_TRIGGER_TIMER] = "sample_counter",
        [JL_TRIGGER_COUNTER] = "sample_counter",
        [JL_TRIGGER_TRACEPOINT] = "sample_tracepoint",
        [JL_TRIGGER_PROBE] = "sample_probe",
    };
    return bpf_object__find_program_by_name(copier->object, names[trigger]);
}

/* Verifying takes time, so only the programs that will run are loaded. */
static void choose_programs(struct jl_copier *copier, struct jl_copier_options options)
{
    copier->events = options.events;
    for (enum jl_trigger trigger = 0; trigger < JL_TRIGGER_COUNT; trigger++)
        bpf_program__set_autoload(program_for(copier, trigger), false);
    for (size_t i = 0; i < options.event_count; i++)
        bpf_program__set_autoload(program_for(copier, options.events[i].trigger), true);
}

/* The kernel keeps other events to a cgroup by itself. */
static bool confine_tracepoints(struct jl_copier *copier, const char *cgroup,
                                struct jl_error *error)
{
    if (!cgroup || (!bpf_program__autoload(program_for(copier, JL_TRIGGER_TRACEPOINT)) &&
                    !bpf_program__autoload(program_for(copier, JL_TRIGGER_PROBE))))
        return true;
    int first = 0, folder = open(cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return JL_FAIL(error, "%s: %s", cgroup, strerror(errno));
    copier->state->has_cgroup = bpf_map_update_elem(bpf_map__fd(map_named(copier, "cgroup")),
                                                    &first, &folder, BPF_ANY) == 0;
    close(folder);
    return copier->state->has_cgroup ||
           JL_FAIL(error, "%s: BPF can keep a tracepoint only to a cgroup of version 2", cgroup);
}

/* Returns the ring's size. */
static uint32_t size_maps(struct jl_copier *copier)
{
    struct jl_ids cpus = {0};
    jl_list_online_cpus(&cpus);
    uint32_t ring_size = MIN_RING;
    while (ring_size < MAX_RING && ring_size < cpus.count * RING_BYTES_PER_CPU)
        ring_size *= 2;
    bpf_map__set_max_entries(map_named(copier, "samples"), ring_size);
    uint32_t cpu_limit = cpus.items[cpus.count - 1] + 1;
    bpf_map__set_max_entries(map_named(copier, "scratches"), cpu_limit);
    bpf_map__set_max_entries(map_named(copier, "stacks"), cpu_limit);
    copier->stacks_count = cpu_limit;
    JL_ARRAY_FREE(&cpus);
    return ring_size;
}

static bool explain_refusal(struct jl_error *error, int cause)
{
    if (cause == EPERM)
        return JL_FAIL(error, "the kernel does not let this process load BPF programs");
    return JL_FAIL(error,
                   "the kernel refused the BPF program: %s (it needs Linux 6.1 with BTF; "
                   "JITLENS_BPF_LOG=1 shows more)",
                   strerror(cause));
}

static bool load(struct jl_copier *copier, struct jl_copier_options options, struct jl_error *error)
{
    /* A kernel that is built without pid namespaces has only the first, whose number is fixed. */
    struct stat pid_namespace = {.st_ino = 0xeffffffc};
    if (stat("/proc/self/ns/pid", &pid_namespace) != 0 &&
        (errno != ENOENT || access("/proc/self", F_OK) != 0))
        return JL_FAIL(error, "/proc/self/ns/pid: %s", strerror(errno));
    copier->object = jl_bpf_open(&jl_copier_object, error);
    if (!copier->object)
        return false;
    jl_tracker_configure(copier->object, options.tracking);
    choose_programs(copier, options);
    struct jl_bpf_state state = {.pid_namespace = (uint32_t)pid_namespace.st_ino,
                                 .wake_bytes = size_maps(copier) / 4};
    if (bpf_object__load(copier->object) != 0)
        return explain_refusal(error, errno);

    copier->plans = bpf_map__fd(map_named(copier, "plans"));
    copier->hints = bpf_map__fd(map_named(copier, "hints"));
    copier->samples = bpf_map__fd(map_named(copier, "samples"));
    copier->ring = ring_buffer__new(copier->samples, take_sample, copier, NULL);
    copier->state = jl_bpf_share_map(copier->object, "state", sizeof state);
    copier->stacks =
        jl_bpf_share_map(copier->object, "stacks", copier->stacks_count * sizeof *copier->stacks);
    if (!copier->ring || !copier->state || !copier->stacks)
        return JL_FAIL(error, "cannot set up the BPF ring: %s", strerror(errno));
    *copier->state = state;
    if (options.tracking == JL_TRACKING_NONE)
        return confine_tracepoints(copier, options.cgroup, error);
    copier->tracker = jl_tracker_create(copier->object, copier->state, options.tracking, error);
    return copier->tracker;
}

static bool check_kernel(struct jl_error *error)
{
    struct utsname system = {0};
    (void)uname(&system);
    if (jl_kernel_can_deadlock_in_bpf(system.release, system.version))
        return JL_FAIL(error,
                       "on Linux %s, reading stacks from BPF can hang the machine (6.1.36, 6.3.10 "
                       "and later series are safe)",
                       system.release);
    return true;
}

struct jl_copier *jl_copier_create(struct jl_copier_options options, struct jl_error *error)
{
    if (!check_kernel(error))
        return NULL;
    struct jl_copier *copier = jl_must_alloc(1, sizeof *copier);
    if (load(copier, options, error))
        return copier;
    jl_copier_destroy(copier);
    return NULL;
}

void jl_copier_destroy(struct jl_copier *copier)
{
    if (!copier)
        return;
    jl_tracker_destroy(copier->tracker);
    if (copier->state)
        munmap(copier->state, sizeof *copier->state);
    if (copier->stacks)
        munmap(copier->stacks, copier->stacks_count * sizeof *copier->stacks);
    ring_buffer__free(copier->ring);
    bpf_object__close(copier->object);
    free(copier);
}

int jl_copier_attach(const struct jl_copier *copier, int perf_event, size_t nth)
{
    const struct jl_sampled_event *event = &copier->events[nth];
    struct bpf_link_create_opts options;
    memset(&options, 0, sizeof options);
    options.sz = sizeof options;
    options.perf_event.bpf_cookie = event->period * JL_BPF_EVENTS + nth;
    int link = bpf_link_create(bpf_program__fd(program_for(copier, event->trigger)), perf_event,
                               BPF_PERF_EVENT, &options);
    return JL_MAX(link, -1);
}

struct jl_tracker *jl_copier_tracker(const struct jl_copier *copier)
{
    return copier->tracker;
}

int jl_copier_ring(const struct jl_copier *copier)
{
    return copier->samples;
}

void jl_copier_drain(struct jl_copier *copier, struct jl_queue *queue)
{
    copier->queue = queue;
    (void)ring_buffer__consume(copier->ring);
    uint64_t lost = __atomic_load_n(&copier->state->lost, __ATOMIC_RELAXED);
    queue->dropped += lost - copier->lost;
    copier->lost = lost;
}

void jl_copier_end_loan(struct jl_copier *copier, struct jl_loan loan)
{
    if (loan.end)
        __atomic_store_n(&copier->stacks[loan.cpu].released, loan.end, __ATOMIC_RELEASE);
}

bool jl_copier_note_missing(struct jl_copier *copier, const struct jl_event *sample,
                            uint64_t address)
{
    struct jl_bpf_hints hints;
    if (sample->sample.is_waiting)
        return false;
    if (bpf_map_lookup_elem(copier->hints, &sample->tid, &hints) != 0)
        hints = (struct jl_bpf_hints){0};
    if (!jl_hints_learn(&hints, &sample->sample, address))
        return false;
    (void)bpf_map_update_elem(copier->hints, &sample->tid, &hints, BPF_ANY);
    copier->has_hints = true;
    return true;
}

static uint8_t kernel_value(uint8_t value)
{
    if (value >= JL_REGISTER_COUNT)
        return value;
    const struct jl_capture_cpu *host = jl_capture_host();
    return value < host->register_count ? host->register_words[value] : JL_PLAN_ZERO;
}

void jl_copier_set_plan(struct jl_copier *copier, uint32_t pid, const struct jl_plan *plan)
{
    struct jl_plan translated = *plan;
    for (size_t i = 0; i < JL_PLAN_MAX_STEPS; i++) {
        translated.steps[i].value = kernel_value(plan->steps[i].value);
        translated.steps[i].base = kernel_value(plan->steps[i].base);
    }
    (void)bpf_map_update_elem(copier->plans, &pid, &translated, BPF_ANY);
    copier->has_plans = true;
}

void jl_copier_follow(struct jl_copier *copier, const struct jl_event *event, bool ends_process)
{
    struct jl_plan plan;
    bool is_exec = event->kind == JL_EVENT_NAME && event->name.is_exec;
    if (copier->has_hints && (is_exec || event->kind == JL_EVENT_EXIT))
        (void)bpf_map_delete_elem(copier->hints, &event->tid);
    if (!copier->has_plans)
        return;
    if (is_exec || ends_process)
        (void)bpf_map_delete_elem(copier->plans, &event->pid);
    else if (event->kind == JL_EVENT_FORK && event->pid == event->tid &&
             bpf_map_lookup_elem(copier->plans, &event->fork.parent_pid, &plan) == 0)
        (void)bpf_map_update_elem(copier->plans, &event->pid, &plan, BPF_ANY);
}
