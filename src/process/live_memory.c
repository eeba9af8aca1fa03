#include "process/live_memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "support/must.h"

enum {
    MOST_CODE_PAGES = 4096,
    MOST_CODE_PAGES_BETWEEN_PERIODS = 512
};

void jl_live_memory_init(struct jl_live_memory *memory, struct jl_setting *setting, uint32_t pid)
{
    *memory = (struct jl_live_memory){
        .setting = setting, .pid = pid, .fd = -1, .is_gone = !setting->is_live};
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
    if (memory->pages.count > MOST_CODE_PAGES)
        forget_pages(memory);
}

void jl_live_memory_shed(struct jl_live_memory *memory)
{
    if (memory->pages.count > MOST_CODE_PAGES_BETWEEN_PERIODS && !memory->is_gone)
        forget_pages(memory);
}

bool jl_live_memory_read(struct jl_live_memory *memory, uint64_t address, void *out, size_t size)
{
    if (memory->is_gone || address > INT64_MAX)
        return false;
    /* The descriptor is tied to one address space, so an exec or a reused pid cannot mislead it. */
    if (!memory->is_tried) {
        char path[40];
        snprintf(path, sizeof path, "/proc/%u/mem", memory->pid);
        memory->fd = open(path, O_RDONLY | O_CLOEXEC);
        memory->is_tried = true;
    }
    ssize_t got = memory->fd >= 0 ? pread(memory->fd, out, size, (off_t)address) : 0;
    memory->is_gone = got == 0 && size > 0;
    return got == (ssize_t)size;
}

const struct jl_code_page *jl_live_code_page(struct jl_live_memory *memory, uint64_t address)
{
    uint64_t number = address / JL_CODE_PAGE_SIZE;
    struct jl_code_page *page = jl_map_get_pointer(&memory->pages, number);
    if (page && page->batch == memory->setting->batch)
        return page;
    unsigned char bytes[JL_CODE_PAGE_SIZE];
    if (jl_live_memory_read(memory, number * JL_CODE_PAGE_SIZE, bytes, sizeof bytes)) {
        if (!page) {
            page = jl_must_alloc(1, sizeof *page);
            JL_MUST(jl_map_put(&memory->pages, number, (uintptr_t)page));
        }
        if (!page->version || memcmp(page->bytes, bytes, sizeof bytes) != 0) {
            memcpy(page->bytes, bytes, sizeof bytes);
            page->version = ++memory->setting->last_serial;
        }
    }
    if (page)
        page->batch = memory->setting->batch;
    return page;
}
