#include "capture/live.h"

#include "capture/host.h"
#include "capture/launch.h"
#include "capture/procfs.h"
#include "capture/samplers.h"

static const struct sampler {
    const char *name;
    jl_sampler_start *start;
} samplers[] = {
    {"bpf", jl_bpf_sampler_start},
    {"perf", jl_perf_sampler_start},
};

static struct jl_source *start_sampler(struct jl_target *target,
                                       const struct jl_live_options *options,
                                       struct jl_error *error)
{
    bool is_auto = !strcmp(options->sampler, "auto");
    jl_error_set(error, "there is no sampler named %s", options->sampler);
    for (const struct sampler *sampler = samplers; sampler < samplers + JL_COUNT_OF(samplers);
         sampler++) {
        if (!is_auto && strcmp(options->sampler, sampler->name) != 0)
            continue;
        struct jl_source *source = sampler->start(target, options, error);
        if (!source)
            continue;
        source->facts.sampler = sampler->name;
        source->progress = -1;
        jl_describe_host(&source->facts);
        return source;
    }
    return NULL;
}

/* The id of any of its threads stands for a process. */
static bool find_process(struct jl_target *target, struct jl_error *error)
{
    uint32_t pid = jl_thread_status_number((uint32_t)target->pid, "Tgid");
    if (!pid)
        return JL_FAIL(error, "there is no process %d", target->pid);
    target->pid = (pid_t)pid;
    return true;
}

struct jl_source *jl_live_start(struct jl_target *target, const struct jl_live_options *options,
                                struct jl_error *error)
{
    struct jl_launch launch;
    bool is_command = target->kind == JL_TARGET_COMMAND;
    if (is_command && !jl_launch_hold(&launch, target, error))
        return NULL;
    if (target->kind == JL_TARGET_PROCESS && !find_process(target, error))
        return NULL;
    jl_raise_descriptor_limit();
    struct jl_source *source = start_sampler(target, options, error);
    if (!is_command)
        return source;
    if (!source) {
        jl_launch_abandon(&launch);
        return NULL;
    }
    jl_launch_release(&launch);
    if (jl_launch_confirm(&launch, error))
        return source;
    source->operations->destroy(source);
    return NULL;
}
