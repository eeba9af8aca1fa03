/* The options -e and -c of record. */
#ifndef JL_CLI_RECORD_EVENTS_H
#define JL_CLI_RECORD_EVENTS_H

#include "capture/request.h"
#include "cli/command.h"
#include "events/tracefs.h"

/* Empty when zeroed. */
struct jl_event_list {
    struct jl_sampled_event events[JL_MAX_SAMPLED_EVENTS];
    /* What they own, in the order given. */
    char *names[JL_MAX_SAMPLED_EVENTS];
    struct jl_uprobe uprobes[JL_MAX_SAMPLED_EVENTS];
    size_t count;
};

bool jl_wants_event_names(const struct jl_arguments *arguments);
void jl_print_event_names(FILE *file);

/* Returns an exit status. With -e, the options borrow the list. Deinit it in any case. */
int jl_read_events(const struct jl_arguments *arguments, struct jl_event_list *list,
                   struct jl_live_options *options);
void jl_event_list_deinit(struct jl_event_list *list);

#endif
