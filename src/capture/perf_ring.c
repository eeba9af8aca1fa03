#include "capture/perf_ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int jl_perf_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags)
{
    struct perf_event_attr copy = *attr; /* the kernel may write to it */
    return (int)syscall(SYS_perf_event_open, &copy, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
}

struct perf_event_attr jl_perf_idle_attr(void)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_DUMMY,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

static size_t mapped_size(size_t ring_size)
{
    return (size_t)getpagesize() + ring_size;
}

bool jl_perf_ring_open(struct jl_perf_ring *ring, int cpu, size_t size, size_t wake_bytes)
{
    struct perf_event_attr attr = jl_perf_idle_attr();
    attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)wake_bytes;
    int descriptor = jl_perf_open(&attr, 0, cpu, 0);
    if (descriptor < 0)
        return false;
    void *pages = mmap(NULL, mapped_size(size), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (pages == MAP_FAILED) {
        int cause = errno;
        close(descriptor);
        errno = cause;
        return false;
    }
    *ring = (struct jl_perf_ring){descriptor, pages, size};
    return true;
}

void jl_perf_ring_close(struct jl_perf_ring *ring)
{
    if (!ring->control)
        return;
    munmap(ring->control, mapped_size(ring->size));
    close(ring->descriptor);
    ring->control = NULL;
}

void jl_perf_ring_drain(struct jl_perf_ring *ring, unsigned char *scratch,
                        void (*take)(void *context, const void *record, size_t size), void *context)
{
    if (!ring->control)
        return;
    const unsigned char *data = (const unsigned char *)ring->control + getpagesize();
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = ring->control->data_tail; tail != head;) {
        size_t at = tail & (ring->size - 1), before_end = ring->size - at;
        struct perf_event_header header; /* records are aligned, so this never wraps */
        memcpy(&header, data + at, sizeof header);
        if (header.size <= before_end) {
            take(context, data + at, header.size);
        } else {
            memcpy(scratch, data + at, before_end);
            memcpy(scratch + before_end, data, header.size - before_end);
            take(context, scratch, header.size);
        }
        tail = header.size ? tail + header.size : head;
        __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
    }
}
