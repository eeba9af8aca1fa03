#include "store/rows.h"

#include <string.h>

#include "support/must.h"

enum {
    LONGEST_STACK_RUN = 128, /* so that a row fits in a page */
    LONGEST_CODE_BYTES = 64 << 20
};

static struct jl_cell number(uint64_t value)
{
    return (struct jl_cell){SQLITE_INTEGER, value, NULL};
}

/* For a quantity in which 0 means "none", or a row that all parts of a recording share. */
static struct jl_cell optional(uint64_t value)
{
    return (struct jl_cell){value ? SQLITE_INTEGER : 0, value, NULL};
}

static struct jl_cell reference(uint64_t base, uint64_t row)
{
    return optional(row ? base + row : 0);
}

static struct jl_cell text(const char *value)
{
    return (struct jl_cell){*value ? SQLITE_TEXT : 0, strlen(value), value};
}

static struct jl_cell string(const struct jl_profile *profile, uint32_t row)
{
    return text(jl_profile_text(profile, row));
}

/* The first unsaved row of a table whose row 0 is "none". */
static size_t first_new(size_t saved)
{
    return saved ? saved : 1;
}

static void insert_facts(struct jl_inserter *inserter, const struct jl_profile *profile)
{
    const struct jl_profile_facts *facts = &profile->facts;
    JL_INSERT(inserter, JL_TABLE_RECORDING, number(1), text("jitlens " JITLENS_VERSION_TEXT),
              string(profile, facts->command), string(profile, facts->sampler),
              text(jl_arch_name(facts->arch)), optional(facts->start_unix_time),
              number(facts->duration), optional(facts->interval), number(facts->lost),
              number(facts->is_finished), number(facts->lacks_kernel));
    for (int method = 0; method < JL_METHOD_COUNT; method++)
        JL_INSERT(inserter, JL_TABLE_UNWIND_METHODS, number(method),
                  text(jl_method_name((enum jl_method)method)),
                  number(facts->frames_by_method[method]));
}

static void insert_notes_and_events(struct jl_inserter *inserter, const struct jl_profile *profile,
                                    const struct jl_saved_rows *saved)
{
    for (size_t id = first_new(saved->notes); id < profile->notes.count; id++)
        JL_INSERT(inserter, JL_TABLE_NOTES, number(id), string(profile, profile->notes.items[id]));
    for (size_t id = first_new(saved->events); id < profile->events.count; id++) {
        const struct jl_profile_event *event = &profile->events.items[id];
        JL_INSERT(inserter, JL_TABLE_EVENTS, number(id), string(profile, event->name),
                  string(profile, event->unit));
    }
}

static void insert_tasks(struct jl_inserter *inserter, const struct jl_profile *profile)
{
    for (size_t id = 1; id < profile->processes.count; id++) {
        const struct jl_profile_process *process = &profile->processes.items[id];
        if (!process->is_saved)
            JL_INSERT(inserter, JL_TABLE_PROCESSES, number(id), number(process->pid),
                      string(profile, process->name), number(process->start),
                      optional(process->end));
        if (!process->is_saved && process->host)
            JL_INSERT(inserter, JL_TABLE_PROCESS_ORIGINS, number(id),
                      string(profile, process->host), string(profile, process->container));
    }
    for (size_t id = 1; id < profile->threads.count; id++) {
        const struct jl_profile_thread *thread = &profile->threads.items[id];
        if (!thread->is_saved)
            JL_INSERT(inserter, JL_TABLE_THREADS, number(id), optional(thread->process),
                      number(thread->tid), string(profile, thread->name), number(thread->start),
                      optional(thread->end));
    }
}

/* A file's id is the number of its path's string. */
static void insert_file(struct jl_inserter *inserter, const struct jl_profile *profile,
                        const struct jl_id_bases *bases, struct jl_map *inserted, uint32_t file)
{
    if (!file || jl_map_get(inserted, file))
        return;
    JL_MUST(jl_map_put(inserted, file, 1));
    JL_INSERT(inserter, JL_TABLE_FILES, number(bases->files + file), string(profile, file));
}

static void insert_files(struct jl_inserter *inserter, const struct jl_profile *profile,
                         const struct jl_saved_rows *saved)
{
    struct jl_map inserted = {0};
    for (size_t id = saved->functions; id < profile->functions.count; id++)
        insert_file(inserter, profile, &saved->bases, &inserted, profile->functions.items[id].file);
    for (size_t id = saved->locations; id < profile->locations.count; id++) {
        const struct jl_location *location = &profile->locations.items[id];
        insert_file(inserter, profile, &saved->bases, &inserted, location->file);
        for (uint32_t i = 0; i < location->inline_count; i++)
            insert_file(inserter, profile, &saved->bases, &inserted,
                        profile->inlines.items[location->first_inline + i].file);
    }
    for (size_t i = saved->generated_positions; i < profile->generated_positions.count; i++)
        insert_file(inserter, profile, &saved->bases, &inserted,
                    profile->generated_positions.items[i].file);
    jl_map_deinit(&inserted);
}

