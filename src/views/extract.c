#include "views/extract.h"

#include "profile/calls.h"
#include "support/must.h"
#include "views/sources.h"

/* The arrays give the new row for each old one, or 0. */
struct extraction {
    const struct jl_profile *from;
    struct jl_profile *to;
    struct jl_map *functions_by_name; /* if not NULL, namesakes become one function */
    uint32_t *codes, *locations, *stacks, *processes, *threads, *events;
};

static uint32_t copy_string(struct extraction *self, uint32_t string)
{
    return jl_profile_string(self->to, jl_profile_text(self->from, string));
}

static uint32_t copy_module(struct extraction *self, uint32_t row)
{
    if (!row)
        return 0;
    struct jl_module module = self->from->modules.items[row];
    module.path = copy_string(self, module.path);
    module.build_id = copy_string(self, module.build_id);
    return jl_profile_module(self->to, module);
}

static uint32_t copy_function(struct extraction *self, uint32_t row)
{
    if (!row)
        return 0;
    struct jl_function function = self->from->functions.items[row];
    function.name = copy_string(self, function.name);
    if (self->functions_by_name && jl_map_get(self->functions_by_name, function.name))
        return (uint32_t)jl_map_get(self->functions_by_name, function.name);
    function.file = copy_string(self, function.file);
    function.module = copy_module(self, function.module);
    row = jl_profile_function(self->to, function);
    JL_MUST(row);
    JL_MUST(!self->functions_by_name || jl_map_put(self->functions_by_name, function.name, row));
    return row;
}

static uint32_t copy_code(struct extraction *self, uint32_t row)
{
    if (!row || self->codes[row])
        return self->codes[row];
    struct jl_code code = self->from->codes.items[row];
    code.function = copy_function(self, code.function);
    code.module = copy_module(self, code.module);
    code.spelling = copy_string(self, code.spelling);
    return self->codes[row] = jl_profile_add_code(self->to, code);
}

static uint32_t copy_location(struct extraction *self, uint32_t row)
{
    if (!row || self->locations[row])
        return self->locations[row];
    struct jl_location location = self->from->locations.items[row];
    location.code = copy_code(self, location.code);
    location.file = copy_string(self, location.file);
    struct jl_inline *inlines = jl_must_alloc(location.inline_count + 1, sizeof *inlines);
    for (uint32_t i = 0; i < location.inline_count; i++) {
        inlines[i] = self->from->inlines.items[location.first_inline + i];
        inlines[i].function = copy_function(self, inlines[i].function);
        inlines[i].file = copy_string(self, inlines[i].file);
    }
    self->locations[row] = jl_profile_add_location(self->to, location, inlines);
    free(inlines);
    return self->locations[row];
}

static void copy_stacks(struct extraction *self)
{
    bool *is_used = jl_used_stacks(self->from);
    JL_MUST(is_used);
    for (size_t row = 1; row < self->from->stacks.count; row++) {
        struct jl_stack stack = self->from->stacks.items[row];
        if (is_used[row])
            self->stacks[row] = jl_profile_stack(self->to, self->stacks[stack.caller],
                                                 copy_location(self, stack.location));
    }
    free(is_used);
}

/*
 * These three copy the rows that are marked with 1, in order. Where rows of a renamed task are left
 * out, the next starts at the end of the last, so that it is still the same task.
 */

static void copy_processes(struct extraction *self, const uint32_t *firsts)
{
    uint64_t *ends = jl_must_alloc(self->from->processes.count, sizeof *ends);
    for (size_t row = 1; row < self->from->processes.count; row++) {
        struct jl_profile_process process = self->from->processes.items[row];
        if (!self->processes[row])
            continue;
        process.name = copy_string(self, process.name);
        process.host = copy_string(self, process.host);
        process.container = copy_string(self, process.container);
        process.start = ends[firsts[row]] ? ends[firsts[row]] : process.start;
        ends[firsts[row]] = process.end;
        self->processes[row] = jl_profile_add_process(self->to, process);
    }
    free(ends);
}

static void copy_threads(struct extraction *self, const uint32_t *firsts)
{
    uint64_t *ends = jl_must_alloc(self->from->threads.count, sizeof *ends);
    for (size_t row = 1; row < self->from->threads.count; row++) {
        struct jl_profile_thread thread = self->from->threads.items[row];
        if (!self->threads[row])
            continue;
        thread.name = copy_string(self, thread.name);
        thread.process = self->processes[thread.process];
        thread.start = ends[firsts[row]] ? ends[firsts[row]] : thread.start;
        ends[firsts[row]] = thread.end;
        self->threads[row] = jl_profile_add_thread(self->to, thread);
    }
    free(ends);
}

