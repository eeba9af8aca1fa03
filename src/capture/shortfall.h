/* Says whose the CPU time is that no sample covers, and why there is none. */
#ifndef JL_CAPTURE_SHORTFALL_H
#define JL_CAPTURE_SHORTFALL_H

#include "capture/cpu_accounts.h"
#include "capture/live_threads.h"
#include "capture/source.h"

struct jl_shortfall;

struct jl_unsampled_stretch {
    uint64_t start, end;
    uint64_t missing; /* CPU time */
    bool has_losses;  /* samples were taken and never seen */
};

/* Borrows all three. The threads of the processes that have accounts count from now. */
struct jl_shortfall *jl_shortfall_create(struct jl_live_threads *threads,
                                         struct jl_cpu_accounts *accounts,
                                         const struct jl_source_facts *facts);
void jl_shortfall_destroy(struct jl_shortfall *shortfall);

/* Give it every event. */
void jl_shortfall_follow(struct jl_shortfall *shortfall, const struct jl_event *event);

/* Puts time that is in no account on the processes whose children have ended. */
void jl_shortfall_add_unreaped(struct jl_shortfall *shortfall, uint64_t time);

/* Shares the time out as events that are spread over the stretch. Returns their sum. */
uint64_t jl_shortfall_deliver(struct jl_shortfall *shortfall, struct jl_unsampled_stretch stretch,
                              const struct jl_event_sink *sink);

/* Delivering does this too. */
void jl_shortfall_end_stretch(struct jl_shortfall *shortfall);

#endif
