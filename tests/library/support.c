#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>

#include "base/arena.h"
#include "base/hash.h"
#include "formats/jitdump_reader.h"
#include "suite.h"

unsigned char some_code[1 << 20];
static struct jl_arena case_memory;

static void *allocate(size_t size)
{
    void *memory = jl_arena_alloc(&case_memory, size + 1);
    CHECK(memory);
    return memset(memory, 0, size + 1);
}

struct jitlens_agent *open_agent(uint32_t outputs, uint32_t flags)
{
    struct jitlens_agent *agent;
    CHECK_OK(jitlens_open(OPTIONS(.outputs = outputs, .flags = flags), &agent));
    return agent;
}

const char *formatted(const char *format, ...)
{
    enum {
        LONGEST = 512
    };
    char *text = allocate(LONGEST);
    va_list arguments;
    va_start(arguments, format);
    CHECK(vsnprintf(text, LONGEST, format, arguments) < LONGEST);
    va_end(arguments);
    return text;
}

const char *map_path(pid_t pid)
{
    return formatted("/tmp/perf-%d.map", pid);
}

const char *dump_path(pid_t pid)
{
    return formatted("jit-%d.dump", pid);
}

const char *map_line(const void *code, size_t size, const char *name)
{
    return formatted("%" PRIxPTR " %zx %s\n", (uintptr_t)code, size, name);
}

char *read_file(const char *path, size_t *size)
{
    struct stat status;
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0)
        return NULL;
    CHECK(fstat(descriptor, &status) == 0);
    char *bytes = allocate((size_t)status.st_size);
    CHECK(read(descriptor, bytes, (size_t)status.st_size) == status.st_size);
    close(descriptor);
    if (size)
        *size = (size_t)status.st_size;
    return bytes;
}

void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

size_t count_lines(const char *text)
{
    size_t count = 0;
    CHECK(text && (!*text || text[strlen(text) - 1] == '\n'));
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

static void read_dump_record(struct dump *dump, const struct jl_jitdump_prefix *prefix,
                             struct jl_cursor body)
{
    struct dumped_function *function = &dump->functions[dump->count];
    bool is_header_first;
    if (prefix->id == JL_JITDUMP_LINES) {
        CHECK(!function->lines.size && !function->frames.size);
        function->lines = body;
    } else if (prefix->id == JL_JITDUMP_UNWINDING) {
        CHECK(!function->frames.size);
        CHECK(jl_jitdump_take_unwinding(&body, &function->unwinding, &function->frames,
                                        &is_header_first) &&
              !is_header_first);
    } else {
        CHECK(prefix->id == JL_JITDUMP_LOAD);
        CHECK(jl_jitdump_take_load(&body, &function->load, &function->name));
        CHECK(jl_cursor_left(&body) == function->load.size);
        CHECK(function->load.pid == dump->header.pid && prefix->time >= dump->header.time);
        function->code = jl_cursor_here(&body);
        function->time = prefix->time;
        dump->count++;
    }
}

struct dump read_dump(const char *path)
{
    size_t size;
    const char *bytes = read_file(path, &size);
    CHECK(bytes);
    struct jl_cursor file = jl_cursor_over(bytes, size), body;
    struct dump dump = {.functions = allocate((size / 56 + 1) * sizeof *dump.functions)};
    CHECK(jl_jitdump_take_header(&file, &dump.header) == JL_JITDUMP_READ);
    for (struct jl_jitdump_prefix prefix; jl_cursor_left(&file);) {
        CHECK(jl_jitdump_take_record(&file, &prefix, &body) == JL_JITDUMP_READ);
        read_dump_record(&dump, &prefix, body);
    }
    CHECK(!dump.functions[dump.count].lines.size && !dump.functions[dump.count].frames.size);

    struct jl_map indexes = {0};
    for (size_t i = 0; i < dump.count; i++)
        CHECK(jl_map_put(&indexes, dump.functions[i].load.index, 1));
    CHECK(indexes.count == dump.count);
    jl_map_deinit(&indexes);
    return dump;
}

/* The linker's --wrap sends the library's allocations here. */
static atomic_uint allocations_until_failure;
static atomic_long allocations_live;

bool fail_allocation(unsigned nth)
{
    return atomic_exchange(&allocations_until_failure, nth) == 0;
}

long live_allocations(void)
{
    return allocations_live;
}

static bool may_allocate(void)
{
    return !atomic_load_explicit(&allocations_until_failure, memory_order_relaxed) ||
           --allocations_until_failure;
}

/* Relaxed, so that it does not hide races from ThreadSanitizer. */
static void *counted(void *memory, long change)
{
    if (memory)
        atomic_fetch_add_explicit(&allocations_live, change, memory_order_relaxed);
    return memory;
}

void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size), *__wrap_realloc(void *memory, size_t size);
void __real_free(void *memory), __wrap_free(void *memory);
char *__wrap_strdup(const char *text);

/* A static libc's calloc() and realloc() call the wrappers too, which must not count twice. */
static _Thread_local bool is_inside_libc;

void *__wrap_malloc(size_t size)
{
    if (is_inside_libc)
        return __real_malloc(size);
    return may_allocate() ? counted(__real_malloc(size), 1) : NULL;
}

void *__wrap_calloc(size_t count, size_t size)
{
    is_inside_libc = true;
    void *memory = may_allocate() ? counted(__real_calloc(count, size), 1) : NULL;
    is_inside_libc = false;
    return memory;
}

void *__wrap_realloc(void *memory, size_t size)
{
    long change = !memory;
    is_inside_libc = true;
    memory = may_allocate() ? counted(__real_realloc(memory, size), change) : NULL;
    is_inside_libc = false;
    return memory;
}

void __wrap_free(void *memory)
{
    __real_free(counted(memory, is_inside_libc ? 0 : -1));
}

char *__wrap_strdup(const char *text)
{
    char *copy = __wrap_malloc(strlen(text) + 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}
