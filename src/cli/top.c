#include "base/text.h"
#include "cli/commands.h"
#include "cli/stopping.h"
#include "cli/target_options.h"
#include "live/screen.h"
#include "live/top_view.h"
#include "session/parts.h"
#include "session/session.h"
#include "support/cleaner.h"
#include "support/clock.h"
#include "support/must.h"
#include "support/resident.h"

#define LONGEST_PERIOD (30 * JL_SECOND) /* its end frees the rows of code that no longer runs */

enum {
    DEFAULT_FREQUENCY = 199,
    DEFAULT_ROWS = 20,
    MAX_TITLE_BYTES = 512
};

static const struct jl_option options[] = {
    {"pid", 'p', "PID[,PID...]", "attach to running processes and their children; may be repeated"},
    {"interval", 'i', "SECONDS", "time between updates (default 1)"},
    {"show", 0, "TABLE", "guest, all, waits or threads (default: guest, if there is one)"},
    {"sort", 0, "COLUMN", "from 1 to 4, as the keys (default 1)"},
    {"thread", 0, "TID", "begin with this thread chosen"},
    {"batch", 'b', NULL, "print each update and take no keys, as when there is no terminal"},
    {"limit", 'n', "ROWS", "rows in each printed update (default 20)"},
    {"duration", 'd', "SECONDS", "stop after this long; a launched command is sent SIGTERM"},
    {"frequency", 'F', "HZ", "samples a second, for each running thread (default 199)"},
    {"sampler", 0, "NAME", "auto (the default), bpf, perf or ptrace"},
    {"no-runtime-setup", 0, NULL, "do not turn on the runtimes' switches for JIT names"},
    {NULL},
};

struct top {
    struct jl_target target;
    struct jl_live_options sampling;
    uint64_t duration, interval, limit;
    char title[MAX_TITLE_BYTES];

    struct jl_screen *screen; /* NULL in batch mode */
    struct jl_top_view view;
    struct jl_tally tally;
    struct jl_session *session;
    struct jl_stopping stopping;
    uint64_t last_update;
    size_t notes_told; /* of the present period */
};

static bool read_table(const struct jl_arguments *arguments, struct jl_top_view *view)
{
    static const char *const names[JL_TABLE_COUNT] = {[JL_TABLE_ALL_FRAMES] = "all",
                                                      [JL_TABLE_GUEST] = "guest",
                                                      [JL_TABLE_WAITS] = "waits",
                                                      [JL_TABLE_THREADS] = "threads"};
    const char *name = jl_option_text(arguments, "show");
    while (name && strcmp(name, names[view->table]) != 0) {
        if (++view->table == JL_TABLE_COUNT) {
            jl_usage_error(arguments, "--show takes guest, all, waits or threads, not '%s'", name);
            return false;
        }
    }
    view->has_choice = name && view->table <= JL_TABLE_GUEST;
    view->functions = view->has_choice ? view->table : JL_TABLE_ALL_FRAMES;
    return true;
}

static int read_request(const struct jl_arguments *arguments, struct top *top)
{
    uint64_t column = 1, tid = 0;
    double seconds = 1;
    top->limit = DEFAULT_ROWS;
    if (!jl_read_sampling(arguments, DEFAULT_FREQUENCY, &top->sampling, &top->duration) ||
        !jl_option_number(arguments, "interval", 0.1, 60, &seconds) ||
        !jl_option_integer(arguments, "sort", 1, JL_FIGURE_COUNT, &column) ||
        !jl_option_integer(arguments, "thread", 1, INT32_MAX, &tid) ||
        !jl_option_integer(arguments, "limit", 0, UINT32_MAX, &top->limit) ||
        !read_table(arguments, &top->view))
        return JL_EXIT_USAGE;
    top->sampling.with_waits = true;
    top->interval = (uint64_t)(seconds * (double)JL_SECOND);
    top->view.order = (enum jl_figure)(column - 1);
    top->tally.kept_tid = top->view.tid = (uint32_t)tid;
    return jl_read_target(arguments, "one of -- COMMAND and -p PID", &top->target);
}

static void draw(struct top *top)
{
    struct jl_screen_size size = jl_screen_size(top->screen);
    const char *no_colour = getenv("NO_COLOR");
    char *lines;
    size_t length;
    struct jl_terminal out = {open_memstream(&lines, &length), size.width,
                              !(no_colour && *no_colour)};
    JL_MUST(out.file);
    jl_top_view_draw(&top->view, &top->tally, &out, size.height,
                     jl_screen_last_message(top->screen));
    JL_MUST(fclose(out.file) == 0);
    jl_screen_draw(top->screen, lines);
    free(lines);
}

/* As at the end of -d, a launched command is asked to end. */
static void quit(struct top *top)
{
    top->stopping.deadline = 0;
}

