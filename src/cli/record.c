#include <inttypes.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/continuous.h"
#include "cli/record_events.h"
#include "cli/recording.h"
#include "cli/stopping.h"
#include "cli/target_options.h"
#include "store/outcome.h"
#include "support/cleaner.h"
#include "support/clock.h"
#include "support/must.h"
#include "support/replace.h"
#include "support/workers.h"
#include "views/summary.h"

enum {
    DEFAULT_FREQUENCY = 999,
    CPUS_FOR_EACH_WORKER = 32
};

static const struct jl_option options[] = {
    {"output", 'o', "FILE", "where to write the profile (default " JL_DEFAULT_PROFILE ")"},
    {"frequency", 'F', "HZ", "samples a second, for each running thread (default 999)"},
    {"event", 'e', "EVENT[,EVENT...]", "sample these, not CPU time; 'list' names them"},
    {"count", 'c', "COUNT", "take a sample once in so many of those events"},
    {"duration", 'd', "SECONDS", "stop after this long; a launched command is sent SIGTERM"},
    {"sampler", 0, "NAME", "auto (the default), bpf, perf or ptrace"},
    {"wall", 0, NULL, "also record the time that threads spend waiting"},
    {"no-runtime-setup", 0, NULL, "do not turn on the runtimes' switches for JIT names"},
    {"pid", 'p', "PID[,PID...]", "attach to running processes and their children; may be repeated"},
    {"cgroup", 0, "DIR", "record every process in a cgroup"},
    {"all", 'a', NULL, "record every process on the machine"},
    {"workers", 0, "COUNT", "threads that unwind (default: one for every 32 CPUs)"},
    {"save-replay", 0, "FILE", "also save the raw samples, with stack memory, for a bug report"},
    {NULL},
};

struct request {
    const char *path;
    char *description; /* of the target, in the user's own words */
    struct jl_target target;
    struct jl_live_options sampling;
    uint64_t duration;
    unsigned workers;
    bool sets_up_runtimes;
};

static int read_request(const struct jl_arguments *arguments, struct request *request)
{
    uint64_t workers = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) / CPUS_FOR_EACH_WORKER;
    if (!jl_option_integer(arguments, "workers", 1, JL_MAX_WORKERS, &workers) ||
        !jl_read_sampling(arguments, DEFAULT_FREQUENCY, &request->sampling, &request->duration))
        return JL_EXIT_USAGE;
    request->path = jl_recording_path(arguments);
    if (!request->path)
        return JL_EXIT_USAGE;
    request->workers = (unsigned)workers;
    request->sets_up_runtimes = !jl_option_text(arguments, "no-runtime-setup");
    return jl_read_target(arguments, "one of -- COMMAND, -p PID, --cgroup DIR and -a",
                          &request->target);
}

struct recorder {
    struct request *request;
    struct jl_recording recording;
    struct jl_continuous *continuous; /* with --every, it takes the place of the recording */
    struct jl_attachment *attachment;
    struct jl_replay_writer *replay_writer; /* or NULL */
    struct jl_source *source;
    struct jl_session *session;
    struct jl_stopping stopping;
    struct jl_error error;
    bool has_failed;
    bool is_cut_short; /* a save failed, so the file lacks the rest */
};

/* A recorder that cannot save still sees its command to the end, which must not suffer for it. */
static void fail(struct recorder *recorder)
{
    recorder->has_failed = recorder->is_cut_short = true;
    jl_say("%s", recorder->error.text);
    jl_session_stop_sampling(recorder->session, jl_now());
}

static void save(struct recorder *recorder, struct jl_profile *profile)
{
    if (!recorder->has_failed &&
        !jl_recording_save(&recorder->recording, profile, &recorder->error))
        fail(recorder);
}

/* Returns the time for the next call. */
static uint64_t save_progress(struct recorder *recorder)
{
    if (recorder->continuous)
        return jl_continuous_step(recorder->continuous, recorder->session);
    if (!jl_session_get_ready(recorder->session))
        return jl_now();
    jl_session_catch_up(recorder->session);
    jl_recording_limit_memory(&recorder->recording, recorder->session);
    save(recorder, jl_session_profile(recorder->session));
    return jl_now() + JL_SECOND;
}

