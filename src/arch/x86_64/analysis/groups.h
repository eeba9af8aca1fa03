/*
 * Gathers code that has no name into groups: a function where its entry can be found, and otherwise
 * a run of code that belongs together. A group is named by its start, so that never moves.
 */
#ifndef JL_ARCH_X86_64_ANALYSIS_GROUPS_H
#define JL_ARCH_X86_64_ANALYSIS_GROUPS_H

#include "arch/x86_64/analysis/entries.h"

/* Empty when zeroed. */
struct jl_groups {
    JL_ARRAY(struct jl_range) ranges; /* sorted and disjoint */
};

void jl_groups_deinit(struct jl_groups *groups); /* leaves it empty */

bool jl_groups_find(const struct jl_groups *groups, uint64_t address, struct jl_range *group);

/* For a pc that is in no group yet: makes one, or extends the group before it. */
struct jl_range jl_groups_add(struct jl_groups *groups, const struct jl_entry_finder *finder,
                              struct jl_pc pc);

#endif
