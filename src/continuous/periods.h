/*
 * The files of a continuous recording. For "DIR/NAME.jitlens" a period is
 * "DIR/NAME-20261231T235959Z.jitlens", after its start in UTC, so that names sort by time.
 */
#ifndef JL_CONTINUOUS_PERIODS_H
#define JL_CONTINUOUS_PERIODS_H

#include <stddef.h>
#include <time.h>

/* "DIR/NAME", for a file's path or for a folder's. The caller frees it. */
char *jl_period_stem(const char *output);

/* A path that no file has yet. The caller frees it. */
char *jl_period_path(const char *stem, time_t start);

/* Removes all but the newest `keep`, those of earlier runs included. The file `newest` stays. */
void jl_periods_trim(const char *stem, size_t keep, const char *newest);

#endif
