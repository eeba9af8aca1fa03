#include "capture/live.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <unistd.h>

#include "capture/audit.h"
#include "capture/host.h"
#include "capture/launch.h"
#include "capture/process_tree.h"
#include "capture/samplers.h"
#include "support/capabilities.h"

enum {
    BPF,
    PERF,
    PTRACE
};

static const struct sampler {
    const char *name;
    jl_sampler_start *start;
} samplers[] = {
    [BPF] = {"bpf", jl_bpf_sampler_start},
    [PERF] = {"perf", jl_perf_sampler_start},
    [PTRACE] = {"ptrace", jl_ptrace_sampler_start},
};

static const struct sampler tracing_perf = {"perf", jl_tracing_perf_sampler_start};

static const struct sampler *sampler_named(const char *name)
{
    for (size_t i = 0; i < JL_COUNT_OF(samplers); i++)
        if (!strcmp(name, samplers[i].name))
            return &samplers[i];
    return NULL;
}

bool jl_is_sampler_name(const char *name)
{
    return !strcmp(name, "auto") || sampler_named(name);
}

const struct jl_sampled_event jl_timer_event = {"cpu-clock", JL_TRIGGER_TIMER, PERF_TYPE_SOFTWARE,
                                                PERF_COUNT_SW_CPU_CLOCK};

static bool samples_only_time(const struct jl_live_options *options)
{
    return options->event_count == 1 && options->events[0].trigger == JL_TRIGGER_TIMER;
}

static struct jl_source *start_one(const struct sampler *sampler, struct jl_target *target,
                                   const struct jl_live_options *options, struct jl_error *error)
{
    if (sampler == &samplers[PTRACE] && !samples_only_time(options)) {
        jl_error_set(error, "the ptrace sampler takes no event but cpu-clock");
        return NULL;
    }
    struct jl_live_threads *threads = jl_live_threads_create();
    struct jl_source *source = sampler->start(target, threads, options, error);
    if (!source) {
        jl_live_threads_destroy(threads);
        return NULL;
    }
    source->facts.sampler = sampler->name;
    source->progress = -1;
    jl_describe_host(&source->facts);
    return jl_audit_wrap(source, threads, target);
}

struct heap_search {
    const struct jl_live_options *options;
    bool is_found;
};

static void check_mapping(void *context, const struct jl_mapping_event *mapping)
{
    struct heap_search *search = context;
    search->is_found |= search->options->needs_heap(mapping->path);
}

static bool running_target_needs_heap(const struct jl_target *target,
                                      const struct jl_live_options *options)
{
    struct heap_search search = {options};
    struct jl_ids pids = {0};
    if (target->kind == JL_TARGET_PROCESS && options->needs_heap)
        jl_list_target_processes(target, &pids);
    for (size_t i = 0; i < pids.count && !search.is_found; i++)
        (void)jl_visit_code_mappings(pids.items[i], pids.items[i], check_mapping, &search);
    JL_ARRAY_FREE(&pids);
    return search.is_found;
}

/*
 * Tracing is felt by the target. So a running process is traced only if perf would lack its frames,
 * and the members of a cgroup or a machine never are.
 */
static struct jl_source *start_best(struct jl_target *target, const struct jl_live_options *options,
                                    struct jl_error *error)
{
    struct jl_error bpf_error;
    struct jl_source *source = start_one(&samplers[BPF], target, options, &bpf_error);
    if (source)
        return source;
    bool may_trace = (target->kind == JL_TARGET_COMMAND || target->kind == JL_TARGET_PROCESS) &&
                     samples_only_time(options);
    source = start_one(may_trace ? &tracing_perf : &samplers[PERF], target, options, error);
    /* Whoever has the privilege for bpf expects it. */
    if (source && jl_may_load_bpf())
        jl_say("%s; using the perf sampler instead", bpf_error.text);
    if (source || !samples_only_time(options))
        return source;
    const struct jl_error perf_error = *error;
    struct jl_error ptrace_error;
    if (target->kind == JL_TARGET_PROCESS && jl_may_trace((uint32_t)target->pids[0]))
        jl_error_set(error, "%s; --sampler ptrace can do without", perf_error.text);
    if (target->kind != JL_TARGET_COMMAND && !running_target_needs_heap(target, options))
        return NULL;
    source = start_one(&samplers[PTRACE], target, options, &ptrace_error);
    if (source)
        jl_say("%s; using ptrace instead", perf_error.text);
    else
        jl_error_set(error, "%s; and %s", perf_error.text, ptrace_error.text);
    return source;
}

/* In another pid namespace's /proc, the targets' numbers would lead to strangers. */
static bool check_proc(struct jl_error *error)
{
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid())
        return true;
    return JL_FAIL(error, "/proc is not mounted for this pid namespace: mount it, as "
                          "`unshare --mount-proc` does");
}

static struct jl_source *start_sampler(struct jl_target *target,
                                       const struct jl_live_options *options,
                                       struct jl_error *error)
{
    if (!check_proc(error))
        return NULL;
    const struct sampler *named = sampler_named(options->sampler);
    return named ? start_one(named, target, options, error) : start_best(target, options, error);
}

/* The id of any of its threads stands for a process. */
static bool find_process(pid_t *id, struct jl_error *error)
{
    struct jl_proc_status status = jl_read_thread_status((uint32_t)*id);
    if (!status.pid)
        return JL_FAIL(error, "there is no process %d", *id);
    if (status.thread_count == 1 && jl_thread_has_ended(status.pid, status.pid))
        return JL_FAIL(error, "process %u has ended", status.pid);
    *id = (pid_t)status.pid;
    return true;
}

bool jl_live_find_processes(struct jl_target *target, struct jl_error *error)
{
    if (!check_proc(error))
        return false;
    for (size_t i = 0; i < target->pid_count; i++)
        if (!find_process(&target->pids[i], error))
            return false;
    return true;
}

struct jl_source *jl_live_start(struct jl_target *target, const struct jl_live_options *options,
                                struct jl_error *error)
{
    struct jl_launch launch;
    bool is_command = target->kind == JL_TARGET_COMMAND;
    if (is_command && !jl_launch_hold(&launch, target, error))
        return NULL;
    if (target->kind == JL_TARGET_PROCESS && !jl_live_find_processes(target, error))
        return NULL;
    jl_raise_descriptor_limit();
    jl_ask_for_prompt_wakes(); /* the sampler's threads inherit it */
    struct jl_source *source = start_sampler(target, options, error);
    if (!is_command)
        return source;
    if (!source) {
        jl_launch_abandon(&launch);
        return NULL;
    }
    jl_launch_release(&launch, source->operations->need_heap != NULL);
    if (!jl_launch_confirm(&launch, error)) {
        source->operations->destroy(source);
        return NULL;
    }
    return source;
}

bool jl_live_try(const char *sampler, struct jl_source_facts *facts, struct jl_error *error)
{
    char name[] = "a trial process";
    struct jl_target target = {JL_TARGET_COMMAND, (char *[]){name, NULL}};
    struct jl_live_options options = {sampler, .frequency = 1, .events = &jl_timer_event,
                                      .event_count = 1, .is_trial = true};
    struct jl_launch launch;
    if (!jl_launch_hold(&launch, &target, error))
        return false;
    jl_raise_descriptor_limit();
    struct jl_source *source = start_sampler(&target, &options, error);
    bool works = source;
    if (works) {
        *facts = source->facts;
        facts->events = NULL; /* the source owns them */
        facts->event_count = 0;
        source->operations->destroy(source);
    }
    jl_launch_abandon(&launch);
    return works;
}
