#include "live/dump.h"

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/target_options.h"
#include "live/dump_output.h"
#include "session/session.h"

static const struct jl_option options[] = {
    {"pid", 'p', "PID[,PID...]", "the processes, without their children; may be repeated"},
    {"json", 0, NULL, "write JSON, for programs"},
    {"guest", 0, NULL, "show only the script's frames"},
    {NULL},
};

/* Returns NULL on failure. */
static struct jl_profile *take_snapshot(struct jl_target *target,
                                        struct jl_thread_statuses *statuses, struct jl_error *error)
{
    struct jl_source *source = jl_snapshot_open(target, statuses, error);
    if (!source)
        return NULL;
    struct jl_session *session = jl_session_create(source, &(struct jl_session_options){0});
    struct jl_event_sink sink = jl_session_sink(session);
    (void)source->operations->pump(source, &sink, error);
    struct jl_profile *profile = jl_session_finish(session);
    jl_session_destroy(session);
    source->operations->destroy(source);
    return profile;
}

static int write_dump(const struct jl_arguments *arguments, const struct jl_dump *dump)
{
    if (!dump->threads.count) {
        jl_say("the process ended before it could be read");
        return JL_EXIT_FAILURE;
    }
    if (!jl_option_text(arguments, "json")) {
        jl_print_dump(stdout, dump);
        return JL_EXIT_OK;
    }
    struct jl_output output;
    int status = jl_output_open(&output, arguments);
    if (status != JL_EXIT_OK)
        return status;
    jl_write_json_dump(&output.sink, dump);
    return jl_output_close(&output);
}

static int dump_target(const struct jl_arguments *arguments, struct jl_target *target)
{
    struct jl_error error;
    struct jl_thread_statuses statuses = {0};
    struct jl_profile *profile = take_snapshot(target, &statuses, &error);
    if (!profile)
        return jl_report_failure(&error);
    for (size_t i = 1; i < profile->notes.count; i++)
        jl_warn("%s", jl_profile_text(profile, profile->notes.items[i]));
    struct jl_dump dump;
    jl_dump_init(&dump, profile, &statuses, jl_option_text(arguments, "guest"));
    int status = write_dump(arguments, &dump);
    jl_dump_deinit(&dump);
    jl_profile_destroy(profile);
    JL_ARRAY_FREE(&statuses);
    return status;
}

static int run(const struct jl_arguments *arguments)
{
    struct jl_target target = {0};
    int status = jl_read_target(arguments, "-p PID", &target);
    if (status == JL_EXIT_OK)
        status = dump_target(arguments, &target);
    free(target.pids);
    return status;
}

const struct jl_command jl_dump_command = {
    .name = "dump",
    .synopsis = "-p PID [--json]",
    .summary = "Show the stack and state of every thread of a running process",
    .options = {options},
    .run = run,
};
