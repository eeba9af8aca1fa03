/* With JITLENS_NO_PROFILER the API is still there, so that programs link either way. */
#include "builtin/environment.h"
#include "builtin/profiler.h"

#if !JL_HAS_PROFILER

static enum jitlens_status refuse_without_profiler(void)
{
    return jl_refuse(JITLENS_COMPILED_OUT, "the profiler was compiled out of libjitlens");
}

enum jitlens_status jl_profile_as_environment_says(struct jitlens_agent *agent)
{
    return jl_agent_settings_variable(&agent->settings, "JITLENS_PROFILE")
               ? refuse_without_profiler()
               : JITLENS_OK;
}

enum jitlens_status jitlens_profiler_start(struct jitlens_agent *agent,
                                           const struct jitlens_profiler_options *options,
                                           struct jitlens_profiler **profiler)
{
    (void)agent, (void)options;
    if (profiler)
        *profiler = NULL;
    return refuse_without_profiler();
}

enum jitlens_status jitlens_profiler_stop(struct jitlens_profiler *profiler)
{
    (void)profiler;
    return jl_refuse_null_profiler();
}

void jitlens_profiler_close(struct jitlens_profiler *profiler)
{
    (void)profiler;
}

enum jitlens_status jitlens_profiler_sample(struct jitlens_profiler *profiler,
                                            const struct jitlens_sample *sample)
{
    (void)profiler, (void)sample;
    return jl_refuse_null_profiler();
}

uint64_t jitlens_profiler_time(const struct jitlens_profiler *profiler)
{
    (void)profiler;
    return 0;
}

enum jitlens_status jitlens_profiler_mark(struct jitlens_profiler *profiler,
                                          const struct jitlens_marker *marker)
{
    (void)profiler, (void)marker;
    return jl_refuse_null_profiler();
}

enum jitlens_status jitlens_profiler_count(struct jitlens_profiler *profiler,
                                           struct jitlens_profiler_counts *counts)
{
    (void)profiler, (void)counts;
    return jl_refuse_null_profiler();
}

enum jitlens_status jitlens_profiler_save(struct jitlens_profiler *profiler,
                                          enum jitlens_format format, const char *path)
{
    (void)profiler, (void)format, (void)path;
    return jl_refuse_null_profiler();
}

enum jitlens_status
jitlens_profiler_write(struct jitlens_profiler *profiler, enum jitlens_format format,
                       int (*take)(void *context, const void *bytes, size_t size), void *context)
{
    (void)profiler, (void)format, (void)take, (void)context;
    return jl_refuse_null_profiler();
}

#endif
