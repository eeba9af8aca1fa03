/* The ends of an agent's life. They lie above the agent so that they can run other parts too. */
#include <errno.h>

#include "agent/agent.h"
#include "builtin/environment.h"

uint32_t jitlens_version(void)
{
    return JITLENS_VERSION;
}

enum jitlens_status jitlens_open(const struct jitlens_options *options,
                                 struct jitlens_agent **agent)
{
    if (!agent)
        return jl_refuse(JITLENS_INVALID, "jitlens_open needs a place to put the agent");
    int saved_errno = errno;
    *agent = NULL;
    enum jitlens_status status = jl_agent_open(options, agent);
    if (!status)
        status = jl_profile_as_environment_says(*agent);
    if (status) {
        jitlens_close(*agent);
        *agent = NULL;
    }
    errno = saved_errno;
    return status;
}

void jitlens_close(struct jitlens_agent *agent)
{
    if (agent)
        jl_agent_close(agent);
}
