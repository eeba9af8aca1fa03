#include "live/dump_output.h"

#include <inttypes.h>

#include "base/text.h"
#include "live/frames.h"
#include "support/must.h"
#include "views/hot.h"
#include "views/json.h"
#include "views/terminal.h"

static const char *module_of(const struct jl_profile *profile, const struct jl_call *frame)
{
    uint32_t module = profile->functions.items[frame->function].module;
    return jl_profile_text(profile, profile->modules.items[module].path);
}

static const char *file_of(const struct jl_profile *profile, const struct jl_call *frame)
{
    return jl_profile_text(profile, frame->file ? frame->file
                                                : profile->functions.items[frame->function].file);
}

static char *describe_place(const struct jl_profile *profile, const struct jl_call *frame)
{
    const char *file = file_of(profile, frame), *path = *file ? file : module_of(profile, frame);
    const char *doubt = frame->is_guessed ? JL_GUESSED_SUFFIX : "";
    if (frame->tier == JL_TIER_KERNEL)
        return jl_must_strdup(" [kernel]");
    if (*file && frame->line)
        return jl_must_format(" (%s:%" PRIu32 ")%s", jl_base_name(file), frame->line, doubt);
    return *path ? jl_must_format(" (%s)%s", jl_base_name(path), doubt) : jl_must_strdup(doubt);
}

static void print_stack(const struct jl_terminal *out, const struct jl_profile *profile,
                        const struct jl_dumped_thread *thread)
{
    struct jl_frames frames = {0};
    jl_list_frames(profile, thread->stack, &frames);
    for (size_t i = 0; i < frames.count; i++) {
        const struct jl_call *frame = &frames.items[i];
        char *place = describe_place(profile, frame);
        jl_print_row(out, jl_is_guest(profile, frame->function, frame->tier) ? "  > " : "    ",
                     jl_function_name(profile, frame->function), place);
        free(place);
    }
    if (!frames.count && thread->status->state != 'Z')
        jl_print_line(out, "    [incomplete: %s]", jl_ending_name(thread->ending));
    JL_ARRAY_FREE(&frames);
}

static void print_thread(const struct jl_terminal *out, const struct jl_dumped_thread *thread)
{
    const struct jl_thread_status *status = thread->status;
    bool shows_kernel_wait = status->state == 'D' && status->kernel_wait[0];
    jl_print_line(out, "Thread %" PRIu32 " \"%s\": %s%s%s, %s of CPU", status->tid, thread->name,
                  jl_thread_state_name(thread), shows_kernel_wait ? " in " : "",
                  shows_kernel_wait ? status->kernel_wait : "",
                  JL_DURATION_TEXT(status->times.running));
    if (thread->blocker)
        jl_print_line(out, "  wants mutex %#" PRIx64 ", held by thread %" PRIu32 " \"%s\"",
                      status->futex, thread->blocker->status->tid, thread->blocker->name);
}

static void print_threads(const struct jl_terminal *out, const struct jl_profile *profile,
                          const struct jl_dumped_process *process)
{
    /* For each thread, one more than the position of the next with its stack. */
    size_t *next = jl_must_alloc(process->thread_count, sizeof *next);
    struct jl_map first_by_stack = {0};
    for (size_t i = process->thread_count; i--;) {
        next[i] = jl_map_get(&first_by_stack, process->threads[i].stack);
        JL_MUST(jl_map_put(&first_by_stack, process->threads[i].stack, i + 1));
    }
    for (size_t i = 0; i < process->thread_count; i++) {
        if (jl_map_get(&first_by_stack, process->threads[i].stack) != i + 1)
            continue;
        fputc('\n', out->file);
        for (size_t at = i + 1; at; at = next[at - 1])
            print_thread(out, &process->threads[at - 1]);
        print_stack(out, profile, &process->threads[i]);
    }
    jl_map_deinit(&first_by_stack);
    free(next);
}

