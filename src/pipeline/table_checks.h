/* The places where a binary's unwind tables, taken at their word, give a wrong caller or root. */
#ifndef JL_PIPELINE_TABLE_CHECKS_H
#define JL_PIPELINE_TABLE_CHECKS_H

#include "pipeline/state.h"

enum jl_return_kind {
    JL_RETURN_PUSHED,        /* by a call */
    JL_RETURN_FROM_SIGNAL,   /* planted by the kernel */
    JL_RETURN_AT_BOTTOM,     /* planted as a coroutine's first frame */
    JL_RETURN_TO_TRAMPOLINE, /* planted, and leads on to somewhere that the stack does not show */
};

/* The place and its rule, which may be NULL, are those of the byte before the return address. */
enum jl_return_kind jl_classify_return(struct jl_moment *moment, const struct jl_place *place,
                                       uint64_t address, const struct jl_rule *rule);

/* Whether the code casts doubt on its rule: it has changed stacks, or returns from a "root". */
bool jl_code_contradicts_rule(struct jl_moment *moment, const struct jl_place *place,
                              struct jl_pc pc, const struct jl_rule *rule);

/* Whether these are the registers of a thread that clone has just started on a new stack. */
bool jl_is_new_thread(struct jl_moment *moment, const struct jl_registers *registers);

#endif
