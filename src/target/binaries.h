/*
 * The files that processes map. Each version of a file is read when first needed, and once however
 * many map it. A live recording holds the file from its mapping on.
 */
#ifndef JL_TARGET_BINARIES_H
#define JL_TARGET_BINARIES_H

#include "target/address_space.h"
#include "target/binary_file.h"

/* Empty when zeroed, but for the options. */
struct jl_binaries {
    struct jl_binary_options options;
    struct jl_rule_set rules; /* of all their tables */
    JL_ARRAY(struct jl_binary *) all;
    struct jl_index by_path;
    struct jl_map by_id;
    uint32_t last_id;
    struct jl_file_budget budget;
};

void jl_binaries_deinit(struct jl_binaries *binaries);

/* The binary behind a mapping, or NULL if that is anonymous or shared memory. */
struct jl_binary *jl_binaries_find(struct jl_binaries *binaries, const struct jl_identity *mapper,
                                   const struct jl_event *event);

/*
 * For a live mapping whose file could not be opened: a binary made from what is at that place in
 * the process's memory now, or NULL.
 */
struct jl_binary *jl_binaries_recover(struct jl_binaries *binaries,
                                      const struct jl_identity *mapper,
                                      const struct jl_event *event);

/* NULL once it has been freed. */
static inline struct jl_binary *jl_binaries_get(const struct jl_binaries *binaries, uint32_t id)
{
    return jl_map_get_pointer(&binaries->by_id, id);
}

void jl_binaries_mark_mapped(const struct jl_mappings *mappings);

/*
 * Both act on the binaries that have not been marked since the last call of either. The first
 * closes their files, and frees those that were never read. The second frees them all.
 */
void jl_binaries_release_files(struct jl_binaries *binaries);
void jl_binaries_sweep(struct jl_binaries *binaries);

/* Reads the mapping's binary if that is still to do. Returns whether it is ready. */
bool jl_binaries_open(struct jl_address_space *space, const struct jl_mapping *mapping);

#endif
