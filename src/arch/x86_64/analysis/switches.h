/*
 * Where x86-64 code changes stacks, and where a stack begins. Unwind tables often say nothing of
 * either. These functions are cheap enough to ask about every frame once.
 */
#ifndef JL_ARCH_X86_64_ANALYSIS_SWITCHES_H
#define JL_ARCH_X86_64_ANALYSIS_SWITCHES_H

#include "unwind/code_source.h"

/* Whether bytes near an address look like a load of rsp. They are not decoded, so may be none. */
bool jl_may_load_rsp(const struct jl_piece *function, uint64_t address);

/* Where the first such bytes lie, within bounds and at or after `from`; or 0. */
uint64_t jl_next_rsp_load_nearby(const struct jl_code_source *source, struct jl_range bounds,
                                 uint64_t address, uint64_t from);

enum jl_way_out {
    JL_LEAVES_BY_RETURN = 1,
    JL_LEAVES_BY_JUMP = 2,
};

/* The ways in which control can leave a function from an address. 0: it never does. */
unsigned jl_ways_out(const struct jl_piece *function, uint64_t address);

/* Whether an address is one that a coroutine library plants at the bottom of a new stack. */
bool jl_is_coroutine_exit(const struct jl_piece *code, uint64_t address);

enum jl_clone_call {
    JL_NO_CLONE,
    JL_CLONE, /* the child's stack is in rsi, or that is 0 */
    JL_CLONE3,
};

/* Which call makes a thread, if the system call that ends at an address is one. */
enum jl_clone_call jl_clone_call_before(const struct jl_piece *code, uint64_t address);

#endif
