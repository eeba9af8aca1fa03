/*
 * The memory of a thread that stands still, for one walk. The top of its stack, and what its last
 * walk needed, are read at once. Anything else is read when the walk asks for it.
 */
#ifndef JL_CAPTURE_THREAD_MEMORY_H
#define JL_CAPTURE_THREAD_MEMORY_H

#include "capture/thread_probe.h"

enum {
    JL_THREAD_PAGE = 4096,
    JL_THREAD_CACHED_PAGES = 64,
    JL_THREAD_MAX_STACK_READ = 128 << 10
};

struct jl_page_part {
    uint64_t page;
    uint16_t start, end;
};

/* What a thread's walk asked for. Empty when zeroed. */
struct jl_memory_needs {
    size_t stack_size, part_count;
    struct jl_page_part parts[JL_THREAD_CACHED_PAGES];
};

/* Large, so keep one and use it again. */
struct jl_thread_memory {
    const struct jl_thread_probe *probe;
    const struct jl_thread_times *asleep_at; /* see below */
    struct jl_piece stack;
    size_t stack_needed, pages_read;
    bool has_moved; /* a read failed, as the thread had run again */
    struct jl_page_part held[JL_THREAD_CACHED_PAGES], used[JL_THREAD_CACHED_PAGES];
    unsigned char pages[JL_THREAD_CACHED_PAGES][JL_THREAD_PAGE];
    unsigned char stack_bytes[JL_THREAD_MAX_STACK_READ];
};

/*
 * Sets the sample's memory and chain from its registers. For a thread that is only asleep, and not
 * stopped, pass its times from before the registers were read: reads fail once it has run again.
 * Returns false if the thread has already run.
 */
bool jl_thread_memory_open(struct jl_thread_memory *memory, const struct jl_thread_probe *probe,
                           const struct jl_thread_times *asleep_at,
                           const struct jl_memory_needs *last, struct jl_sample_event *sample);

/* Call it after the walk, for the thread's next. */
void jl_thread_memory_note_needs(const struct jl_thread_memory *memory,
                                 struct jl_memory_needs *needs);

#endif
