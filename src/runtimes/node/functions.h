/* Functions as they are written, which V8 calls SharedFunctionInfo; here "shared" for short. */
#ifndef JL_RUNTIMES_NODE_FUNCTIONS_H
#define JL_RUNTIMES_NODE_FUNCTIONS_H

#include "runtimes/node/scripts.h"

#define JL_V8_NO_POSITION UINT32_MAX

struct jl_v8_function {
    uint64_t key;
    struct jl_v8_script *script;
    char *name;     /* NULL if it has none */
    uint32_t start; /* in its script's text */
    bool is_in_use;
};

/* Empty when zeroed. */
struct jl_v8_functions {
    struct jl_v8_scripts scripts;
    struct jl_map by_key;
    struct jl_map owners; /* from bytecode to shared, as the last searches found them */
};

void jl_v8_functions_deinit(struct jl_v8_functions *functions);

/* NULL unless the object is a shared, and its script lists it as such. */
struct jl_v8_function *jl_v8_function_at(struct jl_v8_functions *functions, struct jl_v8_heap *heap,
                                         uint64_t shared);
bool jl_v8_is_shared(struct jl_v8_heap *heap, uint64_t object);
/* Changes if another function takes the object's place. */
uint64_t jl_v8_shared_stamp(struct jl_v8_heap *heap, uint64_t shared);

/* The bytecode that a shared leads to, or that baseline code was made from. */
uint64_t jl_v8_bytecode_of_shared(struct jl_v8_heap *heap, uint64_t shared);
uint64_t jl_v8_bytecode_of_baseline(struct jl_v8_heap *heap, uint64_t code);

/* Bytecode does not say whose it is, so this searches the scripts that are known. Or gives 0. */
uint64_t jl_v8_find_owner(struct jl_v8_functions *functions, struct jl_v8_heap *heap,
                          uint64_t bytecode);

/* The offset in the script's text may be JL_V8_NO_POSITION. */
struct jl_source_place jl_v8_place(const struct jl_v8_function *function, uint32_t offset);

/* Frees those that are not in use, and leaves the rest marked as not in use. */
void jl_v8_functions_sweep(struct jl_v8_functions *functions);

#endif
