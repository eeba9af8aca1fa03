/* The map and the dump among other writers, other users and failing disks. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/os.h"
#include "suite.h"

/* What the files of tests/library/systems make of Linux. */
#ifndef EXPECTED_THREAD_ID_OFFSET
#define EXPECTED_THREAD_ID_OFFSET 0
#endif
#if JL_OS == JL_OS_MACOS
#define EXPECTED_CLOCK CLOCK_UPTIME_RAW
#else
#define EXPECTED_CLOCK CLOCK_MONOTONIC
#endif

static size_t count_markers(pid_t pid)
{
    char line[4096];
    size_t count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    while (fgets(line, sizeof line, maps))
        count += strstr(line, dump_path(pid)) && strstr(line, " r-xp ");
    fclose(maps);
    return count;
}

CASE(the_dump_has_this_systems_ids_clock_and_marker)
{
    struct jitlens_agent *agent = open_agent(JITLENS_JITDUMP, 0);
    memcpy(some_code, "code", sizeof "code");
    uint64_t before = jl_os_read_clock(EXPECTED_CLOCK);
    CHECK_OK(jitlens_register(agent, "name", some_code, 4));
    uint64_t after = jl_os_read_clock(EXPECTED_CLOCK);
    jitlens_close(agent);
    jitlens_close(open_agent(JITLENS_JITDUMP, 0));

    struct dump dump = read_dump(dump_path(getpid()));
    const struct dumped_function *function = dump.functions;
    CHECK(dump.header.version == 1 && dump.header.size == 40 && dump.header.flags == 0);
    CHECK(dump.header.pid == (uint32_t)getpid() && dump.count == 1);
    CHECK(function->load.tid == syscall(SYS_gettid) + EXPECTED_THREAD_ID_OFFSET);
    CHECK(before <= function->time && function->time <= after);
    CHECK(function->load.vma == (uintptr_t)some_code && !memcmp(function->code, "code", 4));
    CHECK(count_markers(getpid()) == (JL_OS != JL_OS_MACOS));
}

CASE(only_macos_limits_the_length_of_the_path)
{
    char folder[241] = "";
    struct jitlens_agent *agent;
    CHECK(mkdir(memset(folder, 'd', sizeof folder - 1), 0700) == 0);
    CHECK(jitlens_open(OPTIONS(.outputs = JITLENS_JITDUMP, .directory = folder), &agent) ==
          (JL_OS == JL_OS_MACOS ? JITLENS_INVALID : JITLENS_OK));
    jitlens_close(agent);
}

static int descriptor_of(const char *path)
{
    struct stat file, open_file;
    int descriptor = 0;
    CHECK(stat(path, &file) == 0);
    while (fstat(descriptor, &open_file) != 0 || open_file.st_ino != file.st_ino)
        CHECK(++descriptor < 1024);
    return descriptor;
}

CASE(files_are_private_and_close_on_exec)
{
    umask(0);
    close(STDIN_FILENO);
    struct jitlens_agent *agent = open_agent(FILES, 0);
    CHECK(fcntl(STDIN_FILENO, F_GETFD) == -1);
    const char *paths[] = {map_path(getpid()), dump_path(getpid())};
    for (size_t i = 0; i < 2; i++) {
        struct stat file;
        CHECK(stat(paths[i], &file) == 0 && (file.st_mode & 0777) == 0600);
        CHECK(fcntl(descriptor_of(paths[i]), F_GETFD) == FD_CLOEXEC);
    }
    jitlens_close(agent);
}

static void check_both_refused(const char *words)
{
    struct jitlens_agent *agent;
    CHECK_FAILS(jitlens_open(OPTIONS(.outputs = JITLENS_PERFMAP), &agent), JITLENS_UNSAFE_FILE,
                words);
    CHECK_FAILS(jitlens_open(OPTIONS(.outputs = JITLENS_JITDUMP), &agent), JITLENS_UNSAFE_FILE,
                words);
    CHECK(unlink(map_path(getpid())) == 0 && unlink(dump_path(getpid())) == 0);
}

