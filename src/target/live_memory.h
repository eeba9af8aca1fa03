/* The memory of a running process, as it is now: a little later than the samples being handled. */
#ifndef JL_TARGET_LIVE_MEMORY_H
#define JL_TARGET_LIVE_MEMORY_H

#include "base/hash.h"
#include "target/host.h"

enum {
    JL_CODE_PAGE_SIZE = 4096,
    JL_CODE_LINE_SIZE = 64
};

struct jl_code_page {
    uint64_t batch;     /* in which it was last read */
    uint64_t version;   /* unique in the recording; changes whenever the bytes are seen to */
    uint64_t read_time; /* of the last read that succeeded */
    uint64_t first_read_time;
    /* Samples before this time may have run other code than the line now holds. */
    uint64_t replaced_until[JL_CODE_PAGE_SIZE / JL_CODE_LINE_SIZE];
    uint64_t any_replaced_until; /* the latest of those */
    unsigned char bytes[JL_CODE_PAGE_SIZE];
};

struct jl_live_memory;

/* What the memory must fit: by the time that it is opened, the pid may run another program. */
struct jl_memory_claim {
    uint32_t tid;  /* a thread of the process */
    uint64_t time; /* at which it was running */
    bool (*is_same_program)(void *context, struct jl_live_memory *memory);
    void *context;
};

struct jl_live_memory {
    struct jl_host *host;
    uint32_t pid;
    int fd;
    bool is_tried, is_checked, is_gone;
    bool is_out_of_reach;         /* in an import, or for lack of privilege */
    struct jl_memory_claim claim; /* zero until there is a sample */
    uint64_t restless_count; /* goes up when code is first seen to be replaced again and again */
    struct jl_map pages;
};

void jl_live_memory_init(struct jl_live_memory *memory, struct jl_host *host, uint32_t pid);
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
void jl_live_memory_evict(struct jl_live_memory *memory);

#endif