/* A command that we ended, or passed a signal to, has not failed, whatever its status. */
static bool command_has_failed(const struct recorder *recorder)
{
    const struct jl_target *target = &recorder->request->target;
    return target->has_ended && target->exit_status && !recorder->stopping.ended_by_deadline &&
           !jl_stopping_was_signalled();
}

static void note_outcome(const struct recorder *recorder, struct jl_profile *profile,
                         enum jl_pump state)
{
    char reason[64];
    snprintf(reason, sizeof reason, "the command ended with status %d",
             recorder->request->target.exit_status);
    if (state == JL_PUMP_FAILED)
        jl_outcome_note_failure(profile, "sampling broke off");
    else if (command_has_failed(recorder))
        jl_outcome_note_failure(profile, reason);
}

static void pump_until_due(struct recorder *recorder)
{
    struct jl_source *source = recorder->source;
    struct jl_event_sink sink = jl_session_sink(recorder->session);
    bool is_command = recorder->request->target.kind == JL_TARGET_COMMAND;
    uint64_t start = jl_now();
    uint64_t next_save = recorder->continuous ? save_progress(recorder) : start + JL_SECOND / 2;
    enum jl_pump state = JL_PUMP_MORE;
    while (state == JL_PUMP_MORE && !jl_stopping_is_due(&recorder->stopping) &&
           (is_command || !recorder->has_failed)) {
        state = source->operations->pump(source, &sink, &recorder->error);
        if (state == JL_PUMP_MORE && jl_now() >= next_save)
            next_save = save_progress(recorder);
        if (!is_command) /* a command's own output has the terminal */
            jl_progress("recording: %" PRIu64 " s, %" PRIu64 " samples (Ctrl-C stops)",
                        (jl_now() - start) / JL_SECOND, jl_session_sample_count(recorder->session));
    }
    if (source->operations->stop)
        source->operations->stop(source, &sink);
    jl_progress_clear();
    if (state == JL_PUMP_FAILED)
        jl_say("%s", recorder->error.text);
    struct jl_profile *profile = jl_session_finish(recorder->session);
    if (recorder->continuous) {
        recorder->has_failed = !jl_continuous_finish(recorder->continuous, profile);
    } else {
        note_outcome(recorder, profile, state);
        save(recorder, profile);
    }
    jl_recording_finish(&recorder->recording, profile,
                        !recorder->continuous && !recorder->has_failed);
    recorder->has_failed |= state == JL_PUMP_FAILED;
}

static void summarise(const struct request *request, struct jl_recording *recording)
{
    const char *path = request->path;
    struct jl_error error;
    struct jl_profile *profile = jl_recording_take_profile(recording, &error);
    if (!profile) {
        jl_warn("%s", error.text);
        return;
    }
    jl_print_summary(stderr, profile);
    if (!profile->samples.count && !profile->facts.interval)
        jl_say("none of the events happened in the target");
    else if (!profile->samples.count && !request->sampling.with_waits)
        jl_say("a thread is sampled only while it runs; --wall also records waiting");
    for (size_t i = 1; i < profile->notes.count; i++)
        jl_warn("%s", jl_profile_text(profile, profile->notes.items[i]));
    jl_say("wrote %s; 'jitlens report' and 'jitlens view' show more", path);
    jl_profile_destroy(profile);
}

