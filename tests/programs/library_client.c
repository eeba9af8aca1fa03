/* library_client SCENARIO [FILE]: uses libjitlens in one way, for a profiler or debugger to watch.
 */
#include <fcntl.h>
#include <jitlens.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION(...) \
    ((struct jitlens_function){.struct_size = sizeof(struct jitlens_function), __VA_ARGS__})

static struct jitlens_agent *agent;
static unsigned char *memory;

/* push rbp; mov rbp, rsp; again: dec rdi; jnz again; pop rbp; ret */
static const unsigned char countdown[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
                                          0xcf, 0x75, 0xfb, 0x5d, 0xc3};

static void must(enum jitlens_status status)
{
    if (status != JITLENS_OK) {
        fprintf(stderr, "%s: %s\n", jitlens_status_text(status), jitlens_error());
        exit(1);
    }
}

__attribute__((noinline)) static void spin_in(const void *code)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 8; clock() < end;)
        ((void (*)(long))(uintptr_t)code)(1000000);
}

static void add_countdown(const char *name, size_t offset, size_t room)
{
    memcpy(memory + offset, countdown, sizeof countdown);
    must(jitlens_register_functions(agent,
                                    &FUNCTION(.name = name, .code = memory + offset,
                                              .size = sizeof countdown, .room = room,
                                              .flags = JITLENS_KEEPS_FRAME_POINTER),
                                    1));
}

/* The function that is registered later lies just below the one that runs. */
static void run_packed(void)
{
    add_countdown("upper", 16, 1024);
    add_countdown("lower", 0, 16 - sizeof countdown);
    spin_in(memory + 16);
}

static void run_moved(void)
{
    add_countdown("mover", 0, 512);
    memcpy(memory + 1024, countdown, sizeof countdown);
    must(jitlens_move(agent, memory, memory + 1024));
    add_countdown("successor", 0, 512);
    spin_in(memory + 1024);
    spin_in(memory);
}

static void run_forked(void)
{
    add_countdown("inherited", 0, 512);
    if (fork() == 0) {
        add_countdown("fresh", 1024, 512);
        spin_in(memory);
        spin_in(memory + 1024);
        _exit(0);
    }
    wait(NULL);
}

/* The layout that tests/extended/test_library_peers.py expects VTune to be told of. */
static void run_tables(void)
{
    const struct jitlens_line lines[] = {{0, 10},
                                         {4, 11},
                                         {8, 20, 0, "b.src"},
                                         {12, 30, 0, "c.src"},
                                         {16, 21, 0, "b.src"},
                                         {20, 12},
                                         {24, 40, 0, "d.src"}};
    const struct jitlens_inline inlines[] = {{8, 12, "outer", NULL, 11},
                                             {12, 4, "inner", "b.src", 20}};
    must(jitlens_register_functions(agent,
                                    &FUNCTION(.name = "whole", .code = memory, .size = 32,
                                              .tier = JITLENS_TIER_OPTIMISED, .module = "unit",
                                              .file = "a.src", .lines = lines, .line_count = 7,
                                              .inlines = inlines, .inline_count = 2),
                                    1));
    must(jitlens_register(agent, "plain", memory + 64, 8));
    must(jitlens_move(agent, memory + 64, memory + 128));
    must(jitlens_unregister(agent, memory, 32));
}

static void run_until_refused(void)
{
    for (size_t i = 0;; i++)
        must(jitlens_register(agent, "a function with a name of some length", memory + i % 999, 1));
}

static const char *find_entry(void *context, const char *symbol, size_t offset)
{
    if (strcmp(symbol, "guest_entry") == 0)
        *(size_t *)context = offset;
    return symbol;
}

__attribute__((noinline)) static long host_callback(long x)
{
    __asm__ volatile("" ::: "memory");
    return x;
}

/* The file's .text is at text_offset. It is copied, so that it runs outside the image. */
static void run_elf(const char *path, size_t text_offset)
{
    static unsigned char image[1 << 20];
    size_t entry = 0;
    ssize_t size = read(open(path, O_RDONLY), image, sizeof image);
    memcpy(memory, image + text_offset, 2048);
    struct jitlens_elf elf = {sizeof elf, image, (size_t)size, memory, "guest", find_entry, &entry};
    must(jitlens_register_elf(agent, &elf));
    printf("%ld\n", ((long (*)(long (*)(long)))(uintptr_t)(memory + entry))(host_callback));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"packed", run_packed},
                     {"moved", run_moved},
                     {"forked", run_forked},
                     {"tables", run_tables},
                     {"fill", run_until_refused}};
    memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
    struct jitlens_options options = {.struct_size = sizeof options, .flags = JITLENS_MOVABLE};
    must(jitlens_open(&options, &agent));
    if (argc == 4 && strcmp(argv[1], "elf") == 0)
        run_elf(argv[2], strtoul(argv[3], NULL, 0));
    for (size_t i = 0; argc == 2 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0)
            scenarios[i].run();
    }
    jitlens_close(agent);
    return 0;
}
