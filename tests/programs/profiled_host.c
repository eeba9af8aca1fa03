/*
 * A host for JITLENS_PROFILE.
 *   profiled_host threads          two busy threads and a sleeping one; prints the EINTRs
 *   profiled_host load LIBRARY...  loads, runs and unloads each in turn
 *   profiled_host exec COUNT       executes itself that many times
 *   profiled_host leave            ends its main thread before another, and closes nothing
 *   profiled_host by-hand FILE     weighted samples and a marker beside a clock, by the API
 */
#include <dlfcn.h>
#include <jitlens.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static atomic_int interruptions;

static double own_cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noinline)) static void count_up(void)
{
    for (volatile int i = 0; i < 5000000; i++)
        continue;
}

static void repeat(void (*function)(void), double seconds)
{
    for (double end = own_cpu_seconds() + seconds; own_cpu_seconds() < end;)
        function();
}

static void *work(void *name)
{
    pthread_setname_np(pthread_self(), name);
    repeat(count_up, 0.25);
    return NULL;
}

static void *wait_for_ever(void *unused)
{
    while (poll(NULL, 0, -1) < 0)
        interruptions++;
    return unused;
}

static void run_threads(void)
{
    static char names[][8] = {"first", "second"};
    pthread_t threads[3];
    pthread_create(&threads[2], NULL, wait_for_ever, NULL);
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, work, names[i]);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("%d\n", interruptions);
}

static void run_libraries(char **paths)
{
    for (; *paths; paths++) {
        void *library = dlopen(*paths, RTLD_NOW);
        repeat((void (*)(void))(uintptr_t)dlsym(library, "enter"), 0.15);
        dlclose(library);
    }
}

static int sample_by_hand(struct jitlens_agent *agent, const char *path)
{
    struct jitlens_profiler_options options = {sizeof options, .weight_name = "fuel"};
    struct jitlens_profiler *profiler;
    jitlens_profiler_start(agent, &options, &profiler);
    struct jitlens_marker marker = {sizeof marker, "host call", jitlens_profiler_time(profiler)};
    repeat(count_up, 0.1);
    jitlens_profiler_mark(profiler, &marker);
    const struct jitlens_frame frames[] = {{sizeof *frames, "<fib>", "maths", "fib.wat", .line = 7},
                                           {sizeof *frames, "start"}};
    for (int i = 0; i < 3; i++)
        jitlens_profiler_sample(profiler, &(struct jitlens_sample){sizeof(struct jitlens_sample),
                                                                   frames, 2, .weight = 1000});
    int status = jitlens_profiler_save(profiler, JITLENS_FORMAT_FIREFOX, path);
    jitlens_profiler_close(profiler);
    return status;
}

int main(int argc, char **argv)
{
    struct jitlens_agent *agent;
    if (argc < 2 || jitlens_open(NULL, &agent) != JITLENS_OK)
        return 2;
    int status = 0;
    if (strcmp(argv[1], "threads") == 0)
        run_threads();
    if (strcmp(argv[1], "load") == 0)
        run_libraries(argv + 2);
    if (strcmp(argv[1], "leave") == 0) {
        pthread_create(&(pthread_t){0}, NULL, work, argv[1]);
        pthread_exit(NULL);
    }
    if (strcmp(argv[1], "by-hand") == 0)
        status = sample_by_hand(agent, argv[2]);
    if (strcmp(argv[1], "exec") == 0 && strtol(argv[2], NULL, 10) > 0) {
        char left[24];
        snprintf(left, sizeof left, "%ld", strtol(argv[2], NULL, 10) - 1);
        count_up();
        execl(argv[0], argv[0], "exec", left, (char *)NULL);
        return 3;
    }
    jitlens_close(agent);
    fputs(jitlens_error(), stderr);
    return status;
}
