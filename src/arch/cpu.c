#include "arch/cpu.h"

#define CPU_ADDRESS(name) &jl_cpu_##name,
static const struct jl_cpu *const all_cpus[] = {JL_EACH_CPU(CPU_ADDRESS) NULL};

const struct jl_cpu *jl_cpu_for(enum jl_arch arch)
{
    const struct jl_cpu *const *cpu = all_cpus;
    while (*cpu && (*cpu)->arch != arch)
        cpu++;
    return *cpu;
}

const struct jl_cpu *jl_cpu_for_elf(uint32_t machine)
{
    const struct jl_cpu *const *cpu = all_cpus;
    while (*cpu && (*cpu)->elf_machine != machine)
        cpu++;
    return *cpu;
}
