/* A profile that is past Pyroscope's limits becomes requests that are within them. */
#define ZLIB_CONST
#include <stdio.h>
#include <zlib.h>

#include "base/cursor.h"
#include "continuous/pyroscope.h"
#include "support/clock.h"
#include "support/must.h"
#include "unit.h"

enum {
    MOST_BYTES = 512 << 10,
    FIELD_SAMPLE = 2,
    FIELD_TIME = 9
};

struct pushed {
    size_t requests, samples, most_samples, deepest_stack;
    uint64_t last_millisecond;
};

static size_t depth_of(struct jl_cursor sample)
{
    uint64_t tag, size, id;
    struct jl_cursor ids = {0};
    assert_true(jl_take_uleb(&sample, &tag) && jl_take_uleb(&sample, &size) &&
                jl_take_part(&sample, size, &ids));
    size_t depth = 0;
    while (jl_take_uleb(&ids, &id))
        depth++;
    return depth;
}

static void count_request(const struct jl_spooled *request, struct pushed *pushed)
{
    static unsigned char message[MOST_BYTES];
    z_stream stream = {.next_in = request->body,
                       .avail_in = (uInt)request->body_size,
                       .next_out = message,
                       .avail_out = sizeof message};
    assert_int_equal(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
    assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
    struct jl_cursor fields = jl_cursor_over(message, stream.total_out), part;
    inflateEnd(&stream);
    assert_int_equal(request->plain_size, stream.total_out);
    size_t samples = 0;
    uint64_t millisecond = 0;
    for (uint64_t tag, value; jl_take_uleb(&fields, &tag) && jl_take_uleb(&fields, &value);) {
        if (tag >> 3 == FIELD_TIME)
            millisecond = value / JL_MILLISECOND;
        if (tag & 7 && jl_take_part(&fields, value, &part) && tag >> 3 == FIELD_SAMPLE) {
            size_t depth = depth_of(part);
            pushed->deepest_stack = JL_MAX(pushed->deepest_stack, depth);
            samples++;
        }
    }
    assert_true(millisecond > pushed->last_millisecond);
    pushed->last_millisecond = millisecond;
    pushed->requests++;
    pushed->samples += samples;
    pushed->most_samples = JL_MAX(pushed->most_samples, samples);
}

/* Each sample has a leaf of its own, below the same callers. */
static struct pushed push_profile(int samples, int depth)
{
    struct jl_profile *profile = jl_profile_create();
    profile->facts.start_unix_time = 1800000000 * JL_SECOND;
    uint32_t callers = 0;
    for (int i = 0; i < depth - 1 + samples; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        uint32_t stack = jl_profile_stack(profile, callers, jl_profile_mark(profile, "f", name));
        if (i < depth - 1)
            callers = stack;
        else
            jl_profile_add_sample(profile, (struct jl_sample){.count = 1, .stack = stack});
    }
    char folder[] = "/tmp/jitlens-spool-XXXXXX";
    char *stem = jl_must_format("%s/p", mkdtemp(folder));
    struct jl_spool spool;
    struct jl_error error;
    assert_true(jl_spool_open(&spool, stem, ".request", 0, &error)); /* too small for one period */
    jl_pyroscope_protocol.spool(&spool, &(struct jl_destination){.query = (char[]){"name=x"}},
                                profile);
    struct pushed pushed = {0};
    struct jl_spool_entries entries = jl_spool_list(&spool);
    for (size_t i = 0; i < entries.count; i++) {
        struct jl_spooled request;
        assert_int_equal(jl_spool_read(&spool, &entries.items[i], &request), 0);
        count_request(&request, &pushed);
        jl_spooled_deinit(&request);
        assert_true(jl_spool_remove(&spool, &entries.items[i], NULL));
    }
    free(entries.items);
    jl_spool_close(&spool);
    assert_int_equal(remove(folder), 0);
    free(stem);
    jl_profile_destroy(profile);
    assert_int_equal(pushed.samples, samples);
    return pushed;
}

static void many_stacks_are_split(void **state)
{
    (void)state;
    struct pushed pushed = push_profile(16001, 2);
    assert_in_range(pushed.requests, 2, 3);
    assert_true(pushed.most_samples <= 16000);
}

static void deep_stacks_are_cut_and_split_by_size(void **state)
{
    (void)state;
    struct pushed pushed = push_profile(2500, 1200);
    assert_in_range(pushed.requests, 9, 18); /* for 4.7 MB */
    assert_int_equal(pushed.deepest_stack, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_stacks_are_split),
        cmocka_unit_test(deep_stacks_are_cut_and_split_by_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
