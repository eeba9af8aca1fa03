/* The host through which a runtime sees a recorded process. Any worker may call it. */
#ifndef JL_RUNTIMES_PROCESS_HOST_H
#define JL_RUNTIMES_PROCESS_HOST_H

#include "runtimes/ops.h"
#include "target/space_view.h"

struct jl_process_host {
    struct jl_runtime_host host;
    const struct jl_space_view *view;
    uint8_t runtime; /* its line in the table of runtimes */
};

/* Borrows the view, which its owner keeps at the call in hand. The host must then stay in place. */
void jl_process_host_init(struct jl_process_host *process, const struct jl_space_view *view,
                          uint8_t runtime, const struct jl_cpu *cpu);

#endif
