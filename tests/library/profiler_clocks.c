/* What the profiler's clocks see, and what they do to the host. */
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "profiling.h"
#include "toy.h"

struct session {
    struct jitlens_agent *agent;
    struct jitlens_profiler *profiler;
};

static struct session begin_session(const struct jitlens_profiler_options *options)
{
    need_prompt_signals();
    struct jitlens_agent *agent = open_agent(0, 0);
    name_thread("t");
    return (struct session){agent, start_profiler(agent, options)};
}
#define BEGIN(...) begin_session(PROFILER_OPTIONS(__VA_ARGS__))

static const char *end_session(struct session session)
{
    const char *folded = folded_of(session.profiler);
    jitlens_profiler_close(session.profiler);
    jitlens_close(session.agent);
    return folded;
}

/* Stacks that were really walked. The signal is held so that counting is not itself sampled. */
static uint64_t stacks_taken(struct session session)
{
    sigset_t signals, before;
    CHECK(sigemptyset(&signals) == 0 && sigaddset(&signals, SIGURG) == 0);
    CHECK(pthread_sigmask(SIG_BLOCK, &signals, &before) == 0);
    struct jitlens_profiler_counts counts = counts_of(session.profiler);
    CHECK(pthread_sigmask(SIG_SETMASK, &before, NULL) == 0);
    return counts.samples - counts.merged;
}

/* On a busy machine samples are merged or lost, so no fixed time is sure to give enough of them. */
#define UNTIL_SAMPLED(session, count) \
    for (uint64_t goal = stacks_taken(session) + (count); stacks_taken(session) < goal;)

/* musl has no kernel headers. qemu has neither seccomp nor perf events. */
static void forbid_perf_events(void)
{
    enum {
        LOAD = 0x20,
        JUMP_IF_EQUAL = 0x15,
        RETURN = 0x06,
        FAIL_WITH = 0x50000,
        ALLOW = 0x7fff0000,
        FILTER_MODE = 2
    };
    const struct step {
        uint16_t operation;
        uint8_t if_true, if_false;
        uint32_t operand;
    } steps[] = {{LOAD},
                 {JUMP_IF_EQUAL, 0, 1, SYS_perf_event_open},
                 {RETURN, .operand = FAIL_WITH | EPERM},
                 {RETURN, .operand = ALLOW}};
    const struct {
        unsigned short count;
        const struct step *steps;
    } filter = {JL_COUNT_OF(steps), steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0)
        prctl(PR_SET_SECCOMP, FILTER_MODE, &filter, 0L, 0L);
    CHECK(syscall(SYS_perf_event_open, NULL, 0, -1, -1, 0) < 0 &&
          (errno == EPERM || errno == ENOSYS));
}

static struct toy *split_toy;
static toy_entry *_Atomic guest_again;
static atomic_bool has_enough;
static _Atomic uint64_t time_of_workers;

FRAME uint64_t host_callback(uint64_t x)
{
    x = guest_again(x + spin(2000));
    keep_frame();
    return x;
}

FRAME void *host_worker(void *name)
{
    toy_entry *seventy = toy_find(split_toy, "seventy"), *thirty = toy_find(split_toy, "thirty");
    name_thread(name);
    while (!has_enough)
        thirty(seventy(1));
    time_of_workers += jl_os_read_clock(CLOCK_THREAD_CPUTIME_ID);
    return NULL;
}

