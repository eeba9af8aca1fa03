/* Opens a recording in any of its forms: a file, a pipe, or a directory of files. */
#ifndef JL_CAPTURE_PERF_DATA_CONTAINER_H
#define JL_CAPTURE_PERF_DATA_CONTAINER_H

#include "capture/perf_data/header.h"

struct jl_perf_container {
    struct jl_perf_header header;
    JL_ARRAY(struct jl_perf_stream) streams; /* the first is the one with the header */
    struct jl_perf_fault fault;              /* of the first, if it is known from the start */
    uint64_t unix_time;                      /* when it was last written; 0 for a pipe */
};

/* The container starts zeroed, and needs deinit whatever the result. */
bool jl_perf_container_open(struct jl_perf_container *container, const char *path,
                            struct jl_error *error);
void jl_perf_container_deinit(struct jl_perf_container *container);

#endif
