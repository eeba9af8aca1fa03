/* The profiler's life and errors, and what an embedder adds by hand. */
#include <fcntl.h>
#include <sys/resource.h>

#include "profiling.h"

static void do_nothing(int number)
{
    (void)number;
}

static bool signal_has(int number, void (*handler)(int))
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == handler;
}

static int open_descriptors(void)
{
    int count = 0;
    for (int descriptor = 0; descriptor < 256; descriptor++)
        count += fcntl(descriptor, F_GETFD) >= 0;
    return count;
}

static void sample_named(struct jitlens_profiler *profiler, const char *name)
{
    CHECK_OK(jitlens_profiler_sample(
        profiler, SAMPLE(.frames = SIZED(jitlens_frame, name), .frame_count = 1)));
}

CASE(profiler_starts_and_stops_many_times_and_leaves_nothing)
{
    struct jitlens_agent *agent = open_agent(0, 0);
    long allocations = 0;
    int descriptors = open_descriptors();
    for (uint32_t round = 0; round < 12; round++) {
        errno = EDOM;
        struct jitlens_profiler *profiler = START(agent, .clock = round % 3, .rate = 5000);
        CHECK(jitlens_is_active(agent) && jitlens_outputs(agent) == 0);
        sample_named(profiler, "guest");
        CHECK_OK(jitlens_profiler_stop(profiler));
        CHECK_OK(jitlens_profiler_stop(profiler));
        CHECK(counts_of(profiler).samples >= 1);
        jitlens_profiler_close(profiler);
        CHECK(errno == EDOM && !jitlens_is_active(agent) && signal_has(SIGURG, SIG_DFL));
        CHECK(open_descriptors() == descriptors);
        allocations = round ? allocations : live_allocations();
        CHECK(live_allocations() <= allocations);
    }
    jitlens_close(agent);
}

CASE(profiler_refuses_a_second_start_and_a_signal_in_use)
{
    struct jitlens_agent *agent = open_agent(0, 0), *other = open_agent(0, 0);
    struct jitlens_profiler *first = start_profiler(agent, NULL), *second = first;
    CHECK_FAILS(jitlens_profiler_start(agent, NULL, &second), JITLENS_BUSY, "already has");
    CHECK(!second);
    CHECK_FAILS(jitlens_profiler_start(other, PROFILER_OPTIONS(.signal = SIGPROF), &second),
                JITLENS_BUSY, "already running");
    jitlens_profiler_close(START(other, .clock = JITLENS_CLOCK_NONE));
    sample_named(first, "still running");
    jitlens_profiler_close(first);

    CHECK(signal(SIGURG, do_nothing) != SIG_ERR);
    CHECK_FAILS(jitlens_profiler_start(agent, NULL, &second), JITLENS_BUSY, "has a handler");
    CHECK(!jitlens_is_active(agent));
    second = START(agent, .signal = SIGPROF);
    CHECK(signal(SIGPROF, do_nothing) != SIG_ERR);
    jitlens_profiler_close(second);
    CHECK(signal_has(SIGURG, do_nothing) && signal_has(SIGPROF, do_nothing));
    jitlens_close(agent);
    jitlens_close(other);
}

