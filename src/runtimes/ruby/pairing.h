/* Puts Ruby frames in the place of the native frames that run them, and C methods over theirs. */
#ifndef JL_RUNTIMES_RUBY_PAIRING_H
#define JL_RUNTIMES_RUBY_PAIRING_H

#include "runtimes/ruby/frames.h"
#include "runtimes/script_runs.h"

/* Zeroed at first. */
struct jl_ruby_evaluator {
    struct jl_range entry;     /* rb_vm_exec, which is called once for each run of Ruby frames */
    struct jl_range loop;      /* vm_exec_core, the interpreter */
    struct jl_map dispatchers; /* return addresses seen between an evaluator and a C method */
    struct jl_script_chain chain;
};

void jl_ruby_evaluator_init(struct jl_ruby_evaluator *evaluator,
                            const struct jl_runtime_host *host);
void jl_ruby_evaluator_deinit(struct jl_ruby_evaluator *evaluator);

/* For a stripped build. */
void jl_ruby_learn_evaluator(struct jl_ruby_evaluator *evaluator, const struct jl_ruby_vm *vm,
                             const struct jl_ruby_frames *frames, const struct jl_walk *walk,
                             uint64_t tag);

struct jl_ruby_sample {
    struct jl_ruby_frames *frames;
    struct jl_walk *walk;
    struct jl_runtime_output *output;
    bool has_root; /* the walk has every native frame */
};

void jl_ruby_pair(struct jl_ruby_evaluator *evaluator, struct jl_ruby_vm *vm,
                  struct jl_ruby_sample sample);

#endif
