#include "runtimes/attachment.h"

#include "capture/procfs.h"
#include "runtimes/runtime.h"
#include "support/clock.h"
#include "support/must.h"

struct jl_attachment {
    struct jl_setting setting;
    struct jl_identity process;
    uint32_t switched_on;
};

static void note_runtime(void *context, const struct jl_mapping_event *mapping)
{
    *(uint32_t *)context |= jl_runtimes_of_binary(mapping->path);
}

struct jl_attachment *jl_attachment_create(uint32_t pid)
{
    struct jl_attachment *attachment = jl_must_alloc(1, sizeof *attachment);
    attachment->setting.is_live = true;
    attachment->process =
        (struct jl_identity){.pid = pid, .own_pid = pid, .start_time = jl_live_start_time(pid)};
    jl_identity_refresh(&attachment->process, &attachment->setting);
    uint32_t present = 0;
    jl_visit_code_mappings(pid, pid, note_runtime, &present);
    for (size_t i = 0; jl_runtimes[i]; i++) {
        const struct jl_live_switch *live_switch = jl_runtimes[i]->live_switch;
        if (!(present >> i & 1) || !live_switch || !live_switch->turn_on(&attachment->process))
            continue;
        attachment->switched_on |= UINT32_C(1) << i;
        jl_say("runtime set-up: turned on JIT names for %s until the recording ends "
               "(--no-runtime-setup turns this off)",
               jl_runtimes[i]->name);
    }
    if (attachment->switched_on)
        return attachment;
    jl_attachment_destroy(attachment);
    return NULL;
}

uint32_t jl_attachment_runtimes_caused_in(const struct jl_attachment *attachment, uint32_t pid)
{
    return attachment && attachment->process.pid == pid ? attachment->switched_on : 0;
}

/* It may have ended, and another may have its pid. */
static bool is_still_there(const struct jl_identity *process)
{
    uint64_t start = jl_live_start_time(process->pid);
    return JL_MAX(start, process->start_time) - JL_MIN(start, process->start_time) < JL_SECOND;
}

void jl_attachment_destroy(struct jl_attachment *attachment)
{
    if (!attachment)
        return;
    for (size_t i = 0; jl_runtimes[i]; i++) {
        if ((attachment->switched_on >> i & 1) && is_still_there(&attachment->process))
            jl_runtimes[i]->live_switch->turn_off(&attachment->process);
    }
    jl_root_release(attachment->process.root);
    jl_setting_deinit(&attachment->setting);
    free(attachment);
}