CASE(profiler_refuses_bad_arguments)
{
    struct jitlens_agent *agent = open_agent(0, 0);
    struct jitlens_profiler *profiler;
#define TRY(...) jitlens_profiler_start(agent, PROFILER_OPTIONS(__VA_ARGS__), &profiler)
    CHECK_FAILS(TRY(.rate = 20001), JITLENS_INVALID, "rate");
    CHECK_FAILS(TRY(.clock = 3), JITLENS_UNSUPPORTED, "clock");
    CHECK_FAILS(TRY(.flags = 2), JITLENS_UNSUPPORTED, "flag");
    CHECK_FAILS(TRY(.signal = SIGSEGV), JITLENS_INVALID, "signal");
    CHECK_FAILS(TRY(.signal = 1000), JITLENS_INVALID, "signal 1000");
    CHECK_FAILS(jitlens_profiler_start(NULL, NULL, &profiler), JITLENS_INVALID, "agent");
    CHECK_FAILS(jitlens_profiler_sample(profiler, NULL), JITLENS_INVALID, "NULL");
    CHECK_FAILS(jitlens_profiler_save(profiler, 0, "file"), JITLENS_INVALID, "NULL");
    CHECK(jitlens_profiler_time(profiler) == 0);
    jitlens_profiler_close(profiler);

    CHECK_OK(TRY(.clock = JITLENS_CLOCK_NONE));
    CHECK_FAILS(jitlens_profiler_sample(profiler, &(struct jitlens_sample){0}), JITLENS_INVALID,
                "struct_size");
    CHECK_FAILS(jitlens_profiler_sample(profiler, SAMPLE(.frame_count = 1)), JITLENS_INVALID,
                "no frames");
    CHECK_FAILS(jitlens_profiler_sample(
                    profiler, SAMPLE(.frames = SIZED(jitlens_frame, NULL), .frame_count = 1)),
                JITLENS_INVALID, "neither");
    CHECK_FAILS(jitlens_profiler_mark(profiler, SIZED(jitlens_marker, "call", 9, 8)),
                JITLENS_INVALID, "ends before");
    CHECK_FAILS(jitlens_profiler_save(profiler, 2, "file"), JITLENS_UNSUPPORTED, "format");
    jitlens_close(agent);
    CHECK_FAILS(jitlens_profiler_sample(profiler, NULL), JITLENS_INVALID, "stopped");
    CHECK(*folded_of(profiler) == '\0');
    jitlens_profiler_close(profiler);
}

static int take_into_buffer(void *context, const void *bytes, size_t size)
{
    strncat(context, bytes, size);
    return 0;
}

static int refuse_bytes(void *context, const void *bytes, size_t size)
{
    (void)context, (void)bytes, (void)size;
    return ENOSPC;
}

CASE(a_failed_save_is_an_error_and_loses_nothing)
{
    struct jitlens_agent *agent = open_agent(0, 0);
    struct jitlens_profiler *profiler = START(agent, .clock = JITLENS_CLOCK_NONE);
    name_thread("host");
    sample_named(profiler, "guest");
    CHECK_FAILS(jitlens_profiler_save(profiler, 0, "missing/file"), JITLENS_SYSTEM_ERROR,
                "missing/file: No such file");
    CHECK_FAILS(jitlens_profiler_write(profiler, 0, refuse_bytes, NULL), JITLENS_SYSTEM_ERROR,
                "No space");
    struct rlimit before;
    CHECK(getrlimit(RLIMIT_FSIZE, &before) == 0);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, before.rlim_max}) == 0);
    CHECK_FAILS(jitlens_profiler_save(profiler, 0, "profile"), JITLENS_SYSTEM_ERROR, "too large");
    CHECK(setrlimit(RLIMIT_FSIZE, &before) == 0);

    char text[64] = "";
    CHECK_OK(jitlens_profiler_write(profiler, JITLENS_FORMAT_FOLDED, take_into_buffer, text));
    CHECK(strcmp(text, "host;guest 1\n") == 0 && strcmp(folded_of(profiler), text) == 0);
    jitlens_profiler_close(profiler);
    jitlens_close(agent);
}

FRAME void interpret(struct jitlens_profiler *profiler, const struct jitlens_sample *sample)
{
    CHECK_OK(jitlens_profiler_sample(profiler, sample));
    keep_frame();
}

