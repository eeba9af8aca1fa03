#include "capture/perf_data/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "support/must.h"

enum {
    BUFFER_SIZE = 256 * 1024,
    PIPE_SIZE = 1024 * 1024,
    PIPE_WAIT_MS = 50,
    RECORDS_AHEAD = 3,
    /* Idle stack copies shrink about a thousand times. */
    MAX_UNPACKING_RATIO = 4096,
    UNPACKING_ALLOWANCE = 64 << 20,
};

void jl_perf_stream_over_file(struct jl_perf_stream *stream, char *path, struct jl_file_bytes file,
                              struct jl_cursor records)
{
    *stream = (struct jl_perf_stream){
        .path = path,
        .pipe = -1,
        .file = file,
        .input.unread = records,
        .input_offset = (uint64_t)(records.data - file.bytes),
    };
}

static struct jl_perf_buffer new_buffer(bool swap)
{
    unsigned char *bytes = jl_must_alloc(BUFFER_SIZE, 1);
    return (struct jl_perf_buffer){bytes, {.data = bytes, .swap = swap}};
}

void jl_perf_stream_over_pipe(struct jl_perf_stream *stream, char *path, int fd, uint64_t offset,
                              bool swap)
{
    (void)fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
    *stream = (struct jl_perf_stream){
        .path = path, .pipe = fd, .input = new_buffer(swap), .input_offset = offset};
}

void jl_perf_stream_deinit(struct jl_perf_stream *stream)
{
    if (stream->pipe >= 0)
        close(stream->pipe);
    jl_pager_destroy(stream->pager);
    jl_file_bytes_deinit(&stream->file);
    ZSTD_freeDStream(stream->unpacker);
    free(stream->input.bytes);
    free(stream->unpacked.bytes);
    free(stream->path);
}

/* Moves what is unread to the front, and returns how many bytes that dropped. */
static size_t make_room(struct jl_perf_buffer *buffer)
{
    size_t dropped = buffer->unread.position;
    memmove(buffer->bytes, jl_cursor_here(&buffer->unread), jl_cursor_left(&buffer->unread));
    buffer->unread.size -= dropped;
    buffer->unread.position = 0;
    return dropped;
}

static bool take_record(struct jl_perf_stream *stream, struct jl_cursor *unread,
                        struct jl_perf_raw_record *record)
{
    struct jl_cursor ahead = *unread;
    if (!jl_take_perf_header(&ahead, &record->header))
        return false;
    if (record->header.size < sizeof record->header || !record->header.type ||
        record->header.type > UINT16_MAX) {
        stream->fault = "what follows is not a record";
        return false;
    }
    return jl_take_part(unread, record->header.size, &record->bytes) &&
           jl_cursor_skip(&record->bytes, sizeof record->header);
}

/* All the payloads of a file are one zstd stream, and a record may span two of them. */
static void start_unpacking(struct jl_perf_stream *stream, struct jl_perf_raw_record *record)
{
    struct jl_cursor payload;
    uint64_t size = jl_cursor_left(&record->bytes);
    if ((record->header.type == JL_PERF_RECORD_COMPRESSED2 &&
         !jl_take_u64(&record->bytes, &size)) ||
        !jl_take_part(&record->bytes, size, &payload)) {
        stream->fault = "a compressed record is damaged";
        return;
    }
    if (!stream->unpacker) {
        stream->unpacker = ZSTD_createDStream();
        JL_MUST(stream->unpacker);
        stream->unpacked = new_buffer(payload.swap);
    }
    stream->packed = (ZSTD_inBuffer){payload.data, payload.size, 0};
    stream->packed_total += payload.size;
    stream->may_unpack_more = true;
}

