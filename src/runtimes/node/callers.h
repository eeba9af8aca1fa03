/* Steps over V8's frames by what their code says of the caller, on a CPU that has find_caller. */
#ifndef JL_RUNTIMES_NODE_CALLERS_H
#define JL_RUNTIMES_NODE_CALLERS_H

#include "runtimes/node/cpu.h"

struct jl_v8_callers {
    const struct jl_runtime_host *host;
    const struct jl_v8_cpu *cpu;
    struct jl_v8_known_caller *known; /* NULL until needed */
};

void jl_v8_callers_deinit(struct jl_v8_callers *callers);

/* Each gives JL_STEPPED or the ending. A stub is a builtin, a wrapper or WebAssembly. */
enum jl_ending jl_v8_step_to_caller(const struct jl_v8_callers *callers, struct jl_walk *walk,
                                    const struct jl_v8_caller *caller);
enum jl_ending jl_v8_step_over_stub(struct jl_v8_callers *callers, struct jl_walk *walk);
enum jl_ending jl_v8_step_over_regexp(const struct jl_v8_callers *callers, struct jl_walk *walk,
                                      const struct jl_piece *code);

#endif
