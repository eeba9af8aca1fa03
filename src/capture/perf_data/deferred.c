#include "capture/perf_data/deferred.h"

#include "support/must.h"

enum {
    MAX_HELD_BYTES = 64 << 20
};

struct held_sample {
    struct held_sample *next;
    struct jl_event event;
    uint64_t kernel_chain[];
};

struct held_thread {
    uint64_t cookie;
    struct held_sample *first, **end;
};

static size_t size_of_held(const struct jl_event *event)
{
    return sizeof(struct held_sample) + event->sample.kernel_chain.count * sizeof(uint64_t);
}

static void release_thread(struct jl_deferred_samples *held, struct held_thread *thread,
                           struct jl_chain user_chain, const struct jl_event_sink *sink)
{
    for (struct held_sample *sample = thread->first, *next; sample; sample = next) {
        next = sample->next;
        sample->event.sample.user_chain = user_chain;
        if (sink)
            sink->deliver(sink->context, &sample->event);
        held->bytes -= size_of_held(&sample->event);
        free(sample);
    }
    free(thread);
}

void jl_deferred_release(struct jl_deferred_samples *held, uint32_t tid, uint64_t cookie,
                         struct jl_chain user_chain, const struct jl_event_sink *sink)
{
    struct held_thread *thread = jl_map_get_pointer(&held->by_thread, tid);
    if (!thread)
        return;
    jl_map_remove(&held->by_thread, tid);
    release_thread(held, thread, thread->cookie == cookie ? user_chain : (struct jl_chain){0},
                   sink);
}

void jl_deferred_hold(struct jl_deferred_samples *held, const struct jl_event *sample,
                      uint64_t cookie, const struct jl_event_sink *sink)
{
    if (held->bytes > MAX_HELD_BYTES)
        jl_deferred_finish(held, sink);
    struct held_thread *thread = jl_map_get_pointer(&held->by_thread, sample->tid);
    if (!thread || thread->cookie != cookie) {
        jl_deferred_release(held, sample->tid, 0, (struct jl_chain){0}, sink);
        thread = jl_must_alloc(1, sizeof *thread);
        *thread = (struct held_thread){.cookie = cookie, .end = &thread->first};
        JL_MUST(jl_map_put(&held->by_thread, sample->tid, (uintptr_t)thread));
    }
    struct held_sample *copy = jl_must_alloc(1, size_of_held(sample));
    struct jl_chain chain = sample->sample.kernel_chain;
    memcpy(copy->kernel_chain, chain.addresses, chain.count * sizeof(uint64_t));
    copy->event = *sample;
    copy->event.sample.kernel_chain.addresses = copy->kernel_chain;
    *thread->end = copy;
    thread->end = &copy->next;
    held->bytes += size_of_held(sample);
}

void jl_deferred_finish(struct jl_deferred_samples *held, const struct jl_event_sink *sink)
{
    for (size_t i = 0; i < held->by_thread.capacity; i++) {
        struct held_thread *thread = (void *)(uintptr_t)held->by_thread.slots[i].value;
        if (thread)
            release_thread(held, thread, (struct jl_chain){0}, sink);
    }
    jl_map_deinit(&held->by_thread);
}
