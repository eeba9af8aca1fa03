/*
 * What a reader of heap frames has learned of one process: its script functions, and the code
 * objects that belong to them. A code object can be freed and another made in its place, so it is
 * known by a stamp: a hash of some of its bytes at the sample.
 */
#ifndef JL_RUNTIMES_SCRIPT_CACHE_H
#define JL_RUNTIMES_SCRIPT_CACHE_H

#include "base/hash.h"
#include "runtimes/ops.h"

/* Code objects with the same name and place are one function. Its id is never 0. */
struct jl_script_function {
    uint32_t id, line;
    char *name, *file;   /* the file may be NULL */
    bool was_symbolized; /* since the last sweep */
};

/* The first member of a runtime's own record of a code object. */
struct jl_script_code {
    struct jl_script_function *function; /* the record is swept with it; if NULL, only trimmed */
};

/* Zero all but the first member. */
struct jl_script_cache {
    void (*destroy_code)(struct jl_script_code *code);
    struct jl_map codes, functions_by_text, functions_by_id;
    uint32_t last_id;
};

void jl_script_cache_deinit(struct jl_script_cache *cache);

/* Frees the functions that were not symbolized. Pointers to code end with this, or with a trim. */
void jl_script_cache_sweep(struct jl_script_cache *cache);
/* Call it before each sample. It frees all code once there is too much. */
void jl_script_cache_trim(struct jl_script_cache *cache);

/* Copies the texts. */
struct jl_script_function *jl_script_cache_function(struct jl_script_cache *cache, const char *name,
                                                    const char *file, uint32_t line);

static inline void *jl_script_cache_code(const struct jl_script_cache *cache, uint64_t stamp)
{
    return jl_map_get_pointer(&cache->codes, stamp);
}

/* Takes the code, and destroys any other with that stamp. */
void jl_script_cache_put_code(struct jl_script_cache *cache, uint64_t stamp,
                              struct jl_script_code *code);

struct jl_script_frame {
    const struct jl_script_function *function; /* NULL if it cannot be confirmed */
    uint32_t line;                             /* or 0 */
    uint8_t tier;                              /* enum jl_tier */
    bool is_approximate;                       /* the line is that of a nearby instruction */
    bool is_several; /* with no function: it stands for any number of missing frames */
};

enum jl_script_gap {
    JL_GAP_SCRIPT_FRAMES,
    JL_GAP_SCRIPT_FUNCTION,
    JL_GAP_NATIVE_FRAMES
};

/* A frame with no function is given as a gap. */
void jl_give_script_frame(struct jl_walk *walk, struct jl_runtime_output *output,
                          const struct jl_script_frame *frame);
void jl_give_script_gap(struct jl_walk *walk, struct jl_runtime_output *output,
                        enum jl_script_gap gap);

/* What a language's gaps are called, in the order of enum jl_script_gap. */
#define JL_SCRIPT_GAP_NAMES(language)                                               \
    ((const char *const[]){language " frames", "unconfirmed " language " function", \
                           "native frames"})

/* As jl_runtime_ops.symbolize, for what those two gave. */
bool jl_script_cache_symbolize(struct jl_script_cache *cache, const char *const *gap_names,
                               uint32_t object, uint64_t position,
                               struct jl_frame_description *description);

#endif
