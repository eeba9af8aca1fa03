/* Passes each event to the target, and each sample on through the unwinder to the symbolizer. */
#ifndef JL_SESSION_ROUTER_H
#define JL_SESSION_ROUTER_H

#include "capture/source.h"
#include "runtimes/attachment.h"
#include "runtimes/setup.h"
#include "symbolize/symbolizer.h"

struct jl_router;

/* All is borrowed. From the reviser on, all may be left out. */
struct jl_router_options {
    struct jl_source *source;
    struct jl_binaries *binaries;
    struct jl_period *period;
    struct jl_reviser reviser;
    const struct jl_setup *setup;
    const struct jl_attachment *attachment;
    unsigned workers;
};

struct jl_router *jl_router_create(const struct jl_router_options *options);
void jl_router_destroy(struct jl_router *router); /* end the period first */

/* Unwinds samples that are about to be delivered, on all workers. */
void jl_router_preview(struct jl_router *router, const struct jl_event *const *samples,
                       size_t count);
void jl_router_deliver(struct jl_router *router, const struct jl_event *event);

/* Finishes the processes that ended before a time; UINT64_MAX takes the living too. */
void jl_router_retire(struct jl_router *router, uint64_t time);

/* Applies late names, makes the profile fit to be saved, and frees what no later sample can need.
 */
void jl_router_catch_up(struct jl_router *router, uint64_t now);
/* Does some of that; with a deadline of 0, all that it can. Returns whether catching up would now
 * be quick. */
bool jl_router_name_until(struct jl_router *router, uint64_t deadline);

bool jl_router_awaits_names(const struct jl_router *router, uint64_t waited);

/*
 * Finishes the profile, for another to follow. What was learned about code that is still alive is
 * kept. After the first, the next profile must have the same rows for processes and threads.
 */
void jl_router_forget_code_rows(struct jl_router *router, uint64_t now);
void jl_router_end_period(struct jl_router *router, uint64_t now);

#endif
