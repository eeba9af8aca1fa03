/* What the systems share, and what stands in for one that cannot be sampled. */
#include "builtin/system.h"

#if JL_HAS_PROFILER

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "agent/file.h"

void jl_copier_close(struct jl_copier *copier)
{
    if (copier->has_pipe) {
        close(copier->pipe[0]);
        close(copier->pipe[1]);
    }
    copier->has_pipe = false;
}

#if JL_SAMPLES_ELF

#include <sys/syscall.h>

bool jl_copier_open_pipe(struct jl_copier *copier)
{
    copier->has_pipe = pipe2(copier->pipe, O_CLOEXEC | O_NONBLOCK) == 0;
    for (size_t i = 0; i < 2 && copier->has_pipe; i++)
        copier->pipe[i] = jl_move_above_standard_streams(copier->pipe[i]);
    if (copier->has_pipe && (copier->pipe[0] < 0 || copier->pipe[1] < 0))
        jl_copier_close(copier);
    return copier->has_pipe;
}

/* Bare system calls, because read() and write() would act on a pending cancellation. */
bool jl_copier_read_by_pipe(const struct jl_copier *copier, uint64_t address, void *out,
                            size_t size)
{
    bool is_written = syscall(SYS_write, copier->pipe[1], address, size) == (long)size;
    /* A write that failed may still have left a part in the pipe. */
    return syscall(SYS_read, copier->pipe[0], out, size) == (long)size && is_written;
}

#elif JL_SAMPLES == JL_SAMPLES_NOWHERE

bool jl_copier_open(struct jl_copier *copier)
{
    (void)copier;
    return true;
}

bool jl_copier_read(const struct jl_copier *copier, uint64_t address, void *out, size_t size)
{
    (void)copier, (void)address, (void)out, (void)size;
    return false;
}

void jl_thread_own_name(char name[JL_THREAD_NAME_BYTES])
{
    (void)name;
}

#endif

#if JL_SAMPLES != JL_SAMPLES_LINUX

uint32_t jl_thread_own_id(void)
{
    return jl_os_thread_id();
}

#endif

#if JL_SAMPLES != JL_SAMPLES_NOWHERE

#if JL_SAMPLES != JL_SAMPLES_LINUX

bool jl_threads_of_host_ended(struct jl_thread_source *source, unsigned own_count)
{
    (void)source, (void)own_count;
    return false;
}

bool jl_thread_blocks_signal(struct jl_thread_source *source, const struct jl_listed_thread *thread,
                             bool has_run_unanswered)
{
    (void)source, (void)thread;
    return has_run_unanswered;
}

void jl_thread_read_name(struct jl_thread_source *source, struct jl_listed_thread *thread)
{
    (void)source, (void)thread;
}

#endif

int jl_thread_spawn(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}

#endif
#endif