CASE(samples_by_hand_have_frames_and_weights)
{
    static struct jitlens_frame deep[1025];
    for (size_t i = 0; i < JL_COUNT_OF(deep); i++)
        deep[i] = *SIZED(jitlens_frame, "r");
    struct jitlens_agent *agent = open_agent(0, 0);
    struct jitlens_profiler *profiler = START(agent, .clock = JITLENS_CLOCK_NONE);
    CHECK_OK(jitlens_register(agent, "compiled", some_code, 16));
    const struct jitlens_frame frames[] = {GIVEN("in;ner\n", "module", "a.src", .line = 3),
                                           GIVEN(.address = some_code + 15)};
    name_thread("t");
    interpret(profiler, SAMPLE(frames, 2, .weight = UINT64_C(1) << 40));
    interpret(profiler, SAMPLE(frames, 2, .weight = 5));
    interpret(profiler, SAMPLE(frames, 1, JITLENS_SAMPLE_INCOMPLETE, 7));
    interpret(profiler, SAMPLE(frames, 1, JITLENS_SAMPLE_ON_REAL_STACK, 11));
    interpret(profiler, SAMPLE(deep, JL_COUNT_OF(deep), .weight = 13));
    interpret(profiler, NULL);

    const char *folded = folded_of(profiler);
    CHECK(count_matching(folded, "t;compiled;in:ner ") == (UINT64_C(1) << 40) + 5);
    CHECK(count_matching(folded, "t;?incomplete: call chain ended?;in:ner ") == 7);
    CHECK(count_matching(folded, "t;*;main;*;interpret;in:ner ") == 11);
    CHECK(count_matching(folded, "t;?incomplete: too deep?;r;r;*") == 13);
    CHECK(count_matching(folded, "t;*;main;*;interpret") == 1);
    struct jitlens_profiler_counts counts = counts_of(profiler);
    CHECK(counts.samples == 6 && counts.complete == 4 && !counts.lost && !counts.unnamed);
    jitlens_profiler_close(profiler);
    jitlens_close(agent);
}

CASE(frames_from_a_newer_header_are_taken_unless_they_use_what_is_new)
{
    struct {
        struct jitlens_frame known;
        uint64_t added;
    } frames[] = {{{sizeof *frames, "inner"}}, {{sizeof *frames, "outer"}}};
    const struct jitlens_sample *sample = SAMPLE(&frames[0].known, 2);
    struct jitlens_agent *agent = open_agent(0, 0);
    struct jitlens_profiler *profiler = START(agent, .clock = JITLENS_CLOCK_NONE);
    name_thread("t");
    CHECK_OK(jitlens_profiler_sample(profiler, sample));
    frames[1].added = 1;
    CHECK_FAILS(jitlens_profiler_sample(profiler, sample), JITLENS_UNSUPPORTED, "field");
    frames[1].known.struct_size = sizeof frames[1].known;
    CHECK_FAILS(jitlens_profiler_sample(profiler, sample), JITLENS_INVALID, "frame 1 has another");
    frames[0].known.tier = JITLENS_TIER_STUB + 1;
    CHECK_FAILS(jitlens_profiler_sample(profiler, sample), JITLENS_UNSUPPORTED, "tier");
    frames[0].known.struct_size = 0;
    CHECK_FAILS(jitlens_profiler_sample(profiler, sample), JITLENS_INVALID, "struct_size is 0");
    CHECK(strcmp(folded_of(profiler), "t;outer;inner 1\n") == 0);
    jitlens_profiler_close(profiler);
    jitlens_close(agent);
}

CASE(profiler_leaves_closed_standard_streams_free_and_its_file_private)
{
    struct stat status;
    umask(0);
    close(STDIN_FILENO);
    struct jitlens_agent *agent = open_agent(0, 0);
    struct jitlens_profiler *profiler = START(agent, .rate = 1);
    CHECK(fcntl(STDIN_FILENO, F_GETFD) < 0);
    CHECK_OK(jitlens_profiler_save(profiler, 0, "profile"));
    CHECK(stat("profile", &status) == 0 && (status.st_mode & 0777) == 0600);
    jitlens_profiler_close(profiler);
    jitlens_close(agent);
}

