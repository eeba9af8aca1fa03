/* The software and hardware counters that every kernel knows, by perf's names. */
#ifndef JL_EVENTS_COUNTERS_H
#define JL_EVENTS_COUNTERS_H

#include <stdio.h>

#include "capture/request.h"

/* Fills in all but the name and the period. False if there is no such counter. */
bool jl_find_counter(const char *name, struct jl_sampled_event *event);

/* Lists those that this machine has. */
void jl_print_counters(FILE *file);

#endif