CASE(the_example_jit_on_four_threads_has_whole_stacks_and_a_true_split)
{
    static char names[][8] = {"guest 1", "guest 2", "guest 3", "guest 4"};
    forbid_perf_events();
    struct session session = BEGIN(.rate = 1000);
    struct toy *toy = split_toy = toy_create(session.agent);
    CHECK(toy && toy_add_host_function(toy, "back", host_callback));
    CHECK(toy_load(toy, "split.toy",
                   "function tiny\n add 1\n end\n"
                   "function again\n repeat 300\n call tiny\n end\n end\n"
                   "function work\n repeat 3000\n call back\n call again\n end\n end\n"
                   "function seventy\n repeat 7\n call work\n end\n end\n"
                   "function thirty\n repeat 3\n call work\n end\n end\n"));
    CHECK(toy_optimise(toy, "work"));
    guest_again = toy_find(toy, "again");
    pthread_t threads[JL_COUNT_OF(names)];
    for (size_t i = 0; i < JL_COUNT_OF(threads); i++)
        threads[i] = start_thread(host_worker, names[i]);
    /* On a busy machine some samples share a stack, and those add nothing to the precision. */
    for (struct jitlens_profiler_counts counts = {0};
         counts.samples - counts.merged < 2000 + JL_MIN(counts.merged, 2000); nap(50))
        counts = counts_of(session.profiler);
    has_enough = true;
    for (size_t i = 0; i < JL_COUNT_OF(threads); i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    toy_destroy(toy);

    const char *folded = end_session(session);
    double unsampled = (double)count_matching(folded, "guest ?;?not sampled*");
    double all = (double)count_matching(folded, "guest ?;*") - unsampled;
    double whole = all - (double)count_matching(folded, "guest ?;?incomplete*");
    double seventy = (double)count_matching(folded, "guest ?;*;host_worker;seventy;work*") / all;
    double ended = (double)count_matching(folded, "?ended?;*");
    double expected = (double)time_of_workers / 1e6;
    dprintf(STDOUT_FILENO, "# %.0f samples in %.0f ms, %.2f%% whole, split %.1f%%\n", all, expected,
            100 * whole / all, 100 * seventy);
    CHECK(whole >= 0.99 * all && all + unsampled + ended > 0.98 * expected &&
          all + unsampled < 1.02 * expected);
    CHECK(seventy > 0.66 && seventy < 0.74); /* four standard deviations of 2,000 samples */
    CHECK_SHARE(folded, "guest ?;*;host_worker;[st]*ty;work*", "guest ?;*;*", 0.99);
    CHECK_SHARE(folded, "*ty;work;host_callback;spin", "*;spin", 1);
    CHECK_SHARE(folded, "*ty;work;host_callback;again;tiny", "*;host_callback;*tiny", 1);
    for (size_t i = 0; i < JL_COUNT_OF(names); i++)
        CHECK((double)count_matching(folded, formatted("%s;*", names[i])) > 0.1 * all);
}

FRAME void run_generated(struct generated_code code, void (*callee)(void), unsigned milliseconds)
{
    uint64_t end = jl_os_read_clock(CLOCK_THREAD_CPUTIME_ID) + milliseconds * UINT64_C(1000000);
    while (jl_os_read_clock(CLOCK_THREAD_CPUTIME_ID) < end)
        code.loop(callee == code.leaf ? 20000 : 1, callee);
}

static void register_generated(struct session session, struct generated_code code, const char *loop)
{
    CHECK_OK(jitlens_register(session.agent, loop, code.page, code.loop_size));
    CHECK_OK(jitlens_register(session.agent, "leaf", ADDRESS_OF(code.leaf), code.leaf_size));
}

CASE(code_with_no_unwind_data_has_the_right_caller_at_every_instruction)
{
    struct session session = BEGIN(.rate = 5000);
    struct generated_code code = generate_code();
    register_generated(session, code, "first");
    UNTIL_SAMPLED(session, 900) /* under qemu only a twentieth of them are in the leaf */
        run_generated(code, code.leaf, 40);
    register_generated(session, code, "second");
    UNTIL_SAMPLED(session, 900)
        run_generated(code, code.leaf, 40);
    CHECK_OK(jitlens_unregister(session.agent, code.page, 4096));
    UNTIL_SAMPLED(session, 150)
        run_generated(code, code.leaf, 40);

    const char *folded = end_session(session);
    CHECK_SHARE(folded, "t;*main;*;run_generated;[fs]*[td];leaf", "*;leaf", 1);
    CHECK(count_matching(folded, "*;first*") > 50 && count_matching(folded, "*;second*") > 50);
    CHECK_SHARE(folded, "t;?incomplete: no unwind rule?;?unknown 0x*", "*unknown*", 1);
    CHECK(count_matching(folded, "*incomplete*;[fsl][ie][rca][sof]*") == 0);
}

FRAME void secret_host_function(void)
{
    burn(1);
    keep_frame();
}

CASE(a_guest_only_profile_holds_nothing_of_the_host)
{
    struct session session = BEGIN(.flags = JITLENS_GUEST_ONLY, .rate = 4000);
    struct generated_code code = generate_code(), unregistered = generate_code();
    register_generated(session, code, "guest");
    UNTIL_SAMPLED(session, 100)
        run_generated(code, secret_host_function, 40);
    run_generated(unregistered, unregistered.leaf, 5);
    burn(10);

    const char *json = text_of(session.profiler, JITLENS_FORMAT_FIREFOX);
    CHECK(strstr(json, "\"guest\"") && !strstr(json, "secret") && !strstr(json, "0x"));
    CHECK(!strstr(json, "/") && !strstr(json, formatted("%zu", (size_t)code.page / 1000)));
    const char *folded = end_session(session);
    CHECK(count_matching(folded, "t;guest") > 20 && count_matching(folded, "*;*;*") == 0);
}

static atomic_uint interruptions;
static atomic_bool has_sleeper;
static int wake_up[2];

FRAME void *sleep_in_poll(void *unused)
{
    name_thread("sleeper");
    has_sleeper = true;
    while (poll(&(struct pollfd){wake_up[0], POLLIN}, 1, -1) < 0)
        interruptions++;
    return unused;
}

static const char *profile_beside_a_sleeper(enum jitlens_clock clock)
{
    need_prompt_signals();
    CHECK(pipe(wake_up) == 0);
    pthread_t sleeper = start_thread(sleep_in_poll, NULL);
    while (!has_sleeper)
        nap(1);
    nap(50);
    struct session session = BEGIN(.clock = clock);
    UNTIL_SAMPLED(session, clock == JITLENS_CLOCK_WALL ? 400 : 120)
        burn(50);
    const char *folded = end_session(session);
    CHECK(write(wake_up[1], "", 1) == 1 && pthread_join(sleeper, NULL) == 0);
    CHECK(count_matching(folded, "t*;main;*;burn*") > 50);
    return folded;
}

CASE(the_cpu_clock_leaves_a_sleeping_thread_alone)
{
    CHECK(count_matching(profile_beside_a_sleeper(JITLENS_CLOCK_CPU), "sleeper*") == 0);
    CHECK(interruptions == 0);
}

CASE(the_wall_clock_sees_a_sleeping_thread)
{
    const char *folded = profile_beside_a_sleeper(JITLENS_CLOCK_WALL);
    /* Each signal wakes it, and it may then wait long for a CPU between two calls. */
    CHECK_SHARE(folded, "sleeper*;sleep_in_poll*", "sleeper*", 0.9);
    CHECK_SHARE(folded, "sleeper*;sleep_in_poll;*poll*", "sleeper*", 0.5);
    CHECK(count_matching(folded, "sleeper ?waiting?;*") > 0);
}

static void mask_signal(int how, int number)
{
    sigset_t signals;
    CHECK(sigemptyset(&signals) == 0 && sigaddset(&signals, number) == 0);
    CHECK(pthread_sigmask(how, &signals, NULL) == 0);
}

static double own_cpu_milliseconds(void)
{
    return (double)jl_os_read_clock(CLOCK_THREAD_CPUTIME_ID) / 1e6;
}

/* Allows for the periods at the ends. */
static bool is_between(uint64_t count, double least, double most)
{
    bool is_within = (double)count >= least - 3 && (double)count <= most + 3;
    if (!is_within)
        dprintf(STDERR_FILENO, "%zu is not from %.1f to %.1f\n", (size_t)count, least, most);
    return is_within;
}

static void *burn_with_signal_blocked(void *time)
{
    name_thread("deaf");
    burn(150);
    *(double *)time = own_cpu_milliseconds();
    return NULL;
}

CASE(a_thread_that_blocks_the_signal_is_a_marked_row_with_its_true_share)
{
    const int signals[] = {SIGPROF, SIGRTMIN + 2};
    for (size_t i = 0; i < JL_COUNT_OF(signals); i++) {
        double start = own_cpu_milliseconds(), deaf_time;
        struct session session = BEGIN(.signal = signals[i], .rate = 1000);
        sigset_t all, usual;
        CHECK(sigfillset(&all) == 0 && pthread_sigmask(SIG_BLOCK, &all, &usual) == 0);
        pthread_t deaf = start_thread(burn_with_signal_blocked, &deaf_time);
        CHECK(pthread_sigmask(SIG_SETMASK, &usual, NULL) == 0);
        burn(150);
        CHECK(pthread_join(deaf, NULL) == 0);
        CHECK_OK(jitlens_profiler_stop(session.profiler));
        double own_time = own_cpu_milliseconds() - start;
        uint64_t lost = counts_of(session.profiler).lost;

        const char *folded = end_session(session);
        uint64_t marked = count_matching(folded, "deaf;?not sampled: *?");
        CHECK(count_matching(folded, "deaf;?not sampled: signal blocked?") > 0);
        CHECK(count_matching(folded, "deaf;*") == marked);
        CHECK(is_between(marked + count_matching(folded, "?ended?;*"), deaf_time, 1.1 * deaf_time));
        CHECK(is_between(count_matching(folded, "t;*"), 150, own_time));
        CHECK(lost == count_matching(folded, "*;?not sampled: *") && !strstr(folded, "lost"));
    }
}

CASE(a_pending_signal_does_not_outlive_the_profiler)
{
    struct session session = BEGIN(.signal = SIGPROF);
    mask_signal(SIG_BLOCK, SIGPROF);
    CHECK(raise(SIGPROF) == 0);
    end_session(session);
    mask_signal(SIG_UNBLOCK, SIGPROF); /* which would end the process */
}

FRAME void spin_unblocked(void)
{
    spin(150000);
    keep_frame();
}

CASE(short_stretches_with_the_signal_blocked_do_not_go_to_where_they_end)
{
    struct session session = BEGIN(.rate = 2000);
    for (struct jitlens_profiler_counts counts = {0}; counts.samples - counts.merged < 500;
         counts = counts_of(session.profiler)) {
        for (int i = 0; i < 100; i++) {
            mask_signal(SIG_BLOCK, SIGURG);
            spin(150000);
            mask_signal(SIG_UNBLOCK, SIGURG);
            spin_unblocked();
        }
    }
    const char *folded = end_session(session);
    uint64_t blocked = count_matching(folded, "t;?not sampled: signal blocked?");
    CHECK(count_matching(folded, "*;mask_signal*") < blocked / 3);
}

/* With no room to queue it, sending a real-time signal fails, as it does for a dispatch thread. */
CASE(time_in_which_the_signal_cannot_be_sent_is_a_marked_row)
{
    struct rlimit usual;
    CHECK(getrlimit(RLIMIT_SIGPENDING, &usual) == 0);
    CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, usual.rlim_max}) == 0);
    double before = own_cpu_milliseconds();
    struct session session = BEGIN(.signal = SIGRTMIN + 2, .rate = 1000);
    double start = own_cpu_milliseconds();
    while (counts_of(session.profiler).lost < 100)
        burn(10);
    uint64_t refused = counts_of(session.profiler).lost;
    CHECK(setrlimit(RLIMIT_SIGPENDING, &usual) == 0);
    while (counts_of(session.profiler).samples < 100)
        burn(10);
    double least = own_cpu_milliseconds() - start;
    CHECK_OK(jitlens_profiler_stop(session.profiler));
    double most = own_cpu_milliseconds() - before;

    const char *folded = end_session(session);
    CHECK(count_matching(folded, "t;?not sampled: signal refused?") > 0);
    CHECK(count_matching(folded, "t;?not sampled: *") >= refused);
    CHECK(is_between(count_matching(folded, "t;*"), least, most));
}

