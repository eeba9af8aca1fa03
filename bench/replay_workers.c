/*
 * replay_workers REPLAY WORKERS: prints how many samples a second a session unwinds and names. The
 * replay is held in memory and played several times, of which the first only warms the session.
 */
#include <stdio.h>

#include "capture/queue.h"
#include "replay/source.h"
#include "session/session.h"
#include "support/clock.h"

enum {
    ROUNDS = 15
};

static void keep_event(void *queue, const struct jl_event *event)
{
    if (event->kind != JL_EVENT_EXIT)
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

static double best_rate(struct jl_source *source, const struct jl_queue_batch *events,
                        unsigned workers)
{
    struct jl_session *session =
        jl_session_create(source, &(struct jl_session_options){.workers = workers});
    struct jl_event_sink sink = jl_session_sink(session);
    for (size_t i = 0; i < events->count; i++)
        sink.deliver(sink.context, &events->items[i]->event);
    double best = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        jl_session_profile(session)->samples.count = 0;
        uint64_t start = jl_now();
        play_samples(&sink, events);
        best = JL_MAX(best, (double)jl_session_profile(session)->samples.count * JL_SECOND /
                                (double)(jl_now() - start));
    }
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
    printf("%.0f\n", best_rate(source, &events, (unsigned)strtoul(arguments[2], NULL, 10)));
    source->operations->destroy(source);
    return 0;
}
