/* What V8's frame reader needs to know about a CPU. */
#ifndef JL_RUNTIMES_NODE_CPU_H
#define JL_RUNTIMES_NODE_CPU_H

#include "runtimes/ops.h"

enum jl_v8_frame_state {
    JL_V8_FRAME_UNKNOWN,
    JL_V8_FRAME_ABSENT,  /* the return address is where the call left it */
    JL_V8_FRAME_BEGUN,   /* it and the caller's frame pointer are on top of the stack */
    JL_V8_FRAME_LINKED,  /* the frame pointer is the frame's own */
    JL_V8_FRAME_COMPLETE /* and the closure is in its slot */
};

/* A conditional jump forwards. */
struct jl_v8_branch {
    uint32_t from, to;
    bool is_only_way; /* the instruction before its target does not run on into it */
};

/* Where a frame keeps its caller's registers. Offsets count from its sp, or else from its fp. */
struct jl_v8_caller {
    bool is_from_fp;
    int32_t sp;
    uint32_t saved; /* a bit for each register that is in a slot; the others are as they were */
    int32_t slots[JL_REGISTER_COUNT];
};

struct jl_v8_cpu {
    struct {
        uint8_t root, closure, bytecode, bytecode_offset;
    } registers; /* by DWARF number */
    uint8_t code_alignment;
    uint32_t max_page_header_size; /* with its guard, in the largest pages that a kernel has */

    /* Where optimised code saves the frame pointer, or baseline code has had its frame built. */
    bool (*find_prologue)(const struct jl_piece *code, bool is_baseline, uint32_t *offset);
    /* For optimised code. A prologue at UINT32_MAX means that it took over a frame. */
    enum jl_v8_frame_state (*frame_state)(const struct jl_piece *code, uint32_t prologue,
                                          uint32_t offset, bool is_return);
    /* Newer versions fill code with traps when they throw it away. */
    bool (*is_wiped)(const struct jl_piece *code);
    /* Finds the next from an offset on. It goes by bytes, so a constant can pass for one. */
    bool (*next_branch)(const struct jl_piece *code, uint32_t from, struct jl_v8_branch *branch);

    /* The rest is for a CPU with a link register, where the stack does not show a frame's state. */

    /* For baseline code that has not yet had its frame filled. */
    enum jl_v8_frame_state (*baseline_entry_state)(const struct jl_piece *code, uint32_t offset);
    /* For builtins and stubs, and for regular expressions. False if the code does not tell. */
    bool (*find_caller)(const struct jl_runtime_host *host, struct jl_pc pc,
                        struct jl_v8_caller *caller);
    bool (*find_regexp_caller)(const struct jl_piece *code, uint32_t offset,
                               struct jl_v8_caller *caller);
    /* Of each call into the deoptimiser that code returns to, given the first's offset. */
    uint32_t (*lazy_exit_size)(const struct jl_piece *code, uint32_t offset);
};

extern const struct jl_v8_cpu jl_v8_x86_64, jl_v8_aarch64;

/* NULL for a CPU whose frames are not known. */
static inline const struct jl_v8_cpu *jl_v8_cpu_for(enum jl_arch arch)
{
    return arch == JL_ARCH_X86_64 ? &jl_v8_x86_64 : arch == JL_ARCH_AARCH64 ? &jl_v8_aarch64 : NULL;
}

#endif
