/* An agent's settings: its options, filled out from the environment. */
#ifndef JL_AGENT_SETTINGS_H
#define JL_AGENT_SETTINGS_H

#include "agent/status.h"

struct jl_agent_settings {
    uint32_t outputs; /* to begin with */
    uint32_t flags;
    int marker_signal;
    char *directory;            /* NULL: /tmp */
    bool is_dump_for_recording; /* "jitlens record" wants one, whatever outputs says */
    /* It is a recorder's, which a container cannot see and which goes when the recording ends. */
    bool may_lose_directory;
};

enum jitlens_status jl_agent_settings_init(struct jl_agent_settings *settings,
                                           const struct jitlens_options *options);
void jl_agent_settings_deinit(struct jl_agent_settings *settings);

/* A variable's value; NULL if it is unset or empty, or the environment is not to be used. */
const char *jl_agent_settings_variable(const struct jl_agent_settings *settings, const char *name);

/* Gives the marker signal, if there is one, a handler that does nothing. */
enum jitlens_status jl_agent_settings_accept_marker(const struct jl_agent_settings *settings);

#endif
