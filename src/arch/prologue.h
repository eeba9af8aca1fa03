/* Matches the instructions with which a function makes its frame record. */
#ifndef JL_ARCH_PROLOGUE_H
#define JL_ARCH_PROLOGUE_H

#include "arch/cpu.h"

enum {
    JL_MAX_PROLOGUE_STEPS = 24
};

/* Depths count down from the CFA. */
struct jl_prologue {
    struct jl_prologue_step {
        uint32_t end; /* of the instruction; the rest is the state after it */
        int32_t sp_depth;
        int32_t record_depth; /* where the caller's frame pointer is stored; 0: not yet */
        bool is_return_signed;
    } steps[JL_MAX_PROLOGUE_STEPS];
    size_t count;     /* the last step sets the frame pointer */
    int32_t fp_depth; /* where that then points */
    /* No branch can pass it by, and the frame pointer points at itself and the return address. */
    bool is_usual;
};

/* size bytes of code can be read. Safe in a signal handler. */
bool jl_match_prologue(const struct jl_cpu *cpu, const unsigned char *code, size_t size,
                       struct jl_prologue *prologue);

#endif
