/* JITLENS_PROFILE: one profile, which all the agents that are open at a time share. */
#ifndef JL_BUILTIN_ENVIRONMENT_H
#define JL_BUILTIN_ENVIRONMENT_H

#include "agent/agent.h"

/* Starts that profiler, or has a new agent join it. The last agent's end, or exit(), writes it. */
enum jitlens_status jl_profile_as_environment_says(struct jitlens_agent *agent);

#endif
