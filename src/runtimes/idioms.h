/*
 * What the names in a runtime's stacks mean to someone who reads a profile. They are judged by
 * their text alone, so that a profile of any age and source can be.
 *
 * A pattern is one or more shell globs, with "|" between them. A frame's path is that of its binary
 * or, for generated code, of its source. A glob with no "/" is matched with the path's last part.
 */
#ifndef JL_RUNTIMES_IDIOMS_H
#define JL_RUNTIMES_IDIOMS_H

enum jl_wait_kind {
    JL_WAIT_UNKNOWN,
    JL_WAIT_IDLE, /* for work: a pool, an event loop, a listener, or one of a runtime's threads */
    JL_WAIT_LOCK,
    JL_WAIT_IO,
    JL_WAIT_SLEEP,
    JL_WAIT_JOIN,      /* for a thread, a process or a future to finish */
    JL_WAIT_RUNTIME,   /* held up by the runtime, as for a collection or by the GIL */
    JL_WAIT_CONDITION, /* on a condition, semaphore, queue or signal: idle or blocked */
    JL_WAIT_POLL,      /* for any of some descriptors, or a timeout: idle or blocked */
    JL_WAIT_KIND_COUNT
};

#define JL_OVER(kind) (1u << JL_WAIT_##kind)

/*
 * A frame that says why its thread waits. Rules are applied from the innermost frame outwards, as
 * far as the program's own code, since a caller knows more: a pool's loop turns a wait on a
 * condition into an idle one.
 */
struct jl_wait_rule {
    const char *name; /* a pattern; NULL ends a list */
    enum jl_wait_kind kind;
    unsigned over;      /* the kinds that it replaces, besides its own and the unknown one */
    const char *path;   /* a pattern, or NULL for any */
    const char *callee; /* if set, a pattern for the frame that gave the kind that it replaces */
    const char *label;  /* what to call the wait, if not by the frame's name */
};

/* Every member may be left out. */
struct jl_idioms {
    /* Patterns for the frames of the runtime itself and of its standard library. */
    const char *runtime_names, *runtime_paths;
    const char *package_paths; /* for those of libraries that the user installed */
    const struct jl_wait_rule *waits;
    /*
     * An extended regular expression for the names that an edit elsewhere can change. Its first
     * group is the part that changes.
     */
    const char *numbered_names;
};

extern const struct jl_idioms jl_native_idioms;

#endif
