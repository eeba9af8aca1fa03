/*
 * plain_jit SCENARIO [OPTION...]: a JIT with map and dump writers of its own, as most have.
 * Options: map, dump, buffered (a dump that is flushed at exit), late (a map written at exit),
 * memfd, zero, file, data (where the code lies), ticks (TSC times), bare (no frame pointer),
 * nobody (it gives up root first), padded (each function fills its slot).
 * The dump goes in the working directory. It prints its pid.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

enum {
    AREA_SIZE = 1 << 16,
    SLOT_SIZE = 256
};

/* Each counts its argument down to zero. */
static const unsigned char framed_code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
                                            0xcf, 0x75, 0xfb, 0x5d, 0xc3};
/* This one moves its stack pointer by an amount that only its unwind data tells. */
static const unsigned char bare_code[] = {0x48, 0x29, 0xf4, 0x48, 0xff, 0xcf,
                                          0x75, 0xfb, 0x48, 0x01, 0xf4, 0xc3};
enum {
    BARE_FRAME_SIZE = 48
};

static char **options;
static unsigned char *writable, *runnable;
static FILE *map, *dump;

static bool has(const char *option)
{
    for (char **word = options; *word; word++) {
        if (strcmp(*word, option) == 0)
            return true;
    }
    return false;
}

static void need(bool holds, const char *what)
{
    if (!holds) {
        perror(what);
        exit(90);
    }
}

