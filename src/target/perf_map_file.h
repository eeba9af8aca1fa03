/* The code that a perf map describes. */
#ifndef JL_TARGET_PERF_MAP_FILE_H
#define JL_TARGET_PERF_MAP_FILE_H

#include "target/code_map.h"
#include "target/jit_file.h"

struct jl_perf_map_file {
    struct jl_jit_file file;
    struct jl_code_map codes;
    char *first_name; /* tells which runtime wrote it */
    uint64_t line_count, bad_line_count, first_bad_line, first_bad_offset;
    bool is_finished;
    bool is_stale;  /* all of it is an earlier process's */
    bool was_stale; /* the start of it is */
};

/* Returns NULL if the process has no map. Lines that an earlier process left are passed over. */
struct jl_perf_map_file *jl_perf_map_file_open(const struct jl_identity *identity,
                                               struct jl_host *host);
void jl_perf_map_file_destroy(struct jl_perf_map_file *map); /* accepts NULL */

/* Reads what is new. Once it is finished, a last line with no end is taken, and faults are told. */
void jl_perf_map_file_read(struct jl_perf_map_file *map, bool is_finished);

#endif