CASE(links_and_pipes_are_refused)
{
    char target[4096];
    write_file("precious", "precious");
    CHECK(realpath("precious", target));
    CHECK(symlink(target, map_path(getpid())) == 0 && symlink(target, dump_path(getpid())) == 0);
    check_both_refused("a link");
    CHECK(mkfifo(map_path(getpid()), 0600) == 0 && mkfifo(dump_path(getpid()), 0600) == 0);
    check_both_refused("not a plain file");

    struct jitlens_agent *agent;
    CHECK(link(target, dump_path(getpid())) == 0);
    CHECK(jitlens_open(OPTIONS(.outputs = JITLENS_JITDUMP), &agent) == JITLENS_UNSAFE_FILE);
    CHECK(!strcmp(read_file("precious", NULL), "precious"));
}

CASE(another_users_files_are_refused)
{
    write_file(map_path(getpid()), "");
    write_file(dump_path(getpid()), "");
    if (chown(map_path(getpid()), geteuid() + 1, (gid_t)-1) != 0)
        skip_case("only root can make a file for another user");
    CHECK(chown(dump_path(getpid()), geteuid() + 1, (gid_t)-1) == 0);
    check_both_refused("another user");
}

CASE(files_from_an_earlier_process_are_emptied)
{
    struct jl_process_start start;
    if (!jl_os_process_start(&start))
        skip_case("this system does not say when a process started");
    const char *paths[] = {map_path(getpid()), dump_path(getpid())};
    struct timespec earlier[] = {{time(NULL) - 600, 1}, {time(NULL) - 600, 1}};
    for (size_t i = 0; i < 2; i++) {
        write_file(paths[i], "1000 10 stale\n");
        CHECK(chmod(paths[i], 0644) == 0 && utimensat(AT_FDCWD, paths[i], earlier, 0) == 0);
    }
    struct jitlens_agent *agent = open_agent(FILES, 0);
    struct stat status;
    CHECK_OK(jitlens_register(agent, "fresh", some_code, 1));
    CHECK(!strcmp(read_file(paths[0], NULL), map_line(some_code, 1, "fresh")));
    CHECK(read_dump(paths[1]).count == 1);
    CHECK(stat(paths[1], &status) == 0 && (status.st_mode & 0777) == 0600);

    /* As if the clock had been set forward: a file that is in use is not stale. */
    CHECK(utimensat(AT_FDCWD, paths[0], earlier, 0) == 0);
    jitlens_close(open_agent(FILES, 0));
    CHECK(count_lines(read_file(paths[0], NULL)) == 1);
    jitlens_close(agent);
}

static const char *dump_path_beside_engine(void)
{
    return formatted("jitlens-%d-1/%s", getpid(), dump_path(getpid()));
}

CASE(another_engines_map_is_shared_and_its_dump_left_alone)
{
    const char *contents[] = {"", "DTiJ and the rest of another engine's header"};
    write_file(map_path(getpid()), "1000 10 theirs\n");
    for (size_t i = 0; i < 2; i++) {
        write_file(dump_path(getpid()), contents[i]);
        struct jitlens_agent *agent = open_agent(FILES, 0);
        CHECK_OK(jitlens_register(agent, "ours", some_code, 1));
        jitlens_close(agent);
        CHECK(!strcmp(read_file(dump_path(getpid()), NULL), contents[i]));
        CHECK(read_dump(dump_path_beside_engine()).count == i + 1);
    }
    const char *line = map_line(some_code, 1, "ours");
    CHECK(!strcmp(read_file(map_path(getpid()), NULL),
                  formatted("1000 10 theirs\n%s%s", line, line)));
}

CASE(an_engine_that_starts_later_may_take_the_dump)
{
    struct jitlens_agent *agent = open_agent(JITLENS_JITDUMP, 0);
    CHECK_OK(jitlens_register(agent, "before", some_code, 1));
    write_file(dump_path(getpid()), "theirs");
    CHECK_OK(jitlens_register(agent, "after", some_code, 1));
    CHECK(!strcmp(read_file(dump_path(getpid()), NULL), "theirs"));
    CHECK(!strcmp(read_dump(dump_path_beside_engine()).functions->name, "after"));
    jitlens_close(agent);
}

