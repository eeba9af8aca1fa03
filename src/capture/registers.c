#include "capture/registers.h"

#include <string.h>

#include "base/array.h"

#define CPU_ADDRESS(name) &jl_capture_##name,
static const struct jl_capture_cpu *const all_cpus[] = {JL_EACH_CPU(CPU_ADDRESS)};

const struct jl_capture_cpu *jl_capture_cpu_for(enum jl_arch arch)
{
    for (size_t i = 0; i < JL_COUNT_OF(all_cpus); i++)
        if (all_cpus[i]->cpu->arch == arch)
            return all_cpus[i];
    return NULL;
}

const struct jl_capture_cpu *jl_capture_cpu_named(const char *machine)
{
    for (size_t i = 0; i < JL_COUNT_OF(all_cpus); i++)
        for (size_t j = 0; j < JL_COUNT_OF(all_cpus[i]->machine_names); j++)
            if (all_cpus[i]->machine_names[j] && !strcmp(all_cpus[i]->machine_names[j], machine))
                return all_cpus[i];
    return NULL;
}

const struct jl_capture_cpu *jl_capture_cpu_with_registers(uint64_t perf_mask)
{
    const struct jl_capture_cpu *best = NULL;
    for (size_t i = 0; i < JL_COUNT_OF(all_cpus); i++)
        if (!(jl_perf_register_mask(all_cpus[i]) & ~perf_mask) &&
            (!best || all_cpus[i]->perf_register_count > best->perf_register_count))
            best = all_cpus[i];
    return best;
}

uint64_t jl_perf_register_mask(const struct jl_capture_cpu *cpu)
{
    uint64_t mask = 0;
    for (unsigned number = 0; number < cpu->perf_register_count; number++)
        if (cpu->perf_registers[number] != JL_PERF_UNUSED)
            mask |= UINT64_C(1) << number;
    return mask;
}

struct jl_registers jl_registers_from_kernel(const void *words)
{
    const struct jl_capture_cpu *host = jl_capture_host();
    const uint64_t *word = words;
    struct jl_registers registers = {.pc = {word[host->pc_word]}};
    if (!registers.pc.address)
        return registers;
    for (unsigned number = 0; number < host->register_count; number++)
        jl_register_set(&registers, number, word[host->register_words[number]]);
    if (host->is_32_bit(word)) {
        registers.known = 0;
        registers.is_i386 = host->runs_i386;
    }
    return registers;
}
