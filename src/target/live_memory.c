#include "target/live_memory.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "support/clock.h"
#include "support/must.h"
#include "support/remote_memory.h"
#include "target/identity.h"

/*
 * Code that is replaced twice within the first may also be replaced and put back between two reads.
 * So it counts as replaced until it has looked the same for the second. Both stretch when the
 * recorder is held up and reads less often.
 */
#define QUICK_REPLACEMENT (150 * JL_MILLISECOND)
#define SETTLING_TIME (400 * JL_MILLISECOND)
#define USUAL_READ_GAP (25 * JL_MILLISECOND)
#define MAX_READ_GAP (75 * JL_MILLISECOND)

enum {
    MAX_CODE_PAGES = 4096,
    MAX_CODE_PAGES_BETWEEN_PERIODS = 512
};

void jl_live_memory_init(struct jl_live_memory *memory, struct jl_host *host, uint32_t pid)
{
    *memory = (struct jl_live_memory){.host = host,
                                      .pid = pid,
                                      .fd = -1,
                                      .is_gone = !host->is_changing,
                                      .is_out_of_reach = !host->is_changing};
}

static void forget_pages(struct jl_live_memory *memory)
{
    for (size_t i = 0; i < memory->pages.capacity; i++)
        free((void *)(uintptr_t)memory->pages.slots[i].value);
    jl_map_deinit(&memory->pages);
}

void jl_live_memory_deinit(struct jl_live_memory *memory)
{
    forget_pages(memory);
    if (memory->fd >= 0)
        close(memory->fd);
}

void jl_live_memory_trim(struct jl_live_memory *memory)
{
    if (memory->pages.count > MAX_CODE_PAGES)
        forget_pages(memory);
}

void jl_live_memory_evict(struct jl_live_memory *memory)
{
    if (memory->pages.count > MAX_CODE_PAGES_BETWEEN_PERIODS && !memory->is_gone)
        forget_pages(memory);
}

static bool open_through_thread(struct jl_live_memory *memory, uint32_t tid)
{
    memory->fd = jl_remote_open(memory->pid, tid);
    return memory->fd >= 0;
}

/* The main thread may have exited, so one that was sampled comes first. */
static void open_memory(struct jl_live_memory *memory)
{
    memory->is_tried = true;
    if (!(memory->claim.tid && open_through_thread(memory, memory->claim.tid)) &&
        !open_through_thread(memory, memory->pid))
        memory->is_out_of_reach = errno == EACCES || errno == EPERM;
}

/* The descriptor stays tied to one address space, so it needs to be checked only once. */
static void check_claim(struct jl_live_memory *memory)
{
    const struct jl_memory_claim *claim = &memory->claim;
    memory->is_checked = true;
    if (jl_live_start_time(memory->pid) <= claim->time &&
        claim->is_same_program(claim->context, memory))
        return;
    close(memory->fd);
    memory->fd = -1;
}

static bool read_process(struct jl_live_memory *memory, uint64_t address, void *out, size_t size)
{
    if (!memory->is_tried)
        open_memory(memory);
    if (memory->fd >= 0 && !memory->is_checked && memory->claim.is_same_program)
        check_claim(memory);
    ssize_t got = memory->fd >= 0 ? jl_remote_pread(memory->fd, address, out, size) : 0;
    memory->is_gone = got == 0 && size > 0;
    return got == (ssize_t)size;
}

static bool read_playback(struct jl_live_memory *memory, uint64_t address, void *out, size_t size)
{
    enum jl_playback_read result =
        jl_playback_read(memory->host->playback, memory->pid, address, out, size);
    memory->is_gone = result >= JL_PLAYBACK_GONE;
    memory->is_out_of_reach = result == JL_PLAYBACK_FORBIDDEN;
    return result == JL_PLAYBACK_READ;
}

bool jl_live_memory_read(struct jl_live_memory *memory, uint64_t address, void *out, size_t size)
{
    if (memory->is_gone)
        return false;
    if (memory->host->playback)
        return read_playback(memory, address, out, size);
    bool was_read = read_process(memory, address, out, size);
    if (memory->host->replay_writer)
        jl_replay_write(
            memory->host->replay_writer,
            (struct jl_replay_record){memory->is_gone ? JL_REPLAY_MEMORY_GONE : JL_REPLAY_MEMORY,
                                      .memory = {memory->pid,
                                                 {address, size, was_read ? out : NULL},
                                                 memory->is_out_of_reach}});
    return was_read;
}

static bool is_line_replaced(const struct jl_binary_abi *abi, const struct jl_code_page *page,
                             const unsigned char *bytes, size_t line)
{
    size_t start = line * JL_CODE_LINE_SIZE;
    if (!abi || !abi->is_code_replaced)
        return memcmp(page->bytes + start, bytes + start, JL_CODE_LINE_SIZE) != 0;
    return abi->is_code_replaced(page->bytes, bytes, sizeof page->bytes, start,
                                 start + JL_CODE_LINE_SIZE);
}

static void note_replaced_lines(struct jl_live_memory *memory, struct jl_code_page *page,
                                const unsigned char *bytes)
{
    uint64_t now = jl_host_now(memory->host);
    uint64_t gap = JL_MIN(JL_MAX(now - page->read_time, USUAL_READ_GAP), MAX_READ_GAP);
    uint64_t quick = QUICK_REPLACEMENT / USUAL_READ_GAP * gap;
    uint64_t settling = SETTLING_TIME / USUAL_READ_GAP * gap;
    for (size_t line = 0; line < JL_COUNT_OF(page->replaced_until); line++) {
        if (!is_line_replaced(memory->host->abi, page, bytes, line))
            continue;
        uint64_t *until = &page->replaced_until[line];
        bool is_restless = *until && now < *until + quick;
        memory->restless_count += is_restless && now >= *until;
        *until = is_restless ? now + settling : now;
        page->any_replaced_until = JL_MAX(page->any_replaced_until, *until);
    }
}

const struct jl_code_page *jl_live_code_page(struct jl_live_memory *memory, uint64_t address)
{
    uint64_t number = address / JL_CODE_PAGE_SIZE;
    struct jl_code_page *page = jl_map_get_pointer(&memory->pages, number);
    if (page && page->batch == memory->host->batch)
        return page;
    unsigned char bytes[JL_CODE_PAGE_SIZE];
    if (jl_live_memory_read(memory, number * JL_CODE_PAGE_SIZE, bytes, sizeof bytes)) {
        if (!page) {
            page = jl_must_alloc(1, sizeof *page);
            JL_MUST(jl_map_put(&memory->pages, number, (uintptr_t)page));
        }
        if (!page->version || memcmp(page->bytes, bytes, sizeof bytes) != 0) {
            if (page->version)
                note_replaced_lines(memory, page, bytes);
            memcpy(page->bytes, bytes, sizeof bytes);
            page->version = ++memory->host->last_serial;
        }
        page->read_time = jl_host_now(memory->host);
        if (!page->first_read_time)
            page->first_read_time = page->read_time;
        /* This keeps the reads frequent. A few could all find restless code the same by chance. */
        if (page->read_time <
            JL_MAX(page->any_replaced_until, page->first_read_time + SETTLING_TIME))
            memory->host->last_serial++;
    }
    if (page)
        page->batch = memory->host->batch;
    return page;
}
