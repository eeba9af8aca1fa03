#include "target/placed_objects.h"

#include "base/rank.h"
#include "support/clock.h"
#include "support/must.h"
#include "target/code_details.h"

/* Nothing tells of a module that is unmapped. One that is needed after all is read again. */
#define LONGEST_IDLE_TIME (30 * JL_SECOND)

enum {
    PAGE = 4096
};

struct jl_placed_range {
    uint64_t start, end;
    struct jl_placed_object *placed;
};

struct jl_first_look {
    uint64_t sample_time, time;
};

static void destroy_placed(struct jl_placed_objects *objects, struct jl_placed_object *placed)
{
    size_t at = 0;
    for (struct jl_generated_code *code; (code = jl_map_next_pointer(&placed->codes, &at));) {
        free(code->details);
        free(code);
    }
    jl_map_deinit(&placed->codes);
    jl_jit_object_destroy(placed->object);
    jl_object_outline_deinit(&placed->outline);
    objects->held_bytes -= placed->held_bytes;
    free(placed);
}

void jl_placed_objects_deinit(struct jl_placed_objects *objects)
{
    for (size_t i = 0; i < objects->live.count; i++)
        destroy_placed(objects, objects->live.items[i]);
    for (size_t i = 0; i < objects->retired.count; i++)
        destroy_placed(objects, objects->retired.items[i]);
    JL_ARRAY_FREE(&objects->live);
    JL_ARRAY_FREE(&objects->retired);
    JL_ARRAY_FREE(&objects->ranges);
    JL_ARRAY_FREE(&objects->unconfirmed);
    jl_map_deinit(&objects->by_entry);
}

/* The position of the first range that ends after an address. */
static size_t position_of(const struct jl_placed_objects *objects, uint64_t address)
{
    return JL_RANK(objects->ranges.items, objects->ranges.count, end, address);
}

static struct jl_placed_range *first_overlapping(const struct jl_placed_objects *objects,
                                                 struct jl_range range)
{
    size_t at = position_of(objects, range.start);
    return at < objects->ranges.count && objects->ranges.items[at].start < range.end
               ? &objects->ranges.items[at]
               : NULL;
}

struct jl_placed_object *jl_placed_object_at(const struct jl_placed_objects *objects,
                                             uint64_t address)
{
    const struct jl_placed_range *range =
        first_overlapping(objects, (struct jl_range){address, address + 1});
    return range ? range->placed : NULL;
}

void jl_placed_objects_retire(struct jl_placed_objects *objects, struct jl_placed_object *placed,
                              uint64_t time)
{
    for (size_t i = 0; i < placed->outline.code.count; i++) {
        struct jl_placed_range *range = first_overlapping(objects, placed->outline.code.items[i]);
        if (range && range->placed == placed)
            memmove(range, range + 1,
                    (size_t)(objects->ranges.items + --objects->ranges.count - range) *
                        sizeof *range);
    }
    size_t at = objects->live.count - 1;
    while (objects->live.items[at] != placed)
        at--;
    objects->live.items[at] = objects->live.items[--objects->live.count];
    jl_map_remove(&objects->by_entry, placed->entry);
    placed->until = time;
    JL_PUSH(&objects->retired, placed);
}

/* False for a section that overlaps another of the same object. */
static bool add_range(struct jl_placed_objects *objects, struct jl_placed_object *placed,
                      struct jl_range code)
{
    for (const struct jl_placed_range *old; (old = first_overlapping(objects, code));) {
        if (old->placed == placed)
            return false;
        jl_placed_objects_retire(objects, old->placed, placed->first_seen);
    }
    size_t at = position_of(objects, code.start);
    JL_MUST(JL_ARRAY_RESERVE(&objects->ranges, 1));
    struct jl_placed_range *range = &objects->ranges.items[at];
    memmove(range + 1, range, (objects->ranges.count++ - at) * sizeof *range);
    *range = (struct jl_placed_range){code.start, code.end, placed};
    return true;
}

struct jl_placed_object *jl_placed_objects_add(struct jl_placed_objects *objects,
                                               struct jl_placed_object found, uint64_t time,
                                               uint64_t now)
{
    struct jl_placed_object *placed = jl_must_copy(&found, sizeof found);
    placed->since = placed->first_sought = time;
    placed->first_seen = placed->last_seen = now;
    placed->remapped_at = placed->until = UINT64_MAX;
    size_t kept = 0;
    for (size_t i = 0; i < found.outline.code.count; i++)
        if (add_range(objects, placed, found.outline.code.items[i]))
            placed->outline.code.items[kept++] = found.outline.code.items[i];
    placed->outline.code.count = kept;
    JL_PUSH(&objects->live, placed);
    if (placed->entry)
        JL_MUST(jl_map_put(&objects->by_entry, placed->entry, (uintptr_t)placed));
    size_t looks = objects->unconfirmed.count;
    if (now > time && (!looks || objects->unconfirmed.items[looks - 1].time != now))
        JL_PUSH(&objects->unconfirmed, (struct jl_first_look){time, now});
    return placed;
}

static bool has_code_in(const struct jl_placed_object *placed, struct jl_range range)
{
    for (size_t i = 0; i < placed->outline.code.count; i++)
        if (placed->outline.code.items[i].start < range.end &&
            range.start < placed->outline.code.items[i].end)
            return true;
    return false;
}

/*
 * The kernel reports a new mapping together with the neighbours that it has merged with, whose code
 * is as it was. Wasmtime's code has other pages on both sides.
 */
