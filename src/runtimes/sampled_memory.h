/* Reads a runtime's heap: as it was at a sample, as it is now, or now for what a sample lacks. */
#ifndef JL_RUNTIMES_SAMPLED_MEMORY_H
#define JL_RUNTIMES_SAMPLED_MEMORY_H

#include "runtimes/ops.h"

struct jl_sampled_memory {
    const struct jl_memory *sample;     /* or NULL */
    const struct jl_runtime_host *host; /* or NULL */
    size_t next_note;                   /* reads are quickest in the order of the plan's notes */
    bool has_read_late;                 /* the sample lacked something */
};

static inline bool jl_sampled_read(struct jl_sampled_memory *memory, uint64_t address, void *out,
                                   size_t size)
{
    if (memory->sample &&
        jl_memory_read_noted(memory->sample, &memory->next_note, address, out, size))
        return true;
    memory->has_read_late = true;
    return memory->host && memory->host->read(memory->host->context, address, out, size);
}

/* 0 on failure. */
static inline uint64_t jl_sampled_word(struct jl_sampled_memory *memory, uint64_t address)
{
    uint64_t word;
    return jl_sampled_read(memory, address, &word, sizeof word) ? word : 0;
}

static inline uint64_t jl_word_in(const unsigned char *bytes, uint32_t offset)
{
    uint64_t word;
    memcpy(&word, bytes + offset, sizeof word);
    return word;
}

static inline uint64_t jl_register_or_zero(const struct jl_registers *registers, unsigned number)
{
    return jl_register_known(registers, number) ? registers->value[number] : 0;
}

/* perf copies only the stack, and frames that are read later would be others. */
static inline bool jl_may_have_heap(const struct jl_walk *walk, uint64_t thread_pointer)
{
    return walk->count && (thread_pointer || walk->memory->read || walk->memory->has_missed_heap);
}

#endif
