#include "capture/bpf/tracker.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "capture/process_tree.h"
#include "support/bpf_object.h"
#include "support/clock.h"
#include "support/must.h"

#define MAX_WAIT_FOR_WRITER (50 * JL_MILLISECOND)

enum {
    RING_BYTES = 4 << 20,
    TARGET_BYTES = JL_BPF_MAX_PIDS / 8,
    MAX_LISTINGS = 16
};

static const struct hook {
    const char *program;
    enum jl_tracking needed_from;
} hooks[] = {
    {"track_mapping", JL_TRACKING_CHANGES},
    {"track_exit", JL_TRACKING_CHANGES},
    {"track_fork", JL_TRACKING_TARGETS},
    {"track_name", JL_TRACKING_TARGETS},
};

struct jl_tracker {
    struct jl_bpf_state *state;
    uint64_t *targets; /* a bit for each pid, shared with the programs */
    struct bpf_link *links[JL_COUNT_OF(hooks)];
    int changes;
    struct ring_buffer *ring;
    struct jl_queue *queue; /* while draining */
    uint64_t taken, lost;
};

void jl_tracker_configure(struct bpf_object *object, enum jl_tracking tracking)
{
    for (size_t i = 0; i < JL_COUNT_OF(hooks); i++)
        bpf_program__set_autoload(bpf_object__find_program_by_name(object, hooks[i].program),
                                  tracking >= hooks[i].needed_from);
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "changes"),
                             tracking == JL_TRACKING_CHANGES ? RING_BYTES
                                                             : (uint32_t)getpagesize());
}

static int take_change(void *context, void *record, size_t size)
{
    struct jl_tracker *tracker = context;
    const struct jl_bpf_change *change = record;
    const char *text = (const char *)(change + 1);
    struct jl_event event = {.pid = change->pid, .tid = change->tid, .time = change->time};
    (void)size;
    switch (change->kind) {
    case JL_BPF_FORK:
        event.kind = JL_EVENT_FORK;
        event.fork.parent_pid = change->parent_pid;
        event.fork.parent_tid = change->parent_tid;
        break;
    case JL_BPF_EXIT:
        event.kind = JL_EVENT_EXIT;
        break;
    case JL_BPF_MAPPING:
        event.kind = JL_EVENT_MAPPING;
        event.mapping = (struct jl_mapping_event){.start = change->start,
                                                  .size = change->size,
                                                  .offset = change->offset,
                                                  .path = text,
                                                  .inode = change->inode,
                                                  .is_executable = true};
        break;
    default:
        event.kind = JL_EVENT_NAME;
        event.name.text = text;
        event.name.is_exec = change->kind == JL_BPF_EXEC;
    }
    jl_queue_add(tracker->queue, &event, (struct jl_origin){0});
    tracker->taken++;
    return 0;
}

static bool attach(struct jl_tracker *tracker, struct bpf_object *object)
{
    tracker->targets = jl_bpf_share_map(object, "targets", TARGET_BYTES);
    tracker->changes = bpf_object__find_map_fd_by_name(object, "changes");
    tracker->ring = ring_buffer__new(tracker->changes, take_change, tracker, NULL);
    if (!tracker->targets || !tracker->ring)
        return false;
    for (size_t i = 0; i < JL_COUNT_OF(hooks); i++) {
        struct bpf_program *program = bpf_object__find_program_by_name(object, hooks[i].program);
        if (bpf_program__autoload(program) && !(tracker->links[i] = bpf_program__attach(program)))
            return false;
    }
    return true;
}

struct jl_tracker *jl_tracker_create(struct bpf_object *object, struct jl_bpf_state *state,
                                     enum jl_tracking tracking, struct jl_error *error)
{
    struct jl_tracker *tracker = jl_must_alloc(1, sizeof *tracker);
    tracker->state = state;
    state->is_filtering = true;
    if (tracking == JL_TRACKING_CHANGES)
        state->token = jl_hash_pair(jl_now(), (uint64_t)getpid()) | 1;
    if (attach(tracker, object))
        return tracker;
    jl_error_set(error, "cannot attach a BPF program to a tracepoint: %s", strerror(errno));
    jl_tracker_destroy(tracker);
    return NULL;
}

void jl_tracker_destroy(struct jl_tracker *tracker)
{
    if (!tracker)
        return;
    for (size_t i = 0; i < JL_COUNT_OF(tracker->links); i++)
        bpf_link__destroy(tracker->links[i]);
    ring_buffer__free(tracker->ring);
    if (tracker->targets)
        munmap(tracker->targets, TARGET_BYTES);
    free(tracker);
}

uint64_t jl_tracker_token(const struct jl_tracker *tracker)
{
    return tracker->state->token;
}

/* Returns whether the target is new. */
static bool add_target(struct jl_tracker *tracker, uint32_t pid)
{
    uint64_t bit = UINT64_C(1) << pid % 64;
    return pid < JL_BPF_MAX_PIDS &&
           !(__atomic_fetch_or(&tracker->targets[pid / 64], bit, __ATOMIC_SEQ_CST) & bit);
}

void jl_tracker_follow(struct jl_tracker *tracker, const struct jl_target *target)
{
    if (target->kind == JL_TARGET_COMMAND) {
        tracker->state->held_pid = (uint32_t)target->pid;
        add_target(tracker, (uint32_t)target->pid);
        return;
    }
    for (size_t i = 0; i < target->pid_count; i++)
        add_target(tracker, (uint32_t)target->pids[i]);
    /* A child that was forked before its parent was added shows in the next listing. */
    struct jl_ids pids = {0};
    bool found_new = true;
    for (int listing = 0; found_new && listing < MAX_LISTINGS; listing++) {
        found_new = false;
        pids.count = 0;
        jl_list_process_trees(target->pids, target->pid_count, &pids);
        for (size_t i = 0; i < pids.count; i++)
            found_new |= add_target(tracker, pids.items[i]);
    }
    JL_ARRAY_FREE(&pids);
}

int jl_tracker_ring(const struct jl_tracker *tracker)
{
    return tracker->changes;
}

uint64_t jl_tracker_drain(struct jl_tracker *tracker, struct jl_queue *queue)
{
    uint64_t begun = __atomic_load_n(&tracker->state->changes_begun, __ATOMIC_ACQUIRE);
    uint64_t lost_before = tracker->lost, deadline = jl_now() + MAX_WAIT_FOR_WRITER;
    tracker->queue = queue;
    /* A record that another CPU is still writing hides later ones, which samples may depend on. */
    do {
        (void)ring_buffer__consume(tracker->ring);
        tracker->lost = __atomic_load_n(&tracker->state->changes_lost, __ATOMIC_RELAXED);
    } while (tracker->taken + tracker->lost < begun && jl_now() < deadline && sched_yield() == 0);
    return tracker->lost - lost_before;
}