static void print(struct top *top)
{
    struct jl_terminal out = jl_terminal_for(stdout);
    jl_top_view_print(&top->view, &top->tally, &out, (size_t)top->limit);
    putchar('\n');
    if (fflush(stdout) != 0)
        quit(top);
}

static void serve_keys(struct top *top)
{
    bool has_changed = false;
    for (int key; (key = jl_screen_next_key(top->screen)); has_changed = true)
        if (!jl_top_view_take_key(&top->view, &top->tally, key))
            quit(top);
    if (has_changed)
        draw(top);
}

static void take_samples(struct top *top, struct jl_profile *profile)
{
    while (++top->notes_told < profile->notes.count)
        jl_warn("%s", jl_profile_text(profile, profile->notes.items[top->notes_told]));
    top->notes_told = profile->facts.is_finished ? 0 : profile->notes.count - 1;
    uint64_t now = jl_now();
    jl_tally_add(&top->tally, profile, now - top->last_update);
    top->last_update = now;
}

static void update(struct top *top)
{
    jl_session_catch_up(top->session);
    struct jl_profile *profile = jl_session_profile(top->session);
    bool ends_period = profile->facts.duration >= LONGEST_PERIOD || jl_part_is_full(profile);
    take_samples(top, ends_period ? jl_session_end_period(top->session) : profile);
    if (ends_period) {
        jl_profile_destroy(profile);
        jl_give_back_memory();
    }
    if (top->screen)
        draw(top);
    else
        print(top);
}

static enum jl_pump watch(struct top *top, struct jl_source *source, struct jl_error *error)
{
    struct jl_event_sink sink = jl_session_sink(top->session);
    enum jl_pump state = JL_PUMP_MORE;
    top->last_update = jl_now();
    while (state == JL_PUMP_MORE && !jl_stopping_is_due(&top->stopping)) {
        if (top->screen)
            serve_keys(top);
        if (jl_now() >= top->last_update + top->interval && jl_session_get_ready(top->session))
            update(top);
        state = source->operations->pump(source, &sink, error);
    }
    source->operations->stop(source, &sink);
    struct jl_profile *profile = jl_session_finish(top->session);
    take_samples(top, profile);
    jl_profile_destroy(profile);
    return state;
}

/* Returns an exit status. */
static int sample(struct top *top, const struct jl_session_options *joining)
{
    struct jl_error error;
    struct jl_source *source = jl_live_start(&top->target, &top->sampling, &error);
    if (!source) {
        jl_say("%s", error.text);
        return top->target.has_ended ? top->target.exit_status : JL_EXIT_FAILURE;
    }
    jl_stopping_begin(&top->stopping, &top->target, top->duration);
    top->session = jl_session_create(source, joining);
    enum jl_pump state = watch(top, source, &error);
    jl_session_destroy(top->session);
    source->operations->destroy(source);
    int status = jl_stopping_status(&top->stopping);
    return state == JL_PUMP_FAILED ? jl_report_failure(&error) : status;
}

static int carry_out(const struct jl_arguments *arguments, struct top *top)
{
    char *description = jl_describe_target(&top->target);
    jl_text_clean_copy(top->title, sizeof top->title, description, strlen(description));
    free(description);
    top->view.title = top->title;
    jl_survive_failed_writes();
    jl_cleaner_start();
    struct jl_error error;
    if (!jl_option_text(arguments, "batch") && jl_screen_is_possible() &&
        !(top->screen = jl_screen_open(&error)))
        return jl_report_failure(&error);

    struct jl_setup *setup = NULL;
    struct jl_attachment *attachment = NULL;
    if (!jl_option_text(arguments, "no-runtime-setup"))
        jl_switch_runtimes_on(&top->target, &setup, &attachment);
    int status =
        sample(top, &(struct jl_session_options){.setup = setup, .attachment = attachment});
    jl_attachment_destroy(attachment);
    jl_setup_destroy(setup);
    jl_screen_close(top->screen);
    if (top->tally.duration && !ferror(stdout)) { /* the totals stay on the screen */
        jl_tally_finish(&top->tally);
        print(top);
    }
    jl_tally_deinit(&top->tally);
    return status;
}

static int run(const struct jl_arguments *arguments)
{
    struct top top = {0};
    int status = read_request(arguments, &top);
    if (status == JL_EXIT_OK)
        status = carry_out(arguments, &top);
    free(top.target.pids);
    return status;
}

const struct jl_command jl_top_command = {
    .name = "top",
    .synopsis = "[OPTION...] (-p PID | -- COMMAND...)",
    .summary = "Show the hottest functions, the waits and the threads of a running program, live",
    .options = {options},
    .most_operands = SIZE_MAX,
    .runs_a_command = true,
    .run = run,
};
