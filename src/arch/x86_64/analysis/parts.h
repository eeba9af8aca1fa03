/* What the files behind analyser.h and stepper.h share. */
#ifndef JL_ARCH_X86_64_ANALYSIS_PARTS_H
#define JL_ARCH_X86_64_ANALYSIS_PARTS_H

#include "arch/x86_64/analysis/analyser.h"
#include "arch/x86_64/analysis/derive.h"
#include "support/must.h"
#include "unwind/table.h"

enum {
    JL_CODE_PAGE = 4096,
    JL_SEARCH_DEPTH = 4 /* a search, and those that it starts into callees */
};

/* What the flow from a function's start showed. */
struct jl_analysed_function {
    struct jl_range bounds;
    enum jl_trust trust;
    const struct jl_rule *body_rule;
};

struct jl_analyser {
    struct jl_code_source source;
    struct jl_decoder decoder;
    struct jl_rule_set *rules;
    struct jl_table *certain; /* rows that a return has confirmed */
    struct jl_table *assumed; /* rows from an entry that no return confirms */
    struct jl_map memo_pages;
    size_t memo_count;
    JL_ARRAY(void *) forgotten; /* records that the sample in hand may still point to */
    uint64_t work_limit;
    unsigned search_depth;
    bool is_seeking_parent;
    bool has_adopting_callees;              /* so one that is not known may be such too */
    struct jl_analysed_function last_found; /* the last one whose entry had to be searched for */
    struct jl_trials *trials;
    struct jl_search *searches[JL_SEARCH_DEPTH];
    struct jl_flow_space *flow_space;
    JL_ARRAY(struct jl_jump_index *) jump_indexes;
    JL_ARRAY(struct jl_range) groups; /* sorted and disjoint */
};

/* memo.c: records kept by address, and dropped by page. */

enum jl_memo_kind {
    JL_MEMO_ANSWER,
    JL_MEMO_RETURN_ANSWER,
    JL_MEMO_FUNCTION,
    JL_MEMO_CALLEE,
    JL_MEMO_CALL_SITE,
    JL_MEMO_REACH,
    JL_MEMO_HISTORY,
    JL_MEMO_RETURN_HISTORY,
    JL_MEMO_SIZES,
    JL_MEMO_HAS_ROWS,
    JL_MEMO_RSP_RULE,
    JL_MEMO_RETURN_RSP_RULE,
    JL_MEMO_MOVED_STACK,
    JL_MEMO_RETURN_MOVED_STACK,
    JL_MEMO_KIND_COUNT
};

void *jl_memo_find(const struct jl_analyser *analyser, enum jl_memo_kind kind, uint64_t address);
/* Gives the record that is there, or adds a zeroed one. */
void *jl_memo_get(struct jl_analyser *analyser, enum jl_memo_kind kind, uint64_t address,
                  size_t size);
void jl_memo_forget(struct jl_analyser *analyser, struct jl_range pages);
void jl_memo_free_forgotten(struct jl_analyser *analyser);
void jl_set_rows(struct jl_analyser *analyser, struct jl_table *table, struct jl_range range,
                 uint32_t rule_number);

/* analyser.c */

/* Forgets what was worked out around an address, if the code there has changed. */
void jl_refresh(struct jl_analyser *analyser, uint64_t address);
struct jl_code_facts jl_facts_at(const struct jl_analyser *analyser, uint64_t address);
const struct jl_rule *jl_keep_rule(struct jl_analyser *analyser, const struct jl_rule *rule);
void jl_answer_add(struct jl_answer *answer, const struct jl_rule *kept, enum jl_trust trust);

static inline enum jl_trust jl_answer_trust(const struct jl_answer *answer)
{
    return answer->count ? answer->candidates[0].trust : JL_TRUST_NONE;
}

static inline bool jl_is_lost(const struct jl_analyser *analyser, uint64_t address)
{
    return analyser->source.is_lost && analyser->source.is_lost(analyser->source.context, address);
}

static inline bool jl_has_credit(const struct jl_analyser *analyser)
{
    return analyser->decoder.decoded < analyser->work_limit;
}

/* forward.c: from a pc to a return. */

struct jl_callee {
    enum {
        JL_CALLEE_UNKNOWN,
        JL_CALLEE_RETURNS,
        JL_CALLEE_NEVER_RETURNS
    } kind;
    uint32_t popped;   /* bytes of arguments that it drops */
    bool adopts_frame; /* its caller builds its frame record, and it pops that */
};

