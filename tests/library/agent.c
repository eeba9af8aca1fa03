/* Options, the environment, and what the calls accept and refuse. */
#include <signal.h>
#include <sys/resource.h>

#include "suite.h"

CASE(with_no_output_nothing_is_made_or_allocated)
{
    struct jitlens_agent *agent;
    CHECK_OK(jitlens_open(NULL, &agent));
    long before = live_allocations();
    CHECK(!jitlens_is_active(agent) && jitlens_outputs(agent) == 0);
    CHECK_OK(jitlens_register(agent, "f", some_code, 16));
    CHECK_OK(jitlens_unregister(agent, some_code, 16));
    CHECK(live_allocations() == before);
    jitlens_close(agent);
    CHECK(!read_file(map_path(getpid()), NULL) && !read_file(dump_path(getpid()), NULL));
}

CASE(the_environment_adds_outputs_unless_it_is_ignored)
{
    setenv("JITLENS", " perfmap,,gdb", 1);
    struct jitlens_agent *agent = open_agent(JITLENS_JITDUMP, 0);
    CHECK(jitlens_outputs(agent) == (FILES | JITLENS_GDB));
    jitlens_close(agent);
    agent = open_agent(0, JITLENS_IGNORE_ENVIRONMENT);
    CHECK(jitlens_outputs(agent) == 0);
    jitlens_close(agent);

    setenv("JITLENS", "perfmap,jitdmp", 1);
    CHECK_FAILS(jitlens_open(NULL, &agent), JITLENS_INVALID, "'jitdmp'");
    CHECK(!agent && !jitlens_is_active(agent));
    CHECK(jitlens_register(agent, "f", some_code, 1) == JITLENS_INVALID);
    jitlens_close(agent);
}

CASE(the_directory_is_fixed_when_the_dump_opens)
{
    struct jitlens_agent *agent;
    CHECK_FAILS(jitlens_open(OPTIONS(.outputs = FILES, .directory = "there"), &agent),
                JITLENS_SYSTEM_ERROR, "there");
    CHECK(!read_file(map_path(getpid()), NULL));
    CHECK(mkdir("there", 0700) == 0);
    CHECK_OK(jitlens_open(OPTIONS(.outputs = FILES, .directory = "there"), &agent));
    CHECK(chdir("there") == 0);
    CHECK_OK(jitlens_register(agent, "f", some_code, 1));
    CHECK(read_dump(dump_path(getpid())).count == 1);
    jitlens_close(agent);
}

CASE(being_recorded_never_fails_the_host)
{
    setenv("JITLENS_RECORDING", "1", 1);
    setenv("JITLENS", "jitdump", 1);
    setenv("JITLENS_DIR", "missing", 1);
    const char *path = formatted("/tmp/%s", dump_path(getpid()));
    struct jitlens_agent *agent = open_agent(0, 0);
    CHECK_OK(jitlens_register(agent, "name", some_code, 1));
    CHECK(read_dump(path).count == 1);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096}) == 0);
    CHECK_OK(jitlens_register(agent, "too large", some_code, 8192));
    jitlens_close(agent);

    CHECK(unlink(path) == 0 && mkdir(path, 0700) == 0);
    agent = open_agent(0, 0);
    CHECK(rmdir(path) == 0 && jitlens_outputs(agent) == JITLENS_PERFMAP);
    jitlens_close(agent);
}

static void check_dump_fell_back(void *agent)
{
    const char *path = formatted("/tmp/%s", dump_path(getpid()));
    CHECK_OK(jitlens_register(agent, "later", some_code, 1));
    struct dump dump = read_dump(path);
    CHECK(unlink(path) == 0 && !strcmp(dump.functions[dump.count - 1].name, "later"));
}

/* The host asks for the dump itself here, so no failure is hidden from it. */
CASE(a_program_that_outlives_its_recording_falls_back)
{
    CHECK(mkdir("recorder", 0700) == 0);
    setenv("JITLENS_RECORDING", "1", 1);
    setenv("JITLENS_DIR", "recorder", 1);
    struct jitlens_agent *agent = open_agent(JITLENS_JITDUMP, 0), *other;
    CHECK_OK(jitlens_register(agent, "early", some_code, 1));
    CHECK(unlink(formatted("recorder/%s", dump_path(getpid()))) == 0 && rmdir("recorder") == 0);

    run_in_child(check_dump_fell_back, agent);
    CHECK_OK(jitlens_disable(agent, JITLENS_JITDUMP));
    CHECK_OK(jitlens_enable(agent, JITLENS_JITDUMP));
    check_dump_fell_back(agent);
    jitlens_close(agent);

    CHECK_FAILS(jitlens_open(OPTIONS(.outputs = JITLENS_JITDUMP, .directory = "hosts"), &other),
                JITLENS_SYSTEM_ERROR, "hosts");
    unsetenv("JITLENS_RECORDING");
    CHECK_FAILS(jitlens_open(OPTIONS(.outputs = JITLENS_JITDUMP), &other), JITLENS_SYSTEM_ERROR,
                "recorder");
}

