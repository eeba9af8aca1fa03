/*
 * 10 kHz against threads that do all that could upset a signal handler. STRESS_SECONDS and
 * STRESS_SEED give a longer or another run.
 */
#include <dlfcn.h>
#include <sched.h>
#include <sys/wait.h>

#include "base/hash.h"
#include "profiling.h"

static struct jitlens_agent *stressed_agent;
static atomic_bool must_end;

static void allocate_and_free(uint64_t dice)
{
    void *blocks[16];
    for (size_t i = 0; i < JL_COUNT_OF(blocks); i++) {
        size_t size = 1 + jl_hash_pair(dice, i) % (i ? 2000 : 300000);
        CHECK((blocks[i] = malloc(size)) != NULL);
        memset(blocks[i], 1, size);
        keep_frame();
    }
    for (size_t i = 0; i < JL_COUNT_OF(blocks); i++)
        free(blocks[i]);
}

/* A static program can load nothing. */
static void load_and_unload(uint64_t dice)
{
    void *library = dlopen(dice % 2 ? "libresolv.so.2" : "libm.so.6", RTLD_NOW);
#ifdef __GLIBC__
    CHECK(library);
#endif
    if (!library)
        return;
    double (*function)(double) =
        dice % 2 ? NULL : (double (*)(double))(uintptr_t)dlsym(library, "cbrt");
    for (int i = 0; function && i < 5000; i++)
        function(i);
    CHECK(dlclose(library) == 0);
}

static void fork_and_wait(uint64_t dice)
{
    pid_t child = fork();
    if (child == 0) {
        spin(dice % 10000);
        _exit(0);
    }
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
    nap(2);
}

static void register_run_and_free(uint64_t dice)
{
    struct generated_code first = generate_code(), second = generate_code();
    CHECK_OK(REGISTER(stressed_agent, .name = "loop", .code = first.page, .size = first.loop_size,
                      .flags = dice % 2 ? JITLENS_KEEPS_FRAME_POINTER : 0));
    CHECK_OK(jitlens_register(stressed_agent, "leaf", ADDRESS_OF(first.leaf), first.leaf_size));
    first.loop(1 + dice % 20000, first.leaf);
    CHECK_OK(jitlens_move(stressed_agent, first.page, second.page));
    second.loop(1 + dice % 20000, first.leaf);
    CHECK_OK(jitlens_unregister(stressed_agent, first.page, 4096));
    CHECK_OK(jitlens_unregister(stressed_agent, second.page, 4096));
    free_code(first);
    free_code(second);
}

/* It has no locals, whose red zones AddressSanitizer would leave behind. */
static void *spin_until_cancelled(void *unused)
{
    spin(100000);
#ifdef __SANITIZE_THREAD__
    /* Cancelled in a blocking call, ThreadSanitizer runs handlers inside its own locks, and hangs.
     */
    while (sched_yield() == 0)
        pthread_testcancel();
#endif
    while (pause() < 0)
        continue;
    return unused;
}

static void make_and_cancel_thread(uint64_t dice)
{
    pthread_t thread = start_thread(spin_until_cancelled, NULL);
    spin(dice % 200000);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
}

static void (*const torments[])(uint64_t dice) = {allocate_and_free,     load_and_unload,
                                                  fork_and_wait,         register_run_and_free,
                                                  register_run_and_free, make_and_cancel_thread};
static uint64_t stress_seed;

static void *torment(void *number)
{
    size_t kind = (uintptr_t)number;
    for (uint64_t round = 0; !must_end; round++)
        torments[kind](jl_hash_pair(stress_seed + kind, round));
    return NULL;
}

static uint64_t number_from_environment(const char *name, uint64_t usual)
{
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : usual;
}

static int discard_bytes(void *context, const void *bytes, size_t size)
{
    (void)context, (void)bytes, (void)size;
    return 0;
}

CASE(profiler_at_10_khz_survives_allocation_loading_forks_and_registration)
{
#ifdef JL_TESTS_LIBRARY_SYSTEMS_PRETEND_H
    need_prompt_signals();
#endif
    uint64_t seconds = number_from_environment("STRESS_SECONDS", 1), samples = 0, lost = 0;
    uint64_t end = jl_os_read_clock(CLOCK_MONOTONIC) + seconds * 1000000000;
    alarm((unsigned)seconds + 120);
    stress_seed = number_from_environment("STRESS_SEED", 1);
    stressed_agent = open_agent(0, JITLENS_REMEMBER);
    pthread_t threads[JL_COUNT_OF(torments)];
    for (size_t i = 0; i < JL_COUNT_OF(threads); i++)
        threads[i] = start_thread(torment, (void *)i);

    for (uint64_t round = 0; round < 2 || jl_os_read_clock(CLOCK_MONOTONIC) < end; round++) {
        struct jitlens_profiler *profiler =
            START(stressed_agent, .clock = round % 2, .rate = 10000);
        for (uint64_t left = 10 + jl_hash_pair(stress_seed, round) % 50; left > 0; left--) {
            CHECK_OK(jitlens_profiler_sample(profiler, NULL));
            CHECK_OK(jitlens_profiler_mark(profiler, SIZED(jitlens_marker, "nap")));
            nap(5);
        }
        CHECK_OK(jitlens_profiler_write(profiler, round / 2 % 2, discard_bytes, NULL));
        samples += counts_of(profiler).samples;
        lost += counts_of(profiler).lost;
        jitlens_profiler_close(profiler);
    }
    must_end = true;
    for (size_t i = 0; i < JL_COUNT_OF(threads); i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    jitlens_close(stressed_agent);
    dprintf(STDOUT_FILENO, "# %zu samples, %zu lost\n", (size_t)samples, (size_t)lost);
    CHECK(samples > 500);
}
