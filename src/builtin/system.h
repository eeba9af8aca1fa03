/* What sampling needs of the system, with a file for each. None of it needs any privilege. */
#ifndef JL_BUILTIN_SYSTEM_H
#define JL_BUILTIN_SYSTEM_H

#include <pthread.h>

#include "arch/cpu.h"
#include "builtin/platform.h"

enum {
    JL_THREAD_NAME_BYTES = 32,
    JL_KEPT_STATE_FILES = 8
};

/* A thread of this process, as it was last listed. */
struct jl_listed_thread {
    uint32_t id;      /* as from jl_thread_own_id() */
    uint32_t handle;  /* on macOS, its port */
    bool is_runnable; /* this and the name are not listed on Linux */
    char name[JL_THREAD_NAME_BYTES];
};

struct jl_thread_source {
    int signal;
    bool is_partial; /* only threads that introduce themselves, by taking the signal, are known */
    /* Linux */
    int pid, directory, timer;
    bool has_exact_clocks;
    uint64_t directory_links;
    struct jl_state_file {
        uint32_t thread;
        int descriptor;
    } state_files[JL_KEPT_STATE_FILES], status_file;
    /* The BSDs */
    void *listing;
    size_t listing_size;
};

enum jl_run_state {
    JL_THREAD_RUNS,      /* or may have been running until the caller woke */
    JL_THREAD_IS_QUEUED, /* it lost another CPU some time ago, or is waking */
    JL_THREAD_SLEEPS,
    JL_THREAD_STATE_UNKNOWN
};

typedef void jl_thread_visitor(void *context, const struct jl_listed_thread *thread);

/* The signal must have its handler by now. False: see errno. */
bool jl_threads_open(struct jl_thread_source *source, int signal);
void jl_threads_close(struct jl_thread_source *source, bool is_inherited);

/* A cheap test, which may miss one thread taking the place of another. */
bool jl_threads_need_listing(struct jl_thread_source *source);
void jl_threads_list(struct jl_thread_source *source, jl_thread_visitor *visit, void *context);

/* Whether the host's threads have all ended, and left only own_count others. False if not known. */
bool jl_threads_of_host_ended(struct jl_thread_source *source, unsigned own_count);

/* In nanoseconds. False: the thread has ended. */
bool jl_thread_cpu_time(const struct jl_listed_thread *thread, uint64_t *time);

/* cpu_time has just been read. */
enum jl_run_state jl_thread_state(struct jl_thread_source *source,
                                  const struct jl_listed_thread *thread, uint64_t cpu_time);

/*
 * Where the system will not say, the answer is has_run_unanswered: whether the thread has run with
 * the signal pending.
 */
bool jl_thread_blocks_signal(struct jl_thread_source *source, const struct jl_listed_thread *thread,
                             bool has_run_unanswered);

/* Returns whether the signal was sent. */
bool jl_thread_interrupt(const struct jl_thread_source *source,
                         const struct jl_listed_thread *thread);

/* Fills in the name where listing does not. Leaves it alone if the thread has ended. */
void jl_thread_read_name(struct jl_thread_source *source, struct jl_listed_thread *thread);

/*
 * The handler blocks every signal but this one, which a sandbox needs. A host that blocks them all
 * cannot block the two that libc keeps, so the mask tells a running handler from such a host.
 */
#define JL_SIGNAL_OPEN_IN_HANDLER SIGSYS

/* Asks that the calling thread be woken on time. */
void jl_thread_ask_for_punctuality(void);

/* Makes a thread that takes none of the host's signals. Returns an errno value, or 0. */
int jl_thread_spawn(pthread_t *thread, void *(*run)(void *), void *argument);

uint32_t jl_thread_own_id(void); /* safe in a signal handler */

/* Leaves name alone if the thread has none. Safe in a signal handler on Linux only. */
void jl_thread_own_name(char name[JL_THREAD_NAME_BYTES]);

/*
 * Has the kernel copy this process's memory, so that a bad address is an error and not a fault,
 * even if another thread unmaps it meanwhile. One thread at a time may use a reader.
 */
struct jl_safe_reader {
    bool has_pipe;
    int pipe[2];
};

bool jl_safe_reader_open(struct jl_safe_reader *reader); /* false: see errno */
void jl_safe_reader_close(struct jl_safe_reader *reader);

/* All or nothing, of at most JL_SMALLEST_PAGE bytes. Safe in a signal handler, but for errno. */
bool jl_safe_reader_read(const struct jl_safe_reader *reader, uint64_t address, void *out,
                         size_t size);

/* The way that needs only POSIX, for the files of the systems. */
bool jl_safe_reader_open_pipe(struct jl_safe_reader *reader);
bool jl_safe_reader_read_by_pipe(const struct jl_safe_reader *reader, uint64_t address, void *out,
                                 size_t size);

#endif
