/*
 * What a recording says about itself: its events, its machine and its binaries' build ids. A file
 * has these in its header and feature sections, a pipe in records. A zeroed header is empty.
 */
#ifndef JL_CAPTURE_PERF_DATA_HEADER_H
#define JL_CAPTURE_PERF_DATA_HEADER_H

#include "base/arena.h"
#include "base/array.h"
#include "base/hash.h"
#include "capture/perf_data/stream.h"
#include "capture/source.h"

enum {
    JL_PERF_MAX_ATTRS = 4096,
    JL_PERF_FILE_HEADER_SIZE = 104,
    JL_PERF_PIPE_HEADER_SIZE = 16,
};

#define JL_PERF_NOT_LISTED UINT32_MAX

struct jl_perf_attr {
    struct perf_event_attr attr;  /* only the fields that we use */
    struct jl_perf_layout layout; /* its event is JL_PERF_NOT_LISTED if it only tracks */
    const char *name;
};

struct jl_perf_binary {
    const char *path;
    struct jl_build_id build_id;
};

struct jl_perf_header {
    bool swap;
    JL_ARRAY(struct jl_perf_attr) attrs;
    struct jl_map attr_by_id; /* to its position plus 1 */
    JL_ARRAY(struct jl_perf_binary) binaries;
    struct jl_index binary_by_path;
    JL_ARRAY(struct jl_source_event) events;
    const char *arch, *kernel_release, *command;
    struct jl_tsc_conversion tsc;
    uint64_t unix_time_offset;
    bool is_from_simpleperf, has_data_files;
    struct jl_arena texts;
};

struct jl_perf_fault {
    const char *cause; /* NULL: none */
    uint64_t offset;
};

/* Reads a file's header and features, and finds its records. Sets fault if some are missing. */
bool jl_perf_header_read_file(struct jl_perf_header *header, struct jl_cursor file,
                              struct jl_cursor *records, struct jl_perf_fault *fault);

/* Takes in one of perf's own records. False if it is damaged. */
bool jl_perf_header_read_record(struct jl_perf_header *header, struct jl_perf_raw_record record);

/* Works out the layouts and the facts from what has been read so far. */
void jl_perf_header_settle(struct jl_perf_header *header, struct jl_source_facts *facts);

struct jl_perf_attr *jl_perf_header_attr(const struct jl_perf_header *header, uint64_t id);
void jl_perf_header_add_build_id(const struct jl_perf_header *header,
                                 struct jl_mapping_event *mapping);

void jl_perf_header_deinit(struct jl_perf_header *header);

#endif
