/* Finds the file behind a mapping, and makes sure that it is the one that was mapped. */
#ifndef JL_TARGET_BINARY_FILE_H
#define JL_TARGET_BINARY_FILE_H

#include "capture/source.h"
#include "target/address_space.h"
#include "target/binary.h"

/* All are borrowed. */
struct jl_binary_options {
    struct jl_host *host;
    const struct jl_source_facts *facts;
    const char *const *directories; /* the user's own, tried first */
    size_t directory_count;
};

/* Sets the state of the mapping's binary and, if it is ready, its image. Warns if it is missing. */
void jl_binary_open_file(const struct jl_binary_options *options, struct jl_address_space *space,
                         const struct jl_mapping *mapping);

/* By a mapping's path: whether no file at all is behind it, and whether perhaps no binary is. */
bool jl_is_plain_memory(const char *path);
bool jl_may_hold_generated_code(const char *path);

enum {
    JL_BUILD_ID_TEXT_SIZE = 41
};
void jl_build_id_text(const struct jl_build_id *build_id, char text[JL_BUILD_ID_TEXT_SIZE]);

/* Where perf keeps its copy of a file of that build, or NULL. The caller frees it. */
char *jl_perf_cache_path(const char *cache, const struct jl_build_id *build_id, const char *name);

#endif
