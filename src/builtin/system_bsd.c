/* FreeBSD and NetBSD. One call lists the threads with their states, so each tick makes it. */
#include "builtin/system.h"

#if JL_SAMPLES == JL_SAMPLES_FREEBSD || JL_SAMPLES == JL_SAMPLES_NETBSD

#include <sys/param.h>

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/sysctl.h>
#include <sys/time.h>
#include <unistd.h>

#if JL_SAMPLES == JL_SAMPLES_FREEBSD
#include <pthread_np.h>
#include <sys/thr.h>
#include <sys/user.h>
#else
#include <lwp.h>
#include <sys/idtype.h>
#include <sys/lwp.h>
#endif

#include "base/array.h"
#include "base/os.h"

#if JL_SAMPLES == JL_SAMPLES_FREEBSD

typedef struct kinfo_proc bsd_thread_entry;

static bool read_thread_entries(struct jl_thread_source *source, size_t *size)
{
    int name[] = {CTL_KERN, KERN_PROC, KERN_PROC_PID | KERN_PROC_INC_THREAD, source->pid};
    return sysctl(name, JL_COUNT_OF(name), source->listing, size, NULL, 0) == 0;
}

static struct jl_listed_thread thread_of_entry(const bsd_thread_entry *entry)
{
    struct jl_listed_thread thread = {(uint32_t)entry->ki_tid, 0, entry->ki_stat == SRUN};
    memcpy(thread.name, entry->ki_tdname, sizeof entry->ki_tdname);
    return thread;
}

static bool find_thread_clock(uint32_t thread, clockid_t *clock)
{
    return clock_getcpuclockid2(thread, CPUCLOCK_WHICH_TID, clock) == 0;
}

bool jl_thread_interrupt(const struct jl_thread_source *source,
                         const struct jl_listed_thread *thread)
{
    return thr_kill(thread->id, source->signal) == 0;
}

#else

typedef struct kinfo_lwp bsd_thread_entry;

static bool read_thread_entries(struct jl_thread_source *source, size_t *size)
{
    int name[] = {CTL_KERN, KERN_LWP, source->pid, sizeof(bsd_thread_entry),
                  (int)(*size / sizeof(bsd_thread_entry))};
    return sysctl(name, JL_COUNT_OF(name), source->listing, size, NULL, 0) == 0;
}

static struct jl_listed_thread thread_of_entry(const bsd_thread_entry *entry)
{
    struct jl_listed_thread thread = {(uint32_t)entry->l_lid, 0,
                                      entry->l_stat == LSRUN || entry->l_stat == LSONPROC};
    memcpy(thread.name, entry->l_name, sizeof entry->l_name);
    return thread;
}

static bool find_thread_clock(uint32_t thread, clockid_t *clock)
{
    return clock_getcpuclockid2(P_LWPID, thread, clock) == 0;
}

bool jl_thread_interrupt(const struct jl_thread_source *source,
                         const struct jl_listed_thread *thread)
{
    return _lwp_kill((lwpid_t)thread->id, source->signal) == 0;
}

#endif

bool jl_threads_open(struct jl_thread_source *source, int signal)
{
    *source = (struct jl_thread_source){.signal = signal, .pid = getpid()};
    source->listing_size = 64 * sizeof(bsd_thread_entry);
    source->listing = malloc(source->listing_size);
    return source->listing != NULL;
}

void jl_threads_close(struct jl_thread_source *source, bool is_inherited)
{
    (void)is_inherited;
    free(source->listing);
}

bool jl_threads_need_listing(struct jl_thread_source *source)
{
    (void)source;
    return true;
}

void jl_threads_list(struct jl_thread_source *source, jl_thread_visitor *visit, void *context)
{
    size_t size = source->listing_size;
    while (!read_thread_entries(source, &size) || size >= source->listing_size) {
        bool is_cut = errno == ENOMEM || size >= source->listing_size;
        void *larger = is_cut && source->listing_size < 1 << 24
                           ? realloc(source->listing, 2 * source->listing_size)
                           : NULL;
        if (!larger)
            return;
        source->listing = larger;
        size = source->listing_size *= 2;
    }
    const bsd_thread_entry *entries = source->listing;
    for (size_t i = 0; i < size / sizeof *entries; i++) {
        struct jl_listed_thread thread = thread_of_entry(&entries[i]);
        visit(context, &thread);
    }
}

bool jl_thread_cpu_time(const struct jl_listed_thread *thread, uint64_t *time)
{
    clockid_t clock;
    struct timespec value;
    if (!find_thread_clock(thread->id, &clock) || clock_gettime(clock, &value) != 0)
        return false;
    *time = jl_os_nanoseconds(value.tv_sec, value.tv_nsec);
    return true;
}

enum jl_run_state jl_thread_state(struct jl_thread_source *source,
                                  const struct jl_listed_thread *thread, uint64_t cpu_time)
{
    (void)source, (void)cpu_time;
    return thread->is_runnable ? JL_THREAD_RUNS : JL_THREAD_SLEEPS;
}

void jl_thread_ask_for_punctuality(void)
{
}

void jl_thread_own_name(char name[JL_THREAD_NAME_BYTES])
{
    pthread_getname_np(pthread_self(), name, JL_THREAD_NAME_BYTES);
}

bool jl_safe_reader_open(struct jl_safe_reader *reader)
{
    return jl_safe_reader_open_pipe(reader);
}

bool jl_safe_reader_read(const struct jl_safe_reader *reader, uint64_t address, void *out,
                         size_t size)
{
    return jl_safe_reader_read_by_pipe(reader, address, out, size);
}

#endif
