/* What the file of libruby, or of a program that holds it, says without any symbol. */
#ifndef JL_RUNTIMES_RUBY_BINARY_H
#define JL_RUNTIMES_RUBY_BINARY_H

#include "runtimes/ruby/cpu.h"

struct jl_ruby_binary {
    struct jl_range code;
    uint64_t module_slot; /* holds the number of its block of thread-locals; if 0, that is 1 */
    /* In place of that, a descriptor's argument: how far a variable is from the thread pointer,
     * or where the block's number is. */
    uint64_t descriptor_slot;
    uint32_t descriptor_offset; /* of that variable in the block */
    int32_t block_table;       /* from the thread pointer to the address of the C library's table */
    uint32_t block_size;       /* of that block */
    uint32_t block_entry_size; /* in that table */
};

bool jl_ruby_read_binary(const struct jl_runtime_host *host, const struct jl_ruby_cpu *cpu,
                         struct jl_ruby_binary *binary);

#endif
