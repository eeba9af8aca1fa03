/* What the file of libruby, or of a program that holds it, says without any symbol. */
#ifndef JL_RUNTIMES_RUBY_BINARY_H
#define JL_RUNTIMES_RUBY_BINARY_H

#include "runtimes/ruby/cpu.h"

struct jl_ruby_binary {
    struct jl_range code;
    uint64_t module_slot;      /* holds the number of its block of thread-locals; if 0, that is 1 */
    uint32_t block_size;       /* of that block */
    uint32_t block_entry_size; /* in the C library's table of blocks */
};

bool jl_ruby_read_binary(const struct jl_runtime_host *host, const struct jl_ruby_cpu *cpu,
                         struct jl_ruby_binary *binary);

#endif
