/*
 * Requests that wait to be sent, a file each in a private folder, so that they outlive an outage of
 * the server and a restart of the recorder. When it is full the oldest go.
 */
#ifndef JL_CONTINUOUS_SPOOL_H
#define JL_CONTINUOUS_SPOOL_H

#include "base/buffer.h"
#include "support/message.h"

struct jl_spool {
    char *folder; /* ends in a slash */
    uint64_t capacity;
    uint64_t dropped; /* requests that it had no room for */
};

struct jl_spooled {
    char *path;
    const char *query;
    const unsigned char *body; /* gzipped */
    size_t body_size;
    unsigned char *contents;
};

bool jl_spool_open(struct jl_spool *spool, const char *stem, uint64_t capacity,
                   struct jl_error *error);
void jl_spool_close(struct jl_spool *spool); /* removes the folder if it is empty */

/* Requests leave in order of time, then of part. The query is one line. The body gets gzipped. */
bool jl_spool_add(struct jl_spool *spool, uint64_t time, size_t part, const char *query,
                  const struct jl_buffer *body, struct jl_error *error);

size_t jl_spool_count(const struct jl_spool *spool);

/* Reads the oldest request, which stays in the spool. Returns false if there is none. */
bool jl_spool_peek(const struct jl_spool *spool, struct jl_spooled *request);
void jl_spooled_release(struct jl_spooled *request, bool is_done);

#endif
