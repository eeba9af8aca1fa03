/* Finds a CPU's description for capture, and converts registers by it. */
#ifndef JL_CAPTURE_REGISTERS_H
#define JL_CAPTURE_REGISTERS_H

#include "arch/capture.h"

/* These three give NULL for an unknown CPU. */
const struct jl_capture_cpu *jl_capture_cpu_for(enum jl_arch arch);
const struct jl_capture_cpu *jl_capture_cpu_named(const char *machine);
/* The CPU that perf would ask these registers of: the one with the most, if several fit. */
const struct jl_capture_cpu *jl_capture_cpu_with_registers(uint64_t perf_mask);

static inline const struct jl_capture_cpu *jl_capture_host(void)
{
    return jl_capture_cpu_for(JL_ARCH_HOST);
}

/* The sample_regs_user that asks for all that the unwinder can use. */
uint64_t jl_perf_register_mask(const struct jl_capture_cpu *cpu);

/* Takes the host's. For a 32-bit program, no register counts as known. */
struct jl_registers jl_registers_from_kernel(const void *words);

#endif