/* Adds candidates. A certain one also becomes rows, as far along the path as it holds. */
void jl_search_forward(struct jl_analyser *analyser, struct jl_pc pc, uint32_t popped,
                       struct jl_answer *answer);
struct jl_callee jl_callee_at(struct jl_analyser *analyser, uint64_t entry); /* 0: unknown */
uint32_t jl_popped_from(struct jl_analyser *analyser, struct jl_pc pc);
void jl_search_destroy(struct jl_search *search);

/* flow.c: from an entry to everything that it reaches. */

struct jl_flow_plan {
    uint64_t start;
    const struct jl_rule *start_rule; /* NULL: the start is an entry */
    struct jl_range bounds;
    bool is_end_known;  /* otherwise the bounds are only a limit */
    bool is_guess;      /* the start may be no entry, or no instruction at all */
    bool is_after_fill; /* it follows traps that fill a gap, so a guess is a good one */
    bool follows_exits; /* go on through jumps that leave the bounds */
    bool prefers_rsp;   /* for rules, even where there is a frame pointer */
    bool is_generated;
    uint32_t budget;
};

struct jl_flow {
    bool is_broken; /* a return contradicts the start */
    bool is_cut;    /* some of the code was not followed */
    bool returns;
    bool guesses_arguments; /* it holds together only if some unknown callee drops them */
    bool has_frame, saves_registers;
    bool has_calls, has_misaligned_call;
    bool has_loose_switch;           /* in a function whose bounds are not known */
    bool has_open_jump;              /* to an address that only running the code would tell */
    const struct jl_rule *open_rule; /* the largest frame at such a jump */
    struct jl_range extent;
};

/* The functions after this one speak of the last flow that was run. */
void jl_flow_run(struct jl_analyser *analyser, const struct jl_flow_plan *plan,
                 struct jl_flow *flow);
bool jl_flow_reached(const struct jl_analyser *analyser, struct jl_pc pc);
typedef void jl_flow_visitor(void *context, struct jl_range range, uint32_t rule_number);
/* Returns the usual rule at calls and switches, which is the one in blocks that were not reached.
 */
const struct jl_rule *jl_flow_rows(struct jl_analyser *analyser, jl_flow_visitor *visit,
                                   void *context);
const struct jl_rule *jl_flow_rule_at(struct jl_analyser *analyser, struct jl_pc pc); /* or NULL */
void jl_flow_space_destroy(struct jl_flow_space *space);

/* entries.c: where code with no known bounds begins. */

/* Whether what follows a call, past any padding, is plainly the start of another function. */
bool jl_is_function_next(struct jl_analyser *analyser, uint64_t address);

/* Leaves the flow from the entry that it finds as the last one run. */
bool jl_find_entry(struct jl_analyser *analyser, struct jl_pc pc, const struct jl_code_facts *facts,
                   struct jl_flow *flow);

/* fragments.c: pieces that a compiler moved away from their function. */

void jl_answer_from_parent(struct jl_analyser *analyser, struct jl_pc pc,
                           const struct jl_code_facts *facts, struct jl_answer *answer);
void jl_jump_index_destroy(struct jl_jump_index *index);

/* call_sites.c: what lies before a return address. */

struct jl_call_site {
    enum {
        JL_SITE_NO_CALL,
        JL_SITE_CALL,
        JL_SITE_PLANTED /* no call, but the kernel or a thread library puts it on stacks */
    } kind;
    bool is_root;    /* the first call of a thread */
    uint64_t target; /* 0 if only running the code would tell */
};

/* How well the target of a call fits the code that is taken to be its callee. */
enum jl_link {
    JL_LINK_REFUTED,  /* it cannot get there */
    JL_LINK_POSSIBLE, /* the target is not known, or jumps to places that are not */
    JL_LINK_REACHES,
};

const struct jl_call_site *jl_call_site_at(struct jl_analyser *analyser, uint64_t return_address);

/* Whether the code after a call ends the thread: by the exit system call, or by halting. */
bool jl_ends_thread(struct jl_analyser *analyser, uint64_t return_address);

/* Where the target builds a frame and then jumps away, `host` gets that frame's rule. */
enum jl_link jl_link_between(struct jl_analyser *analyser, const struct jl_call_site *site,
                             struct jl_pc callee, const struct jl_rule **host);

/* The rule at a pc when it is entered by a call to target, or NULL. Nothing is kept. */
const struct jl_rule *jl_rule_by_target(struct jl_analyser *analyser, uint64_t target,
                                        struct jl_pc pc);

#endif