static void map_area(void)
{
    static unsigned char data[AREA_SIZE] __attribute__((aligned(4096))) = {1};
    const int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    if (has("memfd") || has("file")) {
        int fd = has("memfd") ? memfd_create("doublemapper", 0)
                              : open("code.cache", O_RDWR | O_CREAT, 0600);
        need(fd >= 0 && ftruncate(fd, AREA_SIZE) == 0, "code file");
        writable = mmap(NULL, AREA_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        runnable = mmap(NULL, AREA_SIZE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
    } else if (has("data")) {
        need(mprotect(data, AREA_SIZE, all) == 0, "mprotect");
        writable = runnable = data;
    } else {
        writable = runnable = mmap(NULL, AREA_SIZE, all,
                                   MAP_ANONYMOUS | (has("zero") ? MAP_SHARED : MAP_PRIVATE), -1, 0);
    }
    need(writable != MAP_FAILED && runnable != MAP_FAILED, "mmap");
}

static uint64_t stamp(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return has("ticks") ? __builtin_ia32_rdtsc() : time.tv_sec * 1000000000ull + time.tv_nsec;
}

static void put32(uint32_t value)
{
    fwrite(&value, sizeof value, 1, dump);
}

static void put64(uint64_t value)
{
    fwrite(&value, sizeof value, 1, dump);
}

static void begin_record(uint32_t id, size_t body_size)
{
    put32(id), put32(16 + body_size), put64(stamp());
}

static void open_files(void)
{
    static char buffer[1 << 20];
    char path[64];
    if (has("map") || has("late")) {
        snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
        need((map = fopen(path, "a")), path);
        setvbuf(map, NULL, has("late") ? _IOFBF : _IOLBF, 1 << 16);
    }
    if (has("dump") || has("buffered")) {
        snprintf(path, sizeof path, "jit-%d.dump", getpid());
        need((dump = fopen(path, "w+")), path);
        setvbuf(dump, buffer, _IOFBF, sizeof buffer);
        need(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED,
             "marker");
        put32(0x4a695444), put32(1), put32(40), put32(62), put32(0), put32(getpid());
        put64(stamp()), put64(has("ticks"));
    }
}

static void dump_unwinding(void)
{
    static const unsigned char frames[] = {20,
                                           0,
                                           0,
                                           0,
                                           0,
                                           0,
                                           0,
                                           0,
                                           1,
                                           'z',
                                           'R',
                                           0,
                                           1,
                                           0x78,
                                           16,
                                           1,
                                           0x1b,
                                           0x0c,
                                           7,
                                           8,
                                           0x90,
                                           1,
                                           0,
                                           0,
                                           20,
                                           0,
                                           0,
                                           0,
                                           28,
                                           0,
                                           0,
                                           0,
                                           0xd0,
                                           0xff,
                                           0xff,
                                           0xff,
                                           sizeof bare_code,
                                           0,
                                           0,
                                           0,
                                           0,
                                           0x43,
                                           0x0e,
                                           8 + BARE_FRAME_SIZE,
                                           0x48,
                                           0x0e,
                                           8,
                                           0};
    begin_record(4, 24 + sizeof frames);
    put64(sizeof frames), put64(0), put64(0);
    fwrite(frames, sizeof frames, 1, dump);
}

typedef void generated(long count, long frame_size);

static uintptr_t install(const char *name, int slot, const unsigned char *code, size_t size)
{
    static uint64_t index;
    uintptr_t address = (uintptr_t)runnable + slot * SLOT_SIZE;
    memcpy(writable + slot * SLOT_SIZE, code, size);
    if (has("padded"))
        size = SLOT_SIZE;
    if (map)
        fprintf(map, "%lx %zx %s\n", address, size, name);
    if (dump && has("bare"))
        dump_unwinding();
    if (dump) {
        begin_record(0, 40 + strlen(name) + 1 + size);
        put32(getpid()), put32(gettid()), put64(address), put64(address), put64(size),
            put64(index++);
        fwrite(name, strlen(name) + 1, 1, dump);
        fwrite(writable + slot * SLOT_SIZE, size, 1, dump);
        if (!has("buffered"))
            fflush(dump);
    }
    return address;
}

static generated *generate(const char *name, int slot)
{
    return (generated *)(has("bare") ? install(name, slot, bare_code, sizeof bare_code)
                                     : install(name, slot, framed_code, sizeof framed_code));
}

static FRAME void run(generated *function, double milliseconds)
{
    double end = milliseconds_on(CLOCK_THREAD_CPUTIME_ID) + milliseconds;
    while (milliseconds_on(CLOCK_THREAD_CPUTIME_ID) < end)
        function(300000, BARE_FRAME_SIZE);
}

/* These spell a function's number in the stack, lowest bit outermost, so a test knows what ran. */
static void spell(generated *function, int number, int bits);

static FRAME void zero(generated *function, int number, int bits)
{
    spell(function, number, bits);
    KEEP_FRAME();
}

static FRAME void one(generated *function, int number, int bits)
{
    spell(function, number, bits);
    KEEP_FRAME();
}

static void spell(generated *function, int number, int bits)
{
    if (bits == 0)
        run(function, 3);
    else
        (number & 1 ? one : zero)(function, number >> 1, bits - 1);
}

static void reuse_addresses(void)
{
    for (int number = 0; number < 400; number++) {
        char name[32];
        snprintf(name, sizeof name, "function_%d", number);
        spell(generate(name, number % 7), number, 9);
    }
}

static void wipe_after_use(void)
{
    for (int slot = 0; slot < 100; slot++) {
        run(generate("brief", slot), 2);
        memset(writable + slot * SLOT_SIZE, 0xcc, SLOT_SIZE);
    }
    burn(150); /* so that it is still there to be read */
}

typedef void calling_back(void (*callback)(double), double milliseconds);

static FRAME void enter(uintptr_t code, void (*callback)(double))
{
    ((calling_back *)code)(callback, 300);
    KEEP_FRAME();
}

/* Its caller is found through rbp, so the frames below it must give that back. */
static FRAME void keeps_record(uintptr_t code, void (*callback)(double))
{
    __asm__ volatile("" : : "r"(__builtin_frame_address(0)));
    enter(code, callback);
    KEEP_FRAME();
}

static FRAME void after_reshaping(double milliseconds)
{
    burn(milliseconds);
    KEEP_FRAME();
}

/* The two have their call and their return address in the same places, but only one uses rbp. */
static void reshape_frame(void)
{
    static const unsigned char leaves_rbp[] = {0x48, 0x83, 0xec, 0x08, 0xff, 0xd7,
                                               0x48, 0x83, 0xc4, 0x08, 0xc3};
    static const unsigned char uses_rbp[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    keeps_record(install("leaves_rbp", 0, leaves_rbp, sizeof leaves_rbp), burn);
    keeps_record(install("uses_rbp", 0, uses_rbp, sizeof uses_rbp), after_reshaping);
    burn(150); /* so that it is still there to be read */
}

static FRAME void after_overwriting(generated *function)
{
    run(function, 400);
    KEEP_FRAME();
}

static FRAME void in_child(generated *inherited)
{
    run(inherited, 150);
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    need(argc > 1, "usage");
    const char *scenario = argv[1];
    options = argv + 2;
    printf("%d\n", getpid());
    fflush(stdout);
    if (has("nobody")) {
        burn(60);
        need(setuid(65534) == 0, "setuid");
    }
    map_area();
    open_files();
    if (strcmp(scenario, "reuse") == 0) {
        reuse_addresses();
        return 0;
    }
    if (strcmp(scenario, "wipe") == 0) {
        wipe_after_use();
        return 0;
    }
    if (strcmp(scenario, "reshape") == 0) {
        reshape_frame();
        return 0;
    }
    generated *first = generate("first", 0);
    if (strcmp(scenario, "fork") == 0) {
        if (fork() == 0) {
            in_child(first);
            _exit(0);
        }
        generate("parents_next", 0);
        return wait(NULL) < 0;
    }
    if (strcmp(scenario, "protect") == 0)
        need(mprotect(runnable, AREA_SIZE, PROT_READ) == 0 &&
                 mprotect(runnable, AREA_SIZE, PROT_READ | PROT_EXEC) == 0,
             "mprotect");
    /* A long life takes its first samples past the recorder's first save. */
    run(first, strcmp(scenario, "long") == 0        ? 900
               : strcmp(scenario, "overwrite") == 0 ? 400
                                                    : 100);
    if (strcmp(scenario, "overwrite") == 0)
        after_overwriting(generate("second", 0));
    if (strcmp(scenario, "kill") == 0)
        raise(SIGKILL);
    if (strcmp(scenario, "crash") == 0)
        raise(SIGSEGV);
    return 0;
}
