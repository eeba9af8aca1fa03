/* What jitlens knows about one runtime. Each has a folder of its own, and a line in table.c. */
#ifndef JL_RUNTIMES_RUNTIME_H
#define JL_RUNTIMES_RUNTIME_H

#include "base/terms.h"
#include "runtimes/idioms.h"
#include "target/jit_file.h"

struct jl_image;
struct jl_setup;

/* Part of a longer string. */
struct jl_span {
    const char *text;
    size_t length;
};

/* What a runtime's name for a piece of code says. */
struct jl_code_name {
    struct jl_span function; /* empty for an anonymous one */
    struct jl_span file;
    uint32_t line;
    enum jl_tier tier;
    bool has_false_lines; /* a dump's line table for it does not describe its instructions */
};

/* A switch that can be thrown in a running process. Each tells the user what goes wrong. */
struct jl_live_switch {
    bool (*may_turn_on)(const struct jl_identity *process); /* it is off, and harmless there */
    bool (*turn_on)(const struct jl_identity *process);     /* false if it has changed nothing */
    void (*turn_off)(const struct jl_identity *process);
};

/* The switch_advice of a runtime whose names are read from its memory. */
#define JL_ADVICE_TO_READ(switches)                                                          \
    "jitlens record reads names from the live process, as its own user or as root, but not " \
    "for code that first ran just before its end; or else start it with " switches

/* A program that holds a runtime, and that users know by a name and switches of its own. */
struct jl_embedder {
    const char *name, *switch_advice;
    bool (*is_program)(const struct jl_image *program);
};

/* Every member but the name may be left out. Lists end in NULL. */
struct jl_runtime {
    const char *name;
    const char *const *binaries; /* how the file names of its program or library begin */
    bool keeps_frame_pointers;   /* in the body of every function that it generates */
    bool
        needs_heap; /* its frames are not on the stack, which is all that the perf sampler copies */

    /* Adds its switches to the environment of a command that is about to be launched. */
    void (*switch_on)(struct jl_setup *setup);
    const struct jl_live_switch *live_switch;
    const char *switch_advice; /* what a user does to get names without our help */
    const struct jl_embedder *embedder;
    const char *const *own_switches; /* arguments by which a user asks for the files themselves */
    bool writes_map, writes_dump;    /* outside the set-up's folder, once switched on */
    /* Called for a dump that is ours, when it is first seen and at the end. */
    void (*tidy_up)(struct jl_jit_file *dump, const struct jl_identity *identity);

    /* Recognises the raw names that it writes into maps and dumps. */
    bool (*parse_name)(const char *raw_name, struct jl_code_name *name);
    const char *map_prefix; /* of every name in its map, where its dump's names lack it */
    /* Recognises generated code that was built into its binary. Gives JL_TIER_NATIVE otherwise. */
    enum jl_tier (*tier_of_symbol)(const char *symbol);
    const struct jl_idioms *idioms;

    /* For a runtime with ops that is linked into programs of any name. */
    bool (*is_program)(const struct jl_image *program);
    /* The same for libraries. Most are never opened, so it is asked once a sample has met one. */
    bool (*is_library)(const struct jl_image *library);
    const struct jl_runtime_ops *ops; /* if it has frames or stacks of its own */
};

#endif
