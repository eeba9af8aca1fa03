/*
 * Mapping events without perf events: a process's list of mappings is read again when there is a
 * sign that it has changed, and what is new in it is delivered.
 */
#ifndef JL_CAPTURE_PTRACE_MAPPINGS_H
#define JL_CAPTURE_PTRACE_MAPPINGS_H

#include "capture/roster.h"

struct jl_code_ranges {
    struct jl_code_range {
        uint64_t start, end;
        uint64_t identity; /* a hash of what is mapped there */
    } * items;
    size_t count, capacity;
};

/* Empty when zeroed. */
struct jl_mapping_watch {
    struct jl_code_ranges ranges; /* in address order */
    uint64_t sizes;               /* a hash of the process's totals of mapped memory */
    uint64_t faults;              /* its page faults so far */
    uint64_t read_at, cost;
    uint64_t rest_end; /* until then, signs of a change are not looked for */
};

struct jl_mapping_look {
    struct jl_roster *roster;
    const struct jl_event_sink *sink;
    uint32_t pid, tid;
};

void jl_mapping_watch_read(struct jl_mapping_watch *watch, const struct jl_mapping_look *look);
/* Reads them if the process's totals of memory have changed. */
void jl_mapping_watch_check_sizes(struct jl_mapping_watch *watch,
                                  const struct jl_mapping_look *look);
/* Before a sample at that pc. It keeps the cost down for a process that maps all the time. */
void jl_mapping_watch_check(struct jl_mapping_watch *watch, const struct jl_mapping_look *look,
                            uint64_t pc);

void jl_mapping_watch_inherit(struct jl_mapping_watch *child,
                              const struct jl_mapping_watch *parent);
void jl_mapping_watch_deinit(struct jl_mapping_watch *watch); /* leaves it empty */

#endif
