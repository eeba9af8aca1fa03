/*
 * All that is known of one address space's generated code: its dumps, its map, the objects
 * in its memory, and what it inherited by fork. A dump is believed first, since it has times; the
 * map fills in while a buffered dump lags, and for a tail that was lost. Objects name the rest,
 * and all of Wasmtime's code, whose files have no lines.
 */
#ifndef JL_TARGET_GENERATED_H
#define JL_TARGET_GENERATED_H

#include "target/gdb_interface.h"
#include "target/jitdump_file.h"
#include "target/perf_map_file.h"

/* How far target/object_search.c has come. */
struct jl_object_search {
    JL_ARRAY(struct jl_gdb_list) lists;
    struct jl_map searched_binaries;
    struct jl_map next_probes; /* by the start of a mapping that was not Wasmtime's: a time */
    uint64_t listed_batch, listed_at, next_scan, last_mapping_time;
    bool has_searched_binaries, has_found_wasmtime;
};

struct jl_generated {
    struct jl_host *host;
    struct jl_identity identity;
    JL_ARRAY(struct jl_jitdump_file *) dumps;
    struct jl_code_map dumped_codes;
    struct jl_perf_map_file *map;
    struct jl_placed_objects objects;
    struct jl_object_search search;
    uint64_t version;      /* changes whenever its code does; 0 while it has none */
    uint64_t batch_read;   /* the batch in which the files were last read */
    uint64_t next_refresh; /* of the identity, while the map is being looked for */
    bool is_finished;

    struct jl_generated *parent;
    uint64_t fork_time;
    uint64_t last_child_time; /* what existed then must be kept while there are children */
    size_t references;
};

/* Copies the identity. With a parent, it inherits what that had at fork_time. */
struct jl_generated *jl_generated_create(struct jl_host *host, const struct jl_identity *identity,
                                         struct jl_generated *parent, uint64_t fork_time);
void jl_generated_release(struct jl_generated *generated);

/* Whether a mapping of this path is the marker by which a process announces its dump. */
bool jl_is_jitdump_path(const char *path);

/* Returns the dump if it is a new one. is_existing: it was mapped before the recording. */
struct jl_jitdump_file *jl_generated_add_dump(struct jl_generated *generated, const char *path,
                                              uint64_t time, bool is_existing);

/* Reads what the files have gained, once in a batch. Earlier matches are then no longer valid. */
void jl_generated_update(struct jl_generated *generated);

/* Reads the files for the last time. is_cut_short: their writer is still running. */
void jl_generated_finish(struct jl_generated *generated, bool is_cut_short);

struct jl_code_match jl_generated_find(const struct jl_generated *generated, uint64_t address,
                                       uint64_t time);

/* Before this time no dump or event can change a name. UINT64_MAX if none is awaited. */
uint64_t jl_generated_settled_until(const struct jl_generated *generated);

/* Children may still need the code that was made before this time. */
uint64_t jl_generated_inherited_until(const struct jl_generated *generated);

/* Forgets code that had been replaced by that time. */
void jl_generated_prune(struct jl_generated *generated, uint64_t time);

#endif
