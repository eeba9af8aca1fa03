/* A profile that is past Pyroscope's limits becomes requests that are within them. */
#define ZLIB_CONST
#include <stdio.h>
#include <zlib.h>

#include "base/cursor.h"
#include "continuous/pyroscope.h"
#include "support/must.h"
#include "unit.h"

enum {
    MOST_BYTES = 4 << 20,
    FIELD_SAMPLE = 2
};

struct pushed {
    size_t requests, samples, most_samples, deepest_stack;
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
    size_t samples = 0;
    for (uint64_t tag, value; jl_take_uleb(&fields, &tag) && jl_take_uleb(&fields, &value);) {
        if (tag & 7 && jl_take_part(&fields, value, &part) && tag >> 3 == FIELD_SAMPLE) {
            size_t depth = depth_of(part);
            pushed->deepest_stack = JL_MAX(pushed->deepest_stack, depth);
            samples++;
        }
    }
    pushed->requests++;
    pushed->samples += samples;
    pushed->most_samples = JL_MAX(pushed->most_samples, samples);
}

/* Each sample has a leaf of its own, below the same callers. */
static struct pushed push_profile(int samples, int depth)
{
    struct jl_profile *profile = jl_profile_create();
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
    assert_true(jl_spool_open(&spool, stem, UINT64_MAX, &error));
    assert_true(jl_pyroscope_spool(&spool, "name=x", profile, &error));
    struct pushed pushed = {0};
    for (struct jl_spooled request; jl_spool_peek(&spool, &request);
         jl_spooled_release(&request, true))
        count_request(&request, &pushed);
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
    assert_int_equal(pushed.requests, 2);
    assert_int_equal(pushed.most_samples, 16000);
}

static void deep_stacks_are_cut_and_split_by_size(void **state)
{
    (void)state;
    struct pushed pushed = push_profile(2500, 1200);
    assert_int_equal(pushed.requests, 2);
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
