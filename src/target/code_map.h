/*
 * Generated code by address and time. Newer code hides only the bytes that it covers, and the
 * history is kept until it is pruned, so a sample can be named after later code has arrived.
 */
#ifndef JL_TARGET_CODE_MAP_H
#define JL_TARGET_CODE_MAP_H

#include "base/array.h"
#include "base/hash.h"

struct jl_generated_code {
    uint64_t address;
    uint32_t size;
    uint32_t tid;              /* the thread that made it, or 0 */
    uint64_t earliest, latest; /* it was made at some time between these */
    uint64_t serial;           /* unique in a recording; later arrivals have higher ones */
    uint32_t name_hash;
    bool is_vacated;                   /* no code: what was here has moved away */
    bool replaced_unseen;              /* other code was here between the same two times */
    const struct jl_dump_origin *dump; /* NULL if it is from a perf map or an object */
    struct jl_jit_object *object;      /* that it is from, or NULL */
    uint64_t load_offset, lines_offset, unwinding_offset; /* of its records in the dump, or 0 */
    uint32_t load_size;              /* of that record, which follows the other two */
    struct jl_code_details *details; /* owned; NULL until read from the dump */
};

enum {
    JL_MAX_CODE_ADDRESSES = 4 << 20
};

/* Empty when zeroed. */
struct jl_code_map {
    JL_ARRAY(struct jl_code_slot) slots;
    struct jl_map buckets;
    uint32_t levels_in_use;
    size_t superseded_count;
    bool has_overflowed; /* code was left out, so what remains may have been overwritten */
};

struct jl_code_match {
    struct jl_generated_code *code; /* NULL if there is none; valid until the map changes */
    uint64_t holds_until; /* until the map changes, later times up to this give the same */
    bool is_doubtful;     /* at that time the address may have held other code */
    bool is_superseded;   /* later code has covered the address since */
    bool is_withdrawn;    /* an object may have named it, but now proves not to be sure */
    bool is_early;        /* the time is before the code's own */
};

/* Takes over the code's details. */
void jl_code_map_add(struct jl_code_map *map, const struct jl_generated_code *code);

/* The code at an address and time or, if none had been made by then, the first that was. */
struct jl_code_match jl_code_map_find(const struct jl_code_map *map, uint64_t address,
                                      uint64_t time);

/* The last code that starts exactly there, or NULL. */
struct jl_generated_code *jl_code_map_newest_at(const struct jl_code_map *map, uint64_t address);

/* Forgets code that was made after `from` and had been replaced by `until`. */
void jl_code_map_prune(struct jl_code_map *map, uint64_t from, uint64_t until);

/* Forgets the code that passes the test, if it has no history. The test sees the map unchanged. */
void jl_code_map_forget(struct jl_code_map *map,
                        bool (*is_unneeded)(const struct jl_generated_code *code, void *context),
                        void *context);

void jl_code_map_visit(struct jl_code_map *map,
                       void (*visit)(struct jl_generated_code *code, void *context), void *context);
void jl_code_map_deinit(struct jl_code_map *map);

#endif
