/*
 * Splits one file or pipe into records, with compressed ones unpacked. A file is mapped, so that
 * the bytes of a stack copy that no walk needs are never read.
 */
#ifndef JL_CAPTURE_PERF_DATA_STREAM_H
#define JL_CAPTURE_PERF_DATA_STREAM_H

#include <zstd.h>

#include "capture/perf_data/pager.h"
#include "capture/perf_record.h"

/* The records that perf adds to the kernel's. */
enum {
    JL_PERF_FIRST_OWN_RECORD = 64,
    JL_PERF_RECORD_ATTR = 64,
    JL_PERF_RECORD_TRACING_DATA = 66,
    JL_PERF_RECORD_BUILD_ID = 67,
    JL_PERF_RECORD_FINISHED_ROUND = 68,
    JL_PERF_RECORD_AUXTRACE = 71,
    JL_PERF_RECORD_EVENT_UPDATE = 78,
    JL_PERF_RECORD_TIME_CONV = 79,
    JL_PERF_RECORD_FEATURE = 80,
    JL_PERF_RECORD_COMPRESSED = 81,
    JL_PERF_RECORD_COMPRESSED2 = 83,
};

struct jl_perf_buffer {
    unsigned char *bytes;
    struct jl_cursor unread;
};

struct jl_perf_stream {
    char *path;
    int pipe; /* -1 for a file */
    struct jl_file_bytes file;
    struct jl_pager *pager;      /* owned; may be NULL */
    struct jl_perf_buffer input; /* for a file, only its cursor is used */
    uint64_t input_offset;       /* of the cursor's first byte */
    uint64_t to_skip;
    ZSTD_DStream *unpacker;
    ZSTD_inBuffer packed;
    bool may_unpack_more;
    struct jl_perf_buffer unpacked;
    uint64_t packed_total, unpacked_total;
    uint64_t offset;   /* of the last record, or of the one that it was packed in */
    const char *fault; /* why the stream ended early, at offset; or NULL */
};

struct jl_perf_raw_record {
    struct perf_event_header header;
    struct jl_cursor bytes; /* all of it, positioned after the header */
    bool is_lasting;        /* else the next record overwrites it */
};

enum jl_perf_read {
    JL_PERF_READ_RECORD,
    JL_PERF_READ_LATER, /* the pipe is empty for now */
    JL_PERF_READ_END,
};

/* These take over the path, and the file or the descriptor. Records lie in the given cursor. */
void jl_perf_stream_over_file(struct jl_perf_stream *stream, char *path, struct jl_file_bytes file,
                              struct jl_cursor records);
void jl_perf_stream_over_pipe(struct jl_perf_stream *stream, char *path, int fd, uint64_t offset,
                              bool swap);
void jl_perf_stream_deinit(struct jl_perf_stream *stream);

enum jl_perf_read jl_perf_stream_next(struct jl_perf_stream *stream,
                                      struct jl_perf_raw_record *record);

#endif
