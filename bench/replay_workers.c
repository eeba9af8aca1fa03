/*
 * replay_workers REPLAY WORKERS: prints how many samples a second a session unwinds and names. The
 * replay is held in memory and played several times, of which the first only warms the session.
 * That one uses no workers, and it fails if a later one gives other stacks.
 */
#include <stdio.h>

#include "capture/queue.h"
#include "replay/source.h"
#include "session/session.h"
#include "support/clock.h"
#include "support/must.h"

enum {
    ROUNDS = 15
};

static void keep_event(void *queue, const struct jl_event *event)
{
    if (event->kind != JL_EVENT_EXIT && event->kind != JL_EVENT_UNSAMPLED)
        jl_queue_add(queue, event, (struct jl_origin){0});
}

static void pass_over(void *context, uint64_t time)
{
    (void)context, (void)time;
}

static void play_samples(const struct jl_event_sink *sink, const struct jl_queue_batch *events)
{
    const struct jl_event *samples[JL_MAX_PREVIEW];
    for (size_t next = 0; next < events->count;) {
        size_t count = 0;
        for (; count < JL_MAX_PREVIEW && next < events->count; next++)
            if (events->items[next]->event.kind == JL_EVENT_SAMPLE)
                samples[count++] = &events->items[next]->event;
        if (sink->preview)
            sink->preview(sink->context, samples, count);
        for (size_t i = 0; i < count; i++)
            sink->deliver(sink->context, samples[i]);
    }
}

static bool has_same_stacks(const struct jl_profile *profile, const struct jl_sample *samples,
                            size_t count)
{
    bool is_same = profile->samples.count == count;
    for (size_t i = 0; is_same && i < count; i++)
        is_same = profile->samples.items[i].stack == samples[i].stack;
    return is_same;
}

static double best_rate(struct jl_source *source, const struct jl_queue_batch *events,
                        unsigned workers)
{
    struct jl_session *session =
        jl_session_create(source, &(struct jl_session_options){.workers = workers});
    struct jl_event_sink sink = jl_session_sink(session);
    for (size_t i = 0; i < events->count; i++)
        sink.deliver(sink.context, &events->items[i]->event);
    /* Samples from before the last exec were in another program, so they are played once more. */
    jl_session_profile(session)->samples.count = 0;
    play_samples(&(struct jl_event_sink){sink.context, .deliver = sink.deliver}, events);
    struct jl_profile *profile = jl_session_profile(session);
    size_t count = profile->samples.count;
    struct jl_sample *first = jl_must_copy(profile->samples.items, count * sizeof *first);
    double best = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        profile->samples.count = 0;
        uint64_t start = jl_now();
        play_samples(&sink, events);
        best = JL_MAX(best, (double)count * JL_SECOND / (double)(jl_now() - start));
        if (!has_same_stacks(profile, first, count)) {
            best = 0;
            break;
        }
    }
    free(first);
    jl_session_destroy(session);
    return best;
}

int main(int count, char **arguments)
{
    struct jl_error error = {"usage: replay_workers REPLAY WORKERS"};
    struct jl_playback *playback;
    struct jl_source *source = count == 3 ? jl_replay_open(arguments[1], &playback, &error) : NULL;
    struct jl_queue queue = {.byte_limit = SIZE_MAX / 2};
    enum jl_pump state = source ? JL_PUMP_MORE : JL_PUMP_FAILED;
    while (state == JL_PUMP_MORE)
        state = source->operations->pump(
            source, &(struct jl_event_sink){&queue, pass_over, keep_event}, &error);
    if (state == JL_PUMP_FAILED) {
        jl_say("%s", error.text);
        return 1;
    }
    struct jl_queue_batch events = {0};
    jl_queue_take(&queue, UINT64_MAX, &events);
    double rate = best_rate(source, &events, (unsigned)strtoul(arguments[2], NULL, 10));
    if (rate > 0)
        printf("%.0f\n", rate);
    else
        jl_say("the workers gave other stacks");
    for (size_t i = 0; i < events.count; i++)
        jl_queue_release(&queue, events.items[i]);
    JL_ARRAY_FREE(&events);
    jl_queue_deinit(&queue);
    source->operations->destroy(source);
    return rate <= 0;
}
