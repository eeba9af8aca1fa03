/* Finds the PyThreadState of a sampled thread, whether or not it holds the GIL. */
#ifndef JL_RUNTIMES_PYTHON_THREAD_STATE_H
#define JL_RUNTIMES_PYTHON_THREAD_STATE_H

#include "runtimes/python/objects.h"

/* These give 0 for none. The first is quick. */
uint64_t jl_python_own_thread_state(struct jl_python_memory *sample, const struct jl_cpu *cpu,
                                    uint64_t thread_pointer);

/* Goes through all threads, if the sample has all memory in reach. The thread pointer may be 0. */
uint64_t jl_python_search_thread_states(struct jl_python_memory *sample, uint64_t thread_pointer,
                                        uint64_t sp);

/* Adds steps that note the thread's state. That is their last note. */
void jl_python_plan_thread_state(const struct jl_python_layout *layout, const struct jl_cpu *cpu,
                                 struct jl_plan_builder *plan);

#endif
