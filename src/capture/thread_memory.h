/*
 * The memory of a thread that stands still, for one walk. The top of its stack is read at once, and
 * anything else when the walk asks for it.
 */
#ifndef JL_CAPTURE_THREAD_MEMORY_H
#define JL_CAPTURE_THREAD_MEMORY_H

#include "capture/thread_probe.h"

enum {
    JL_THREAD_PAGE = 4096,
    JL_THREAD_CACHED_PAGES = 32,
    JL_THREAD_MAX_STACK_READ = 128 << 10
};

/* Large, so keep one and use it again. */
struct jl_thread_memory {
    const struct jl_thread_probe *probe;
    const struct jl_thread_times *asleep_at; /* see below */
    struct jl_piece stack;
    size_t stack_needed; /* how much of the stack the walk has asked for, as far as is known */
    uint64_t page_addresses[JL_THREAD_CACHED_PAGES];
    unsigned char pages[JL_THREAD_CACHED_PAGES][JL_THREAD_PAGE];
    unsigned char stack_bytes[JL_THREAD_MAX_STACK_READ];
};

/*
 * Sets the sample's memory and chain from its registers. For a thread that is only asleep, and not
 * stopped, pass its times from before the registers were read: reads fail once it has run again.
 * Pass the thread's last stack_needed, or 0. Returns false if the thread has already run.
 */
bool jl_thread_memory_open(struct jl_thread_memory *memory, const struct jl_thread_probe *probe,
                           const struct jl_thread_times *asleep_at, size_t stack_needed,
                           struct jl_sample_event *sample);

#endif
