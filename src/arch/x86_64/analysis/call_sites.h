/* What lies before a return address: a call and its target, or the bottom of a stack. */
#ifndef JL_ARCH_X86_64_ANALYSIS_CALL_SITES_H
#define JL_ARCH_X86_64_ANALYSIS_CALL_SITES_H

#include "arch/analysis/cache.h"
#include "arch/x86_64/analysis/instruction.h"

struct jl_call_site {
    enum {
        JL_SITE_NO_CALL,
        JL_SITE_CALL,
        JL_SITE_PLANTED /* no call, but the kernel or a thread library puts the address on stacks */
    } kind;
    bool is_root;    /* the first call of a thread */
    uint64_t target; /* 0 if only running the code would tell */
};

/* Never NULL. The result lasts as long as a record of the cache. */
const struct jl_call_site *jl_call_site_at(struct jl_decoder *decoder,
                                           struct jl_analysis_cache *cache,
                                           uint64_t return_address);

/* Whether the code after a call ends the thread: by the exit system call, or by halting. */
bool jl_ends_thread(struct jl_decoder *decoder, uint64_t return_address);

#endif