CASE(frames_are_named_after_what_was_there_at_the_time)
{
    struct jitlens_agent *agent = open_agent(0, JITLENS_REMEMBER);
    CHECK_OK(REGISTER(agent, .name = "early", .code = some_code, .size = 16,
                      .inlines = &(struct jitlens_inline){4, 4, "inlined"}, .inline_count = 1));
    struct jitlens_profiler *profiler = START(agent, .clock = JITLENS_CLOCK_NONE);
    const struct jitlens_frame here = GIVEN(.address = some_code + 4),
                               there = GIVEN(.address = some_code + 64);
    name_thread("t");
    interpret(profiler, SAMPLE(&here, 1, .weight = 1));
    CHECK_OK(jitlens_move(agent, some_code, some_code + 64));
    interpret(profiler, SAMPLE(&there, 1, .weight = 2));
    CHECK_OK(jitlens_register(agent, "late", some_code + 64, 8));
    interpret(profiler, SAMPLE(&there, 1, .weight = 4));
    CHECK_OK(jitlens_unregister(agent, some_code, 128));
    interpret(profiler, SAMPLE(&there, 1, .weight = 8));

    const char *folded = folded_of(profiler);
    CHECK(count_matching(folded, "t;early;inlined") == 1 && count_matching(folded, "t;early") == 2);
    CHECK(count_matching(folded, "t;late") == 4 && count_matching(folded, "t;?unknown 0x*") == 8);
    CHECK(counts_of(profiler).unnamed == 1);
    jitlens_profiler_close(profiler);
    jitlens_close(agent);
}

CASE(profile_memory_is_bounded_and_losses_are_counted)
{
    struct jitlens_agent *agent = open_agent(0, 0);
    struct jitlens_profiler *profiler =
        START(agent, .clock = JITLENS_CLOCK_NONE, .memory_limit = 200000);
    CHECK_OK(jitlens_register(agent, "replaced", some_code, 16));
    long allocations = live_allocations();
    for (int i = 0; i < 1000; i++)
        CHECK_OK(jitlens_register(agent, "replaced", some_code, 16));
    CHECK(live_allocations() < allocations + 10);

    uint64_t refused = 0;
    for (int i = 0; i < 5000; i++) {
        const struct jitlens_frame frame = GIVEN("guest", .line = (uint32_t)i);
        refused += jitlens_profiler_sample(profiler, SAMPLE(&frame, 1)) == JITLENS_NO_MEMORY;
    }
    CHECK_FAILS(jitlens_profiler_mark(profiler, SIZED(jitlens_marker, "late")), JITLENS_NO_MEMORY,
                "memory_limit");
    struct jitlens_profiler_counts counts = counts_of(profiler);
    CHECK(refused > 1000 && counts.lost == refused + 1 && counts.samples == 5000 - refused);
    CHECK(counts.samples > 100 && counts.memory < 201000);
    CHECK(count_matching(folded_of(profiler), "jitlens;?lost samples?") == counts.lost);
    CHECK(strstr(text_of(profiler, JITLENS_FORMAT_FIREFOX), "raise memory_limit"));
    jitlens_profiler_close(profiler);
    jitlens_close(agent);
}

static bool is_done_or_out_of_memory(enum jitlens_status status)
{
    return status == JITLENS_OK || status == JITLENS_NO_MEMORY;
}

