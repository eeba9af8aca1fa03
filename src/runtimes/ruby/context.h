/* Finds the execution context of a sampled thread: that of the fiber that it is running. */
#ifndef JL_RUNTIMES_RUBY_CONTEXT_H
#define JL_RUNTIMES_RUBY_CONTEXT_H

#include "capture/plan_builder.h"
#include "runtimes/ruby/vm.h"

struct jl_ruby_context {
    struct jl_range frames;        /* its control frames, innermost first */
    struct jl_range machine_stack; /* Ruby keeps a little more in reserve */
    uint64_t tag;                  /* its latest place to jump to, in a native frame */
    uint64_t thread;
};

/* False if the sample does not have a context at that address. */
bool jl_ruby_read_context(const struct jl_ruby_vm *vm, const struct jl_memory *sample,
                          uint64_t address, struct jl_ruby_context *context);

/* Also false in the middle of a switch of fibers. The thread pointer may be 0. */
bool jl_ruby_find_context(const struct jl_ruby_vm *vm, const struct jl_walk *walk,
                          uint64_t thread_pointer, struct jl_ruby_context *context);

/* Adds steps that note it, and set two variables to the bounds of its frames or else jump. */
void jl_ruby_plan_context(const struct jl_ruby_vm *vm, struct jl_plan_builder *plan, uint8_t frame,
                          uint8_t end, struct jl_plan_label none);

/* As jl_runtime_ops.name_thread. */
char *jl_ruby_thread_name(const struct jl_ruby_vm *vm, uint64_t thread);

#endif
