/*
 * frame_shapes MODE MILLISECONDS STOPS: runs each function of frame_shapes.S for that long, and
 * until a tracer has stopped it so often, on a thread of the same name.
 * The modes are "native", where it was linked; "named" and "unnamed", as
 * generated code with or without a perf map; and "reused", each written over the one before.
 */
#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "burn.h"

enum {
    TURNS = 20,
    SPARE_STACK_SIZE = 4 << 20
};

struct shape {
    const char *name, *start, *end;
};

typedef void shape_function(long turns, void (*callback)(void), void *decoy, void *spare_stack);

extern const struct shape shapes[], shapes_end[];
extern const char code_start[], code_end[];

static const char *code = code_start;
static char *spare_stack, *reused_page;
static double duration;
static long fewest_stops;
static jmp_buf way_out;
static unsigned calls;

static FRAME void callback(void)
{
    if (++calls > 1000 * TURNS)
        longjmp(way_out, 1);
}

/* The decoy would make a stack that is whole but for this frame. */
static FRAME void middle(shape_function *function)
{
    calls = 0;
    function(TURNS, callback, __builtin_return_address(0), spare_stack + SPARE_STACK_SIZE / 2);
    KEEP_FRAME();
}

/* It has a frame pointer, which shapes that leave rbp alone must not take for their own. */
static FRAME void outer(shape_function *function)
{
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
    for (int i = 0; i < 1000; i++)
        middle(function);
}

/* A tracer that is kept waiting for a CPU takes no samples meanwhile. */
static bool is_done(void)
{
    struct rusage usage;
    double spent = milliseconds_on(CLOCK_THREAD_CPUTIME_ID);
    return spent >= duration && (spent >= 20 * duration || getrusage(RUSAGE_THREAD, &usage) != 0 ||
                                 usage.ru_nvcsw >= fewest_stops);
}

static void *run(void *argument)
{
    const struct shape *shape = argument;
    const char *start = code + (shape->start - code_start);
    if (reused_page)
        start = memcpy(reused_page, shape->start, (size_t)(shape->end - shape->start));
    shape_function *function;
    memcpy(&function, &start, sizeof function);
    pthread_setname_np(pthread_self(), shape->name);
    setjmp(way_out);
    while (!is_done())
        outer(function);
    return NULL;
}

static void *new_memory(size_t size, int protection)
{
    void *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    return memory;
}

static void write_map(void)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    for (const struct shape *shape = shapes; map && shape < shapes_end; shape++)
        fprintf(map, "%p %tx %s\n", (const void *)(code + (shape->start - code_start)),
                shape->end - shape->start, shape->name);
    if (!map || fclose(map) != 0)
        abort();
    puts(path);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    duration = atof(argv[2]);
    fewest_stops = atol(argv[3]);
    spare_stack = new_memory(SPARE_STACK_SIZE, PROT_READ | PROT_WRITE);
    size_t size = (size_t)(code_end - code_start);
    if (strcmp(argv[1], "reused") == 0)
        reused_page = new_memory(size, PROT_READ | PROT_WRITE | PROT_EXEC);
    else if (strcmp(argv[1], "native") != 0)
        code = memcpy(new_memory(size, PROT_READ | PROT_WRITE | PROT_EXEC), code_start, size);
    if (strcmp(argv[1], "named") == 0)
        write_map();
    for (const struct shape *shape = shapes; shape < shapes_end; shape++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, run, (void *)shape) || pthread_join(thread, NULL))
            return 1;
    }
    return 0;
}
