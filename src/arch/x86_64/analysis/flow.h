/* Data-flow analysis from one start, usually an entry, to every instruction that it reaches. */
#ifndef JL_ARCH_X86_64_ANALYSIS_FLOW_H
#define JL_ARCH_X86_64_ANALYSIS_FLOW_H

#include "arch/x86_64/analysis/search.h"

struct jl_flow_plan {
    uint64_t start;
    const struct jl_rule *start_rule; /* NULL: the start is an entry */
    struct jl_range bounds;
    bool is_end_known;  /* otherwise the bounds are only a limit */
    bool is_guess;      /* the start may be no entry, or no instruction at all */
    bool is_after_fill; /* the start follows traps that fill a gap, so a guess is a good one */
    bool follows_exits; /* go on through jumps that leave the bounds */
    bool prefers_rsp;   /* for rules, even where there is a frame pointer */
    bool is_generated;
    uint32_t budget; /* instructions */
};

struct jl_flow_result {
    bool is_broken; /* a return contradicts the start */
    bool is_cut;    /* some of the code was not followed */
    bool returns;
    bool guesses_arguments; /* the frames agree only if some unknown callee drops its arguments */
    bool has_frame, saves_registers;
    bool has_calls, has_misaligned_call;
    bool has_loose_switch;           /* in a function whose bounds are not known */
    bool has_open_jump;              /* to an address that only running the code would tell */
    const struct jl_rule *open_rule; /* the largest frame at such a jump */
    struct jl_range extent;
};

struct jl_flow;

/* Borrows all three. */
struct jl_flow *jl_flow_create(struct jl_decoder *decoder, struct jl_searcher *searcher,
                               struct jl_rule_set *rules);
void jl_flow_destroy(struct jl_flow *flow);

struct jl_flow_result jl_flow_run(struct jl_flow *flow, const struct jl_flow_plan *plan);

/* The rest describe the last run. */

bool jl_flow_reached(const struct jl_flow *flow, struct jl_pc pc);
const struct jl_rule *jl_flow_rule_at(struct jl_flow *flow, struct jl_pc pc); /* or NULL */

typedef void jl_flow_visitor(void *context, struct jl_range range, uint32_t rule_number);

/* Returns the usual rule at calls and switches, which serves for blocks that were not reached. */
const struct jl_rule *jl_flow_rows(struct jl_flow *flow, jl_flow_visitor *visit, void *context);

#endif
