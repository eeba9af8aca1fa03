/* As much analysis of 32-bit x86 code as it takes to know when ebp can be trusted. */
#ifndef JL_ARCH_X86_64_ANALYSIS_I386_H
#define JL_ARCH_X86_64_ANALYSIS_I386_H

#include "arch/cpu.h"

/* Distances are in bytes below the slot of the return address. */
struct jl_i386_frame {
    enum {
        JL_I386_UNKNOWN,
        JL_I386_BY_EBP, /* ebp points at the function's own frame record */
        JL_I386_BY_ESP,
    } kind;
    uint32_t depth;     /* of esp */
    uint32_t ebp_depth; /* of the slot that holds the caller's ebp; 0 if that is in ebp or lost */
    bool has_lost_ebp;
};

/* Follows a function from its first byte to a pc. Its size may be only a limit. */
struct jl_i386_frame jl_i386_frame_at(const struct jl_piece *function, struct jl_pc pc);

/* Whether a call ends at an address. Its target is 0 if only running the code would tell. */
bool jl_i386_call_before(const struct jl_piece *code, uint64_t address, uint64_t *target);

#endif