CASE(a_wait_with_the_signal_blocked_is_a_marked_row_too)
{
    struct session session = BEGIN(.clock = JITLENS_CLOCK_WALL);
    mask_signal(SIG_BLOCK, SIGURG);
    while (counts_of(session.profiler).lost < 300) /* qemu has a thread that blocks it too */
        nap(20);
    mask_signal(SIG_UNBLOCK, SIGURG);
    const char *folded = end_session(session);
    CHECK(count_matching(folded, "t*;?not sampled: signal blocked?") >= 100);
    CHECK(count_matching(folded, "t ?waiting?;?not sampled: signal blocked?") > 0);
}

static atomic_bool has_swallowed;

static void note_swallowed(int number)
{
    has_swallowed = number != 0;
}

CASE(a_thread_that_swallowed_the_signal_is_sampled_again)
{
    struct session session = BEGIN(.rate = 2000);
    struct sigaction ours;
    CHECK(sigaction(SIGURG, &(struct sigaction){.sa_handler = note_swallowed}, &ours) == 0);
    while (!has_swallowed)
        burn(1);
    CHECK(sigaction(SIGURG, &ours, NULL) == 0);
    /* Walks are counted, since one of them stands for all the time that went unanswered. */
    struct jitlens_profiler_counts counts = {0};
    for (; counts.samples - counts.merged < 60; counts = counts_of(session.profiler))
        burn(30);
    CHECK(count_matching(end_session(session), "t;*main;*;burn*") >= 48);
}

