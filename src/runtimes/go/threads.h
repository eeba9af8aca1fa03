/*
 * A thread as Go's runtime keeps it. A thread-local points to the running g, and that to the
 * thread's m. The m has two: g0, whose stack is the system stack, and curg, the goroutine.
 */
#ifndef JL_RUNTIMES_GO_THREADS_H
#define JL_RUNTIMES_GO_THREADS_H

#include "runtimes/ops.h"

/* What differs between releases and between ways of linking. */
struct jl_go_layout {
    int64_t g_offset;       /* from the thread pointer */
    uint64_t g_offset_slot; /* in a library, the word that holds it instead; or 0 */
    uint32_t curg;          /* in an m */
};

/* The start of runtime.g. */
struct jl_go_g {
    struct jl_range stack;
    uint64_t guards[2], panic, defer;
    uint64_t m;
    uint64_t saved_sp, saved_pc; /* g.sched: where it stood when the thread last left its stack */
};

struct jl_go_thread {
    uint64_t goroutine_address; /* 0 if the thread runs none */
    struct jl_go_g goroutine, system;
};

/* False if the sample lacks it. */
bool jl_go_thread_read(const struct jl_go_layout *layout, const struct jl_walk *walk,
                       struct jl_go_thread *thread);

struct jl_go_registers {
    uint8_t sp, g;
    uint8_t vdso_sp, cgo_sp; /* these keep the goroutine's sp at such calls */
};

/* Copies that, and the thread's other stacks. */
void jl_go_thread_plan(const struct jl_go_layout *layout, const struct jl_go_registers *registers,
                       struct jl_plan_builder *plan);

#endif