static void unpack(struct jl_perf_stream *stream)
{
    struct jl_cursor *unread = &stream->unpacked.unread;
    make_room(&stream->unpacked);
    ZSTD_outBuffer out = {stream->unpacked.bytes, BUFFER_SIZE, unread->size};
    if (ZSTD_isError(ZSTD_decompressStream(stream->unpacker, &out, &stream->packed))) {
        stream->fault = "a compressed record is damaged";
        return;
    }
    stream->may_unpack_more = stream->packed.pos < stream->packed.size || out.pos == out.size;
    stream->unpacked_total += out.pos - unread->size;
    unread->size = out.pos;
    if (stream->unpacked_total > UNPACKING_ALLOWANCE + stream->packed_total * MAX_UNPACKING_RATIO)
        stream->fault = "it unpacks to over 4096 times its size, which is the limit";
}

static enum jl_perf_read read_more(struct jl_perf_stream *stream)
{
    struct jl_cursor *unread = &stream->input.unread;
    ssize_t count = 0;
    if (stream->pipe >= 0) {
        stream->input_offset += make_room(&stream->input);
        if (poll(&(struct pollfd){stream->pipe, POLLIN}, 1, PIPE_WAIT_MS) <= 0)
            return JL_PERF_READ_LATER;
        count = read(stream->pipe, stream->input.bytes + unread->size, BUFFER_SIZE - unread->size);
    }
    if (count > 0) {
        unread->size += (size_t)count;
        return JL_PERF_READ_RECORD;
    }
    if (count < 0 && (errno == EINTR || errno == EAGAIN))
        return JL_PERF_READ_LATER;
    if (count < 0)
        stream->fault = strerror(errno);
    else if (jl_cursor_left(unread) || stream->to_skip || jl_cursor_left(&stream->unpacked.unread))
        stream->fault = "it is cut short";
    return JL_PERF_READ_END;
}

/* Two kinds of record are followed by bytes that their size leaves out. */
static uint64_t size_of_appendix(struct jl_perf_raw_record record)
{
    uint32_t short_size;
    uint64_t size;
    if (record.header.type == JL_PERF_RECORD_TRACING_DATA &&
        jl_take_u32(&record.bytes, &short_size))
        return short_size;
    return record.header.type == JL_PERF_RECORD_AUXTRACE && jl_take_u64(&record.bytes, &size) ? size
                                                                                              : 0;
}

static bool take_outer_record(struct jl_perf_stream *stream, struct jl_perf_raw_record *record)
{
    struct jl_cursor *unread = &stream->input.unread;
    size_t skipped = JL_MIN(stream->to_skip, jl_cursor_left(unread));
    unread->position += skipped;
    stream->to_skip -= skipped;
    stream->offset = stream->input_offset + unread->position;
    if (!take_record(stream, unread, record))
        return false;
    stream->to_skip = size_of_appendix(*record);
    record->is_lasting = stream->pipe < 0;
    if (stream->pager)
        jl_pager_touch(stream->pager, record->bytes.data, record->bytes.size);
    /* Each header is a cache miss that tells where the next is, but sizes tend to repeat. */
    __builtin_prefetch(jl_cursor_here(unread) +
                       JL_MIN(RECORDS_AHEAD * record->bytes.size, jl_cursor_left(unread)));
    return true;
}

enum jl_perf_read jl_perf_stream_next(struct jl_perf_stream *stream,
                                      struct jl_perf_raw_record *record)
{
    while (!stream->fault) {
        record->is_lasting = false;
        if (take_record(stream, &stream->unpacked.unread, record))
            return JL_PERF_READ_RECORD;
        if (stream->fault)
            break;
        if (stream->may_unpack_more) {
            unpack(stream);
        } else if (take_outer_record(stream, record)) {
            if (record->header.type != JL_PERF_RECORD_COMPRESSED &&
                record->header.type != JL_PERF_RECORD_COMPRESSED2)
                return JL_PERF_READ_RECORD;
            start_unpacking(stream, record);
        } else if (!stream->fault) {
            enum jl_perf_read result = read_more(stream);
            if (result != JL_PERF_READ_RECORD)
                return result;
        }
    }
    return JL_PERF_READ_END;
}