CASE(structs_from_a_newer_header_are_taken_if_the_new_fields_are_zero)
{
    struct jitlens_agent *agent;
    struct {
        struct jitlens_options known;
        uint64_t added;
    } options = {{.struct_size = sizeof options, .outputs = JITLENS_PERFMAP}, 1};
    CHECK_FAILS(jitlens_open(&options.known, &agent), JITLENS_UNSUPPORTED, "jitlens_options");
    CHECK_FAILS(jitlens_open(&(struct jitlens_options){0}, &agent), JITLENS_INVALID, "struct_size");
    CHECK(jitlens_open(OPTIONS(.flags = 1u << 30), &agent) == JITLENS_UNSUPPORTED);
    CHECK(jitlens_open(OPTIONS(.outputs = 1u << 30), &agent) == JITLENS_UNSUPPORTED);
    options.added = 0;
    CHECK_OK(jitlens_open(&options.known, &agent));

    struct {
        struct jitlens_function known;
        uint64_t added;
    } functions[2] = {{{sizeof *functions, "one", some_code, 1}, 0},
                      {{sizeof *functions, "two", some_code + 1, 1}, 1}};
    CHECK(jitlens_register_functions(agent, &functions->known, 2) == JITLENS_UNSUPPORTED);
    functions[1].added = 0;
    CHECK_FAILS(REGISTER(agent, .name = "new", .code = some_code, .size = 1, .tier = 99),
                JITLENS_UNSUPPORTED, "'new'");
    CHECK_FAILS(REGISTER(agent, .name = "new", .code = some_code, .size = 1, .flags = 1u << 30),
                JITLENS_UNSUPPORTED, "'new'");
    CHECK_OK(jitlens_register_functions(agent, &functions->known, 2));
    CHECK(!strcmp(
        read_file(map_path(getpid()), NULL),
        formatted("%s%s", map_line(some_code, 1, "one"), map_line(some_code + 1, 1, "two"))));
    jitlens_close(agent);
}

CASE(one_bad_function_refuses_its_whole_batch)
{
    const struct jitlens_line backwards[] = {{8, 1}, {4, 2}}, beyond[] = {{17, 1}};
    const struct jitlens_inline crossing[] = {{0, 8, "a"}, {4, 8, "b"}};
    const struct jitlens_unwind_row rows[] = {{8, 0, 16}, {4, 0, 16}};
#define BAD(...) FUNCTION(.name = "bad", .code = some_code, .size = 16, __VA_ARGS__)
    const struct jitlens_function bad[] = {
        FUNCTION(.code = some_code, .size = 16),
        FUNCTION(.name = "", .code = some_code, .size = 16),
        FUNCTION(.name = "bad", .size = 16),
        FUNCTION(.name = "bad", .code = some_code),
        FUNCTION(.name = "bad", .code = some_code, .size = SIZE_MAX),
        FUNCTION(.name = "bad", .code = (void *)(UINTPTR_MAX - 4), .size = 16),
        {.name = "bad", .code = some_code, .size = 16},
        BAD(.line_count = 1),
        BAD(.lines = backwards, .line_count = 2),
        BAD(.lines = beyond, .line_count = 1),
        BAD(.inlines = crossing, .inline_count = 2),
        BAD(.rows = rows, .row_count = 2),
        BAD(.rows = rows, .row_count = 1, .flags = JITLENS_FRAMELESS),
        BAD(.eh_frame = some_code, .eh_frame_size = 64),
    };
    struct jitlens_agent *agent = open_agent(FILES, 0);
    for (size_t i = 0; i < JL_COUNT_OF(bad); i++) {
        struct jitlens_function batch[] = {FUNCTION(.name = "good", .code = some_code, .size = 1),
                                           bad[i]};
        errno = EDOM;
        CHECK_FAILS(jitlens_register_functions(agent, batch, 2), JITLENS_INVALID, "function");
        CHECK(errno == EDOM);
    }
    CHECK(!*read_file(map_path(getpid()), NULL) && read_dump(dump_path(getpid())).count == 0);
    jitlens_close(agent);
}

