/*
 * The forward search: follows code from a pc to a return, which gives the rule at that pc. To get
 * past a call it searches the callee too, a few levels deep.
 */
#ifndef JL_ARCH_X86_64_ANALYSIS_SEARCH_H
#define JL_ARCH_X86_64_ANALYSIS_SEARCH_H

#include "arch/analysis/answer.h"
#include "arch/analysis/cache.h"
#include "arch/x86_64/analysis/instruction.h"

struct jl_callee {
    enum {
        JL_CALLEE_UNKNOWN,
        JL_CALLEE_RETURNS,
        JL_CALLEE_NEVER_RETURNS
    } kind;
    uint32_t popped;   /* bytes of arguments that the callee drops */
    bool adopts_frame; /* its caller builds its frame record, and the callee pops that */
};

struct jl_searcher;

/* Borrows both. */
struct jl_searcher *jl_searcher_create(struct jl_decoder *decoder, struct jl_analysis_cache *cache);
void jl_searcher_destroy(struct jl_searcher *searcher);

/*
 * Adds candidates. A certain one also becomes rows, as far along the path as it holds. For a return
 * address, `popped` is the number of bytes that the callee drops.
 */
void jl_search_forward(struct jl_searcher *searcher, struct jl_pc pc, uint32_t popped,
                       struct jl_answer *answer);

/* The same without the rows, for a cache that will not be asked again. */
void jl_search_once(struct jl_searcher *searcher, struct jl_pc pc, struct jl_answer *answer);

struct jl_callee jl_search_callee(struct jl_searcher *searcher, uint64_t entry); /* 0: unknown */

/* How many bytes of arguments the function that runs at a pc drops when it returns. */
uint32_t jl_search_popped(struct jl_searcher *searcher, struct jl_pc pc);

/* Whether any callee was seen to adopt a frame, so that an unknown one may do so too. */
bool jl_searcher_saw_adoption(const struct jl_searcher *searcher);

#endif
