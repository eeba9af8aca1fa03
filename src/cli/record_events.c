#include "cli/record_events.h"

#include <linux/perf_event.h>

#include "base/text.h"
#include "events/counters.h"
#include "events/probe_site.h"
#include "support/must.h"

#define UPROBE_PREFIX "uprobe:"

enum {
    MAX_PRECISION = 3
};

bool jl_wants_event_names(const struct jl_arguments *arguments)
{
    const char *event = jl_option_text(arguments, "event");
    return event && !strcmp(event, "list");
}

void jl_print_event_names(FILE *file)
{
    jl_print_counters(file);
    jl_print_tracepoints(file);
    fputs(UPROBE_PREFIX "FILE:FUNCTION\n", file);
}

static int read_modifiers(const struct jl_arguments *arguments, const char *letters,
                          struct jl_sampled_event *event)
{
    bool has_user = strchr(letters, 'u'), has_kernel = strchr(letters, 'k');
    event->skips_user = has_kernel && !has_user;
    event->skips_kernel = has_user && !has_kernel;
    for (const char *at = letters; *at && event->precision < MAX_PRECISION; at++)
        event->precision += *at == 'p';
    if (letters[strspn(letters, "ukp")])
        return jl_usage_error(arguments, "a counter's modifiers are u, k and p, not '%s'", letters);
    if (event->skips_kernel && event->needs_kernel)
        return jl_usage_error(arguments, "that event happens only in the kernel, so drop ':u'");
    if (event->skips_user && event->trigger == JL_TRIGGER_TIMER)
        return jl_usage_error(arguments, "cpu-clock does not take ':k'");
    return JL_EXIT_OK;
}

static int add_uprobe(const struct jl_arguments *arguments, char *path, struct jl_uprobe *probe,
                      struct jl_sampled_event *event)
{
    char *colon = strrchr(path, ':');
    if (!colon || colon == path || !colon[1])
        return jl_usage_error(arguments, "a uprobe is written " UPROBE_PREFIX "FILE:FUNCTION");
    *colon = '\0';
    uint64_t offset;
    struct jl_error error;
    return jl_find_probe_site(path, colon + 1, &offset, &error) &&
                   jl_uprobe_add(probe, path, offset, event, &error)
               ? JL_EXIT_OK
               : jl_report_failure(&error);
}

/* It may cut up the copy of the name. */
static int resolve(const struct jl_arguments *arguments, const char *name, char *copy,
                   struct jl_uprobe *probe, struct jl_sampled_event *event)
{
    if (jl_starts_with(name, UPROBE_PREFIX))
        return add_uprobe(arguments, copy + strlen(UPROBE_PREFIX), probe, event);
    char *rest = copy, *first = strsep(&rest, ":");
    if (jl_find_counter(first, event))
        return read_modifiers(arguments, rest ? rest : "", event);
    if (!rest || strchr(name, '/'))
        return jl_usage_error(arguments, "unknown event '%s'; -e list names them", name);
    struct jl_error error;
    return jl_find_tracepoint(name, event, &error) ? JL_EXIT_OK : jl_report_failure(&error);
}

static int add_event(const struct jl_arguments *arguments, struct jl_event_list *list,
                     const char *name)
{
    if (list->count == JL_MAX_SAMPLED_EVENTS)
        return jl_usage_error(arguments, "give at most %d events", JL_MAX_SAMPLED_EVENTS);
    struct jl_sampled_event *event = &list->events[list->count];
    char *copy = jl_must_strdup(name);
    int status = resolve(arguments, name, copy, &list->uprobes[list->count], event);
    free(copy);
    if (status != JL_EXIT_OK)
        return status;
    event->name = list->names[list->count++] = jl_must_strdup(name);
    for (const struct jl_sampled_event *other = list->events; other < event; other++) {
        bool is_twice = !strcmp(other->name, name) ||
                        (other->trigger == JL_TRIGGER_TIMER && event->trigger == JL_TRIGGER_TIMER);
        if (is_twice)
            return jl_usage_error(arguments, "the event %s is given twice", name);
    }
    if (event->trigger == JL_TRIGGER_TIMER) {
        struct jl_sampled_event timer = *event;
        memmove(list->events + 1, list->events, (list->count - 1) * sizeof timer);
        list->events[0] = timer;
    }
    return JL_EXIT_OK;
}

static int add_events(const struct jl_arguments *arguments, struct jl_event_list *list)
{
    int status = JL_EXIT_OK;
    const char *value;
    for (size_t i = 0; status == JL_EXIT_OK && (value = jl_option_nth(arguments, "event", i));
         i++) {
        char *copy = jl_must_strdup(value), *rest = copy;
        for (const char *name; status == JL_EXIT_OK && (name = strsep(&rest, ","));)
            status = add_event(arguments, list, name);
        free(copy);
    }
    return status;
}

/*
 * A frequency follows bursts of software events only roughly. But perf's rings, which take a whole
 * stack copy for each, would lose most of a burst.
 */
static void choose_period(struct jl_sampled_event *event, uint64_t period, bool has_frequency)
{
    event->period = period ? period : event->type == PERF_TYPE_TRACEPOINT;
    event->takes_all_if_cheap = event->type == PERF_TYPE_SOFTWARE && !has_frequency;
}

int jl_read_events(const struct jl_arguments *arguments, struct jl_event_list *list,
                   struct jl_live_options *options)
{
    uint64_t period = 0;
    if (!jl_option_integer(arguments, "count", 1, UINT32_MAX, &period))
        return JL_EXIT_USAGE;
    int status = add_events(arguments, list);
    size_t timer_count = list->count && list->events[0].trigger == JL_TRIGGER_TIMER;
    if (status == JL_EXIT_OK && period && list->count == timer_count)
        return jl_usage_error(arguments, "--count needs -e EVENT; for CPU time, use -F");
    for (size_t i = timer_count; i < list->count; i++)
        choose_period(&list->events[i], period,
                      !timer_count && jl_option_text(arguments, "frequency"));
    if (list->count) {
        options->events = list->events;
        options->event_count = list->count;
    }
    return status;
}

void jl_event_list_deinit(struct jl_event_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        jl_uprobe_remove(&list->uprobes[i]);
        free(list->names[i]);
    }
}
