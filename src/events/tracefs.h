/* The kernel's tracepoints, and uprobes of our own among them. */
#ifndef JL_EVENTS_TRACEFS_H
#define JL_EVENTS_TRACEFS_H

#include <stdio.h>

#include "capture/request.h"
#include "support/message.h"

struct jl_uprobe {
    char name[64]; /* "" if there is none */
};

/* These two fill in all but the event's name and period. A tracepoint is "GROUP:NAME". */
bool jl_find_tracepoint(const char *name, struct jl_sampled_event *event, struct jl_error *error);
/* The probe does nothing until a perf event asks for it. If we are killed, the cleaner removes it.
 */
bool jl_uprobe_add(struct jl_uprobe *probe, const char *path, uint64_t offset,
                   struct jl_sampled_event *event, struct jl_error *error);
/* Call it once its perf events are closed. */
void jl_uprobe_remove(struct jl_uprobe *probe);

void jl_print_tracepoints(FILE *file); /* none, without the right to see them */

#endif
