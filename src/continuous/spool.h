/*
 * Requests that wait to be sent, a file each in a private folder, so that they outlive an outage of
 * the server and a restart of the recorder. When it is full the oldest go.
 */
#ifndef JL_CONTINUOUS_SPOOL_H
#define JL_CONTINUOUS_SPOOL_H

#include "base/buffer.h"
#include "continuous/losses.h"

struct jl_spool {
    char *folder;          /* ends in a slash */
    const char *extension; /* of its requests; it leaves other files alone */
    uint64_t capacity;
    struct jl_losses losses;
};

struct jl_spool_entry {
    uint64_t time, part; /* the start of its period, and which of the period's requests it is */
    uint64_t size;
};

struct jl_spool_entries {
    struct jl_spool_entry *items; /* by time, then by part; the caller's to free */
    size_t count, capacity;
};

struct jl_spooled {
    struct jl_spool_entry entry;
    unsigned char *contents; /* NULL: there is no request */
    const char *query;
    const unsigned char *body; /* gzipped, until it is inflated */
    size_t body_size, plain_size;
};

bool jl_spool_open(struct jl_spool *spool, const char *stem, const char *extension,
                   uint64_t capacity, struct jl_error *error);
void jl_spool_close(struct jl_spool *spool); /* removes the folder if it is empty */

/* A period on its way into the spool, as requests that each hold a run of its items. */
struct jl_spool_parts {
    struct jl_spool *spool;
    uint64_t time;
    const char *query; /* one line */
    size_t total, max_count, max_bytes;

    /* Zero at first. They say what to encode next, and where. */
    uint64_t part;
    size_t first, count;
    struct jl_buffer body;
};

/*
 * Adds the body that was last asked for, gzipped, or asks for a shorter run if that is too large.
 * Call it until it returns false. A failure is counted in the losses.
 */
bool jl_spool_next_part(struct jl_spool_parts *parts);

struct jl_spool_entries jl_spool_list(const struct jl_spool *spool);

/* The request stays in the spool. Returns an errno value, EBADMSG for a damaged file, or 0. */
int jl_spool_read(const struct jl_spool *spool, const struct jl_spool_entry *entry,
                  struct jl_spooled *request);
bool jl_spooled_inflate(struct jl_spooled *request); /* false if it is damaged */
void jl_spooled_deinit(struct jl_spooled *request);

/* With a reason, the request is counted in the losses. False: it is still there. */
bool jl_spool_remove(struct jl_spool *spool, const struct jl_spool_entry *entry,
                     const char *reason_for_loss);

#endif