CASE(profiler_survives_each_allocation_failing)
{
    struct jitlens_agent *agent = open_agent(0, JITLENS_REMEMBER);
    CHECK_OK(jitlens_register(agent, "early", some_code, 16));
    const struct jitlens_frame frames[] = {GIVEN("named", "module", "file", .line = 1),
                                           GIVEN(.address = some_code)};
    long allocations = live_allocations();
    for (unsigned nth = 1, has_failed = true; has_failed; nth++) {
        struct jitlens_profiler *profiler;
        fail_allocation(nth);
        CHECK(is_done_or_out_of_memory(
            jitlens_profiler_start(agent, PROFILER_OPTIONS(.rate = 200), &profiler)));
        if (profiler) {
            CHECK(is_done_or_out_of_memory(jitlens_profiler_sample(profiler, SAMPLE(frames, 2))));
            CHECK(is_done_or_out_of_memory(
                jitlens_profiler_mark(profiler, SIZED(jitlens_marker, "mark"))));
            CHECK(is_done_or_out_of_memory(jitlens_profiler_save(profiler, 0, "profile")));
        }
        jitlens_profiler_close(profiler);
        has_failed = fail_allocation(0);
        CHECK(live_allocations() <= allocations && signal_has(SIGURG, SIG_DFL));
    }
    jitlens_close(agent);
}

static void use_inherited_profiler(void *profiler)
{
    CHECK(signal_has(SIGURG, SIG_DFL));
    CHECK_FAILS(jitlens_profiler_sample(profiler, NULL), JITLENS_INVALID, "stopped");
    CHECK(count_matching(folded_of(profiler), "*;before") == 1);
    jitlens_profiler_close(profiler);
}

CASE(a_forked_child_has_a_stopped_copy_of_the_profiler)
{
    struct jitlens_agent *agent = open_agent(0, 0);
    struct jitlens_profiler *profiler = START(agent, .rate = 1);
    sample_named(profiler, "before");
    run_in_child(use_inherited_profiler, profiler);
    sample_named(profiler, "after");
    CHECK(count_matching(folded_of(profiler), "*;after") == 1);
    jitlens_profiler_close(profiler);
    jitlens_close(agent);
}

static void close_inherited_agent(void *agent)
{
    jitlens_close(agent);
}

CASE(the_environments_profile_is_shared_by_agents_and_written_by_the_last)
{
    need_prompt_signals();
    struct jitlens_agent *first, *second;
    CHECK(setenv("JITLENS_PROFILE", "missing/p", 1) == 0);
    CHECK_FAILS(jitlens_open(NULL, &first), JITLENS_SYSTEM_ERROR, "JITLENS_PROFILE missing/p");
    CHECK(!first && signal_has(SIGURG, SIG_DFL));
    CHECK(setenv("JITLENS_PROFILE", "p-%p.folded", 1) == 0);
    CHECK(setenv("JITLENS_PROFILE_RATE", "fast", 1) == 0);
    CHECK_FAILS(jitlens_open(NULL, &first), JITLENS_INVALID, "JITLENS_PROFILE_RATE is 'fast'");
    CHECK(setenv("JITLENS_PROFILE_RATE", "4000", 1) == 0);

    first = open_agent(0, 0);
    run_in_child(close_inherited_agent, first);
    second = open_agent(0, 0);
    jitlens_close(first);
    burn(150);
    const char *path = formatted("p-%d.folded", getpid());
    CHECK(*read_file(path, NULL) == '\0');
    jitlens_close(second);
    const char *folded = read_file(path, NULL);
    CHECK(count_matching(folded, "*;burn;spin") > 20 && count_matching(folded, "*") >= 4 * 148);
}

static void exit_with_agents_open(void *unused)
{
    static struct jitlens_agent *volatile agents[2];
    (void)unused;
    for (size_t i = 0; i < JL_COUNT_OF(agents); i++)
        agents[i] = open_agent(0, 0);
    burn(150);
    exit(0);
}

CASE(the_environments_profile_is_written_at_exit)
{
    need_prompt_signals();
    CHECK(setenv("JITLENS_PROFILE", "p.folded", 1) == 0);
    run_in_child(exit_with_agents_open, NULL);
    const char *folded = read_file("p.folded", NULL);
    CHECK(count_matching(folded, "*;exit_with_agents_open*;burn*") > 0);
    CHECK(count_matching(folded, "*") >= 147);
}
