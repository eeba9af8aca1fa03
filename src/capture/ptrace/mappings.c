#include "capture/ptrace/mappings.h"

#include "capture/procfs.h"
#include "support/clock.h"
#include "support/must.h"

#define MAX_TRUST (100 * JL_MILLISECOND)

enum {
    REST_PER_READING_TIME = 10
};

struct code_range {
    uint64_t start, end;
    uint64_t identity; /* a hash of what is mapped there */
};

struct jl_mapping_watch {
    uint64_t sizes;  /* a hash of the process's totals of mapped memory */
    uint64_t faults; /* its page faults so far */
    uint64_t read_at, cost;
    uint64_t rest_end; /* until then, signs of a change are not looked for */
    size_t count;
    struct code_range ranges[]; /* in address order */
};

static struct jl_mapping_watch *watch_of(struct jl_live_process *process)
{
    if (!process->mappings)
        process->mappings = jl_must_alloc(1, sizeof *process->mappings);
    return process->mappings;
}

static void set_ranges(struct jl_live_process *process, const struct code_range *ranges,
                       size_t count)
{
    struct jl_mapping_watch *watch =
        realloc(watch_of(process), sizeof *watch + count * sizeof *ranges);
    JL_MUST(watch);
    process->mappings = watch;
    watch->count = count;
    if (count)
        memcpy(watch->ranges, ranges, count * sizeof *ranges);
}

static const struct code_range *range_at(const struct jl_mapping_watch *watch, uint64_t address)
{
    size_t low = 0, high = watch->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (address < watch->ranges[middle].start)
            high = middle;
        else if (address >= watch->ranges[middle].end)
            low = middle + 1;
        else
            return &watch->ranges[middle];
    }
    return NULL;
}

struct maps_reading {
    const struct jl_mapping_reader *reader;
    const struct jl_mapping_watch *before;
    uint64_t time;
    bool repeats_files;
    JL_ARRAY(struct code_range) now;
};

static void take_mapping(void *context, const struct jl_mapping_event *mapping)
{
    struct maps_reading *reading = context;
    const struct jl_mapping_reader *reader = reading->reader;
    uint64_t place = mapping->inode ? mapping->start - mapping->offset : 0;
    uint64_t file =
        mapping->inode ? mapping->inode : jl_hash_bytes(mapping->path, strlen(mapping->path));
    struct code_range range = {mapping->start, mapping->start + mapping->size,
                               jl_hash_pair(file, place)};
    JL_PUSH(&reading->now, range);
    const struct code_range *known = range_at(reading->before, range.start);
    if (known && known->identity == range.identity && known->end >= range.end &&
        !(mapping->inode && reading->repeats_files))
        return;
    struct jl_event event = {JL_EVENT_MAPPING, reader->thread->process->pid, reader->thread->tid,
                             reading->time, .mapping = *mapping};
    jl_live_threads_deliver(reader->threads, reader->sink, &event);
}

/* SIZE RESIDENT SHARED TEXT LIBRARY DATA: mmap changes the first, and mprotect the last. */
static uint64_t read_sizes(const struct jl_mapping_reader *reader)
{
    char text[160], *at = text;
    uint64_t fields[6];
    if (!jl_thread_file_read(reader->thread->process->pid, reader->thread->tid, "statm", text,
                             sizeof text))
        return 0;
    for (size_t i = 0; i < JL_COUNT_OF(fields); i++)
        fields[i] = strtoull(at, &at, 10);
    return jl_hash_pair(fields[0], fields[5]);
}

static uint64_t read_faults(const struct jl_mapping_reader *reader)
{
    struct jl_proc_stat stat;
    return jl_read_process_stat(reader->thread->process->pid, &stat) ? stat.page_faults : 0;
}

void jl_mapping_watch_read(const struct jl_mapping_reader *reader)
{
    struct jl_mapping_watch *watch = watch_of(reader->thread->process);
    /*
     * A library that is written over and loaded again looks the same in the list. Only the sink
     * can tell the versions of a file apart, so it is told of them all again.
     */
    uint64_t faults = read_faults(reader);
    struct maps_reading reading = {reader, watch, jl_now(), faults != watch->faults};
    watch->faults = faults;
    watch->sizes = read_sizes(reader);
    watch->read_at = reading.time;
    uint64_t cost_before = jl_read_clock(CLOCK_THREAD_CPUTIME_ID);
    if (!jl_visit_code_mappings(reader->thread->process->pid, reader->thread->tid, take_mapping,
                                &reading))
        return;
    if (watch->count == reading.now.count) /* else the sink's work is in the time */
        watch->cost = jl_read_clock(CLOCK_THREAD_CPUTIME_ID) - cost_before;
    /* Rest that was not needed is saved up, so a process that was quiet is checked at once. */
    uint64_t rest_start = JL_MAX(watch->rest_end, watch->read_at - MAX_TRUST);
    watch->rest_end = JL_MIN(rest_start, watch->read_at) + watch->cost * REST_PER_READING_TIME;
    set_ranges(reader->thread->process, reading.now.items, reading.now.count);
    JL_ARRAY_FREE(&reading.now);
}

void jl_mapping_watch_check_sizes(const struct jl_mapping_reader *reader)
{
    if (read_sizes(reader) != watch_of(reader->thread->process)->sizes)
        jl_mapping_watch_read(reader);
}

/* One library in the place of another leaves the sizes as they were, but not the faults. */
static bool may_have_changed(const struct jl_mapping_watch *watch,
                             const struct jl_mapping_reader *reader)
{
    return read_faults(reader) != watch->faults || read_sizes(reader) != watch->sizes;
}

void jl_mapping_watch_check(const struct jl_mapping_reader *reader, uint64_t pc)
{
    const struct jl_mapping_watch *watch = watch_of(reader->thread->process);
    uint64_t now = jl_now();
    if (now - watch->read_at > MAX_TRUST || !range_at(watch, pc) ||
        (now > watch->rest_end && may_have_changed(watch, reader)))
        jl_mapping_watch_read(reader);
}

void jl_mapping_watch_inherit(struct jl_live_process *child, struct jl_live_process *parent)
{
    const struct jl_mapping_watch *inherited = watch_of(parent);
    set_ranges(child, inherited->ranges, inherited->count);
}

void jl_mapping_watch_forget(struct jl_live_process *process)
{
    free(process->mappings);
    process->mappings = NULL;
}
