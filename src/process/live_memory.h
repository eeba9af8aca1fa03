/* The memory of a running process, as it is now: a little later than the samples being handled. */
#ifndef JL_PROCESS_LIVE_MEMORY_H
#define JL_PROCESS_LIVE_MEMORY_H

#include "base/hash.h"
#include "process/setting.h"

enum {
    JL_CODE_PAGE_SIZE = 4096
};

struct jl_code_page {
    uint64_t batch;   /* in which it was last read */
    uint64_t version; /* unique in the recording; changes whenever the bytes are seen to */
    unsigned char bytes[JL_CODE_PAGE_SIZE];
};

struct jl_live_memory {
    struct jl_setting *setting;
    uint32_t pid;
    int fd;
    bool is_tried, is_gone;
    struct jl_map pages;
};

void jl_live_memory_init(struct jl_live_memory *memory, struct jl_setting *setting, uint32_t pid);
void jl_live_memory_deinit(struct jl_live_memory *memory);

/* All or nothing, with no cache. Always false in an import. */
bool jl_live_memory_read(struct jl_live_memory *memory, uint64_t address, void *out, size_t size);

/*
 * The page that holds an address, read at most once in a batch, and kept as last seen when the
 * process has gone. NULL if it could never be read. Valid until the pages are forgotten.
 */
const struct jl_code_page *jl_live_code_page(struct jl_live_memory *memory, uint64_t address);

/* Forgets the pages, if there are many. The second is stricter, for the end of a period. */
void jl_live_memory_trim(struct jl_live_memory *memory);
void jl_live_memory_shed(struct jl_live_memory *memory);

#endif