static void insert_code(struct jl_inserter *inserter, const struct jl_profile *profile,
                        const struct jl_saved_rows *saved)
{
    const struct jl_id_bases *bases = &saved->bases;
    for (size_t id = first_new(saved->modules); id < profile->modules.count; id++) {
        const struct jl_module *module = &profile->modules.items[id];
        JL_INSERT(inserter, JL_TABLE_MODULES, number(bases->modules + id),
                  string(profile, module->path), string(profile, module->build_id),
                  text(jl_module_kind_name(module->kind)));
    }
    for (size_t id = first_new(saved->functions); id < profile->functions.count; id++) {
        const struct jl_function *function = &profile->functions.items[id];
        JL_INSERT(inserter, JL_TABLE_FUNCTIONS, JL_NEXT_ID, string(profile, function->name),
                  reference(bases->files, function->file), optional(function->line),
                  reference(bases->modules, function->module));
    }
    for (size_t id = first_new(saved->codes); id < profile->codes.count; id++) {
        const struct jl_code *code = &profile->codes.items[id];
        bool has_bytes = code->bytes && code->size <= LONGEST_CODE_BYTES;
        struct jl_cell bytes = {has_bytes ? SQLITE_BLOB : 0, code->size, code->bytes};
        JL_INSERT(inserter, JL_TABLE_CODES, JL_NEXT_ID, reference(bases->functions, code->function),
                  reference(bases->modules, code->module), number(code->tier),
                  number(code->address), number(code->size),
                  number((code->flags & JL_CODE_UNNAMED) != 0), string(profile, code->spelling),
                  bytes);
    }
}

static void insert_locations(struct jl_inserter *inserter, const struct jl_profile *profile,
                             const struct jl_id_bases *bases, size_t first)
{
    for (size_t id = first; id < profile->locations.count; id++) {
        const struct jl_location *location = &profile->locations.items[id];
        for (uint32_t i = 0; i < location->inline_count; i++) {
            const struct jl_inline *call = &profile->inlines.items[location->first_inline + i];
            JL_INSERT(inserter, JL_TABLE_INLINED_CALLS, number(bases->locations + id),
                      number(i + 1), reference(bases->functions, call->function),
                      reference(bases->files, call->file), optional(call->line));
        }
    }
    for (size_t id = first; id < profile->locations.count; id++) {
        const struct jl_location *location = &profile->locations.items[id];
        JL_INSERT(inserter, JL_TABLE_LOCATIONS, JL_NEXT_ID, reference(bases->codes, location->code),
                  number(location->offset), reference(bases->files, location->file),
                  optional(location->line), number(location->inline_count),
                  number(location->is_approximate));
    }
}

/* The locations of stacks first to last as a JSON array, written backwards. */
static struct jl_cell location_list(struct jl_arena *arena, const struct jl_stack *first,
                                    const struct jl_stack *last, uint64_t base)
{
    char list[LONGEST_STACK_RUN * sizeof "4294967295" + 1];
    char *end = list + sizeof list, *start = end;
    *--start = ']';
    for (const struct jl_stack *stack = last; stack >= first; stack--) {
        uint32_t rest = (uint32_t)(base + stack->location);
        do
            *--start = (char)('0' + rest % 10);
        while (rest /= 10);
        *--start = stack == first ? '[' : ',';
    }
    size_t size = (size_t)(end - start);
    struct jl_cell cell = {SQLITE_TEXT, size, jl_arena_copy(arena, start, size)};
    JL_MUST(cell.bytes);
    return cell;
}

/* The new frames of a sample get consecutive numbers, so one row can hold them all. */
static void insert_stacks(struct jl_inserter *inserter, const struct jl_profile *profile,
                          const struct jl_id_bases *bases, size_t first)
{
    const struct jl_stack *stacks = profile->stacks.items;
    struct jl_arena lists = {0};
    for (size_t last; first < profile->stacks.count; first = last + 1) {
        size_t end = JL_MIN(profile->stacks.count, first + LONGEST_STACK_RUN);
        for (last = first; last + 1 < end && stacks[last + 1].caller == last;)
            last++;
        struct jl_cell list =
            location_list(&lists, &stacks[first], &stacks[last], bases->locations);
        JL_INSERT(inserter, JL_TABLE_STACK_RUNS, number(bases->stacks + first),
                  reference(bases->stacks, stacks[first].caller), list);
    }
    jl_inserter_flush(inserter);
    jl_arena_deinit(&lists);
}