CASE(unreadable_code_is_an_error_and_leaves_valid_files)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 3 * page, PROT_READ, MAP_PRIVATE | MAP_ANON, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
    struct jitlens_agent *agent = open_agent(FILES, JITLENS_MOVABLE);
    CHECK_FAILS(jitlens_register(agent, "holed", pages, 3 * page), JITLENS_UNREADABLE, "'holed'");
    CHECK(jitlens_register(agent, "over", pages + page - 8, 9) == JITLENS_UNREADABLE);
    CHECK(jitlens_register(agent, "low", (void *)8, 8) == JITLENS_UNREADABLE);
    CHECK_OK(jitlens_register(agent, "good", pages + page - 8, 8));
    CHECK(jitlens_move(agent, pages + page - 8, pages + page) == JITLENS_UNREADABLE);
    struct dump dump = read_dump(dump_path(getpid()));
    CHECK(dump.count == 1 && !strcmp(dump.functions->name, "good"));
    CHECK(count_lines(read_file(map_path(getpid()), NULL)) == 1);
    jitlens_close(agent);
}

static void limit_file_size(rlim_t size)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_FSIZE, &limit) == 0);
    limit.rlim_cur = JL_MIN(size, limit.rlim_max);
    CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
}

CASE(a_size_limit_is_an_error_and_never_a_signal)
{
    struct jitlens_agent *agent;
    limit_file_size(0);
    CHECK(jitlens_open(OPTIONS(.outputs = JITLENS_JITDUMP), &agent) == JITLENS_SYSTEM_ERROR);
    limit_file_size(RLIM_INFINITY);
    CHECK(!read_file(dump_path(getpid()), NULL));

    agent = open_agent(FILES, 0);
    size_t written = 0, line_size = strlen(map_line(some_code, 100, "name"));
    limit_file_size(50 * line_size); /* the map comes to the limit exactly */
    for (int i = 0; i < 100; i++)
        written += jitlens_register(agent, "name", some_code, 100) == JITLENS_OK;
    limit_file_size(RLIM_INFINITY);
    CHECK(written > 0 && written < 50 && read_dump(dump_path(getpid())).count == written);
    CHECK(count_lines(read_file(map_path(getpid()), NULL)) == 50);
    CHECK_OK(jitlens_register(agent, "name", some_code, 100));
    CHECK(read_dump(dump_path(getpid())).count == written + 1);
    jitlens_close(agent);
}

static bool is_pending(int number)
{
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, number);
}

static void check_refused_at_a_new_limit(struct jitlens_agent *agent)
{
    CHECK_OK(jitlens_register(agent, "before", some_code, 8));
    limit_file_size(1);
    enum jitlens_status status = jitlens_register(agent, "refused", some_code, 8);
    limit_file_size(RLIM_INFINITY);
    CHECK_FAILS(status, JITLENS_SYSTEM_ERROR, "too large");
}

CASE(a_size_limit_that_comes_later_leaves_the_hosts_signals_as_they_were)
{
    struct jitlens_agent *agent = open_agent(FILES, 0);
    sigset_t signals, mask;
    check_refused_at_a_new_limit(agent);
    CHECK(sigemptyset(&signals) == 0 && sigaddset(&signals, SIGXFSZ) == 0);
    CHECK(pthread_sigmask(SIG_BLOCK, &signals, &mask) == 0 && !sigismember(&mask, SIGXFSZ));
    check_refused_at_a_new_limit(agent);
    CHECK(!is_pending(SIGXFSZ) && raise(SIGXFSZ) == 0);
    check_refused_at_a_new_limit(agent);
    CHECK(is_pending(SIGXFSZ));
    CHECK(read_dump(dump_path(getpid())).count == 3);
    CHECK(count_lines(read_file(map_path(getpid()), NULL)) == 3);
    jitlens_close(agent);
}

static atomic_bool has_written_enough;

static void *lower_and_raise_limit(void *unused)
{
    while (!has_written_enough) {
        limit_file_size(1);
        nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
        limit_file_size(RLIM_INFINITY);
        nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
    }
    return unused;
}

