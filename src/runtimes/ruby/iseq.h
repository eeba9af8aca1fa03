/*
 * Instruction sequences: the code of a method, a block, a class body or a file. One is known by a
 * stamp of its body, which compaction does not move. Its names and lines are copied at the first
 * sample with that stamp. Code that is made and dropped in turn can have all the same addresses, so
 * the body and names of young code are copied and compared at every sample.
 */
#ifndef JL_RUNTIMES_RUBY_ISEQ_H
#define JL_RUNTIMES_RUBY_ISEQ_H

#include "capture/plan_builder.h"
#include "runtimes/ruby/vm.h"

struct jl_ruby_iseq {
    struct jl_script_code base; /* the function that it was last found to be, or NULL */
    uint64_t name_hash;         /* of the method that gave that function its class, or 0 */
    uint64_t body;
    bool is_old; /* when it was last seen */
    struct jl_range bytecode;
    uint32_t first_line, entry_count; /* with no entries it has no lines */
    const char *label, *path;
    unsigned char tables[]; /* the ranks and then the entries, as the VM has them */
};

/* NULL if the code of the sample's time cannot be confirmed. It lasts until the next call. */
struct jl_ruby_iseq *jl_ruby_find_iseq(struct jl_ruby_vm *vm, struct jl_sampled_memory *sample,
                                       uint64_t address, uint64_t pc);

/* A frame's pc has passed the instruction that is being run. */
static inline bool jl_ruby_iseq_holds(const struct jl_ruby_iseq *iseq, uint64_t pc)
{
    return pc >= iseq->bytecode.start && pc <= iseq->bytecode.end;
}

/* The line of the instruction that holds an address of the bytecode, or 0. */
uint32_t jl_ruby_line_at(const struct jl_ruby_iseq *iseq, uint64_t address);

/*
 * Adds steps that note the object, and jump if it is old and was lately seen with the same key.
 * Otherwise the steps of the second function note the rest, and then jump.
 */
struct jl_ruby_iseq_plan {
    uint8_t flags, body;
};

struct jl_ruby_iseq_plan jl_ruby_plan_iseq(const struct jl_ruby_layout *layout,
                                           struct jl_plan_builder *plan, uint8_t iseq, uint8_t key,
                                           struct jl_plan_label done);
void jl_ruby_plan_iseq_body(const struct jl_ruby_layout *layout, struct jl_plan_builder *plan,
                            struct jl_ruby_iseq_plan iseq, struct jl_plan_label done);

#endif
