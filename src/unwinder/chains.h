/* Call chains that the kernel or the CPU walked, checked against the tables for frames they skip.
 */
#ifndef JL_UNWINDER_CHAINS_H
#define JL_UNWINDER_CHAINS_H

#include "unwinder/tables.h"

enum jl_ending jl_follow_chain(struct jl_tables *tables, struct jl_stepping *stepping,
                               const struct jl_walk_callbacks *callbacks,
                               const struct jl_chain *chain, struct jl_walk *walk);

#endif
