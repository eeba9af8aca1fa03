/* What Go's reader needs to know about the runtime's assembly code for one CPU. */
#ifndef JL_RUNTIMES_GO_CPU_H
#define JL_RUNTIMES_GO_CPU_H

#include "runtimes/go/threads.h"

/* Where in a routine that changes stacks it is away from the stack of its caller. */
struct jl_go_switch {
    struct jl_range away;
    uint64_t end; /* of the usual path: the return after it has come back */
    /* For asmcgocall, which notes how deep the goroutine stands, since its stack may move. */
    uint64_t depth_stored; /* the pc from which on it has; before, a register has the old sp */
    uint32_t depth_slot;   /* from sp */
};

struct jl_go_cpu {
    struct jl_go_registers registers;
    bool (*read_layout)(const struct jl_piece *systemstack, struct jl_go_layout *layout);
    /* Both are false for code that never changes stacks, such as a wrapper with the routine's name.
     */
    bool (*read_switch)(const struct jl_piece *routine, struct jl_go_switch *found);
    bool (*read_kept_sp)(const struct jl_piece *routine, struct jl_go_switch *found);
    /* Adds to the table's rule for crosscall2 the registers of C, which Go code does not keep. */
    void (*add_c_registers)(struct jl_rule *rule);
};

extern const struct jl_go_cpu jl_go_x86_64;

/* NULL for a CPU whose code is not known. */
static inline const struct jl_go_cpu *jl_go_cpu_for(enum jl_arch arch)
{
    return arch == JL_ARCH_X86_64 ? &jl_go_x86_64 : NULL;
}

#endif
