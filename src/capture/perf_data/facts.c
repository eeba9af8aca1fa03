/* From a recording's header to what every source states about itself. */
#include <stdio.h>

#include "base/text.h"
#include "capture/perf_data/header.h"
#include "capture/registers.h"
#include "support/clock.h"
#include "support/must.h"

static bool is_software(const struct perf_event_attr *attr, uint64_t config)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

static bool counts_time(const struct perf_event_attr *attr)
{
    return is_software(attr, PERF_COUNT_SW_CPU_CLOCK) ||
           is_software(attr, PERF_COUNT_SW_TASK_CLOCK);
}

/* An unfinished file has no features, but the registers that perf asks for differ by CPU. */
static enum jl_arch recorded_arch(const struct jl_perf_header *header)
{
    const struct jl_capture_cpu *found = header->arch ? jl_capture_cpu_named(header->arch) : NULL;
    for (size_t i = 0; !header->arch && !found && i < header->attrs.count; i++)
        found = jl_capture_cpu_with_registers(header->attrs.items[i].attr.sample_regs_user);
    if (found)
        return found->cpu->arch;
    return header->arch || header->swap ? JL_ARCH_UNKNOWN : JL_ARCH_HOST;
}

static const char *keep_name(struct jl_perf_header *header, const char *name, size_t length)
{
    name = jl_arena_string(&header->texts, name, length);
    JL_MUST(name);
    return name;
}

static const char *name_by_number(struct jl_perf_header *header, const struct perf_event_attr *attr)
{
    static const char *const hardware[] = {"cycles",       "instructions", "cache-references",
                                           "cache-misses", "branches",     "branch-misses"};
    static const char *const software[] = {"cpu-clock",        "task-clock",     "page-faults",
                                           "context-switches", "cpu-migrations", "minor-faults",
                                           "major-faults"};
    uint32_t number = (uint32_t)attr->config; /* the upper half picks a kind of core */
    if (attr->type == PERF_TYPE_HARDWARE && number < JL_COUNT_OF(hardware))
        return hardware[number];
    if (attr->type == PERF_TYPE_SOFTWARE && number < JL_COUNT_OF(software))
        return software[number];
    char text[64];
    snprintf(text, sizeof text, "event-%u-%#llx", attr->type, (unsigned long long)attr->config);
    return keep_name(header, text, strlen(text));
}

/* On a hybrid CPU, "cpu_core/cycles/P" and "cpu_atom/cycles/P" are halves of one event. */
static const char *without_kind_of_core(struct jl_perf_header *header, const char *name)
{
    if (!jl_starts_with(name, "cpu_") || !strchr(name, '/'))
        return name;
    const char *event = strchr(name, '/') + 1, *end = strchr(event, '/');
    if (!end)
        return name;
    char *joined =
        jl_must_format("%.*s%s%s", (int)(end - event), event, end[1] ? ":" : "", end + 1);
    name = keep_name(header, joined, strlen(joined));
    free(joined);
    return name;
}

static size_t length_without_modifiers(const char *name)
{
    const char *colon = strrchr(name, ':');
    bool has_modifiers = colon && colon > name && !colon[1 + strspn(colon + 1, "ukhpPGHSDIW")];
    return has_modifiers ? (size_t)(colon - name) : strlen(name);
}

/* "cycles:Pu" goes by the name that a live recording has, unless "cycles:k" is there too. */
static void drop_needless_modifiers(struct jl_perf_header *header)
{
    for (size_t i = 0; i < header->events.count; i++) {
        const char *name = header->events.items[i].name;
        size_t length = length_without_modifiers(name), alike = 0;
        for (size_t j = 0; j < header->events.count; j++) {
            const char *other = header->events.items[j].name;
            alike += !strncmp(name, other, length) && length_without_modifiers(other) == length;
        }
        if (alike == 1)
            header->events.items[i].name = keep_name(header, name, length);
    }
}

static uint32_t list_event(struct jl_perf_header *header, const struct jl_perf_attr *entry)
{
    if (is_software(&entry->attr, PERF_COUNT_SW_DUMMY))
        return JL_PERF_NOT_LISTED;
    const char *name = entry->name && entry->name[0] ? without_kind_of_core(header, entry->name)
                                                     : name_by_number(header, &entry->attr);
    uint32_t position = 0;
    while (position < header->events.count &&
           strcmp(header->events.items[position].name, name) != 0)
        position++;
    if (position == header->events.count)
        JL_PUSH(&header->events, (struct jl_source_event){name, counts_time(&entry->attr)});
    return position;
}

static uint64_t interval_of(const struct perf_event_attr *attr)
{
    if (attr->freq)
        return attr->sample_freq ? JL_SECOND / attr->sample_freq : 0;
    return counts_time(attr) ? attr->sample_period : 0;
}

void jl_perf_header_settle(struct jl_perf_header *header, struct jl_source_facts *facts)
{
    facts->arch = recorded_arch(header);
    facts->interval = 0;
    header->events.count = 0;
    for (size_t i = 0; i < header->attrs.count; i++) {
        struct jl_perf_attr *entry = &header->attrs.items[i];
        entry->layout = jl_perf_layout_of(&entry->attr, facts->arch);
        entry->layout.swap = header->swap;
        entry->layout.event = list_event(header, entry);
        if (!entry->layout.event) {
            facts->interval = interval_of(&entry->attr);
            facts->lacks_kernel = entry->attr.exclude_kernel;
        }
        facts->is_monotonic = entry->attr.use_clockid && entry->attr.clockid == CLOCK_MONOTONIC;
    }
    drop_needless_modifiers(header);
    facts->events = header->events.items;
    facts->event_count = header->events.count;
    facts->command = header->command;
    facts->kernel_release = header->kernel_release;
    facts->unix_time_offset = header->unix_time_offset;
    facts->tsc = header->tsc;
}
