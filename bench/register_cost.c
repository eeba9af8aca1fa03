/*
 * register_cost LIBPYTHON: prints what each way of registering a function costs, in nanoseconds of
 * CPU time. The ways take turns in short rounds, and the median round counts. The files are cut
 * back after each round, since in a virtual machine memory that was never used costs far more.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <jitlens.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    FUNCTIONS = 1000,
    CODE_SIZE = 256,
    ROUNDS = 101
};

static unsigned char code[FUNCTIONS][CODE_SIZE];
static char names[FUNCTIONS][48], map_path[64], dump_path[64];
static struct jitlens_function plain[FUNCTIONS], detailed[FUNCTIONS];
static struct jitlens_agent *no_agent, *map_agent, *dump_agent;
static int (*write_python_entry)(const void *code, unsigned size, const char *name);

/* What the library wrote for one function, to be written again with nothing else done. */
struct sample {
    int descriptor;
    char bytes[4096];
    size_t size;
    off_t offset;
};
static struct sample map_sample, dump_sample;

static void must(bool has_worked, const char *what)
{
    if (!has_worked) {
        fprintf(stderr, "register_cost: %s failed %s\n", what, jitlens_error());
        exit(1);
    }
}

static void write_bare(const struct sample *sample)
{
    for (size_t i = 0; i < FUNCTIONS; i++)
        must(write(sample->descriptor, sample->bytes, sample->size) > 0, "write");
}

static void register_names(struct jitlens_agent *agent)
{
    for (size_t i = 0; i < FUNCTIONS; i++)
        must(!jitlens_register(agent, names[i], code[i], CODE_SIZE), "register");
}

static const char *const ways[] = {"none",      "map_write",  "map", "python",
                                   "map_batch", "dump_write", "dump"};

static void run_way(size_t way)
{
    if (way == 0 || way == 2)
        register_names(way ? map_agent : no_agent);
    if (way == 1 || way == 5)
        write_bare(way == 1 ? &map_sample : &dump_sample);
    for (size_t i = 0; way == 3 && i < FUNCTIONS; i++)
        must(!write_python_entry(code[i], CODE_SIZE, names[i]), "CPython");
    if (way == 4)
        must(!jitlens_register_functions(map_agent, plain, FUNCTIONS), "batch");
    for (size_t i = 0; way == 6 && i < FUNCTIONS; i++)
        must(!jitlens_register_functions(dump_agent, &detailed[i], 1), "register");
}

static void describe_functions(void)
{
    static struct jitlens_line lines[8];
    static const struct jitlens_unwind_row rows[] = {{1, 0, 16, {[JITLENS_X86_RBP] = 16}},
                                                     {5, 0, 96, {[JITLENS_X86_RBP] = 16}},
                                                     {254, 0, 16, {[JITLENS_X86_RBP] = 16}},
                                                     {255, 0, 8}};
    for (uint32_t i = 0; i < 8; i++)
        lines[i] = (struct jitlens_line){32 * i, 100 + i};
    for (size_t i = 0; i < FUNCTIONS; i++) {
        snprintf(names[i], sizeof names[i], "app::Renderer::draw_layer_%04zu", i);
        plain[i] = (struct jitlens_function){sizeof *plain, names[i], code[i], CODE_SIZE};
        detailed[i] = (struct jitlens_function){sizeof *plain,
                                                names[i],
                                                code[i],
                                                CODE_SIZE,
                                                .file = "/srv/app/renderer.src",
                                                .lines = lines,
                                                .line_count = 8,
                                                .rows = rows,
                                                .row_count = 4};
    }
}

static struct jitlens_agent *open_agent(uint32_t outputs)
{
    struct jitlens_options options = {sizeof options, outputs, JITLENS_IGNORE_ENVIRONMENT, "."};
    struct jitlens_agent *agent;
    must(!jitlens_open(&options, &agent), "open");
    return agent;
}

static void take_sample(struct sample *sample, struct jitlens_agent *agent, const char *path)
{
    sample->descriptor = open(path, O_RDWR | O_APPEND);
    sample->offset = lseek(sample->descriptor, 0, SEEK_END);
    must(!jitlens_register_functions(agent, detailed, 1), "register");
    ssize_t size = pread(sample->descriptor, sample->bytes, sizeof sample->bytes, sample->offset);
    must(size > 0, "reading back");
    sample->size = (size_t)size;
}

static double cpu_nanoseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int compare_costs(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static void start_python(const char *path)
{
    void *python = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    must(python, "loading CPython");
    ((void (*)(void))(uintptr_t)dlsym(python, "Py_Initialize"))();
    write_python_entry = (int (*)(const void *, unsigned, const char *))(uintptr_t)dlsym(
        python, "PyUnstable_WritePerfMapEntry");
    must(write_python_entry, "finding CPython's writer");
}

int main(int argc, char **argv)
{
    static double costs[sizeof ways / sizeof *ways][ROUNDS];
    must(argc == 2, "usage");
    start_python(argv[1]);
    describe_functions();
    no_agent = open_agent(0);
    map_agent = open_agent(JITLENS_PERFMAP);
    dump_agent = open_agent(JITLENS_JITDUMP);
    snprintf(map_path, sizeof map_path, "/tmp/perf-%d.map", getpid());
    snprintf(dump_path, sizeof dump_path, "jit-%d.dump", getpid());
    take_sample(&map_sample, map_agent, map_path);
    take_sample(&dump_sample, dump_agent, dump_path);

    for (size_t round = 0; round < ROUNDS; round++) {
        for (size_t way = 0; way < sizeof ways / sizeof *ways; way++) {
            double start = cpu_nanoseconds();
            run_way(way);
            costs[way][round] = (cpu_nanoseconds() - start) / FUNCTIONS;
        }
        must(!ftruncate(map_sample.descriptor, map_sample.offset) &&
                 !ftruncate(dump_sample.descriptor, dump_sample.offset),
             "ftruncate");
    }
    for (size_t way = 0; way < sizeof ways / sizeof *ways; way++) {
        qsort(costs[way], ROUNDS, sizeof(double), compare_costs);
        printf("%s %.1f\n", ways[way], costs[way][ROUNDS / 2]);
    }
    printf("map_bytes %zu\ndump_bytes %zu\n", map_sample.size, dump_sample.size);
    unlink(map_path);
    unlink(dump_path);
    return 0;
}
