#include "cli/target_options.h"

#include <unistd.h>

#include "base/buffer.h"
#include "capture/live.h"
#include "runtimes/table.h"
#include "support/clock.h"
#include "support/must.h"
#include "support/proc_files.h"

enum {
    HIGHEST_FREQUENCY = 100000
};
#define LONGEST_DURATION 1e9

/* The id of any of its threads stands for a process. One that is not there is reported later. */
static void add_pid(struct jl_target *target, uint32_t id)
{
    uint32_t process = jl_read_thread_status(id).pid;
    pid_t pid = (pid_t)(process ? process : id);
    for (size_t i = 0; i < target->pid_count; i++) {
        if (target->pids[i] == pid)
            return;
    }
    pid_t *longer = reallocarray(target->pids, target->pid_count + 1, sizeof pid);
    JL_MUST(longer);
    target->pids = longer;
    target->pids[target->pid_count++] = pid;
}

static bool add_pids(struct jl_target *target, const char *list)
{
    for (char *end;; list = end + 1) {
        unsigned long id = strtoul(list, &end, 10);
        if (*list < '0' || *list > '9' || id < 1 || id > INT32_MAX || (*end && *end != ','))
            return false;
        add_pid(target, (uint32_t)id);
        if (!*end)
            return true;
    }
}

int jl_read_target(const struct jl_arguments *arguments, const char *choices,
                   struct jl_target *target)
{
    const char *pid = jl_option_nth(arguments, "pid", 0);
    const char *cgroup = jl_option_text(arguments, "cgroup"),
               *all = jl_option_text(arguments, "all");
    int given = (arguments->operand_count > 0) + (pid != NULL) + (cgroup != NULL) + (all != NULL);
    if (given != 1)
        return jl_usage_error(arguments, "give %s%s", given ? "only " : "", choices);
    *target = (struct jl_target){
        .kind = pid      ? JL_TARGET_PROCESS
                : cgroup ? JL_TARGET_CGROUP
                : all    ? JL_TARGET_MACHINE
                         : JL_TARGET_COMMAND,
        .arguments = arguments->operands,
        .environment = environ,
        .cgroup = cgroup,
    };
    for (size_t i = 0; (pid = jl_option_nth(arguments, "pid", i)); i++) {
        if (!add_pids(target, pid))
            return jl_usage_error(arguments,
                                  "--pid takes process ids with commas between, not '%s'", pid);
    }
    return JL_EXIT_OK;
}

static char *describe_processes(const struct jl_target *target)
{
    char *text = jl_must_strdup(target->pid_count > 1 ? "processes" : "process");
    for (size_t i = 0; i < target->pid_count; i++) {
        char *longer = jl_must_format("%s%s %d", text, i ? "," : "", (int)target->pids[i]);
        free(text);
        text = longer;
    }
    return text;
}

char *jl_describe_target(const struct jl_target *target)
{
    if (target->kind == JL_TARGET_PROCESS)
        return describe_processes(target);
    if (target->kind == JL_TARGET_CGROUP)
        return jl_must_format("cgroup %s", target->cgroup);
    if (target->kind == JL_TARGET_MACHINE)
        return jl_must_strdup("all processes");
    struct jl_buffer text = {0};
    for (char *const *word = target->arguments; word && *word; word++) {
        jl_put_bytes(&text, *word, strlen(*word));
        jl_put_u8(&text, word[1] ? ' ' : '\0');
    }
    JL_MUST(!text.has_failed);
    return (char *)text.bytes;
}

static bool binary_needs_heap(const char *path)
{
    return jl_runtimes_need_heap(jl_runtimes_of_binary(path));
}

bool jl_read_sampling(const struct jl_arguments *arguments, unsigned default_frequency,
                      struct jl_live_options *options, uint64_t *duration)
{
    uint64_t frequency = default_frequency;
    double seconds = 0;
    if (!jl_option_integer(arguments, "frequency", 1, HIGHEST_FREQUENCY, &frequency) ||
        !jl_option_number(arguments, "duration", 0.001, LONGEST_DURATION, &seconds))
        return false;
    const char *sampler = jl_option_text(arguments, "sampler");
    if (sampler && !jl_is_sampler_name(sampler)) {
        jl_usage_error(arguments, "--sampler takes auto, bpf, perf or ptrace, not '%s'", sampler);
        return false;
    }
    *options = (struct jl_live_options){.sampler = sampler ? sampler : "auto",
                                        .frequency = (unsigned)frequency,
                                        .events = &jl_timer_event,
                                        .event_count = 1,
                                        .with_waits = jl_option_text(arguments, "wall") != NULL,
                                        .needs_heap = binary_needs_heap};
    options->may_stop_less =
        !strcmp(options->sampler, "auto") && !jl_option_text(arguments, "frequency");
    *duration = (uint64_t)(seconds * (double)JL_SECOND);
    return true;
}

void jl_switch_runtimes_on(struct jl_target *target, struct jl_setup **setup,
                           struct jl_attachment **attachment)
{
    if (target->kind == JL_TARGET_COMMAND) {
        *setup = jl_setup_create(jl_runtimes, target->arguments, target->environment);
        target->arguments = jl_setup_arguments(*setup);
        target->environment = jl_setup_environment(*setup);
        jl_setup_announce(*setup);
    } else if (target->kind == JL_TARGET_PROCESS) {
        *attachment = jl_attachment_create(target->pids, target->pid_count);
    }
}
