#include "builtin/system.h"

#if JL_SAMPLES == JL_SAMPLES_LINUX

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "agent/file.h"
#include "base/array.h"
#include "base/os.h"

enum {
    FIELDS_FROM_STATE_TO_THREADS = 17,
    FIELDS_FROM_STATE_TO_CPU = 36
};

uint32_t jl_thread_own_id(void)
{
    return (uint32_t)syscall(SYS_gettid);
}

/* A /proc from another pid namespace numbers the threads differently, and is of no use. */
static int open_task_directory(void)
{
    char own_entry[16];
    snprintf(own_entry, sizeof own_entry, "%u", (unsigned)jl_thread_own_id());
    int directory =
        jl_move_above_standard_streams(open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (directory >= 0 && faccessat(directory, own_entry, F_OK, 0) != 0) {
        close(directory);
        return -1;
    }
    return directory;
}

/* The signal of the process's CPU clock goes to a busy thread. Older libcs keep these in librt. */
static bool start_introductions(struct jl_thread_source *source)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = source->signal};
    struct itimerspec period = {{0, 20000000}, {0, 1}};
    if (syscall(SYS_timer_create, CLOCK_PROCESS_CPUTIME_ID, &event, &source->timer) != 0)
        return false;
    source->is_partial = true;
    syscall(SYS_timer_settime, source->timer, 0, &period, NULL);
    return true;
}

bool jl_threads_open(struct jl_thread_source *source, int signal)
{
    *source = (struct jl_thread_source){
        .signal = signal, .pid = getpid(), .directory = open_task_directory()};
    uint64_t first = jl_os_read_clock(CLOCK_THREAD_CPUTIME_ID);
    source->has_exact_clocks = jl_os_read_clock(CLOCK_THREAD_CPUTIME_ID) > first;
    return source->directory >= 0 || start_introductions(source);
}

/* Forgotten first, or a child that is forked meanwhile would close what has taken its number. */
static void close_state_file(struct jl_state_file *file)
{
    bool is_open = file->thread;
    file->thread = 0;
    if (is_open)
        close(file->descriptor);
}

void jl_threads_close(struct jl_thread_source *source, bool is_inherited)
{
    for (size_t i = 0; i < JL_KEPT_STATE_FILES; i++)
        close_state_file(&source->state_files[i]);
    close_state_file(&source->status_file);
    if (!source->is_partial)
        close(source->directory);
    else if (!is_inherited)
        syscall(SYS_timer_delete, source->timer);
}

/* The directory has a link for each thread. */
bool jl_threads_need_listing(struct jl_thread_source *source)
{
    struct stat status;
    if (source->is_partial || fstat(source->directory, &status) != 0 ||
        status.st_nlink == source->directory_links)
        return false;
    source->directory_links = status.st_nlink;
    return true;
}

void jl_threads_list(struct jl_thread_source *source, jl_thread_visitor *visit, void *context)
{
    enum {
        ENTRY_LENGTH_AT = 16,
        ENTRY_NAME_AT = 19
    };
    _Alignas(8) char entries[4096] = {0};
    if (source->is_partial || lseek(source->directory, 0, SEEK_SET) != 0)
        return;
    for (long size; (size = syscall(SYS_getdents64, source->directory, entries, 4096)) > 0;) {
        uint16_t length = 1;
        for (long at = 0; at < size && length; at += length) {
            memcpy(&length, entries + at + ENTRY_LENGTH_AT, sizeof length);
            struct jl_listed_thread thread = {
                .id = (uint32_t)strtoul(entries + at + ENTRY_NAME_AT, NULL, 10)};
            if (thread.id)
                visit(context, &thread);
        }
    }
}

/* Unlike the timers on it, this clock is exact. */
bool jl_thread_cpu_time(const struct jl_listed_thread *thread, uint64_t *time)
{
    enum {
        SCHEDULER_CLOCK_OF_A_THREAD = 6
    };
    struct timespec value;
    if (clock_gettime((clockid_t)(~thread->id << 3 | SCHEDULER_CLOCK_OF_A_THREAD), &value) != 0)
        return false;
    *time = jl_os_nanoseconds(value.tv_sec, value.tv_nsec);
    return true;
}

/* Reads one of a thread's files in /proc as a string, and keeps it open for the next time. */
static bool read_state_file(const struct jl_thread_source *source, struct jl_state_file *file,
                            uint32_t thread, const char *name, char *text, size_t capacity)
{
    if (source->is_partial)
        return false;
    if (file->thread != thread) {
        close_state_file(file);
        snprintf(text, capacity, "%u/%s", (unsigned)thread, name);
        file->descriptor =
            jl_move_above_standard_streams(openat(source->directory, text, O_RDONLY | O_CLOEXEC));
        if (file->descriptor < 0)
            return false;
        file->thread = thread;
    }
    ssize_t length = pread(file->descriptor, text, capacity - 1, 0);
    if (length <= 0) {
        close_state_file(file);
        return false;
    }
    text[length] = '\0';
    return true;
}

