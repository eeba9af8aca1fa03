/*
 * The files that processes map. Each version of a file is read when first needed, and once however
 * many map it. A live recording holds the file from its mapping on.
 */
#ifndef JL_PIPELINE_BINARIES_H
#define JL_PIPELINE_BINARIES_H

#include "capture/source.h"
#include "symbols/image.h"
#include "target/mapped_file.h"
#include "target/process.h"
#include "unwind/table.h"

enum jl_binary_state {
    JL_BINARY_UNOPENED,
    JL_BINARY_READY,
    JL_BINARY_MISSING, /* gone, or no longer the file that was mapped */
    JL_BINARY_NOT_ELF, /* so its mappings are generated code, like anonymous ones */
};

/* A location that has yet to get its function and lines. */
struct jl_undescribed {
    uint32_t location;
    const char *symbol;
};

struct jl_binary {
    char *path;
    struct jl_root *root;
    uint64_t inode;
    struct jl_build_id build_id;
    uint32_t runtimes; /* those that it belongs to */
    bool is_injected;  /* one generated function, written out by perf inject */
    bool is_in_use, needs_no_plan;

    /* In a live recording. */
    enum jl_file_finding finding;
    struct jl_mapped_file file;
    uint64_t checked_batch; /* in which it was last seen not to be overwritten */

    enum jl_binary_state state;
    struct jl_image *image;
    struct jl_table *eh_table, *debug_table, *go_table;
    bool has_tried_debug_frame;

    /* Rows of the current profile. The maps go by address as linked. */
    uint32_t module;
    struct jl_map codes, locations;
    JL_ARRAY(struct jl_undescribed) undescribed;
};

struct jl_binaries {
    struct jl_host *host;
    const struct jl_source_facts *facts;
    struct jl_rule_set *rules;
    const char *const *directories;
    size_t directory_count;
    JL_ARRAY(struct jl_binary *) all;
    struct jl_index index;
    struct jl_file_budget budget;
};

void jl_binaries_deinit(struct jl_binaries *binaries);

/* The binary behind a mapping, or NULL if that is anonymous or shared memory. */
struct jl_binary *jl_binaries_find(struct jl_binaries *binaries, const struct jl_identity *mapper,
                                   const struct jl_event *event);

/* Lets go of the files of the binaries that were not marked as in use, and clears the marks. */
void jl_binaries_release_files(struct jl_binaries *binaries);

/* Forgets profile rows, and frees the binaries that were not marked as in use since the last call.
 */
void jl_binaries_sweep(struct jl_binaries *binaries);

/* Reads the mapping's binary if that is still to do. Returns whether it is ready. */
bool jl_binaries_open(struct jl_binaries *binaries, struct jl_process *process,
                      const struct jl_mapping *mapping);

/*
 * Whether all that was read from a ready binary so far is from the version that was mapped. If its
 * file has been written over, it is missing from then on.
 */
bool jl_binary_is_intact(struct jl_binaries *binaries, struct jl_binary *binary);

enum jl_comparison {
    JL_BYTES_UNKNOWN,
    JL_BYTES_MATCH,
    JL_BYTES_DIFFER
};

/* Compares spots of a process's memory with a ready binary that would be loaded at a bias. */
enum jl_comparison jl_binary_compare(const struct jl_binary *binary, struct jl_live_memory *memory,
                                     uint64_t bias, uint64_t start, uint64_t end);

enum jl_place_kind {
    JL_PLACE_NOWHERE,
    JL_PLACE_BINARY,
    JL_PLACE_MISSING_BINARY,
    JL_PLACE_GENERATED
};

/* What lies at an address. */
struct jl_place {
    enum jl_place_kind kind;
    const struct jl_mapping *mapping; /* valid until the next mapping event */
    struct jl_binary *binary;
    uint64_t linked; /* the address as linked; in a missing binary, its offset in the file */
};

struct jl_place jl_binaries_locate(struct jl_binaries *binaries, struct jl_process *process,
                                   uint64_t address);

/* The rule from a ready binary's own tables, or NULL. */
const struct jl_rule *jl_binary_rule(struct jl_binaries *binaries, struct jl_binary *binary,
                                     uint64_t linked);

/*
 * The bounds of the function around an address, by its symbol or its FDE. If it has neither this
 * returns false, with the bounds of the stretch that no FDE covers.
 */
bool jl_binary_function_bounds(struct jl_binary *binary, uint64_t linked, uint64_t *start,
                               uint64_t *end);

#endif
