#include "builtin/environment.h"

#include "builtin/saving.h"

#if JL_HAS_PROFILER

#include <stdio.h>

#include "agent/file.h"
#include "base/text.h"

enum {
    MAX_PAUSES_AT_EXIT = 2000
};

static struct jitlens_profiler *environment_profiler;
static _Atomic pid_t profiled_process; /* 0 while there is no such profiler */

static void write_environment_profile(struct jitlens_profiler *profiler,
                                      struct jl_profiler_heir heir)
{
    if (environment_profiler == profiler) {
        environment_profiler = NULL;
        profiled_process = 0;
    }
    if (jl_profiler_is_inherited(profiler))
        close(heir.descriptor);
    else
        jl_profile_file_write(profiler, heir.format, heir.descriptor,
                              "the file that JITLENS_PROFILE names");
    jl_profiler_destroy(profiler);
}

/*
 * Few hosts close their agents. The wait is bounded because exit() may have come from a signal
 * handler that interrupted the lock's holder.
 */
__attribute__((destructor)) static void write_environment_profile_at_exit(void)
{
    if (!profiled_process || profiled_process != getpid())
        return;
    for (int pauses = 0; !jl_agents_try_lock(); pauses++) {
        if (pauses == MAX_PAUSES_AT_EXIT)
            return;
        jl_file_pause();
    }
    if (environment_profiler)
        jl_profiler_leave_all(environment_profiler);
    jl_agents_unlock();
}

static enum jitlens_status read_number_variable(const struct jl_agent_settings *settings,
                                                const char *name, uint32_t *number)
{
    const char *text = jl_agent_settings_variable(settings, name);
    char *end = NULL;
    long value = text ? strtol(text, &end, 10) : 0;
    if (text && (*end || value < 1 || value > INT16_MAX))
        return jl_refuse(JITLENS_INVALID, "%s is '%.80s': give a small positive number", name,
                         text);
    *number = (uint32_t)value;
    return JITLENS_OK;
}

static enum jitlens_status read_profiler_variables(const struct jl_agent_settings *settings,
                                                   struct jitlens_profiler_options *options)
{
    const char *clock = jl_agent_settings_variable(settings, "JITLENS_PROFILE_CLOCK");
    if (clock && strcmp(clock, "wall") == 0)
        options->clock = JITLENS_CLOCK_WALL;
    else if (clock && strcmp(clock, "cpu") != 0)
        return jl_refuse(JITLENS_INVALID, "JITLENS_PROFILE_CLOCK is '%.80s': give cpu or wall",
                         clock);
    uint32_t number = 0;
    enum jitlens_status status = read_number_variable(settings, "JITLENS_PROFILE_SIGNAL", &number);
    options->signal = (int32_t)number;
    return status ? status : read_number_variable(settings, "JITLENS_PROFILE_RATE", &options->rate);
}

/* %p stands for the pid, so that each process of a job can have a file of its own. */
static int open_environment_file(const char *pattern)
{
    char path[PATH_MAX];
    const char *place = strstr(pattern, "%p");
    if (!place)
        return jl_profile_file_open(pattern);
    int length = snprintf(path, sizeof path, "%.*s%ld%s", (int)(place - pattern), pattern,
                          (long)getpid(), place + 2);
    errno = ENAMETOOLONG;
    return (size_t)length < sizeof path ? jl_profile_file_open(path) : -1;
}

static enum jitlens_status start_environment_profile(struct jitlens_agent *agent, const char *path)
{
    struct jitlens_profiler_options options = {0};
    struct jitlens_profiler *profiler = NULL;
    enum jitlens_status status = read_profiler_variables(&agent->settings, &options);
    if (!status)
        status = jl_profiler_start(agent, &options, &profiler);
    if (status)
        return status;
    int descriptor = open_environment_file(path);
    if (descriptor < 0) {
        status = jl_refuse_for_errno("open JITLENS_PROFILE", path);
        jl_agent_detach(agent, JL_SLOT_PROFILER);
        jl_profiler_destroy(profiler);
        return status;
    }
    enum jitlens_format format =
        jl_ends_with(path, ".folded") ? JITLENS_FORMAT_FOLDED : JITLENS_FORMAT_FIREFOX;
    jl_profiler_set_heir(profiler,
                         (struct jl_profiler_heir){write_environment_profile, descriptor, format});
    environment_profiler = profiler;
    profiled_process = getpid();
    return JITLENS_OK;
}

enum jitlens_status jl_profile_as_environment_says(struct jitlens_agent *agent)
{
    const char *path = jl_agent_settings_variable(&agent->settings, "JITLENS_PROFILE");
    if (!path)
        return JITLENS_OK;
    jl_agents_lock();
    enum jitlens_status status =
        environment_profiler && !jl_profiler_is_inherited(environment_profiler)
            ? jl_profiler_join(environment_profiler, agent)
            : start_environment_profile(agent, path);
    jl_agents_unlock();
    return status;
}

#endif
