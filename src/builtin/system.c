/* What the systems share, and what stands in for one that cannot be sampled. */
#include "builtin/system.h"

#if JL_HAS_PROFILER

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "agent/file.h"

void jl_safe_reader_close(struct jl_safe_reader *reader)
{
    if (reader->has_pipe) {
        close(reader->pipe[0]);
        close(reader->pipe[1]);
    }
    reader->has_pipe = false;
}

#if JL_SAMPLES_ELF

#include <sys/syscall.h>

bool jl_safe_reader_open_pipe(struct jl_safe_reader *reader)
{
    reader->has_pipe = pipe2(reader->pipe, O_CLOEXEC | O_NONBLOCK) == 0;
    for (size_t i = 0; i < 2 && reader->has_pipe; i++)
        reader->pipe[i] = jl_move_above_standard_streams(reader->pipe[i]);
    if (reader->has_pipe && (reader->pipe[0] < 0 || reader->pipe[1] < 0))
        jl_safe_reader_close(reader);
    return reader->has_pipe;
}

/* Bare system calls, because read() and write() would act on a pending cancellation. */
bool jl_safe_reader_read_by_pipe(const struct jl_safe_reader *reader, uint64_t address, void *out,
                                 size_t size)
{
    bool is_written = syscall(SYS_write, reader->pipe[1], address, size) == (long)size;
    /* A write that failed may still have left a part in the pipe. */
    return syscall(SYS_read, reader->pipe[0], out, size) == (long)size && is_written;
}

#elif JL_SAMPLES == JL_SAMPLES_NOWHERE

bool jl_safe_reader_open(struct jl_safe_reader *reader)
{
    (void)reader;
    return true;
}

bool jl_safe_reader_read(const struct jl_safe_reader *reader, uint64_t address, void *out,
                         size_t size)
{
    (void)reader, (void)address, (void)out, (void)size;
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
