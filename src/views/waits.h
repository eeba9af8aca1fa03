/*
 * Why a thread waits, and in which of the program's own functions. Only its stack is judged, by the
 * runtimes' idioms, so neither kernel frames nor privilege are needed. What no frame shows is
 * JL_WAIT_UNKNOWN.
 */
#ifndef JL_VIEWS_WAITS_H
#define JL_VIEWS_WAITS_H

#include "profile/calls.h"
#include "runtimes/idioms.h"

/* "idle", "lock", "io", "sleep", "join", "runtime", "condition", "poll" or "unknown". */
const char *jl_wait_kind_name(enum jl_wait_kind kind);

struct jl_wait {
    enum jl_wait_kind kind;
    /* What shows the kind, such as "pthread_mutex_lock"; else the innermost library call, or "". */
    const char *call;
    /*
     * The innermost call that is the program's own or, with none, of a library that the user
     * installed. Its function is 0 if all frames are the runtime's or the system's.
     */
    struct jl_call own;
};

struct jl_wait_classifier;

/* Borrows the profile, which may grow meanwhile. Results last as long as the profile. */
struct jl_wait_classifier *jl_wait_classifier_create(const struct jl_profile *profile);
void jl_wait_classifier_destroy(struct jl_wait_classifier *classifier); /* accepts NULL */

/* For the stack of a thread that is off the CPU. Each stack is judged once. */
struct jl_wait jl_classify_wait(struct jl_wait_classifier *classifier, uint32_t stack);

#endif
