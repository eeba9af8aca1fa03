/*
 * Mapping events without perf events: a process's list of mappings is read again when there is a
 * sign that it has changed, and what is new in it is delivered.
 */
#ifndef JL_CAPTURE_PTRACE_MAPPINGS_H
#define JL_CAPTURE_PTRACE_MAPPINGS_H

#include "capture/live_threads.h"

/* The thread through which a process's mappings are read, and where their events go. */
struct jl_mapping_reader {
    struct jl_live_threads *threads;
    const struct jl_event_sink *sink;
    const struct jl_live_thread *thread;
};

void jl_mapping_watch_read(const struct jl_mapping_reader *reader);
/* Reads them if the process's totals of memory have changed. */
void jl_mapping_watch_check_sizes(const struct jl_mapping_reader *reader);
/* Before a sample at that pc. It keeps the cost down for a process that maps all the time. */
void jl_mapping_watch_check(const struct jl_mapping_reader *reader, uint64_t pc);

void jl_mapping_watch_inherit(struct jl_live_process *child, struct jl_live_process *parent);
void jl_mapping_watch_forget(struct jl_live_process *process);

#endif
