/*
 * A ring that the perf events of one CPU write to. It belongs to an idle event of our own, so it
 * does not depend on the life of any thread that is watched.
 */
#ifndef JL_CAPTURE_PERF_RING_H
#define JL_CAPTURE_PERF_RING_H

#include <linux/perf_event.h>

#include "capture/source.h"

struct jl_perf_ring {
    int descriptor;                       /* readable each time that wake_bytes more were written */
    struct perf_event_mmap_page *control; /* NULL: not open */
    size_t size;
};

/* perf_event_open, with close-on-exec. */
int jl_perf_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags);

/* An event that counts nothing, on the clock that all our events share. */
struct perf_event_attr jl_perf_idle_attr(void);

/* The size is a power of two, and at least a page. Sets errno on failure. */
bool jl_perf_ring_open(struct jl_perf_ring *ring, int cpu, size_t size, size_t wake_bytes);
void jl_perf_ring_close(struct jl_perf_ring *ring);

/* Hands over every record, each in one piece. Scratch has room for the largest possible. */
void jl_perf_ring_drain(struct jl_perf_ring *ring, unsigned char *scratch,
                        void (*take)(void *context, const void *record, size_t size),
                        void *context);

#endif
