/*
 * The records of a replay file: the events of a recording, and all that was read from the target
 * while they were handled. A read comes before the event that it was made for.
 *
 * The file is gzip. After JL_REPLAY_MAGIC, each record is its size in four bytes and then its
 * fields in the order of record.c: numbers as ULEB128, texts with a NUL, and bytes after their
 * count.
 */
#ifndef JL_REPLAY_RECORD_H
#define JL_REPLAY_RECORD_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "capture/request.h"
#include "capture/source.h"

#define JL_REPLAY_FAMILY "jitlens replay "
#define JL_REPLAY_MAGIC JL_REPLAY_FAMILY "2\n"
#define JL_REPLAY_MAP "map" /* the name of any perf map */
#define JL_BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"

enum {
    JL_REPLAY_MAX_RECORD = 64 << 20,
    JL_REPLAY_MAX_PIECES = 8192,
    JL_REPLAY_MAX_CHAIN = 4096,
};

enum jl_replay_kind {
    JL_REPLAY_FACTS,    /* the first record */
    JL_REPLAY_BATCH,    /* live files and memory may have changed */
    JL_REPLAY_CATCH_UP, /* the session applied late names */
    JL_REPLAY_EVENT,
    JL_REPLAY_MEMORY,      /* bytes of a process; with none, the range could not be read */
    JL_REPLAY_MEMORY_GONE, /* none of its memory can be read from now on */
    JL_REPLAY_JIT_OPEN,    /* its perf map or a jitdump was opened */
    JL_REPLAY_JIT_BYTES,   /* of that file, which ends with them so far */
    JL_REPLAY_JIT_CLOSE,
    JL_REPLAY_BUILD_ID, /* of a binary, which is not in the file */
    JL_REPLAY_KIND_COUNT
};

struct jl_replay_record {
    enum jl_replay_kind kind;
    uint64_t time; /* at which it was written, on the clock of events */
    union {
        struct {
            const char *sampler, *command, *boot_id;
            enum jl_arch arch;
            uint64_t interval, unix_time_offset;
            bool lacks_kernel;
            size_t event_count;
            struct jl_source_event events[JL_MAX_SAMPLED_EVENTS];
        } facts;
        struct {
            uint64_t until; /* its events reach up to this time */
            struct jl_tsc_conversion tsc;
        } batch;
        /* A sample whose memory has a reader was of a thread that stood still. */
        struct jl_event event;
        struct {
            uint32_t pid;
            struct jl_piece piece;
            bool is_forbidden; /* it is gone for lack of privilege */
        } memory;
        struct {
            uint64_t id; /* of the file as one program sees it: after an exec it has another */
            uint32_t pid;
            const char *name;      /* with no folder; only an opening has this and the pid */
            struct jl_piece piece; /* its address is the offset */
            uint64_t modified;     /* Unix time */
        } jit_file;
        struct {
            const char *path;
            uint64_t inode;
            struct jl_build_id id;
        } build_id;
    };
};

/* Appends the record's fields. */
void jl_replay_encode(const struct jl_replay_record *record, struct jl_buffer *out);

/* What a decoded sample points to, beside the record's own bytes. */
struct jl_replay_scratch {
    struct jl_piece pieces[JL_REPLAY_MAX_PIECES], notes[JL_REPLAY_MAX_PIECES];
    uint64_t chains[2][JL_REPLAY_MAX_CHAIN];
};

/* False if the bytes are not one whole, valid record. */
bool jl_replay_decode(struct jl_cursor bytes, struct jl_replay_scratch *scratch,
                      struct jl_replay_record *record);

#endif
