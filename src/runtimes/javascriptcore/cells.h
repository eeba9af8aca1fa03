/*
 * JavaScriptCore's objects, as they are now. It exports no layout, so a field is searched for
 * within its object, and known by the type of what it points to.
 */
#ifndef JL_RUNTIMES_JAVASCRIPTCORE_CELLS_H
#define JL_RUNTIMES_JAVASCRIPTCORE_CELLS_H

#include "runtimes/ops.h"

/* Zero but for the host until the first code block has been read. */
struct jl_jsc_heap {
    const struct jl_runtime_host *host;
    uint8_t block_type; /* the types of cells are numbered anew in some versions */
    uint8_t function_type;
    uint8_t owner_word, jit_code_word, rare_executable_word;
};

/* A CodeBlock: one function or script, in the interpreter and baseline tiers or in a higher one. */
struct jl_jsc_block {
    uint64_t owner;       /* its executable */
    uint64_t fingerprint; /* tells it from others that had its address */
    uint64_t jit_code;    /* or 0 */
};

struct jl_jsc_machine_code {
    enum jl_tier tier;
    struct jl_range range; /* empty if not known */
    uint64_t origins;      /* the pool that call sites index, or 0 if nothing was inlined */
};

/* Its owner frees both. The file may be NULL. */
struct jl_jsc_function {
    char *name, *file;
    bool is_script;
};

bool jl_jsc_read_block(struct jl_jsc_heap *heap, uint64_t address, struct jl_jsc_block *block);
struct jl_jsc_machine_code jl_jsc_read_machine_code(const struct jl_jsc_heap *heap,
                                                    uint64_t jit_code);

/* The executables of what is inlined at a call site, innermost first. -1 if they cannot be read. */
int jl_jsc_inlined_at(struct jl_jsc_heap *heap, uint64_t origins, uint32_t call_site,
                      uint64_t *executables, int capacity);

/* Of a function object. 0 for anything else. */
uint64_t jl_jsc_executable_of(struct jl_jsc_heap *heap, uint64_t callee);

/* Whether an executable is written in native code. */
bool jl_jsc_is_built_in(const struct jl_jsc_heap *heap, uint64_t executable);

/* Whether a frame's callee is the stand-in that a whole script has. */
bool jl_jsc_is_script_callee(const struct jl_jsc_heap *heap, uint64_t callee);

bool jl_jsc_read_function(const struct jl_jsc_heap *heap, uint64_t executable,
                          struct jl_jsc_function *function);

#endif
