/* What all live samplers need of the machine and of this process. */
#ifndef JL_CAPTURE_HOST_H
#define JL_CAPTURE_HOST_H

#include <pthread.h>

#include "capture/source.h"

/* Fills in the facts that do not depend on the sampler. */
void jl_describe_host(struct jl_source_facts *facts);

/* Measures the time stamp counter against the clock. Each later call is more exact. */
void jl_refine_tsc_conversion(struct jl_tsc_conversion *tsc);

void jl_raise_descriptor_limit(void);

/* Starts a thread that takes no signals. */
bool jl_start_quiet_thread(pthread_t *thread, void *(*run)(void *), void *context,
                           struct jl_error *error);

/*
 * Asks the scheduler to run the calling thread soon after it wakes and, given the privilege, to
 * favour it: an equal share among hundreds of busy threads is too little to keep up with them.
 */
void jl_ask_for_prompt_wakes(void);

/* About the period, but never in step with a program that wakes on a timer. */
uint64_t jl_jittered(uint64_t period);

#endif
