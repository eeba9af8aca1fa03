/*
 * Keeps only the part of a mapped recording that is in use in memory. Mapping and unmapping its
 * pages is a quarter of an import's work, so a thread can do that, ahead of the reader and behind.
 */
#ifndef JL_CAPTURE_PERF_DATA_PAGER_H
#define JL_CAPTURE_PERF_DATA_PAGER_H

#include "support/file_bytes.h"

struct jl_pager;

/* The mapping must outlast the pager. */
struct jl_pager *jl_pager_create(struct jl_file_bytes mapping, bool with_thread);
void jl_pager_destroy(struct jl_pager *pager); /* accepts NULL */

/* Tell it of each use of a record. Pages that it drops come back by themselves if used again. */
void jl_pager_touch(struct jl_pager *pager, const unsigned char *record, size_t size);

#endif
