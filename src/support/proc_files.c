#include "support/proc_files.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "support/clock.h"
#include "support/must.h"

enum {
    MAX_PROC_BYTES = 1 << 20, /* a status file can list 65536 groups */
    MAX_STAT_BYTES = 1024
};

/* Fields of a stat file, as proc(5) numbers them. */
enum {
    PARENT = 4,
    MINOR_FAULTS = 10,
    MAJOR_FAULTS = 12,
    USER_TIME = 14,
    SYSTEM_TIME,
    CHILDREN_USER_TIME,
    CHILDREN_SYSTEM_TIME,
    START_TIME = 22
};

bool jl_reread_text(int descriptor, char *text, size_t capacity)
{
    ssize_t length = pread(descriptor, text, capacity - 1, 0);
    if (length <= 0)
        return false;
    text[length - (text[length - 1] == '\n')] = '\0';
    return true;
}

static bool read_and_close(int descriptor, char *text, size_t capacity)
{
    if (descriptor < 0)
        return false;
    bool was_read = jl_reread_text(descriptor, text, capacity);
    close(descriptor);
    return was_read;
}

bool jl_read_text(const char *path, char *text, size_t capacity)
{
    return read_and_close(open(path, O_RDONLY | O_CLOEXEC), text, capacity);
}

long jl_read_number(const char *path, long otherwise)
{
    char text[32];
    return jl_read_text(path, text, sizeof text) ? strtol(text, NULL, 10) : otherwise;
}

int jl_thread_file_open(uint32_t pid, uint32_t tid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/task/%" PRIu32 "/%s", pid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool jl_thread_file_read(uint32_t pid, uint32_t tid, const char *name, char *text, size_t capacity)
{
    return read_and_close(jl_thread_file_open(pid, tid, name), text, capacity);
}

char *jl_read_proc_file(uint32_t pid, const char *name, size_t *size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    JL_ARRAY(char) text = {0};
    ssize_t got;
    do {
        JL_MUST(JL_ARRAY_RESERVE(&text, 4096));
        got = read(fd, text.items + text.count, text.capacity - text.count - 1);
        text.count += got > 0 ? (size_t)got : 0;
    } while (got > 0 && text.count < MAX_PROC_BYTES);
    close(fd);
    if (text.count == 0)
        JL_ARRAY_FREE(&text);
    else
        text.items[text.count] = '\0';
    if (size)
        *size = text.count;
    return text.items;
}

/* PID (NAME) STATE NUMBER..., where the name may hold anything. */
static bool parse_stat(const char *text, struct jl_proc_stat *stat)
{
    const char *name = strchr(text, '('), *name_end = name ? strrchr(name, ')') : NULL;
    if (!name_end || strlen(name_end) < strlen(") S "))
        return false;
    uint64_t fields[START_TIME + 1], tick = JL_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    char *at = (char *)name_end + strlen(") S");
    for (int field = PARENT; field <= START_TIME; field++)
        fields[field] = strtoull(at, &at, 10);
    *stat = (struct jl_proc_stat){
        .state = name_end[2],
        .parent = (uint32_t)fields[PARENT],
        .page_faults = fields[MINOR_FAULTS] + fields[MAJOR_FAULTS],
        .cpu_time = (fields[USER_TIME] + fields[SYSTEM_TIME]) * tick,
        .reaped_cpu_time = (fields[CHILDREN_USER_TIME] + fields[CHILDREN_SYSTEM_TIME]) * tick,
        .system_time = (fields[SYSTEM_TIME] + fields[CHILDREN_SYSTEM_TIME]) * tick,
        .start_time = fields[START_TIME] * tick};
    memcpy(stat->name, name + 1, JL_MIN((size_t)(name_end - name - 1), sizeof stat->name - 1));
    return true;
}

bool jl_read_process_stat(uint32_t pid, struct jl_proc_stat *stat)
{
    char path[32], text[MAX_STAT_BYTES];
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/stat", pid);
    return jl_read_text(path, text, sizeof text) && parse_stat(text, stat);
}

bool jl_read_thread_stat(uint32_t pid, uint32_t tid, struct jl_proc_stat *stat)
{
    char text[MAX_STAT_BYTES];
    return jl_thread_file_read(pid, tid, "stat", text, sizeof text) && parse_stat(text, stat);
}

bool jl_reread_stat(int descriptor, struct jl_proc_stat *stat)
{
    char text[MAX_STAT_BYTES];
    return jl_reread_text(descriptor, text, sizeof text) && parse_stat(text, stat);
}

bool jl_thread_has_ended(uint32_t pid, uint32_t tid)
{
    struct jl_proc_stat stat;
    return !jl_read_thread_stat(pid, tid, &stat) || stat.state == 'Z' || stat.state == 'X';
}

/* A line with several numbers ends with the innermost pid, or with the file system's user. */
static uint64_t last_number(const char *status, const char *label, int base)
{
    const char *line = strstr(status, label);
    const char *last = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;
    return last ? strtoull(last, NULL, base) : 0;
}

struct jl_proc_status jl_read_thread_status(uint32_t tid)
{
    char *text = jl_read_proc_file(tid, "status", NULL);
    if (!text)
        return (struct jl_proc_status){0};
    struct jl_proc_status status = {.pid = (uint32_t)last_number(text, "\nTgid:", 10),
                                    .own_pid = (uint32_t)last_number(text, "\nNStgid:", 10),
                                    .own_tid = (uint32_t)last_number(text, "\nNSpid:", 10),
                                    .parent = (uint32_t)last_number(text, "\nPPid:", 10),
                                    .tracer = (uint32_t)last_number(text, "\nTracerPid:", 10),
                                    .user = (uint32_t)last_number(text, "\nUid:", 10),
                                    .thread_count = (uint32_t)last_number(text, "\nThreads:", 10),
                                    .seccomp_mode = (uint32_t)last_number(text, "\nSeccomp:", 10),
                                    .ignored_signals = last_number(text, "\nSigIgn:", 16),
                                    .caught_signals = last_number(text, "\nSigCgt:", 16)};
    free(text);
    return status;
}

struct jl_program_layout jl_read_program_layout(uint32_t tid)
{
    size_t size = 0;
    char *vector = jl_read_proc_file(tid, "auxv", &size);
    struct jl_program_layout layout = {0};
    /* Types are small, so the upper half of the first is a 32-bit program's first value. */
    size_t word = size >= 8 && memcmp(vector + 4, "\0\0\0\0", 4) != 0 ? 4 : 8;
    for (size_t at = 0; at + 2 * word <= size; at += 2 * word) {
        uint64_t type = 0, value = 0;
        memcpy(&type, vector + at, word);
        memcpy(&value, vector + at + word, word);
        if (type == AT_ENTRY)
            layout.entry = value;
        else if (type == AT_PHDR)
            layout.headers = value;
        else if (type == AT_SYSINFO_EHDR)
            layout.vdso = value;
        else if (type == AT_EXECFN)
            layout.path = value;
    }
    free(vector);
    return layout;
}