CASE(another_thread_may_lower_the_size_limit_at_any_moment)
{
    struct jitlens_agent *agent = open_agent(JITLENS_JITDUMP, 0);
    pthread_t thread;
    size_t written = 0;
    CHECK(pthread_create(&thread, NULL, lower_and_raise_limit, NULL) == 0);
    for (unsigned changes = 0; changes < 100;) {
        bool is_written = jitlens_register(agent, "name", some_code, 8) == JITLENS_OK;
        written += is_written;
        changes += is_written == changes % 2;
    }
    has_written_enough = true;
    CHECK(pthread_join(thread, NULL) == 0 && read_dump(dump_path(getpid())).count == written);
    jitlens_close(agent);
}

CASE(a_closed_pipe_in_the_place_of_a_file_is_an_error)
{
    struct jitlens_agent *agent = open_agent(JITLENS_PERFMAP, 0);
    int ends[2], descriptor = descriptor_of(map_path(getpid()));
    CHECK(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], descriptor) == descriptor);
    CHECK(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    CHECK_FAILS(jitlens_register(agent, "name", some_code, 8), JITLENS_SYSTEM_ERROR, "pipe");
    jitlens_close(agent);
}

struct family {
    struct jitlens_agent *agents[2];
    size_t inherited;
    int generations_left;
};

static void check_inheritance(void *context)
{
    struct family *family = context;
    struct dump dump = read_dump(dump_path(getpid()));
    CHECK(dump.header.pid == (uint32_t)getpid() && dump.count == family->inherited);
    CHECK(dump.functions->load.tid == (uint32_t)getpid() + EXPECTED_THREAD_ID_OFFSET);
    bool has_unwind_data = sizeof(void *) == 8;
    CHECK((dump.functions->frames.size > 0) == has_unwind_data);
    CHECK(dump.functions[1].code[99999] == 0x5a);
    CHECK(count_lines(read_file(map_path(getpid()), NULL)) == family->inherited);
    CHECK(count_markers(getppid()) == 0 && count_markers(getpid()) == (JL_OS != JL_OS_MACOS));

    for (size_t i = 0; i < 2; i++, family->inherited++)
        CHECK_OK(jitlens_register(family->agents[i], "young", some_code, 8));
    if (family->generations_left-- > 0)
        run_in_child(check_inheritance, family);
    CHECK(read_dump(dump_path(getpid())).count == family->inherited);
}

CASE(a_forked_child_gets_its_own_files_with_the_inherited_code)
{
    struct family family = {{open_agent(FILES, 0), open_agent(FILES, 0)}, 4000, 1};
    some_code[99999] = 0x5a;
    for (size_t i = 0; i < family.inherited; i++)
        CHECK_OK(REGISTER(family.agents[i % 2], .name = "inherited", .code = some_code,
                          .size = i == 1 ? 100000 : 1 + i % 97, .flags = JITLENS_FRAMELESS));
    run_in_child(check_inheritance, &family);
    CHECK(read_dump(dump_path(getpid())).count == family.inherited);
    CHECK(count_lines(read_file(map_path(getpid()), NULL)) == family.inherited);
    jitlens_close(family.agents[0]);
    jitlens_close(family.agents[1]);
}

static void check_empty_start(void *agent)
{
    CHECK(!read_file(dump_path(getpid()), NULL));
    unlink(map_path(getpid())); /* one that an earlier process may have left */
    CHECK_OK(jitlens_register(agent, "child", some_code, 8));
    CHECK(!strcmp(read_file(map_path(getpid()), NULL), map_line(some_code, 8, "child")));
    CHECK(read_dump(dump_path(getpid())).count == 1);
}

CASE(a_forked_child_can_start_empty)
{
    struct jitlens_agent *agent = open_agent(FILES, JITLENS_FORK_STARTS_EMPTY);
    CHECK_OK(jitlens_register(agent, "parent", some_code, 8));
    run_in_child(check_empty_start, agent);
    jitlens_close(agent);
}

static void register_and_leave(void *context)
{
    (void)context;
    CHECK_OK(jitlens_register(open_agent(FILES, 0), "last words", some_code, 8));
    _exit(0);
}

CASE(nothing_waits_in_a_buffer)
{
    pid_t child = run_in_child(register_and_leave, NULL);
    const char *map = read_file(map_path(child), NULL);
    unlink(map_path(child));
    CHECK(!strcmp(map, map_line(some_code, 8, "last words")));
    struct dump dump = read_dump(dump_path(child));
    CHECK(dump.count == 1 && !strcmp(dump.functions->name, "last words"));
}
