/* A process whose memory is a fuzzer's input, and which changes it between samples. */
#ifndef JL_TESTS_FUZZ_LYING_PROCESS_H
#define JL_TESTS_FUZZ_LYING_PROCESS_H

#include "runtimes/ops.h"

struct lying_process {
    uint64_t base;
    size_t size;
    unsigned char *bytes;
    const char *const *symbols; /* each names the next word from the base on */
    size_t symbol_count;
    uint64_t look_pause;
    bool has_ended;
    const struct jl_cpu *cpu; /* NULL: x86-64 */
};

/* What happens before a sample: some actions, and the change of one word. */
struct lie {
    uint64_t actions, changed_address, changed_value;
};

bool read_lying_memory(void *context, uint64_t address, void *out, size_t size);

/* A host that reads the process. The caller adds what tells code from data. */
struct jl_runtime_host lying_host(struct lying_process *process);

void tell_lie(struct jl_runtime_host *host, struct lie lie, const struct jl_runtime_ops *ops,
              void *reader);

static inline const struct jl_cpu *cpu_of(const struct lying_process *process)
{
    return process->cpu ? process->cpu : jl_cpu_for(JL_ARCH_X86_64);
}

static inline struct jl_piece memory_of(const struct lying_process *process)
{
    return (struct jl_piece){process->base, process->size, process->bytes};
}

#endif
