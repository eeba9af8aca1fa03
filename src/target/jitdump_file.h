/*
 * The code that a jitdump describes. Reading it only notes where each function's records are: their
 * names, bytes, lines and unwind data are fetched for the few that get sampled.
 */
#ifndef JL_TARGET_JITDUMP_FILE_H
#define JL_TARGET_JITDUMP_FILE_H

#include "target/code_details.h"
#include "target/jitdump_clock.h"

struct jl_jitdump_file {
    struct jl_jit_file file;
    struct jl_code_map *codes; /* borrowed; a process's dumps share one */
    struct jl_jitdump_clock clock;
    struct jl_dump_origin origin;
    uint64_t known_until;        /* it holds all the code that was made before this time */
    struct jl_map waiting_lines; /* address of code to the offset of its line record */
    uint64_t waiting_unwinding;
    uint64_t bad_record_count, first_bad_offset;
};

/* Returns NULL, with a warning, if it cannot be used. */
struct jl_jitdump_file *jl_jitdump_file_open(const struct jl_identity *identity,
                                             struct jl_host *host, const char *path,
                                             struct jl_code_map *codes);
void jl_jitdump_file_destroy(struct jl_jitdump_file *dump);

/* Reads what is new. Once it is finished, a cut is a fault and is told. */
void jl_jitdump_file_read(struct jl_jitdump_file *dump, bool is_finished);

#endif
