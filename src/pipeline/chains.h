/* Stacks that the kernel or the CPU walked. They come unchecked, and may skip frames or run wild.
 */
#ifndef JL_PIPELINE_CHAINS_H
#define JL_PIPELINE_CHAINS_H

#include "pipeline/state.h"

/* Fills the walk's frames from the chain, as far as it can be believed, marking where it skips. */
enum jl_ending jl_follow_chain(struct jl_moment *moment, const struct jl_chain *chain,
                               struct jl_walk *walk);

#endif
