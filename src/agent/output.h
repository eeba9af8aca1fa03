/*
 * An output is told of code as it comes and goes. A move is a removal and then an addition.
 * Every call is made with the library's lock held, so none may call the public API.
 */
#ifndef JL_AGENT_OUTPUT_H
#define JL_AGENT_OUTPUT_H

#include "agent/code.h"

struct jl_agent_settings;

enum jl_output_need {
    JL_NEEDS_UNWIND = 1, /* otherwise a code's unwind data may be left empty */
    JL_NEEDS_BYTES = 2,  /* the code has been found readable */
    /* Each code stays where it is until it is removed or the output is closed. */
    JL_NEEDS_REGISTRY = 4
};

/* Only add is a must. Without JL_NEEDS_REGISTRY, a code lasts only for that call. */
struct jl_agent_output {
    unsigned needs;
    /* The settings outlive the state. */
    enum jitlens_status (*open)(const struct jl_agent_settings *settings, void **state);
    /* A replay may bring a code again, which its note will show. */
    enum jitlens_status (*add)(void *state, struct jl_jit_code *const *codes, size_t count);
    /* These are about to be freed or moved. Some may never have been added. */
    enum jitlens_status (*remove)(void *state, struct jl_jit_code *const *codes, size_t count);
    void (*before_fork)(void *state);
    void (*in_parent)(void *state);
    void (*in_child)(void *state);
    void (*close)(void *state);
};

struct jl_named_output {
    const char *name;
    const struct jl_agent_output *output; /* NULL: compiled out */
};

extern const struct jl_named_output jl_outputs[JL_PUBLIC_SLOTS];

extern const struct jl_agent_output jl_perfmap_output, jl_jitdump_output, jl_vtune_output,
    jl_gdb_output;

#endif
