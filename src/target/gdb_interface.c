#include "target/gdb_interface.h"

#include "support/clock.h"

/* Reading an entry takes some microseconds, so this keeps whole walks to about 1% of a CPU. */
#define PAUSE_FOR_EACH_ENTRY (JL_MILLISECOND / 2)

enum {
    INTERFACE_VERSION = 1,
    MAX_ENTRIES = 1 << 17,
    MAX_RANGES = 1 << 18,
};

struct gdb_descriptor {
    uint32_t version, action;
    uint64_t relevant_entry, first_entry;
};

struct gdb_entry {
    uint64_t next, previous, object, size;
};

/* Freed memory keeps its bytes, so it is the link to an entry that shows it to be listed. */
static bool is_listed(const struct jl_memory *process, const struct jl_placed_object *placed)
{
    struct gdb_entry entry;
    uint64_t link;
    if (!jl_memory_read(process, placed->entry, &entry, sizeof entry) ||
        entry.object != placed->outline.address || entry.size != placed->outline.size)
        return false;
    uint64_t head = placed->descriptor + offsetof(struct gdb_descriptor, first_entry);
    return (entry.previous && jl_memory_word(process, entry.previous, &link) &&
            link == placed->entry) ||
           (jl_memory_word(process, head, &link) && link == placed->entry);
}

/* One that the walk has come to is listed, whatever its link back says. */
static bool check(const struct jl_object_look *look, struct jl_placed_object *placed, bool is_there)
{
    const struct jl_object_outline *outline = &placed->outline;
    if (!is_there || jl_object_fingerprint(look->process, outline->address, outline->size) !=
                         outline->fingerprint) {
        jl_placed_objects_retire(look->objects, placed, look->now);
        return false;
    }
    placed->checked_batch = look->batch;
    placed->last_seen = JL_MAX(placed->last_seen, look->now);
    placed->remapped_at = UINT64_MAX;
    return true;
}

bool jl_check_object(const struct jl_object_look *look, struct jl_placed_object *placed)
{
    return (placed->checked_batch == look->batch && look->sample_time <= placed->last_seen) ||
           check(look, placed, !placed->entry || is_listed(look->process, placed));
}

/* Returns whether it was known. */
static bool note_entry(const struct jl_gdb_list *list, const struct jl_object_look *look,
                       uint64_t address, const struct gdb_entry *entry)
{
    struct jl_placed_object *known = jl_map_get_pointer(&look->objects->by_entry, address);
    if (known &&
        check(look, known,
              entry->object == known->outline.address && entry->size == known->outline.size))
        return true;
    struct jl_placed_object found = {
        .descriptor = list->descriptor, .entry = address, .checked_batch = look->batch};
    if (!entry->size || look->objects->ranges.count > MAX_RANGES ||
        !jl_object_outline_read(&found.outline, look->process, entry->object, entry->size))
        return false;
    /* Wasmtime's is a copy of the image that the code runs in, which is found without it. */
    if (found.outline.is_wasmtime)
        found.outline.code.count = 0;
    jl_placed_objects_add(look->objects, found, look->sample_time, look->now);
    return false;
}

static void retire_unlisted(const struct jl_gdb_list *list, const struct jl_object_look *look)
{
    for (size_t i = look->objects->live.count; i-- > 0;) {
        struct jl_placed_object *placed = look->objects->live.items[i];
        if (placed->descriptor == list->descriptor)
            jl_check_object(look, placed);
    }
}

/* Most JITs add at the head, so between whole walks the first known entry ends the search. */
void jl_gdb_list_read(struct jl_gdb_list *list, const struct jl_object_look *look)
{
    struct gdb_descriptor descriptor;
    struct gdb_entry entry;
    if (!jl_memory_read(look->process, list->descriptor, &descriptor, sizeof descriptor) ||
        descriptor.version != INTERFACE_VERSION)
        return;
    bool is_whole = look->now >= list->next_whole_walk;
    uint64_t count = 0, landmark = 0; /* which a list that runs in a circle comes back to */
    for (uint64_t at = descriptor.first_entry;
         at && at != landmark && count < MAX_ENTRIES &&
         jl_memory_read(look->process, at, &entry, sizeof entry);
         at = entry.next) {
        count++;
        landmark = count & (count - 1) ? landmark : at;
        if (note_entry(list, look, at, &entry) && !is_whole)
            break;
    }
    if (is_whole) {
        retire_unlisted(list, look);
        list->next_whole_walk = look->now + count * PAUSE_FOR_EACH_ENTRY;
    }
}
