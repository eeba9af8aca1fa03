#include "replay/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include "base/arena.h"
#include "support/clock.h"
#include "support/must.h"
#include "support/proc_files.h"

struct jl_replay_writer {
    char *path;
    gzFile file;
    int failure; /* errno of the first write that failed */
    bool has_records;
    struct jl_buffer buffer;

    /* The event in hand, and what has been read of a thread that stands still. */
    struct jl_event event;
    struct jl_memory memory;
    JL_ARRAY(struct jl_piece) pieces;
    struct jl_arena copies;
};

static void put(struct jl_replay_writer *writer, const void *bytes, size_t size)
{
    if (!writer->failure && gzfwrite(bytes, 1, size, writer->file) != size)
        writer->failure = errno ? errno : EIO;
}

struct jl_replay_writer *jl_replay_writer_create(const char *path, struct jl_error *error)
{
    /* A file that is there may be precious, and may be open to others. */
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        jl_error_set(error, "cannot create %s: %s", path, strerror(errno));
        return NULL;
    }
    struct jl_replay_writer *writer = jl_must_alloc(1, sizeof *writer);
    writer->path = jl_must_strdup(path);
    writer->file = gzdopen(fd, "wb1");
    JL_MUST(writer->file);
    put(writer, JL_REPLAY_MAGIC, strlen(JL_REPLAY_MAGIC));
    return writer;
}

bool jl_replay_writer_close(struct jl_replay_writer *writer, struct jl_error *error)
{
    if (!writer)
        return true;
    if (gzclose(writer->file) != Z_OK && !writer->failure)
        writer->failure = errno ? errno : EIO;
    if (!writer->has_records)
        unlink(writer->path);
    bool is_whole = !writer->failure ||
                    JL_FAIL(error, "cannot write %s: %s", writer->path, strerror(writer->failure));
    jl_buffer_deinit(&writer->buffer);
    JL_ARRAY_FREE(&writer->pieces);
    free(writer->path);
    free(writer);
    return is_whole;
}

void jl_replay_write(struct jl_replay_writer *writer, struct jl_replay_record record)
{
    if (!writer)
        return;
    if (!record.time)
        record.time = jl_now();
    struct jl_buffer *buffer = &writer->buffer;
    jl_buffer_reset(buffer);
    jl_put_u32(buffer, 0);
    jl_replay_encode(&record, buffer);
    JL_MUST(!buffer->has_failed);
    jl_patch_u32(buffer, 0, (uint32_t)(buffer->size - sizeof(uint32_t)));
    put(writer, buffer->bytes, buffer->size);
    writer->has_records = true;
    /* A recorder that is killed then leaves as much here as in its profile. */
    if (record.kind == JL_REPLAY_CATCH_UP && !writer->failure &&
        gzflush(writer->file, Z_SYNC_FLUSH) != Z_OK)
        writer->failure = errno ? errno : EIO;
}

void jl_replay_write_facts(struct jl_replay_writer *writer, const struct jl_source_facts *facts)
{
    char boot_id[64] = "";
    (void)jl_read_text(JL_BOOT_ID_PATH, boot_id, sizeof boot_id);
    struct jl_replay_record record = {
        JL_REPLAY_FACTS, .facts = {facts->sampler, facts->command, boot_id, facts->arch,
                                   facts->interval, facts->unix_time_offset, facts->lacks_kernel,
                                   JL_MIN(facts->event_count, (size_t)JL_MAX_SAMPLED_EVENTS)}};
    for (size_t i = 0; i < record.facts.event_count; i++)
        record.facts.events[i] = facts->events[i];
    jl_replay_write(writer, record);
}

static bool read_and_note(void *context, uint64_t address, void *out, size_t size)
{
    struct jl_replay_writer *writer = context;
    if (!writer->memory.read(writer->memory.context, address, out, size))
        return false;
    /* A walk reads words, many of them again, so it is given a block for each that it can have. */
    unsigned char block[256];
    uint64_t start = address - address % sizeof block;
    bool is_block = address - start + size <= sizeof block &&
                    writer->memory.read(writer->memory.context, start, block, sizeof block);
    struct jl_piece piece = {is_block ? start : address, is_block ? sizeof block : size};
    for (size_t i = writer->pieces.count; i-- > 0;)
        if (jl_piece_holds(&writer->pieces.items[i], address, size))
            return true;
    piece.bytes = jl_arena_copy(&writer->copies, is_block ? block : out, piece.size);
    JL_MUST(piece.bytes);
    JL_PUSH(&writer->pieces, piece);
    return true;
}

const struct jl_event *jl_replay_begin_event(struct jl_replay_writer *writer,
                                             const struct jl_event *event)
{
    writer->event = *event;
    writer->pieces.count = 0;
    if (event->kind != JL_EVENT_SAMPLE || !event->sample.memory.read)
        return event;
    writer->memory = event->sample.memory;
    for (size_t i = 0; i < writer->memory.piece_count; i++)
        JL_PUSH(&writer->pieces, writer->memory.pieces[i]);
    writer->event.sample.memory.read = read_and_note;
    writer->event.sample.memory.context = writer;
    return &writer->event;
}

void jl_replay_end_event(struct jl_replay_writer *writer)
{
    if (writer->pieces.count) {
        writer->event.sample.memory.pieces = writer->pieces.items;
        writer->event.sample.memory.piece_count = writer->pieces.count;
    }
    jl_replay_write(writer, (struct jl_replay_record){JL_REPLAY_EVENT, .event = writer->event});
    jl_arena_deinit(&writer->copies);
}
