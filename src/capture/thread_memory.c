#include "capture/thread_memory.h"

#include "base/array.h"
#include "capture/registers.h"
#include "support/remote_memory.h"

enum {
    MARGIN = 256,
    MIN_STACK_READ = 8 << 10,
    MIN_STACK_READ_ASLEEP = 32 << 10 /* there may be no second chance */
};

static bool has_stood_still(struct jl_thread_memory *memory)
{
    struct jl_thread_times now;
    memory->has_moved = memory->asleep_at && (!jl_thread_probe_times(memory->probe, &now) ||
                                              jl_thread_has_run(*memory->asleep_at, now));
    return !memory->has_moved;
}

static size_t slots_in_use(const struct jl_thread_memory *memory)
{
    return JL_MIN(memory->pages_read, (size_t)JL_THREAD_CACHED_PAGES);
}

static size_t slot_for(struct jl_thread_memory *memory, uint64_t page)
{
    for (size_t slot = slots_in_use(memory); slot--;)
        if (memory->held[slot].page == page)
            return slot;
    size_t slot = memory->pages_read++ % JL_THREAD_CACHED_PAGES;
    memory->held[slot] = memory->used[slot] = (struct jl_page_part){page, JL_THREAD_PAGE, 0};
    return slot;
}

static const unsigned char *bytes_of(struct jl_thread_memory *memory, struct jl_page_part part)
{
    size_t slot = slot_for(memory, part.page);
    struct jl_page_part *held = &memory->held[slot], *used = &memory->used[slot];
    if (part.start < held->start || part.end > held->end) {
        held->end = 0;
        if (jl_remote_read(memory->probe->tid, part.page, memory->pages[slot], JL_THREAD_PAGE) !=
                JL_THREAD_PAGE ||
            !has_stood_still(memory))
            return NULL;
        *held = (struct jl_page_part){part.page, 0, JL_THREAD_PAGE};
    }
    if (part.page - memory->stack.address <= memory->stack_needed)
        memory->stack_needed = part.page + JL_THREAD_PAGE - memory->stack.address;
    used->start = JL_MIN(used->start, part.start);
    used->end = JL_MAX(used->end, part.end);
    return memory->pages[slot] + part.start;
}

static bool read_on_demand(void *context, uint64_t address, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        uint16_t start = (address + done) % JL_THREAD_PAGE;
        uint16_t length = (uint16_t)JL_MIN(size - done, (size_t)(JL_THREAD_PAGE - start));
        uint64_t page = address + done - start;
        const unsigned char *bytes =
            page ? bytes_of(context, (struct jl_page_part){page, start, start + length}) : NULL;
        if (!bytes)
            return false;
        memcpy((unsigned char *)out + done, bytes, length);
        done += length;
    }
    return true;
}

/* An interpreter's frames lead to dozens of pages, and the thread waits while they are read. */
static void read_ahead(struct jl_thread_memory *memory, const struct jl_memory_needs *last)
{
    struct iovec remote[JL_THREAD_CACHED_PAGES], local[JL_THREAD_CACHED_PAGES];
    for (size_t i = 0; i < last->part_count; i++) {
        struct jl_page_part part = last->parts[i];
        remote[i] = (struct iovec){(void *)(uintptr_t)(part.page + part.start),
                                   (size_t)(part.end - part.start)};
        local[i] = (struct iovec){memory->pages[i] + part.start, remote[i].iov_len};
    }
    size_t left = last->part_count
                      ? jl_remote_read_ranges(memory->probe->tid, remote, local, last->part_count)
                      : 0;
    size_t count = 0;
    for (; count < last->part_count && local[count].iov_len <= left; count++) {
        left -= local[count].iov_len;
        memory->held[count] = last->parts[count];
        memory->used[count] = (struct jl_page_part){last->parts[count].page, JL_THREAD_PAGE, 0};
    }
    memory->pages_read = count;
}

bool jl_thread_memory_open(struct jl_thread_memory *memory, const struct jl_thread_probe *probe,
                           const struct jl_thread_times *asleep_at,
                           const struct jl_memory_needs *last, struct jl_sample_event *sample)
{
    const struct jl_capture_cpu *host = jl_capture_host();
    uint64_t start = sample->registers.value[host->cpu->sp] - host->red_zone;
    size_t size = JL_MAX(last->stack_size,
                         (size_t)(sample->is_waiting ? MIN_STACK_READ_ASLEEP : MIN_STACK_READ));
    size = jl_remote_read(probe->tid, start, memory->stack_bytes,
                          JL_MIN(size, sizeof memory->stack_bytes));
    memory->probe = probe;
    memory->asleep_at = asleep_at;
    memory->stack = (struct jl_piece){start, size, memory->stack_bytes};
    memory->stack_needed = size;
    read_ahead(memory, last);
    sample->memory = (struct jl_memory){&memory->stack, size ? 1 : 0, read_on_demand, memory};
    sample->user_chain = (struct jl_chain){&sample->registers.pc.address, 1};
    return has_stood_still(memory);
}

void jl_thread_memory_note_needs(const struct jl_thread_memory *memory,
                                 struct jl_memory_needs *needs)
{
    needs->stack_size = memory->stack_needed;
    needs->part_count = 0;
    for (size_t slot = 0; slot < slots_in_use(memory); slot++) {
        struct jl_page_part part = memory->used[slot];
        if (!part.end)
            continue;
        /* The next walk's objects are often these ones' neighbours. */
        part.start -= JL_MIN(part.start, MARGIN);
        part.end = JL_MIN(part.end + MARGIN, JL_THREAD_PAGE);
        needs->parts[needs->part_count++] = part;
    }
}
