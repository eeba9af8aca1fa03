/*
 * Instruction sequences: the code of a method, a block, a class body or a file. One is known by a
 * stamp of its body, which compaction does not move. Its names and lines are copied at the first
 * sample with that stamp. Code that is made and dropped in turn can have all the same addresses, so
 * the names of young code are copied and compared at every sample.
 */
#ifndef JL_RUNTIMES_RUBY_ISEQ_H
#define JL_RUNTIMES_RUBY_ISEQ_H

#include "capture/plan_builder.h"
#include "runtimes/ruby/vm.h"

struct jl_ruby_iseq {
    struct jl_script_code base; /* the function that it was last found to be, or NULL */
    uint64_t method_stamp;      /* of the method that gave that function its class, or 0 */
    struct jl_range bytecode;
    uint32_t first_line, entry_count; /* with no entries it has no lines */
    const char *label, *path;
    unsigned char tables[]; /* the ranks and then the entries, as the VM has them */
};

/* NULL if the code that was there at the sample cannot be confirmed. It lasts until the next call.
 */
struct jl_ruby_iseq *jl_ruby_find_iseq(struct jl_ruby_vm *vm, struct jl_sampled_memory *sample,
                                       uint64_t address, uint64_t pc);

/* The line of the instruction that holds an address of the bytecode, or 0. */
uint32_t jl_ruby_line_at(const struct jl_ruby_iseq *iseq, uint64_t address);

/* Adds steps that note what is needed of it, and then jump. They change the variable `iseq`. */
void jl_ruby_plan_iseq(const struct jl_ruby_layout *layout, struct jl_plan_builder *plan,
                       uint8_t iseq, struct jl_plan_label done);

#endif