/* Gives the fields of the thread's stat file that follow its name, or NULL. */
static const char *read_state_fields(struct jl_thread_source *source, uint32_t thread, char *text,
                                     size_t capacity)
{
    struct jl_state_file *file = &source->state_files[thread % JL_KEPT_STATE_FILES];
    const char *name_end =
        read_state_file(source, file, thread, "stat", text, capacity) ? strrchr(text, ')') : NULL;
    return name_end && name_end[1] ? name_end + 2 : NULL;
}

void jl_thread_read_name(struct jl_thread_source *source, struct jl_listed_thread *thread)
{
    char text[1024];
    const char *fields = read_state_fields(source, thread->id, text, sizeof text);
    const char *start = fields ? strchr(text, '(') : NULL;
    if (start)
        snprintf(thread->name, sizeof thread->name, "%.*s", (int)(fields - start - strlen("() ")),
                 start + 1);
}

static uint64_t number_in_state_fields(const char *field, int position)
{
    for (int i = 0; field && i < position; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : UINT64_MAX;
}

/* The main thread stays, as a zombie, for as long as any other does. */
bool jl_threads_of_host_ended(struct jl_thread_source *source, unsigned own_count)
{
    char text[1024];
    const char *fields = read_state_fields(source, (uint32_t)source->pid, text, sizeof text);
    return fields && *fields == 'Z' &&
           number_in_state_fields(fields, FIELDS_FROM_STATE_TO_THREADS) == own_count + 1;
}

enum jl_run_state jl_thread_state(struct jl_thread_source *source,
                                  const struct jl_listed_thread *thread, uint64_t cpu_time)
{
    char text[1024];
    uint64_t later;
    if (jl_thread_cpu_time(thread, &later) && later > cpu_time)
        return JL_THREAD_RUNS;
    const char *fields = read_state_fields(source, thread->id, text, sizeof text);
    if (!fields)
        return JL_THREAD_STATE_UNKNOWN;
    if (*fields != 'R')
        return JL_THREAD_SLEEPS;
    int own_cpu = sched_getcpu();
    uint64_t cpu = number_in_state_fields(fields, FIELDS_FROM_STATE_TO_CPU);
    /* A clock that is not exact, as in gVisor, stands still in a running thread too. */
    bool is_elsewhere = source->has_exact_clocks && own_cpu >= 0 && cpu != (uint64_t)own_cpu;
    return is_elsewhere ? JL_THREAD_IS_QUEUED : JL_THREAD_RUNS;
}

static uint64_t signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

/* The stat file has only the first 31 signals. */
bool jl_thread_blocks_signal(struct jl_thread_source *source, const struct jl_listed_thread *thread,
                             bool has_run_unanswered)
{
    static const char heading[] = "\nSigBlk:";
    char text[4096];
    const char *line =
        read_state_file(source, &source->status_file, thread->id, "status", text, sizeof text)
            ? strstr(text, heading)
            : NULL;
    if (!line)
        return has_run_unanswered;
    uint64_t mask = strtoull(line + strlen(heading), NULL, 16);
    uint64_t in_handler =
        ~(signal_bit(JL_SIGNAL_OPEN_IN_HANDLER) | signal_bit(SIGKILL) | signal_bit(SIGSTOP));
    return mask & signal_bit(source->signal) && mask != in_handler;
}

bool jl_thread_interrupt(const struct jl_thread_source *source,
                         const struct jl_listed_thread *thread)
{
    return syscall(SYS_tgkill, source->pid, thread->id, source->signal) == 0;
}

/*
 * Since Linux 6.12 a thread that asks for a short slice preempts others when it wakes; earlier
 * kernels ignore the request. Service managers kill for this call, so not under a seccomp filter.
 */
static void ask_for_short_slice(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = {0};
    if (prctl(PR_GET_SECCOMP) != 0 ||
        syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 || attributes.policy)
        return;
    attributes.runtime = 100000;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void jl_thread_ask_for_punctuality(void)
{
    prctl(PR_SET_TIMERSLACK, 1000UL);
    ask_for_short_slice();
}

void jl_thread_own_name(char name[JL_THREAD_NAME_BYTES])
{
    syscall(SYS_prctl, PR_GET_NAME, name, 0L, 0L, 0L);
}

bool jl_safe_reader_read(const struct jl_safe_reader *reader, uint64_t address, void *out,
                         size_t size)
{
    if (reader->has_pipe)
        return jl_safe_reader_read_by_pipe(reader, address, out, size);
    /* By this thread's id, since the main thread may have ended. */
    struct iovec to = {out, size}, from = {(void *)address, size};
    return syscall(SYS_process_vm_readv, jl_thread_own_id(), &to, 1L, &from, 1L, 0L) == (long)size;
}

/* A seccomp filter might kill for process_vm_readv, but none minds a pipe. */
bool jl_safe_reader_open(struct jl_safe_reader *reader)
{
    char original = 0, copy;
    reader->has_pipe = false;
    if (prctl(PR_GET_SECCOMP) == 0 && jl_safe_reader_read(reader, (uintptr_t)&original, &copy, 1))
        return true;
    return jl_safe_reader_open_pipe(reader);
}

#endif
