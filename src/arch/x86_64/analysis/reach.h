/* Whether a call can have led to a pc, directly or by stubs and tail calls. */
#ifndef JL_ARCH_X86_64_ANALYSIS_REACH_H
#define JL_ARCH_X86_64_ANALYSIS_REACH_H

#include "arch/x86_64/analysis/call_sites.h"
#include "arch/x86_64/analysis/flow.h"

/* Borrows its members. */
struct jl_call_checker {
    struct jl_decoder *decoder;
    struct jl_analysis_cache *cache;
    struct jl_flow *flow;
};

/* How well the target of a call fits the code that is taken to be its callee. */
enum jl_link {
    JL_LINK_REFUTED,  /* the target cannot get there */
    JL_LINK_POSSIBLE, /* the target is not known, or jumps to places that are not */
    JL_LINK_REACHES,
};

/* Where the target builds a frame and then jumps away, `host` gets that frame's rule. */
enum jl_link jl_link_between(const struct jl_call_checker *checker, const struct jl_call_site *site,
                             struct jl_pc callee, const struct jl_rule **host);

/* Whether a word of the stack is the address after a call that can have led to a pc. */
bool jl_may_return_to(const struct jl_call_checker *checker, struct jl_pc pc, uint64_t word);

/* The rule at a pc when it is entered by a call to target, or NULL. Nothing is cached. */
const struct jl_rule *jl_rule_by_target(const struct jl_call_checker *checker, uint64_t target,
                                        struct jl_pc pc);

#endif
