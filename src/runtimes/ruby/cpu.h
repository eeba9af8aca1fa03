/* What CRuby's reader needs to know about a CPU. */
#ifndef JL_RUNTIMES_RUBY_CPU_H
#define JL_RUNTIMES_RUBY_CPU_H

#include "runtimes/ops.h"

struct jl_ruby_cpu {
    uint32_t module_relocation;     /* the ELF type that gives the number of a thread-local block */
    uint32_t descriptor_relocation; /* the type that gives a descriptor in its place, or 0 */
    struct {
        int32_t glibc, musl;
    } block_table; /* from the thread pointer to the address of the table of blocks */
    uint8_t context_register, frame_register; /* in compiled code */

    /* Steps over the one native frame that all of YJIT's code runs in. False if it is not that. */
    bool (*step_over_jit)(const struct jl_runtime_host *host, struct jl_range ruby_code,
                          struct jl_walk *walk);

    /* Without these two, the innermost compiled frame has no line. */
    /* Whether the code just before a return address has saved this pc in its frame. */
    bool (*has_saved_pc)(const struct jl_runtime_host *host, uint64_t return_address, uint64_t pc);
    /* An address in the next instruction of the bytecode that compiled code tells of, or 0. */
    uint64_t (*next_bytecode)(const struct jl_runtime_host *host, uint64_t address,
                              struct jl_range bytecode);
};

extern const struct jl_ruby_cpu jl_ruby_x86_64, jl_ruby_aarch64;

/* NULL for a CPU whose layouts are not known. */
static inline const struct jl_ruby_cpu *jl_ruby_cpu_for(enum jl_arch arch)
{
    return arch == JL_ARCH_X86_64    ? &jl_ruby_x86_64
           : arch == JL_ARCH_AARCH64 ? &jl_ruby_aarch64
                                     : NULL;
}

#endif
