/*
 * The library's own tests. They need only libc, so that they run wherever the library does. Each
 * case has a process, and so a map, of its own, and runs in an empty folder that takes its dump.
 */
#ifndef JL_TESTS_LIBRARY_SUITE_H
#define JL_TESTS_LIBRARY_SUITE_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/cursor.h"
#include "formats/jitdump.h"
#include "jitlens.h"

void add_case(const char *name, void (*run)(void));
#define CASE(name)                                            \
    static void name(void);                                   \
    __attribute__((constructor)) static void add_##name(void) \
    {                                                         \
        add_case(#name, name);                                \
    }                                                         \
    static void name(void)

_Noreturn void fail_case(const char *file, int line, const char *condition);
_Noreturn void skip_case(const char *reason);
#define CHECK(condition) ((condition) ? (void)0 : fail_case(__FILE__, __LINE__, #condition))
#define CHECK_OK(call) CHECK((call) == JITLENS_OK)
#define CHECK_FAILS(call, status, words) CHECK((call) == (status) && strstr(jitlens_error(), words))

#define FUNCTION(...) \
    ((struct jitlens_function){.struct_size = sizeof(struct jitlens_function), __VA_ARGS__})
#define OPTIONS(...) \
    (&(struct jitlens_options){.struct_size = sizeof(struct jitlens_options), __VA_ARGS__})

enum {
    FILES = JITLENS_PERFMAP | JITLENS_JITDUMP
};

/* Readable bytes that stand in for code. */
extern unsigned char some_code[1 << 20];

struct jitlens_agent *open_agent(uint32_t outputs, uint32_t flags);
#define REGISTER(agent, ...) jitlens_register_functions(agent, &FUNCTION(__VA_ARGS__), 1)

/* Runs body in a forked child, checks that it passed, and returns its pid. */
pid_t run_in_child(void (*body)(void *context), void *context);

/* What these return lasts until the case ends. A missing file gives NULL. */
const char *formatted(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *map_path(pid_t pid);
const char *dump_path(pid_t pid);
char *read_file(const char *path, size_t *size);
const char *map_line(const void *code, size_t size, const char *name);

void write_file(const char *path, const char *text);
size_t count_lines(const char *text);

struct dumped_function {
    const char *name;
    uint64_t time;
    struct jl_jitdump_load load;
    const unsigned char *code;
    struct jl_cursor lines; /* the record's body; empty if there is none */
    struct jl_jitdump_unwinding unwinding;
    struct jl_cursor frames;
};

struct dump {
    struct jl_jitdump_header header;
    struct dumped_function *functions;
    size_t count;
};

/* Checks that the records are whole and grouped, and that no code index comes twice. */
struct dump read_dump(const char *path);

/* Makes the nth allocation from now fail; 0 for none. Returns whether the last one was reached. */
bool fail_allocation(unsigned nth);
long live_allocations(void);

#endif