static void copy_events(struct extraction *self)
{
    for (size_t row = 1; row < self->from->events.count; row++) {
        struct jl_profile_event event = self->from->events.items[row];
        if (self->events[row])
            self->events[row] =
                jl_profile_add_event(self->to, jl_profile_text(self->from, event.name),
                                     jl_profile_text(self->from, event.unit));
    }
}

static void mark_thread(struct extraction *self, uint32_t row)
{
    uint32_t process = self->from->threads.items[row].process;
    self->threads[row] = row != 0;
    self->processes[process] = process != 0;
}

static void copy_tasks_and_events(struct extraction *self)
{
    const struct jl_profile *from = self->from;
    for (size_t i = 0; i < from->samples.count; i++) {
        mark_thread(self, from->samples.items[i].thread);
        self->events[from->samples.items[i].event] = from->samples.items[i].event != 0;
    }
    for (size_t i = 0; i < from->markers.count; i++)
        mark_thread(self, from->markers.items[i].thread);
    struct jl_lineage lineage;
    JL_MUST(jl_lineage_init(&lineage, from));
    copy_processes(self, lineage.processes);
    copy_threads(self, lineage.threads);
    copy_events(self);
    jl_lineage_deinit(&lineage);
}

static void copy_samples_and_markers(struct extraction *self)
{
    for (size_t i = 0; i < self->from->samples.count; i++) {
        struct jl_sample sample = self->from->samples.items[i];
        sample.thread = self->threads[sample.thread];
        sample.stack = self->stacks[sample.stack];
        sample.event = (uint16_t)self->events[sample.event];
        jl_profile_add_sample(self->to, sample);
    }
    for (size_t i = 0; i < self->from->markers.count; i++) {
        struct jl_marker marker = self->from->markers.items[i];
        marker.thread = self->threads[marker.thread];
        marker.name = copy_string(self, marker.name);
        marker.code = copy_code(self, marker.code);
        jl_profile_add_marker(self->to, marker);
    }
}

static void copy_source_stamps(struct extraction *self)
{
    uint32_t *line_counts = jl_least_line_counts(self->from);
    for (size_t i = 0; i < self->from->source_stamps.count; i++) {
        struct jl_source_stamp stamp = self->from->source_stamps.items[i];
        if (!line_counts[stamp.file])
            continue;
        stamp.file = copy_string(self, stamp.file);
        JL_PUSH(&self->to->source_stamps, stamp);
    }
    free(line_counts);
}

static void copy_facts(struct extraction *self, bool with_command)
{
    struct jl_profile *to = self->to;
    to->facts = self->from->facts;
    to->facts.sampler = copy_string(self, to->facts.sampler);
    to->facts.command = with_command ? copy_string(self, to->facts.command)
                                     : to->processes.items[to->processes.count > 1].name;
    if (self->from->notes.count > 1)
        jl_profile_note(to, "The recorder left notes, which may name what the filters left out: "
                            "'jitlens report' shows them.");
}

static uint32_t *no_rows(size_t count)
{
    return jl_must_alloc(count, sizeof(uint32_t));
}

static struct extraction begin_extraction(const struct jl_profile *from, struct jl_profile *to)
{
    return (struct extraction){from,
                               to,
                               .codes = no_rows(from->codes.count),
                               .locations = no_rows(from->locations.count),
                               .stacks = no_rows(from->stacks.count),
                               .processes = no_rows(from->processes.count),
                               .threads = no_rows(from->threads.count),
                               .events = no_rows(from->events.count)};
}

static void end_extraction(struct extraction *self)
{
    uint32_t *tables[] = {self->codes,     self->locations, self->stacks,
                          self->processes, self->threads,   self->events};
    for (size_t i = 0; i < JL_COUNT_OF(tables); i++)
        free(tables[i]);
    JL_MUST(!self->to->failed);
}

struct jl_profile *jl_extract(const struct jl_profile *profile, bool with_command)
{
    struct extraction self = begin_extraction(profile, jl_profile_create());
    JL_MUST(self.to);
    copy_tasks_and_events(&self);
    copy_stacks(&self);
    copy_samples_and_markers(&self);
    copy_source_stamps(&self);
    copy_facts(&self, with_command);
    end_extraction(&self);
    self.to->is_extract = true;
    return self.to;
}

uint32_t *jl_merge_stacks(const struct jl_profile *from, struct jl_profile *to,
                          struct jl_map *functions_by_name)
{
    struct extraction self = begin_extraction(from, to);
    self.functions_by_name = functions_by_name;
    copy_stacks(&self);
    uint32_t *stacks = self.stacks;
    self.stacks = NULL;
    end_extraction(&self);
    return stacks;
}
