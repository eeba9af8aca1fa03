#include "capture/ptrace/mappings.h"

#include "capture/procfs.h"
#include "support/clock.h"
#include "support/must.h"

#define LONGEST_TRUST (100 * JL_MILLISECOND)

enum {
    REST_PER_READING_TIME = 10
};

static const struct jl_code_range *range_at(const struct jl_code_ranges *ranges, uint64_t address)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (address < ranges->items[middle].start)
            high = middle;
        else if (address >= ranges->items[middle].end)
            low = middle + 1;
        else
            return &ranges->items[middle];
    }
    return NULL;
}

struct reading {
    const struct jl_mapping_look *look;
    const struct jl_code_ranges *before;
    uint64_t time;
    bool repeats_files;
    struct jl_code_ranges now;
};

static void take_mapping(void *context, const struct jl_mapping_event *mapping)
{
    struct reading *reading = context;
    const struct jl_mapping_look *look = reading->look;
    uint64_t place = mapping->inode ? mapping->start - mapping->offset : 0;
    uint64_t file =
        mapping->inode ? mapping->inode : jl_hash_bytes(mapping->path, strlen(mapping->path));
    struct jl_code_range range = {mapping->start, mapping->start + mapping->size,
                                  jl_hash_pair(file, place)};
    JL_PUSH(&reading->now, range);
    const struct jl_code_range *known = range_at(reading->before, range.start);
    if (known && known->identity == range.identity && known->end >= range.end &&
        !(mapping->inode && reading->repeats_files))
        return;
    struct jl_event event = {JL_EVENT_MAPPING, look->pid, look->tid, reading->time,
                             .mapping = *mapping};
    jl_roster_deliver(look->roster, look->sink, &event);
}

/* SIZE RESIDENT SHARED TEXT LIBRARY DATA: mmap changes the first, and mprotect the last. */
static uint64_t read_sizes(const struct jl_mapping_look *look)
{
    char text[160], *at = text;
    uint64_t fields[6];
    if (!jl_thread_file_read(look->pid, look->tid, "statm", text, sizeof text))
        return 0;
    for (size_t i = 0; i < JL_COUNT_OF(fields); i++)
        fields[i] = strtoull(at, &at, 10);
    return jl_hash_pair(fields[0], fields[5]);
}

static uint64_t read_faults(const struct jl_mapping_look *look)
{
    struct jl_proc_stat stat;
    return jl_read_process_stat(look->pid, &stat) ? stat.page_faults : 0;
}

void jl_mapping_watch_read(struct jl_mapping_watch *watch, const struct jl_mapping_look *look)
{
    /*
     * A library that is written over and loaded again looks the same in the list. Only the pipeline
     * can tell the versions of a file apart, so it is told of them all again.
     */
    uint64_t faults = read_faults(look);
    struct reading reading = {look, &watch->ranges, jl_now(), faults != watch->faults};
    watch->faults = faults;
    watch->sizes = read_sizes(look);
    watch->read_at = reading.time;
    uint64_t cost_before = jl_read_clock(CLOCK_THREAD_CPUTIME_ID);
    if (!jl_visit_code_mappings(look->pid, look->tid, take_mapping, &reading))
        return;
    if (watch->ranges.count == reading.now.count) /* else the pipeline's work is in the time */
        watch->cost = jl_read_clock(CLOCK_THREAD_CPUTIME_ID) - cost_before;
    /* Rest that was not needed is saved up, so a process that was quiet is checked at once. */
    uint64_t rest_start = JL_MAX(watch->rest_end, watch->read_at - LONGEST_TRUST);
    watch->rest_end = JL_MIN(rest_start, watch->read_at) + watch->cost * REST_PER_READING_TIME;
    free(watch->ranges.items);
    watch->ranges = reading.now;
}

void jl_mapping_watch_check_sizes(struct jl_mapping_watch *watch,
                                  const struct jl_mapping_look *look)
{
    if (read_sizes(look) != watch->sizes)
        jl_mapping_watch_read(watch, look);
}

/* One library in the place of another leaves the sizes as they were, but not the faults. */
static bool may_have_changed(const struct jl_mapping_watch *watch,
                             const struct jl_mapping_look *look)
{
    return read_faults(look) != watch->faults || read_sizes(look) != watch->sizes;
}

void jl_mapping_watch_check(struct jl_mapping_watch *watch, const struct jl_mapping_look *look,
                            uint64_t pc)
{
    uint64_t now = jl_now();
    if (now - watch->read_at > LONGEST_TRUST || !range_at(&watch->ranges, pc) ||
        (now > watch->rest_end && may_have_changed(watch, look)))
        jl_mapping_watch_read(watch, look);
}

void jl_mapping_watch_inherit(struct jl_mapping_watch *child, const struct jl_mapping_watch *parent)
{
    for (size_t i = 0; i < parent->ranges.count; i++)
        JL_PUSH(&child->ranges, parent->ranges.items[i]);
}

void jl_mapping_watch_deinit(struct jl_mapping_watch *watch)
{
    free(watch->ranges.items);
    *watch = (struct jl_mapping_watch){0};
}