static void print_deadlocks(const struct jl_terminal *out, const struct jl_dumped_process *process)
{
    bool has_heading = false;
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct jl_dumped_thread *thread = &process->threads[i];
        if (!thread->is_deadlocked)
            continue;
        if (!has_heading)
            jl_print_heading(out, "Deadlock");
        has_heading = true;
        jl_print_line(out, "  thread %" PRIu32 " \"%s\" waits for thread %" PRIu32 " \"%s\"",
                      thread->status->tid, thread->name, thread->blocker->status->tid,
                      thread->blocker->name);
    }
}

void jl_print_dump(FILE *file, const struct jl_dump *dump)
{
    struct jl_terminal out = jl_terminal_for(file);
    for (size_t i = 0; i < dump->processes.count; i++) {
        const struct jl_dumped_process *process = &dump->processes.items[i];
        if (i)
            fputc('\n', file);
        jl_print_line(&out, "Process %" PRIu32 ", %zu thread%s: %s", process->pid,
                      process->thread_count, process->thread_count == 1 ? "" : "s",
                      process->command);
        print_threads(&out, dump->profile, process);
        print_deadlocks(&out, process);
    }
}

/* 0 is null. */
static void write_id(struct jl_sink *sink, const char *key, uint64_t id)
{
    if (id)
        jl_json_number(sink, key, id);
    else
        jl_json_text(sink, key, "");
}

static void write_frames(struct jl_sink *sink, const struct jl_profile *profile, uint32_t stack)
{
    struct jl_frames frames = {0};
    jl_list_frames(profile, stack, &frames);
    jl_sink_text(sink, ", \"frames\": [");
    for (size_t i = 0; i < frames.count; i++) {
        const struct jl_call *frame = &frames.items[i];
        jl_json_open_row(sink, i, "name", jl_function_name(profile, frame->function));
        jl_json_text(sink, "file", file_of(profile, frame));
        write_id(sink, "line", frame->line);
        jl_json_text(sink, "module", module_of(profile, frame));
        jl_json_text(sink, "tier", jl_tier_name(frame->tier));
        jl_json_flag(sink, "is_guest", jl_is_guest(profile, frame->function, frame->tier));
        jl_json_flag(sink, "is_inlined", frame->is_inlined);
        jl_json_flag(sink, "is_approximate", frame->is_guessed);
        jl_sink_char(sink, '}');
    }
    jl_sink_char(sink, ']');
    JL_ARRAY_FREE(&frames);
}

static void write_thread(struct jl_sink *sink, const struct jl_profile *profile,
                         const struct jl_dumped_thread *thread)
{
    jl_sink_format(sink, "\n {\"tid\": %" PRIu32, thread->status->tid);
    jl_json_text(sink, "name", thread->name);
    jl_json_text(sink, "state", jl_thread_state_name(thread));
    jl_json_text(sink, "kernel_wait", thread->status->kernel_wait);
    write_id(sink, "blocked_by", thread->blocker ? thread->blocker->status->tid : 0);
    jl_json_flag(sink, "is_deadlocked", thread->is_deadlocked);
    jl_json_number(sink, "cpu_ns", thread->status->times.running);
    jl_json_text(sink, "ending", jl_ending_name(thread->ending));
    write_frames(sink, profile, thread->stack);
    jl_sink_char(sink, '}');
}

void jl_write_json_dump(struct jl_sink *sink, const struct jl_dump *dump)
{
    jl_sink_text(sink, "{\"processes\": [");
    for (size_t i = 0; i < dump->processes.count; i++) {
        const struct jl_dumped_process *process = &dump->processes.items[i];
        jl_sink_format(sink, "%s\n{\"pid\": %" PRIu32, i ? "," : "", process->pid);
        jl_json_text(sink, "command", process->command);
        jl_sink_text(sink, ", \"threads\": [");
        for (size_t j = 0; j < process->thread_count; j++) {
            jl_sink_text(sink, j ? "," : "");
            write_thread(sink, dump->profile, &process->threads[j]);
        }
        jl_sink_text(sink, "]}");
    }
    jl_sink_text(sink, "]}\n");
}
