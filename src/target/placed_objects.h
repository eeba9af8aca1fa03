/*
 * Which JIT object described an address, over time. An object is read a little after the sample
 * that needs it, and by then other code may have taken its place. So each is known between two
 * looks at the process, and before and after them only as far as the mappings' events allow.
 */
#ifndef JL_TARGET_PLACED_OBJECTS_H
#define JL_TARGET_PLACED_OBJECTS_H

#include "symbols/jit_object.h"
#include "symbols/object_copy.h"
#include "target/code_map.h"
#include "target/host.h"

struct jl_placed_object {
    struct jl_object_outline outline;
    uint64_t descriptor, entry; /* of the GDB JIT interface, or 0 */

    uint64_t since;                 /* the first time that it can stand for */
    uint64_t first_seen, last_seen; /* it was there all the while between these */
    uint64_t remapped_at;           /* the first mapping over it since then, or UINT64_MAX */
    uint64_t until;                 /* when it was known to be gone, or UINT64_MAX */
    uint64_t first_sought;          /* `since`, before any mapping moved that */
    uint64_t checked_batch;

    bool is_tried;
    struct jl_jit_object *object; /* NULL until a sample needs it, or if it cannot be had */
    size_t held_bytes;
    struct jl_map codes; /* by address */
};

/* Empty when zeroed. */
struct jl_placed_objects {
    JL_ARRAY(struct jl_placed_object *) live, retired;
    JL_ARRAY(struct jl_placed_range) ranges; /* of the live ones: sorted, with no overlap */
    struct jl_map by_entry;                  /* the live ones that have one */
    size_t held_bytes;

    /* The objects that were first seen after the last event that has come. */
    JL_ARRAY(struct jl_first_look) unconfirmed;
    uint64_t batch_time;
};

void jl_placed_objects_deinit(struct jl_placed_objects *objects);

/* Takes over the outline, which was read at `now` for a sample at `time`. Retires what it overlaps.
 */
struct jl_placed_object *jl_placed_objects_add(struct jl_placed_objects *objects,
                                               struct jl_placed_object found, uint64_t time,
                                               uint64_t now);
void jl_placed_objects_retire(struct jl_placed_objects *objects, struct jl_placed_object *placed,
                              uint64_t time);

/* The live one whose code holds an address, or NULL. */
struct jl_placed_object *jl_placed_object_at(const struct jl_placed_objects *objects,
                                             uint64_t address);

/* For every executable mapping. */
void jl_placed_objects_note_mapping(struct jl_placed_objects *objects, struct jl_range range,
                                    uint64_t time);

/* Call it once in a batch. */
void jl_placed_objects_begin_batch(struct jl_placed_objects *objects, uint64_t batch_time);

/* Before this time no event can change a match. UINT64_MAX if there are no objects. */
uint64_t jl_placed_objects_settled_until(const struct jl_placed_objects *objects);

/* Its code lasts until the objects are pruned. */
struct jl_code_match jl_placed_objects_find(const struct jl_placed_objects *objects,
                                            struct jl_host *host, uint64_t address, uint64_t time);

/* Forgets those that were gone by that time, and the modules that no sample has needed for long. */
void jl_placed_objects_prune(struct jl_placed_objects *objects, uint64_t time);

#endif