static int record(struct recorder *recorder, const struct jl_setup *setup)
{
    struct request *request = recorder->request;
    recorder->source = jl_live_start(&request->target, &request->sampling, &recorder->error);
    if (!recorder->source) {
        jl_say("%s", recorder->error.text);
        return request->target.has_ended ? request->target.exit_status : JL_EXIT_FAILURE;
    }
    recorder->source->facts.command = request->description;
    jl_stopping_begin(&recorder->stopping, &request->target, request->duration);
    struct jl_session_options joining = {.setup = setup,
                                         .workers = request->workers,
                                         .attachment = recorder->attachment,
                                         .replay_writer = recorder->replay_writer,
                                         .revise = jl_recording_revise,
                                         .revise_context = &recorder->recording};
    if (recorder->continuous) {
        joining.revise = jl_continuous_revise;
        joining.revise_context = recorder->continuous;
    }
    recorder->session = jl_session_create(recorder->source, &joining);
    jl_session_stop_sampling(recorder->session, recorder->stopping.deadline);
    pump_until_due(recorder);
    jl_session_destroy(recorder->session);
    recorder->source->operations->destroy(recorder->source);
    int status = jl_stopping_status(&recorder->stopping);
    return !status && recorder->has_failed ? JL_EXIT_FAILURE : status;
}

static bool open_replay(struct recorder *recorder, const char *path)
{
    if (!path)
        return true;
    recorder->replay_writer = jl_replay_writer_create(path, &recorder->error);
    if (!recorder->replay_writer)
        return false;
    if (recorder->continuous || !jl_is_same_file(path, recorder->request->path))
        return true;
    (void)jl_replay_writer_close(recorder->replay_writer, &recorder->error);
    return JL_FAIL(&recorder->error, "%s is the profile; give --save-replay another name", path);
}

static int carry_out(const struct jl_arguments *arguments, struct request *request)
{
    jl_survive_failed_writes();
    struct recorder recorder = {.request = request};
    int status =
        jl_continuous_create(arguments, request->path, &request->target, &recorder.continuous);
    if (status != JL_EXIT_OK)
        return status;
    if (!recorder.continuous &&
        !jl_recording_open(&recorder.recording, request->path, &recorder.error))
        return jl_report_failure(&recorder.error);
    if (!open_replay(&recorder, jl_option_text(arguments, "save-replay"))) {
        jl_continuous_destroy(recorder.continuous);
        jl_recording_close(&recorder.recording, true);
        return jl_report_failure(&recorder.error);
    }

    request->description = jl_describe_target(&request->target);
    struct jl_setup *setup = NULL;
    if (request->sets_up_runtimes)
        jl_switch_runtimes_on(&request->target, &setup, &recorder.attachment);
    status = record(&recorder, setup);
    if (!jl_replay_writer_close(recorder.replay_writer, &recorder.error)) {
        jl_say("%s", recorder.error.text);
        status = status ? status : JL_EXIT_FAILURE;
    }
    jl_attachment_destroy(recorder.attachment);
    jl_setup_destroy(setup);
    free(request->description);
    jl_continuous_destroy(recorder.continuous);
    jl_recording_close(&recorder.recording, recorder.has_failed || command_has_failed(&recorder));
    if (jl_recording_is_in_place(&recorder.recording) && recorder.is_cut_short)
        jl_say("%s is incomplete: it holds only what was saved before that", request->path);
    else if (jl_recording_is_in_place(&recorder.recording))
        summarise(request, &recorder.recording);
    jl_profile_destroy(recorder.recording.finished);
    return status;
}

static int run(const struct jl_arguments *arguments)
{
    if (jl_wants_event_names(arguments)) {
        jl_print_event_names(stdout);
        return JL_EXIT_OK;
    }
    struct request request = {0};
    int status = read_request(arguments, &request);
    struct jl_event_list events = {0};
    if (status == JL_EXIT_OK) {
        jl_cleaner_start();
        status = jl_read_events(arguments, &events, &request.sampling);
    }
    if (status == JL_EXIT_OK)
        status = carry_out(arguments, &request);
    jl_event_list_deinit(&events);
    free(request.target.pids);
    return status;
}

const struct jl_command jl_record_command = {
    .name = "record",
    .synopsis = "[OPTION...] (-- COMMAND... | -p PID | --cgroup DIR | -a)",
    .summary = "Sample a program and save a profile",
    .options = {options, jl_continuous_options},
    .most_operands = SIZE_MAX,
    .runs_a_command = true,
    .run = run,
};
