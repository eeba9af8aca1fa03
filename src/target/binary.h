/* One version of a file that processes map, and the unwind rules in it. Addresses are as linked. */
#ifndef JL_TARGET_BINARY_H
#define JL_TARGET_BINARY_H

#include "capture/event.h"
#include "symbols/image.h"
#include "target/live_memory.h"
#include "target/mapped_file.h"
#include "unwind/code_source.h"
#include "unwind/table.h"

enum jl_binary_state {
    JL_BINARY_UNOPENED,
    JL_BINARY_READY,
    JL_BINARY_MISSING, /* gone, or no longer the file that was mapped */
    JL_BINARY_NOT_ELF, /* so its mappings are generated code, like anonymous ones */
};

struct jl_binary {
    uint32_t id; /* never used again in a recording */
    char *path;
    struct jl_root *root;
    uint64_t inode;
    struct jl_build_id build_id;
    bool is_injected; /* one generated function, written out by perf inject */
    bool is_mapped;   /* the mark for a sweep */
    uint32_t runtimes,
        runtimes_asked; /* sets: those that it belongs to, and those that have said */

    /* In a live recording. */
    enum jl_file_finding finding;
    struct jl_mapped_file file;
    uint64_t checked_batch; /* in which it was last seen not to be overwritten */

    enum jl_binary_state state;
    struct jl_image *image;
    struct jl_rule_set *rules; /* borrowed */
    struct jl_table *eh_table, *debug_table, *go_table;
    bool has_tried_debug_frame;
};

void jl_binary_destroy(struct jl_binary *binary, struct jl_file_budget *budget);

/* The image's, else what the mapping said. */
struct jl_build_id jl_binary_build_id(const struct jl_binary *binary);

/* Call it once the binary has its image. */
void jl_binary_load_tables(struct jl_binary *binary);

/*
 * Whether all that was read from a ready binary so far is from the version that was mapped. If its
 * file has been written over, it is missing from then on.
 */
bool jl_binary_is_intact(struct jl_binary *binary, struct jl_host *host);

enum jl_text_match {
    JL_BYTES_UNKNOWN,
    JL_BYTES_BLANK, /* all zeros, as before a copy is made */
    JL_BYTES_MATCH,
    JL_BYTES_DIFFER
};

/* Compares spots of a process's memory with a ready binary that would be loaded at a bias. */
enum jl_text_match jl_binary_compare(const struct jl_binary *binary, struct jl_live_memory *memory,
                                     uint64_t bias, uint64_t start, uint64_t end);

/* The rule from a ready binary's own tables, or NULL. */
const struct jl_rule *jl_binary_rule(struct jl_binary *binary, uint64_t linked);

/*
 * The bounds of the function around an address, by its symbol or its FDE. If it has neither this
 * returns false, with the bounds of the stretch that no FDE covers.
 */
bool jl_binary_function_bounds(struct jl_binary *binary, uint64_t linked, uint64_t *start,
                               uint64_t *end);

#endif