static bool is_replaced_by(const struct jl_placed_object *placed, struct jl_range mapping)
{
    return placed->outline.is_wasmtime ||
           (has_code_in(placed, (struct jl_range){mapping.start, mapping.start + PAGE}) &&
            has_code_in(placed, (struct jl_range){mapping.end - PAGE, mapping.end}));
}

/* Returns whether the mapping ends the object's life. */
static bool note_mapping_over(struct jl_placed_object *placed, struct jl_range mapping,
                              uint64_t time)
{
    bool is_replaced = is_replaced_by(placed, mapping);
    if (time <= placed->first_seen) {
        if (is_replaced)
            placed->since = JL_MAX(placed->since, time);
        return false;
    }
    if (is_replaced || time > placed->last_seen)
        placed->remapped_at = JL_MIN(placed->remapped_at, time);
    if (is_replaced) {
        placed->last_seen = JL_MIN(placed->last_seen, time - 1);
        placed->until = JL_MIN(placed->until, time);
    }
    return is_replaced;
}

void jl_placed_objects_note_mapping(struct jl_placed_objects *objects, struct jl_range range,
                                    uint64_t time)
{
    for (size_t i = 0; i < objects->retired.count; i++)
        if (objects->retired.items[i]->until > time &&
            has_code_in(objects->retired.items[i], range))
            note_mapping_over(objects->retired.items[i], range, time);
    struct jl_range rest = range;
    for (const struct jl_placed_range *over;
         rest.start < rest.end && (over = first_overlapping(objects, rest));) {
        struct jl_placed_object *placed = over->placed;
        rest.start = over->end;
        if (note_mapping_over(placed, range, time))
            jl_placed_objects_retire(objects, placed, time);
    }
}

void jl_placed_objects_begin_batch(struct jl_placed_objects *objects, uint64_t batch_time)
{
    size_t confirmed =
        JL_RANK(objects->unconfirmed.items, objects->unconfirmed.count, time, objects->batch_time);
    objects->unconfirmed.count -= confirmed;
    if (confirmed)
        memmove(objects->unconfirmed.items, objects->unconfirmed.items + confirmed,
                objects->unconfirmed.count * sizeof *objects->unconfirmed.items);
    objects->batch_time = batch_time;
}

uint64_t jl_placed_objects_settled_until(const struct jl_placed_objects *objects)
{
    if (objects->unconfirmed.count)
        return objects->unconfirmed.items[0].sample_time;
    return objects->ranges.count || objects->retired.count ? objects->batch_time + 1 : UINT64_MAX;
}

static struct jl_generated_code *code_in(struct jl_placed_object *placed, struct jl_host *host,
                                         uint64_t address)
{
    struct jl_symbol function;
    if (!placed->object || !jl_jit_object_function(placed->object, address, &function))
        return NULL;
    struct jl_generated_code *code = jl_map_get_pointer(&placed->codes, function.start);
    if (code)
        return address - code->address < code->size ? code : NULL;
    size_t length = strlen(function.name);
    code = jl_must_alloc(1, sizeof *code);
    *code = (struct jl_generated_code){.address = function.start,
                                       .size = (uint32_t)function.size,
                                       .latest = placed->first_seen,
                                       .serial = ++host->last_serial,
                                       .name_hash = (uint32_t)jl_hash_bytes(function.name, length),
                                       .object = placed->object,
                                       .details = jl_code_details_of_name(function.name, length)};
    JL_MUST(jl_map_put(&placed->codes, function.start, (uintptr_t)code));
    return code;
}

/* The objects at an address that were first seen just before a time, and just after it. */
struct neighbours {
    struct jl_placed_object *before, *after;
};

static void consider(struct neighbours *found, struct jl_placed_object *placed, uint64_t time)
{
    if (placed->first_seen <= time) {
        if (!found->before || placed->first_seen > found->before->first_seen)
            found->before = placed;
    } else if (!found->after || placed->first_seen < found->after->first_seen) {
        found->after = placed;
    }
}

struct jl_code_match jl_placed_objects_find(const struct jl_placed_objects *objects,
                                            struct jl_host *host, uint64_t address, uint64_t time)
{
    struct neighbours found = {0};
    struct jl_placed_object *live = jl_placed_object_at(objects, address);
    if (live)
        consider(&found, live, time);
    for (size_t i = 0; !(live && found.before == live) && i < objects->retired.count; i++)
        if (has_code_in(objects->retired.items[i], (struct jl_range){address, address + 1}))
            consider(&found, objects->retired.items[i], time);

    struct jl_placed_object *before = found.before, *after = found.after;
    if (before && time <= before->last_seen)
        return (struct jl_code_match){code_in(before, host, address), time};
    bool may_be_before = before && time < JL_MIN(before->remapped_at, before->until);
    bool may_be_after = after && time >= after->since;
    if (may_be_before != may_be_after)
        return (struct jl_code_match){code_in(may_be_before ? before : after, host, address), time};
    /* Either the one replaced the other with no event, or code came and went unseen. */
    return (struct jl_code_match){.is_withdrawn =
                                      may_be_before || (after && time >= after->first_sought)};
}

void jl_placed_objects_prune(struct jl_placed_objects *objects, uint64_t time)
{
    for (size_t i = objects->live.count; i-- > 0;) {
        struct jl_placed_object *placed = objects->live.items[i];
        if (!placed->entry && placed->last_seen + LONGEST_IDLE_TIME < time)
            jl_placed_objects_retire(objects, placed, placed->last_seen);
    }
    size_t kept = 0;
    for (size_t i = 0; i < objects->retired.count; i++) {
        if (objects->retired.items[i]->until < time)
            destroy_placed(objects, objects->retired.items[i]);
        else
            objects->retired.items[kept++] = objects->retired.items[i];
    }
    objects->retired.count = kept;
}
