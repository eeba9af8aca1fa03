#include "live/dump_output.h"

#include <inttypes.h>

#include "live/frames.h"
#include "support/must.h"
#include "views/guest.h"
#include "views/json.h"
#include "views/terminal.h"

static char *describe_place(const struct jl_profile *profile, const struct jl_call *frame)
{
    if (frame->tier == JL_TIER_KERNEL)
        return jl_must_strdup(" [kernel]");
    char *place = jl_frame_place(profile, frame);
    const char *doubt = frame->is_guessed ? JL_GUESSED_SUFFIX : "";
    char *text = *place ? jl_must_format(" (%s)%s", place, doubt) : jl_must_strdup(doubt);
    free(place);
    return text;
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

static char *describe_state(const struct jl_dumped_thread *thread)
{
    const char *state = jl_thread_state_name(thread), *call = thread->wait.call;
    if (thread->status->state == 'D' && thread->status->kernel_wait[0])
        call = thread->status->kernel_wait;
    if (!thread->is_waiting || !*call)
        return jl_must_strdup(state);
    if (thread->wait.kind == JL_WAIT_UNKNOWN)
        return jl_must_format("%s (%s)", state, call);
    return jl_must_format("%s (%s: %s)", state, jl_wait_kind_name(thread->wait.kind), call);
}

static void print_thread(const struct jl_terminal *out, const struct jl_dumped_thread *thread)
{
    const struct jl_thread_status *status = thread->status;
    char *state = describe_state(thread);
    jl_print_line(out, "Thread %" PRIu32 " \"%s\": %s, %s of CPU", status->tid, thread->name, state,
                  JL_DURATION_TEXT(status->times.running));
    free(state);
    if (thread->blocker)
        jl_print_line(out, "  wants mutex %#" PRIx64 ", held by thread %" PRIu32 " \"%s\"",
                      status->futex, thread->blocker->status->tid, thread->blocker->name);
}

static bool is_idle(const struct jl_dumped_thread *thread)
{
    return thread->is_waiting && thread->wait.kind == JL_WAIT_IDLE;
}

static uint64_t group_of(const struct jl_dumped_thread *thread)
{
    return (uint64_t)thread->stack << 1 | is_idle(thread);
}

static void print_threads(const struct jl_terminal *out, const struct jl_profile *profile,
                          const struct jl_dumped_process *process, bool takes_idle)
{
    /* For each thread, one more than the position of the next in its group. */
    size_t *next = jl_must_alloc(process->thread_count, sizeof *next);
    struct jl_map first_in_group = {0};
    for (size_t i = process->thread_count; i--;) {
        next[i] = jl_map_get(&first_in_group, group_of(&process->threads[i]));
        JL_MUST(jl_map_put(&first_in_group, group_of(&process->threads[i]), i + 1));
    }
    for (size_t i = 0; i < process->thread_count; i++) {
        const struct jl_dumped_thread *first = &process->threads[i];
        if (is_idle(first) != takes_idle || jl_map_get(&first_in_group, group_of(first)) != i + 1)
            continue;
        fputc('\n', out->file);
        for (size_t at = i + 1; at; at = next[at - 1])
            print_thread(out, &process->threads[at - 1]);
        print_stack(out, profile, first);
    }
    jl_map_deinit(&first_in_group);
    free(next);
}

static void print_counts(const struct jl_terminal *out, const struct jl_dumped_process *process)
{
    size_t running = 0, waiting[JL_WAIT_KIND_COUNT] = {0};
    for (size_t i = 0; i < process->thread_count; i++) {
        running += process->threads[i].status->state == 'R';
        waiting[process->threads[i].wait.kind] += process->threads[i].is_waiting;
    }
    fprintf(out->file, "%zu thread%s: %zu running", process->thread_count,
            process->thread_count == 1 ? "" : "s", running);
    for (enum jl_wait_kind kind = 0; kind < JL_WAIT_KIND_COUNT; kind++)
        if (waiting[kind])
            fprintf(out->file, ", %zu %s", waiting[kind], jl_wait_kind_name(kind));
    fputc('\n', out->file);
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
        jl_print_line(&out, "Process %" PRIu32 ": %s", process->pid, process->command);
        print_counts(&out, process);
        print_threads(&out, dump->profile, process, false);
        print_threads(&out, dump->profile, process, true);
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
        jl_json_text(sink, "file", jl_frame_file(profile, frame));
        write_id(sink, "line", frame->line);
        jl_json_text(sink, "module", jl_frame_module(profile, frame));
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
    jl_json_text(sink, "wait", thread->is_waiting ? jl_wait_kind_name(thread->wait.kind) : "");
    jl_json_text(sink, "wait_call", thread->is_waiting ? thread->wait.call : "");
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
