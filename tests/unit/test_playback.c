#include <unistd.h>

#include "replay/playback.h"
#include "unit.h"

enum {
    PID = 100
};

static struct jl_playback *playback;

static int create(void **state)
{
    (void)state;
    playback = jl_playback_create();
    return 0;
}

static int destroy(void **state)
{
    (void)state;
    jl_playback_destroy(playback);
    return 0;
}

static void follow(struct jl_replay_record record)
{
    struct jl_error error;
    assert_true(jl_playback_follow(playback, &record, &error));
}

static void note_read(uint64_t address, size_t size, const char *bytes)
{
    follow((struct jl_replay_record){
        JL_REPLAY_MEMORY, .memory = {PID, {address, size, (const unsigned char *)bytes}}});
}

static enum jl_playback_read try_read(uint64_t address, size_t size)
{
    char bytes[16];
    return jl_playback_read(playback, PID, address, bytes, size);
}

static void finish_event(void)
{
    jl_playback_finish_event(playback, &(struct jl_event){JL_EVENT_SAMPLE, PID});
}

static void a_failed_read_spares_a_shorter_one(void **state)
{
    (void)state;
    note_read(4092, 4, "abcd");
    note_read(4092, 8, NULL);
    assert_int_equal(try_read(4092, 4), JL_PLAYBACK_READ);
    assert_int_equal(try_read(4092, 8), JL_PLAYBACK_UNREADABLE);
    note_read(4092, 8, "abcdefgh");
    assert_int_equal(try_read(4092, 8), JL_PLAYBACK_READ);
    note_read(4092, 8, NULL);
    assert_int_equal(try_read(4092, 8), JL_PLAYBACK_UNREADABLE);
}

static void memory_that_is_gone_is_not_the_next_programs(void **state)
{
    (void)state;
    follow((struct jl_replay_record){JL_REPLAY_MEMORY_GONE, .memory = {PID}});
    assert_int_equal(try_read(0, 4), JL_PLAYBACK_GONE);
    finish_event();
    note_read(4096, 4, "abcd");
    assert_int_equal(try_read(0, 4), JL_PLAYBACK_UNREADABLE);
}

static void note_map(enum jl_replay_kind kind, uint64_t id, const char *text)
{
    follow((struct jl_replay_record){
        kind,
        .jit_file = {id, PID, JL_REPLAY_MAP, {0, strlen(text), (const unsigned char *)text}}});
}

static void assert_holds_and_close(int fd, const char *expected)
{
    char text[16] = "";
    assert_int_equal(pread(fd, text, sizeof text - 1, 0), strlen(expected));
    assert_string_equal(text, expected);
    close(fd);
}

static void two_programs_of_a_process_have_a_map_each(void **state)
{
    (void)state;
    note_map(JL_REPLAY_JIT_OPEN, 1, "");
    int before = jl_playback_open_jit_file(playback, PID, JL_REPLAY_MAP);
    note_map(JL_REPLAY_JIT_OPEN, 2, "");
    note_map(JL_REPLAY_JIT_BYTES, 1, "before");
    assert_holds_and_close(jl_playback_open_jit_file(playback, PID, JL_REPLAY_MAP), "");
    assert_holds_and_close(before, "before");
}

static void maps_that_one_event_opened_come_in_order(void **state)
{
    (void)state;
    note_map(JL_REPLAY_JIT_OPEN, 1, "");
    note_map(JL_REPLAY_JIT_OPEN, 2, "");
    note_map(JL_REPLAY_JIT_BYTES, 1, "first");
    assert_holds_and_close(jl_playback_open_jit_file(playback, PID, JL_REPLAY_MAP), "first");
    assert_holds_and_close(jl_playback_open_jit_file(playback, PID, JL_REPLAY_MAP), "");
}

static void a_closed_file_lasts_for_one_more_event(void **state)
{
    (void)state;
    note_map(JL_REPLAY_JIT_OPEN, 1, "");
    note_map(JL_REPLAY_JIT_BYTES, 1, "line");
    note_map(JL_REPLAY_JIT_CLOSE, 1, "");
    assert_holds_and_close(jl_playback_open_jit_file(playback, PID, JL_REPLAY_MAP), "line");
    finish_event();
    assert_int_equal(jl_playback_open_jit_file(playback, PID, JL_REPLAY_MAP), -1);
}

/* The unwinder of another CPU would take it for a sample that it can walk. */
static void an_i386_sample_with_known_registers_is_invalid(void **state)
{
    (void)state;
    static struct jl_replay_scratch scratch;
    struct jl_replay_record record = {JL_REPLAY_EVENT, .event.sample.registers.is_i386 = true};
    struct jl_buffer bytes = {0};
    jl_replay_encode(&record, &bytes);
    assert_true(jl_replay_decode(jl_cursor_over(bytes.bytes, bytes.size), &scratch, &record));
    bytes.bytes[8] = 1; /* after two fields of the record, five of the event, and the pc */
    assert_false(jl_replay_decode(jl_cursor_over(bytes.bytes, bytes.size), &scratch, &record));
    jl_buffer_deinit(&bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_failed_read_spares_a_shorter_one, create, destroy),
        cmocka_unit_test_setup_teardown(memory_that_is_gone_is_not_the_next_programs, create,
                                        destroy),
        cmocka_unit_test_setup_teardown(two_programs_of_a_process_have_a_map_each, create, destroy),
        cmocka_unit_test_setup_teardown(maps_that_one_event_opened_come_in_order, create, destroy),
        cmocka_unit_test_setup_teardown(a_closed_file_lasts_for_one_more_event, create, destroy),
        cmocka_unit_test(an_i386_sample_with_known_registers_is_invalid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