FRAME void hosts_handler(int number)
{
    (void)number;
    errno = EDOM;
    burn(60);
    CHECK(errno == EDOM);
}

FRAME void raise_signal(void)
{
    CHECK(raise(SIGUSR1) == 0);
    keep_frame();
}

CASE(stacks_go_through_the_hosts_handler_on_an_alternate_stack)
{
    static char stack[64 * 1024];
    struct sigaction action = {.sa_handler = hosts_handler, .sa_flags = SA_ONSTACK};
    stack_t before;
    CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, &before) == 0);
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
    struct session session = BEGIN(.rate = 4000);
    UNTIL_SAMPLED(session, 150)
        raise_signal();
    burn(30);
    const char *folded = end_session(session);
    CHECK(sigaltstack(&before, NULL) == 0);
    CHECK_SHARE(folded, "t;*main;*;raise_signal;*;?signal: handled?;hosts_handler;burn;spin",
                "*;hosts_handler;*spin", 1);
    CHECK(count_matching(folded, "*incomplete*;spin") == 0);
}

FRAME void recurse(unsigned depth, size_t frame_size)
{
    volatile char *frame = __builtin_alloca(frame_size);
    frame[0] = 1;
    if (depth)
        recurse(depth - 1, frame_size);
    else
        burn(30);
    frame[0]++;
}

