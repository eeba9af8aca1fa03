/* Finds the stacks that show an interpreter where its script's functions should be. */
#ifndef JL_VIEWS_INTERPRETERS_H
#define JL_VIEWS_INTERPRETERS_H

#include "profile/profile.h"

struct jl_interpreter {
    const char *name;
    const char *binary;         /* a part of its file's name, where the symbols are another's too */
    const char *const *symbols; /* its loop, and exported callers of that; they end in NULL */
    const char *advice;
    const char *import_advice; /* for a perf.data, if that differs */
};

enum {
    JL_INTERPRETER_COUNT = 7
};

extern const struct jl_interpreter jl_interpreters[JL_INTERPRETER_COUNT];

/* One more than the position of the interpreter whose loop this code is, or 0. */
uint8_t jl_interpreter_of(const struct jl_profile *profile, const struct jl_code *code);

/*
 * For each stack that is inside an interpreter and has no script frame, one more than the innermost
 * such interpreter's position; 0 for the others. The caller frees it.
 */
uint8_t *jl_find_bare_interpreters(const struct jl_profile *profile);

#endif
