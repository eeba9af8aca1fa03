#include "capture/queue.h"
#include "unit.h"

enum {
    MEBIBYTE = 1 << 20
};

static unsigned char stack[50000];

static void add_sample(struct jl_queue *queue, uint64_t time)
{
    memset(stack, (int)time, sizeof stack);
    struct jl_piece pieces[] = {{0x1000, sizeof stack - 3, stack}, {0x90000, 3, stack}};
    struct jl_event event = {JL_EVENT_SAMPLE, .time = time};
    event.sample.memory = (struct jl_memory){pieces, 2};
    event.sample.kernel_chain = (struct jl_chain){&time, 1};
    jl_queue_add(queue, &event, (struct jl_origin){0});
}

static void add_name(struct jl_queue *queue, uint64_t time, const char *text)
{
    struct jl_event event = {JL_EVENT_NAME, .time = time, .name = {text}};
    jl_queue_add(queue, &event, (struct jl_origin){0});
}

static void release_all(struct jl_queue *queue, struct jl_queue_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        jl_queue_release(queue, batch->items[i]);
    JL_ARRAY_FREE(batch);
}

static void events_come_out_whole_and_in_order(void **state)
{
    (void)state;
    struct jl_queue queue = {.byte_limit = 8 * MEBIBYTE};
    struct jl_queue_batch batch = {0};
    for (uint64_t time = 60; time > 0; time--)
        add_sample(&queue, time);
    add_name(&queue, 0, "first");
    add_name(&queue, 0, "second");

    jl_queue_take(&queue, 50, &batch);
    assert_int_equal(batch.count, 52);
    assert_string_equal(batch.items[0]->event.name.text, "first");
    assert_string_equal(batch.items[1]->event.name.text, "second");
    for (uint64_t time = 1; time <= 50; time++) {
        const struct jl_sample_event *sample = &batch.items[time + 1]->event.sample;
        assert_int_equal(sample->kernel_chain.addresses[0], time);
        assert_int_equal(sample->memory.pieces[0].bytes[sizeof stack - 4], time);
        assert_int_equal(sample->memory.pieces[1].bytes[2], time);
    }
    release_all(&queue, &batch);
    assert_int_equal(queue.waiting.count, 10);
    jl_queue_deinit(&queue);
}

static void a_full_queue_counts_samples_and_keeps_the_rest(void **state)
{
    (void)state;
    struct jl_queue queue = {.byte_limit = 2 * MEBIBYTE};
    struct jl_queue_batch batch = {0};
    for (int round = 0; round < 3; round++) {
        for (uint64_t time = 0; time < 100; time++)
            add_sample(&queue, time);
        assert_in_range(queue.dropped, 55, 65);
        for (int i = 0; i < 1000; i++)
            add_name(&queue, 100, "kept");
        jl_queue_take(&queue, UINT64_MAX, &batch);
        assert_int_equal(batch.count + queue.dropped, 1100);
        assert_in_range(queue.dropped, 55, 65);
        release_all(&queue, &batch);
        queue.dropped = 0;
    }
    jl_queue_deinit(&queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_come_out_whole_and_in_order),
        cmocka_unit_test(a_full_queue_counts_samples_and_keeps_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