CASE(deep_stacks_are_whole_or_marked)
{
    struct session session = BEGIN(.rate = 4000);
    UNTIL_SAMPLED(session, 50)
        recurse(40, 4096);
    UNTIL_SAMPLED(session, 50)
        recurse(1, 120 * 1024);
    CHECK(counts_of(session.profiler).complete > 50);
    UNTIL_SAMPLED(session, 50)
        recurse(2000, 16);
    const char *folded = end_session(session);
    CHECK(count_matching(folded, "t;?incomplete: too deep?;recurse;*") > 10);
    CHECK(count_matching(folded, "t;?incomplete: too deep?;*;spin") ==
          count_matching(folded, "*incomplete*;spin"));
}

CASE(wrong_unwind_data_gives_incomplete_stacks_and_no_fault)
{
    struct session session = BEGIN(.rate = 5000);
    struct generated_code code = generate_code();
    const uint32_t sizes[] = {1 << 30, 4096, 72};
    for (size_t i = 0; i < JL_COUNT_OF(sizes); i++) {
        struct jitlens_unwind_row row = {.frame_size = sizes[i]};
#ifdef __aarch64__
        row.saved[JITLENS_ARM_LR] = 8;
#endif
        CHECK_OK(REGISTER(session.agent, .name = i ? "liar" : "far", .code = code.page, .size = 128,
                          .rows = &row, .row_count = 1));
        UNTIL_SAMPLED(session, 100)
            run_generated(code, code.leaf, 30);
    }
    /* The smaller sizes stay within the stack, where an old return address may lie. */
    const char *folded = end_session(session);
    CHECK_SHARE(folded, "t;?incomplete*?;far", "*;far", 1);
    CHECK(count_matching(folded, "*;liar") >= 100);
}

