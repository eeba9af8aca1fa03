/* Scripts: their names, and where their lines begin. Each is read once, wherever it moves to. */
#ifndef JL_RUNTIMES_NODE_SCRIPTS_H
#define JL_RUNTIMES_NODE_SCRIPTS_H

#include "runtimes/node/heap.h"

struct jl_v8_script {
    uint64_t key;
    uint64_t object;      /* where it was last seen */
    char *name, *map_url; /* either may be NULL */
    uint64_t map_url_hash;
    uint32_t length;
    int32_t line_offset, column_offset; /* of its text within the file */
    JL_ARRAY(uint32_t) line_starts;     /* empty if it has no text */
    uint64_t first_seen;                /* a look time */
    uint64_t next_search_time;          /* for functions.c */
    bool is_made;                       /* by eval or the like, and not loaded */
    bool is_in_use;
};

/* Empty when zeroed. */
struct jl_v8_scripts {
    struct jl_map by_key;
    struct jl_map texts; /* their hashes, by where they were seen */
};

/* The object must be known to be a script. */
struct jl_v8_script *jl_v8_script_at(struct jl_v8_scripts *scripts, struct jl_v8_heap *heap,
                                     uint64_t object);
/* Unique among the scripts of one isolate. */
uint32_t jl_v8_script_id(struct jl_v8_heap *heap, uint64_t object);

/* The line, from 1, of an offset in the text; or 0. */
uint32_t jl_v8_script_line(const struct jl_v8_script *script, uint32_t offset, uint32_t *column);

/* Frees those that are not in use, and leaves the rest marked as not in use. */
void jl_v8_scripts_sweep(struct jl_v8_scripts *scripts);

#endif