static void insert_sample(struct jl_inserter *inserter, const struct jl_id_bases *bases,
                          const struct jl_sample *sample)
{
    JL_INSERT(inserter, JL_TABLE_SAMPLES, JL_NEXT_ID, number(sample->time),
              optional(sample->thread), reference(bases->stacks, sample->stack),
              optional(sample->event), number(sample->count), number(sample->weight),
              number(sample->ending), number((sample->flags & JL_SAMPLE_WAITING) != 0),
              number((sample->flags & JL_SAMPLE_DOUBTFUL) != 0));
}

static void insert_markers(struct jl_inserter *inserter, const struct jl_profile *profile,
                           const struct jl_id_bases *bases, size_t first)
{
    for (size_t i = first; i < profile->markers.count; i++) {
        const struct jl_marker *marker = &profile->markers.items[i];
        JL_INSERT(inserter, JL_TABLE_MARKERS, number(bases->markers + i + 1), number(marker->time),
                  number(marker->duration), optional(marker->thread), string(profile, marker->name),
                  reference(bases->codes, marker->code));
    }
}

static void insert_generated_positions(struct jl_inserter *inserter,
                                       const struct jl_profile *profile,
                                       const struct jl_id_bases *bases, size_t first)
{
    for (size_t i = first; i < profile->generated_positions.count; i++) {
        const struct jl_generated_position *position = &profile->generated_positions.items[i];
        JL_INSERT(inserter, JL_TABLE_GENERATED_POSITIONS,
                  number(bases->locations + position->location), number(position->level),
                  reference(bases->files, position->file), number(position->line),
                  number(position->column));
    }
}

static void insert_source_stamps(struct jl_inserter *inserter, const struct jl_profile *profile,
                                 const struct jl_id_bases *bases, size_t first)
{
    const struct jl_cell none = {0};
    for (size_t i = first; i < profile->source_stamps.count; i++) {
        const struct jl_source_stamp *stamp = &profile->source_stamps.items[i];
        JL_INSERT(inserter, JL_TABLE_SOURCE_STAMPS, JL_NEXT_ID,
                  reference(bases->files, stamp->file),
                  stamp->has_checksum ? number(stamp->size) : none,
                  stamp->has_checksum ? number(stamp->checksum) : none,
                  stamp->has_checksum ? none : number(stamp->written_by));
    }
}

bool jl_insert_new_rows(struct jl_inserter *inserter, const struct jl_profile *profile,
                        struct jl_saved_rows *saved)
{
    insert_facts(inserter, profile);
    insert_notes_and_events(inserter, profile, saved);
    insert_tasks(inserter, profile);
    insert_files(inserter, profile, saved);
    insert_code(inserter, profile, saved);
    insert_locations(inserter, profile, &saved->bases, first_new(saved->locations));
    insert_stacks(inserter, profile, &saved->bases, first_new(saved->stacks));
    insert_markers(inserter, profile, &saved->bases, saved->markers);
    insert_generated_positions(inserter, profile, &saved->bases, saved->generated_positions);
    insert_source_stamps(inserter, profile, &saved->bases, saved->source_stamps);
    *saved = (struct jl_saved_rows){profile->notes.count,
                                    profile->events.count,
                                    profile->modules.count,
                                    profile->functions.count,
                                    profile->codes.count,
                                    profile->locations.count,
                                    profile->stacks.count,
                                    profile->markers.count,
                                    profile->generated_positions.count,
                                    profile->source_stamps.count,
                                    saved->bases};
    return jl_inserter_flush(inserter);
}

bool jl_insert_samples(struct jl_inserter *inserter, const struct jl_id_bases *bases,
                       const struct jl_sample *samples, size_t count)
{
    for (size_t i = 0; i < count; i++)
        insert_sample(inserter, bases, &samples[i]);
    return jl_inserter_flush(inserter);
}

struct jl_saved_rows jl_saved_rows_after(const struct jl_profile *profile,
                                         const struct jl_saved_rows *saved)
{
    struct jl_saved_rows next = {saved->notes, saved->events, .bases = saved->bases};
    next.bases.files += profile->strings.count;
    next.bases.modules += profile->modules.count - 1;
    next.bases.functions += profile->functions.count - 1;
    next.bases.codes += profile->codes.count - 1;
    next.bases.locations += profile->locations.count - 1;
    next.bases.stacks += profile->stacks.count - 1;
    next.bases.markers += profile->markers.count;
    return next;
}
