/* Finds where the function around a pc begins, in code whose bounds nothing gives. */
#ifndef JL_ARCH_X86_64_ANALYSIS_ENTRIES_H
#define JL_ARCH_X86_64_ANALYSIS_ENTRIES_H

#include "arch/x86_64/analysis/flow.h"

/* Borrows its members. */
struct jl_entry_finder {
    struct jl_decoder *decoder;
    struct jl_searcher *searcher;
    struct jl_flow *flow;
};

/* On success the flow's last run is the one from the entry, and `result` is that run's. */
bool jl_find_entry(const struct jl_entry_finder *finder, struct jl_pc pc,
                   const struct jl_code_facts *facts, struct jl_flow_result *result);

#endif
