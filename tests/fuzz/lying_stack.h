/* For the fuzzers of runtimes that step over frames, in a process whose memory is all code too. */
#ifndef JL_TESTS_FUZZ_LYING_STACK_H
#define JL_TESTS_FUZZ_LYING_STACK_H

#include "lying_process.h"

static inline bool is_lying_memory(void *context, uint64_t address)
{
    struct jl_piece all = memory_of(context);
    return jl_piece_holds(&all, address, 1);
}

static inline size_t read_lying_code(void *context, uint64_t address, void *out, size_t size)
{
    return read_lying_memory(context, address, out, size) ? size : 0;
}

/* Goes on while the runtime steps, and then lets it add to the walk. The caller frees the frames.
 */
static inline struct jl_runtime_output walk_lying_stack(const struct lying_process *process,
                                                        const struct jl_runtime_ops *ops,
                                                        void *reader, struct jl_registers registers,
                                                        uint64_t thread_pointer)
{
    struct jl_frame frames[32];
    struct jl_piece all = memory_of(process);
    struct jl_memory memory = {.pieces = &all, .piece_count = 1};
    struct jl_walk walk = {.cpu = cpu_of(process),
                           .memory = &memory,
                           .registers = registers,
                           .frames = frames,
                           .capacity = JL_COUNT_OF(frames),
                           .thread_pointer = thread_pointer};
    struct jl_runtime_output output = {0};
    enum jl_ending ending = JL_STEPPED;
    while (ending == JL_STEPPED && walk.count < walk.capacity) {
        frames[walk.count++] = (struct jl_frame){walk.registers.pc, jl_walk_sp(&walk)};
        if (!ops->owns(reader, walk.registers.pc) || !ops->unwind(reader, &walk, &output, &ending))
            break;
    }
    if (ops->interleave)
        ops->interleave(reader, &walk, thread_pointer, &output, ending);
    return output;
}

#endif
