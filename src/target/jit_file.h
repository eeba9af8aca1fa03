/* A perf map or jitdump, followed as it grows. */
#ifndef JL_TARGET_JIT_FILE_H
#define JL_TARGET_JIT_FILE_H

#include "base/cursor.h"
#include "target/identity.h"

struct jl_jit_file {
    struct jl_host *host;
    struct jl_root *root;
    char *path;
    uint32_t pid; /* these two tell it apart in a replay file */
    char *replay_name;
    uint64_t replay_id;
    int fd;
    struct stat status;
    uint64_t offset;  /* of the first byte that is not yet used */
    uint64_t skipped; /* bytes at its start that are another process's */
    bool is_damaged;  /* nothing more is read, unless it is written anew */
    bool is_ours;     /* it only exists because the recorder switched it on */

    /* What has just been read was written between these times. */
    uint64_t earliest, latest;
    uint64_t last_look;

    unsigned char seam[32]; /* the bytes before offset, to notice the file being written anew */
    size_t seam_size;
};

/* Returns false if there is no such file to be used. */
bool jl_jit_file_open(struct jl_jit_file *file, const struct jl_identity *identity,
                      struct jl_host *host, const char *path);
void jl_jit_file_close(struct jl_jit_file *file);

/* Gets bytes from file->offset on, and moves the cursor past the whole records that it used. */
typedef void jl_jit_file_reader(void *context, struct jl_cursor *bytes, bool is_end_of_file);

/* Gives the reader what is new. Returns false if a record is longer than largest_record. */
bool jl_jit_file_follow(struct jl_jit_file *file, size_t largest_record, jl_jit_file_reader *reader,
                        void *context);

/* Treats all that is in the file now as read. */
void jl_jit_file_skip_to_end(struct jl_jit_file *file);

struct jl_file_part {
    uint64_t start, end;
};

/* These two act only on a file that is ours. Its writer notices neither. */
void jl_jit_file_free_disk_space(struct jl_jit_file *file, const struct jl_file_part *kept,
                                 size_t kept_count); /* of what has been read; kept is sorted */
void jl_jit_file_remove(struct jl_jit_file *file);

#endif
