#include "runtimes/attachment.h"

#include "capture/process_tree.h"
#include "runtimes/leftovers.h"
#include "runtimes/table.h"
#include "support/cleaner.h"
#include "support/must.h"

struct switched_process {
    struct jl_identity identity;
    uint32_t runtimes;
};

struct jl_attachment {
    struct jl_host host;
    JL_ARRAY(struct switched_process *) processes;
};

static void note_runtime(void *context, const struct jl_mapping_event *mapping)
{
    *(uint32_t *)context |= jl_runtimes_of_binary(mapping->path);
}

static void turn_off(const struct switched_process *process)
{
    for (size_t i = 0; jl_runtimes[i]; i++) {
        if ((process->runtimes >> i & 1) && jl_is_still_running(&process->identity))
            jl_runtimes[i]->live_switch->turn_off(&process->identity);
    }
}

static void turn_off_as_cleaner(const void *data)
{
    struct jl_host host = {.is_live = true};
    struct switched_process process = *(const struct switched_process *)data;
    process.identity.root = NULL;
    jl_identity_refresh(&process.identity, &host);
    turn_off(&process);
    jl_root_release(process.identity.root);
    jl_host_deinit(&host);
}

static void turn_on(struct switched_process *process, size_t runtime)
{
    const struct jl_live_switch *live_switch = jl_runtimes[runtime]->live_switch;
    if (!live_switch || !live_switch->may_turn_on(&process->identity))
        return;
    /* The cleaner hears first, since a large process takes a while to answer. */
    process->runtimes |= UINT32_C(1) << runtime;
    jl_cleanup_set(process, turn_off_as_cleaner, process, sizeof *process);
    if (live_switch->turn_on(&process->identity)) {
        jl_say("runtime set-up: turned on JIT names for %s in process %u until the recording ends "
               "(--no-runtime-setup turns this off)",
               jl_runtimes[runtime]->name, process->identity.pid);
        return;
    }
    process->runtimes &= ~(UINT32_C(1) << runtime);
    jl_cleanup_set(process, turn_off_as_cleaner, process, sizeof *process);
}

static void forget(struct switched_process *process)
{
    jl_cleanup_cancel(process);
    jl_root_release(process->identity.root);
    free(process);
}

static void add_process(struct jl_attachment *attachment, uint32_t pid)
{
    uint32_t present = 0;
    jl_visit_code_mappings(pid, pid, note_runtime, &present);
    if (!present)
        return;
    struct switched_process *process = jl_must_alloc(1, sizeof *process);
    process->identity =
        (struct jl_identity){.pid = pid, .own_pid = pid, .start_time = jl_live_start_time(pid)};
    jl_identity_refresh(&process->identity, &attachment->host);
    for (size_t i = 0; jl_runtimes[i]; i++) {
        if (present >> i & 1)
            turn_on(process, i);
    }
    if (process->runtimes)
        JL_PUSH(&attachment->processes, process);
    else
        forget(process);
}

struct jl_attachment *jl_attachment_create(const pid_t *pids, size_t count)
{
    struct jl_attachment *attachment = jl_must_alloc(1, sizeof *attachment);
    attachment->host.is_live = true;
    struct jl_ids family = {0};
    jl_list_process_trees(pids, count, &family);
    for (size_t i = 0; i < family.count; i++)
        add_process(attachment, family.items[i]);
    JL_ARRAY_FREE(&family);
    if (attachment->processes.count)
        return attachment;
    jl_attachment_destroy(attachment);
    return NULL;
}

uint32_t jl_attachment_runtimes_caused_in(const struct jl_attachment *attachment, uint32_t pid)
{
    for (size_t i = 0; attachment && i < attachment->processes.count; i++) {
        if (attachment->processes.items[i]->identity.pid == pid)
            return attachment->processes.items[i]->runtimes;
    }
    return 0;
}

void jl_attachment_destroy(struct jl_attachment *attachment)
{
    if (!attachment)
        return;
    for (size_t i = 0; i < attachment->processes.count; i++) {
        turn_off(attachment->processes.items[i]);
        forget(attachment->processes.items[i]);
    }
    JL_ARRAY_FREE(&attachment->processes);
    jl_host_deinit(&attachment->host);
    free(attachment);
}
