#include "capture/thread_memory.h"

#include "base/array.h"
#include "capture/registers.h"
#include "support/remote_memory.h"

enum {
    MIN_STACK_READ = 8 << 10,
    MIN_STACK_READ_ASLEEP = 32 << 10 /* there may be no second chance */
};

static bool has_stood_still(const struct jl_thread_memory *memory)
{
    struct jl_thread_times now;
    return !memory->asleep_at || (jl_thread_probe_times(memory->probe, &now) &&
                                  !jl_thread_has_run(*memory->asleep_at, now));
}

static const unsigned char *page_at(struct jl_thread_memory *memory, uint64_t address)
{
    size_t slot = address / JL_THREAD_PAGE % JL_THREAD_CACHED_PAGES;
    if (!address)
        return NULL;
    if (memory->page_addresses[slot] == address)
        return memory->pages[slot];
    memory->page_addresses[slot] = 0;
    if (jl_remote_read(memory->probe->tid, address, memory->pages[slot], JL_THREAD_PAGE) !=
            JL_THREAD_PAGE ||
        !has_stood_still(memory))
        return NULL;
    memory->page_addresses[slot] = address;
    if (address - memory->stack.address <= memory->stack_needed)
        memory->stack_needed = address + JL_THREAD_PAGE - memory->stack.address;
    return memory->pages[slot];
}

static bool read_on_demand(void *context, uint64_t address, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % JL_THREAD_PAGE;
        size_t part = JL_MIN(size - done, JL_THREAD_PAGE - offset);
        const unsigned char *page = page_at(context, address + done - offset);
        if (!page)
            return false;
        memcpy((unsigned char *)out + done, page + offset, part);
        done += part;
    }
    return true;
}

bool jl_thread_memory_open(struct jl_thread_memory *memory, const struct jl_thread_probe *probe,
                           const struct jl_thread_times *asleep_at, size_t stack_needed,
                           struct jl_sample_event *sample)
{
    const struct jl_capture_cpu *host = jl_capture_host();
    uint64_t start = sample->registers.value[host->cpu->sp] - host->red_zone;
    size_t size =
        JL_MAX(stack_needed, (size_t)(sample->is_waiting ? MIN_STACK_READ_ASLEEP : MIN_STACK_READ));
    size = jl_remote_read(probe->tid, start, memory->stack_bytes,
                          JL_MIN(size, sizeof memory->stack_bytes));
    memory->probe = probe;
    memory->asleep_at = asleep_at;
    memory->stack = (struct jl_piece){start, size, memory->stack_bytes};
    memory->stack_needed = size;
    memset(memory->page_addresses, 0, sizeof memory->page_addresses);
    sample->memory = (struct jl_memory){&memory->stack, size ? 1 : 0, read_on_demand, memory};
    sample->user_chain = (struct jl_chain){&sample->registers.pc.address, 1};
    return has_stood_still(memory);
}
