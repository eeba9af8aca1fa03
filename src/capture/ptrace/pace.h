/* How far apart a thread's stops must be for the program not to feel them. */
#ifndef JL_CAPTURE_PTRACE_PACE_H
#define JL_CAPTURE_PTRACE_PACE_H

#include <stdint.h>

/* The average is over all threads and stacks, so that no stack decides when the next is taken. */
struct jl_pace {
    uint64_t usual_pause;
};

void jl_pace_note_pause(struct jl_pace *pace, uint64_t pause);

/* The CPU time between two stops of a thread that has had so much. It can be 0. */
uint64_t jl_pace_spacing(const struct jl_pace *pace, uint64_t running);

#endif
