#include "arch/cpu.h"

#include "arch/effect.h"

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

bool jl_ends_with_call(const struct jl_cpu *cpu, const unsigned char *code, size_t size)
{
    size_t step = cpu->instruction_alignment;
    for (size_t length = step; length <= size && length <= cpu->max_call_size; length += step) {
        struct jl_effect effect = cpu->effect_of(code + size - length, length);
        if (effect.kind == JL_EFFECT_CALLS && effect.length == length)
            return true;
    }
    return false;
}
