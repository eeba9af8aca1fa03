/* Finds the PyThreadState of a sampled thread, whether or not it holds the GIL. */
#ifndef JL_RUNTIMES_PYTHON_THREAD_STATE_H
#define JL_RUNTIMES_PYTHON_THREAD_STATE_H

#include "runtimes/python/cpu.h"
#include "runtimes/python/objects.h"

/* How a process's thread pointers lead to its threads' ids. */
struct jl_python_threads {
    struct jl_python_cpu cpu;
    uint32_t block_distance; /* from an id up to the thread pointer; 0 until it has been seen */
    unsigned search_count;
};

/* These give 0 for none. The first is quick. */
uint64_t jl_python_own_thread_state(const struct jl_python_threads *threads,
                                    struct jl_python_memory *sample, uint64_t thread_pointer);

/* Goes through all threads, if the sample has all memory in reach. The thread pointer may be 0. */
uint64_t jl_python_search_thread_states(const struct jl_python_threads *threads,
                                        struct jl_python_memory *sample, uint64_t thread_pointer,
                                        uint64_t sp);

/* Looks for the distance, if that is yet to be seen. True if it has now found it. */
bool jl_python_learn_block_distance(struct jl_python_threads *threads, struct jl_python_memory *now,
                                    uint64_t thread_pointer);

/* Adds steps that note the thread's state. That is their last note. */
void jl_python_plan_thread_state(const struct jl_python_threads *threads,
                                 const struct jl_python_layout *layout,
                                 struct jl_plan_builder *plan);

#endif