CASE(names_cannot_forge_a_record)
{
    static char endless[3 * JITLENS_TEXT_MAX];
    static const char *const names[][2] = {
        {"evil\n1000 10 forged\r", "evil 1000 10 forged "},
        {"bad \xff\x1b\x7f byte", "bad \xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd byte"},
        {"\xce\xbb x", "\xce\xbb x"},
        {"a\nb", "a b"},
    };
    struct jitlens_agent *agent = open_agent(FILES, 0);
    for (size_t i = 0; i < JL_COUNT_OF(names); i++) {
        CHECK_OK(jitlens_register(agent, names[i][0], some_code, 1));
        const char *map = read_file(map_path(getpid()), NULL);
        CHECK(count_lines(map) == i + 1 && strstr(map, map_line(some_code, 1, names[i][1])));
        CHECK(!strcmp(read_dump(dump_path(getpid())).functions[i].name, names[i][1]));
    }
    CHECK_OK(jitlens_register(agent, "f", some_code, 1));
    CHECK(strstr(read_file(map_path(getpid()), NULL), map_line(some_code, 1, "f  ")));
    CHECK_OK(jitlens_register(agent, memset(endless, 'x', sizeof endless - 1), some_code, 1));
    CHECK(strlen(read_dump(dump_path(getpid())).functions[5].name) == JITLENS_TEXT_MAX);
    jitlens_close(agent);
}

CASE(tier_marks_can_be_switched_off)
{
    for (int round = 0; round < 3; round++) {
        if (round == 2)
            setenv("JITLENS_TIERS", "0", 1);
        struct jitlens_agent *agent = open_agent(FILES, round == 1 ? JITLENS_NO_TIER_MARKS : 0);
        CHECK_OK(REGISTER(agent, .name = "fun", .code = some_code, .size = 1,
                          .tier = JITLENS_TIER_OPTIMISED));
        jitlens_close(agent);
        CHECK(!strcmp(read_dump(dump_path(getpid())).functions[round].name,
                      round ? "fun" : "fun [optimised]"));
    }
}

static void hosts_handler(int number)
{
    (void)number;
}

CASE(the_marker_signal_is_accepted_and_ignored)
{
    struct jitlens_agent *first, *second;
    struct sigaction action;
    setenv("JITLENS_SIGNAL", "SIGUSR2", 1);
    CHECK_OK(jitlens_open(NULL, &first));
    CHECK_OK(jitlens_open(OPTIONS(.marker_signal = SIGUSR2), &second));
    jitlens_close(first);
    jitlens_close(second);
    CHECK(sigaction(SIGUSR2, NULL, &action) == 0 && action.sa_handler != SIG_IGN);
    CHECK(raise(SIGUSR2) == 0);

    signal(SIGUSR1, hosts_handler);
    CHECK_FAILS(jitlens_open(OPTIONS(.marker_signal = SIGUSR1), &first), JITLENS_BUSY, "handler");
    CHECK(signal(SIGUSR1, SIG_DFL) == hosts_handler);
    CHECK(jitlens_open(OPTIONS(.marker_signal = SIGSEGV), &first) == JITLENS_INVALID);
    CHECK(jitlens_open(OPTIONS(.marker_signal = 9999), &first) == JITLENS_INVALID);
    setenv("JITLENS_SIGNAL", "soon", 1);
    CHECK_FAILS(jitlens_open(NULL, &first), JITLENS_INVALID, "JITLENS_SIGNAL");
}

CASE(tsc_timestamps_are_flagged_and_real)
{
    struct jitlens_agent *agent;
    setenv("JITDUMP_USE_ARCH_TIMESTAMP", "1", 1);
#if defined(__x86_64__) || defined(__i386__)
    agent = open_agent(JITLENS_JITDUMP, 0);
    uint64_t before = __builtin_ia32_rdtsc();
    CHECK_OK(jitlens_register(agent, "f", some_code, 1));
    struct dump dump = read_dump(dump_path(getpid()));
    CHECK(dump.header.flags == JL_JITDUMP_FLAG_TSC && dump.functions->time > before &&
          dump.functions->time < __builtin_ia32_rdtsc());
    jitlens_close(agent);
#else
    CHECK_FAILS(jitlens_open(OPTIONS(.outputs = JITLENS_JITDUMP), &agent), JITLENS_UNSUPPORTED,
                "TSC");
    CHECK_FAILS(jitlens_open(OPTIONS(.outputs = JITLENS_VTUNE), &agent), JITLENS_UNSUPPORTED,
                "vtune");
#endif
}