static pthread_barrier_t all_started;

static void *burn_briefly(void *name)
{
    name_thread(name);
    pthread_barrier_wait(&all_started);
    burn(8);
    pthread_barrier_wait(&all_started);
    time_of_workers += jl_os_read_clock(CLOCK_THREAD_CPUTIME_ID);
    return NULL;
}

CASE(the_rows_of_many_short_threads_add_up_to_their_time)
{
    enum {
        COUNT = 64
    };
    static char names[COUNT][16];
    struct session session = BEGIN(.rate = 2000);
    pthread_t threads[COUNT];
    CHECK(pthread_barrier_init(&all_started, NULL, COUNT + 1) == 0);
    for (int i = 0; i < COUNT; i++) {
        snprintf(names[i], sizeof names[i], "w%d", i);
        threads[i] = start_thread(burn_briefly, names[i]);
    }
    pthread_barrier_wait(&all_started);
    pthread_barrier_wait(&all_started);
    for (int i = 0; i < COUNT; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    const char *folded = end_session(session);
    double expected = (double)time_of_workers / 5e5;
    CHECK(count_matching(folded, "w*;burn*") > 0);
    CHECK(is_between(count_matching(folded, "w*") + count_matching(folded, "?ended?;*"),
                     0.97 * expected, 1.1 * expected)); /* ending a thread takes time too */
}

FRAME int compare_as_text(const void *left, const void *right)
{
    char *texts[] = {malloc(32), malloc(32)};
    CHECK(texts[0] && texts[1]);
    snprintf(texts[0], 32, "%d", *(const int *)left);
    snprintf(texts[1], 32, "%d", *(const int *)right);
    int order = strcmp(texts[0], texts[1]);
    free(texts[0]);
    free(texts[1]);
    return order;
}

FRAME void sort_in_libc(void)
{
    int numbers[200];
    for (size_t i = 0; i < JL_COUNT_OF(numbers); i++)
        numbers[i] = (int)(i * 7919 % 1000);
    qsort(numbers, JL_COUNT_OF(numbers), sizeof *numbers, compare_as_text);
    keep_frame();
}

/* musl has no unwind tables and no frame pointers, and AArch64's PLT has no tables. */
CASE(stacks_go_through_libc_and_skip_no_caller)
{
    struct session session = BEGIN(.rate = 5000);
    struct generated_code code = generate_code();
    register_generated(session, code, "guest");
    UNTIL_SAMPLED(session, 1000)
        run_generated(code, sort_in_libc, 100);
    const char *folded = end_session(session);
    CHECK_SHARE(folded, "t;*main;*;run_generated;guest;sort_in_libc;*;compare_as_text*",
                "*;compare_as_text*", 0.97);
    CHECK(count_matching(folded, "*;guest;sort_in_libc;*;compare_as_text;*printf*") ==
          count_matching(folded, "t;[!?[]*printf*"));
}
