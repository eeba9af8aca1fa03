#include "session/session.h"

#include <unistd.h>

#include "session/parts.h"
#include "session/router.h"
#include "support/clock.h"
#include "support/must.h"

/* The kernel can still sample a thread for a moment after it has reported its exit. */
#define EXIT_GRACE (200 * JL_MILLISECOND)
#define SHORTEST_NAMING_TURN (10 * JL_MILLISECOND)
#define LONGEST_DELAY_FOR_NAMING (10 * JL_SECOND) /* new binaries may come without end */

enum {
    /* Turns grow with the naming already done, since new code may come faster than it is named. */
    NAMING_PER_TURN = 4
};

struct jl_session {
    struct jl_source *source;
    struct jl_host host;
    struct jl_binaries binaries;
    struct jl_period period;
    struct jl_router *router;
    uint64_t latest_time, clock_time, stop_time, next_sweep_time;
    uint64_t unready_since, naming_time; /* the second was spent since the first */
};

static uint64_t time_of_ticks(const void *context, uint64_t ticks)
{
    const struct jl_tsc_conversion *tsc = context;
    if (!tsc->mult || tsc->shift >= 64)
        return 0;
    if (tsc->mask)
        ticks = tsc->cycles + ((ticks - tsc->cycles) & tsc->mask);
    uint64_t remainder = ticks & ((UINT64_C(1) << tsc->shift) - 1);
    return tsc->zero + (ticks >> tsc->shift) * tsc->mult + (remainder * tsc->mult >> tsc->shift);
}

static void begin_period(struct jl_session *session, uint64_t start)
{
    session->period = (struct jl_period){jl_profile_create(), start};
    JL_MUST(session->period.profile);
}

struct jl_session *jl_session_create(struct jl_source *source,
                                     const struct jl_session_options *options)
{
    struct jl_session *session = jl_must_alloc(1, sizeof *session);
    session->source = source;
    const struct jl_cpu *cpu = jl_cpu_for(source->facts.arch);
    session->host = (struct jl_host){.is_live = source->facts.is_live,
                                     .is_changing = source->facts.is_live || options->playback,
                                     .replay_writer = options->replay_writer,
                                     .playback = options->playback,
                                     .time_of_ticks = time_of_ticks,
                                     .ticks_context = &source->facts.tsc,
                                     .jit_directories = options->jit_directories,
                                     .jit_directory_count = options->jit_directory_count,
                                     .abi = cpu ? jl_binary_abi_for(cpu->elf_machine) : NULL,
                                     .batch = 1};
    if (session->host.is_live)
        (void)gethostname(session->host.name, sizeof session->host.name - 1);
    session->binaries.options =
        (struct jl_binary_options){&session->host, &source->facts, options->symbol_directories,
                                   options->symbol_directory_count};
    session->router =
        jl_router_create(&(struct jl_router_options){source,
                                                     &session->binaries,
                                                     &session->period,
                                                     {options->revise, options->revise_context},
                                                     options->setup,
                                                     options->attachment,
                                                     options->workers});
    session->host.has_workers =
        options->workers > 1 && !options->replay_writer && !options->playback;
    session->stop_time = UINT64_MAX;
    begin_period(session, 0);
    if (options->replay_writer)
        jl_replay_write_facts(options->replay_writer, &source->facts);
    return session;
}

void jl_session_destroy(struct jl_session *session)
{
    if (session->period.profile)
        jl_profile_destroy(jl_session_finish(session));
    jl_router_destroy(session->router);
    jl_binaries_deinit(&session->binaries);
    jl_host_deinit(&session->host);
    free(session);
}

/* A perf.data need not say when it was made. If it was in this boot, today's clocks can tell. */
static void estimate_unix_time(struct jl_session *session, uint64_t event_time)
{
    enum {
        PARTS_OF_DRIFT = 1000
    };
    const struct jl_source_facts *facts = &session->source->facts;
    struct jl_host *host = &session->host;
    host->unix_time_offset = facts->unix_time_offset;
    host->unix_time_slack = 20 * JL_MILLISECOND;
    if (facts->unix_time_offset)
        return;
    uint64_t offset = jl_read_clock(CLOCK_REALTIME) - jl_read_clock(CLOCK_BOOTTIME);
    host->unix_time_slack = JL_SECOND + event_time / PARTS_OF_DRIFT;
    if (event_time + offset <= facts->file_unix_time + host->unix_time_slack)
        host->unix_time_offset = offset;
}

static void adopt_source_facts(struct jl_session *session)
{
    const struct jl_source_facts *source = &session->source->facts;
    struct jl_profile *profile = session->period.profile;
    session->host.is_monotonic = source->is_monotonic;
    for (size_t i = profile->events.count - 1; i < source->event_count && i < UINT16_MAX; i++)
        jl_profile_add_event(profile, source->events[i].name,
                             source->events[i].is_time ? "nanoseconds" : "count");
}

static void follow_time(struct jl_session *session, uint64_t time)
{
    if (time <= session->latest_time || time == UINT64_MAX)
        return;
    if (!session->latest_time) {
        session->period.start = time;
        estimate_unix_time(session, time);
    }
    session->latest_time = time;
    if (time >= session->next_sweep_time) {
        session->next_sweep_time = time + EXIT_GRACE;
        jl_router_retire(session->router, time - JL_MIN(time, EXIT_GRACE));
    }
}

static bool is_wanted(const struct jl_session *session, const struct jl_event *event)
{
    switch (event->kind) {
    case JL_EVENT_SAMPLE:
        return event->time <= session->stop_time &&
               event->sample.event + 1 < session->period.profile->events.count;
    case JL_EVENT_WAIT:
    case JL_EVENT_UNSEEN_WAIT:
        return event->time - event->wait.duration <= session->stop_time;
    case JL_EVENT_UNSAMPLED:
        return event->time <= session->stop_time;
    default:
        return true;
    }
}

static void deliver(void *context, const struct jl_event *event)
{
    struct jl_session *session = context;
    adopt_source_facts(session);
    /* A kernel symbol can be stamped on the clock of another user of perf events. */
    if (event->kind != JL_EVENT_KERNEL_SYMBOL)
        follow_time(session, event->time);
    if (!is_wanted(session, event))
        return;
    struct jl_replay_writer *writer = session->host.replay_writer;
    jl_router_deliver(session->router, writer ? jl_replay_begin_event(writer, event) : event);
    if (writer)
        jl_replay_end_event(writer);
    JL_MUST(!session->period.profile->failed);
}

static void prepare(void *context, uint64_t time)
{
    struct jl_session *session = context;
    session->host.batch_time = time;
    if (session->host.is_changing)
        session->host.batch++;
    jl_replay_write(
        session->host.replay_writer,
        (struct jl_replay_record){JL_REPLAY_BATCH, .batch = {time, session->source->facts.tsc}});
}

static void preview(void *context, const struct jl_event *const *samples, size_t count)
{
    struct jl_session *session = context;
    while (count && samples[count - 1]->time > session->stop_time)
        count--;
    jl_router_preview(session->router, samples, count);
}

struct jl_event_sink jl_session_sink(struct jl_session *session)
{
    return (struct jl_event_sink){session, prepare, deliver,
                                  session->host.has_workers ? preview : NULL};
}

struct jl_profile *jl_session_profile(struct jl_session *session)
{
    return session->period.profile;
}

uint64_t jl_session_sample_count(const struct jl_session *session)
{
    return session->period.sample_count;
}

void jl_session_stop_sampling(struct jl_session *session, uint64_t time)
{
    session->stop_time = JL_MIN(session->stop_time, time);
}

static void update_facts(struct jl_session *session)
{
    const struct jl_source_facts *source = &session->source->facts;
    struct jl_profile *profile = session->period.profile;
    struct jl_profile_facts *facts = &profile->facts;
    adopt_source_facts(session);
    facts->command = jl_profile_string(profile, source->command);
    facts->sampler = jl_profile_string(profile, source->sampler);
    facts->arch = source->arch;
    facts->interval = source->interval;
    facts->lacks_kernel = source->lacks_kernel;
    facts->duration =
        jl_period_time(&session->period, JL_MIN(JL_MAX(session->latest_time, session->clock_time),
                                                session->stop_time));
    facts->start_unix_time =
        source->unix_time_offset
            ? source->unix_time_offset + session->period.start
            : source->file_unix_time - JL_MIN(source->file_unix_time, facts->duration);
    for (size_t i = 0; i < session->host.warnings.count; i++)
        jl_profile_note(profile, session->host.warnings.items[i]);
}

/* A target that sleeps sends no events, but its time passes too. */
static void follow_live_clock(struct jl_session *session)
{
    if (!session->host.is_changing)
        return;
    session->host.batch++;
    session->clock_time = jl_host_now(&session->host);
    if (!session->latest_time)
        follow_time(session, session->clock_time);
}

bool jl_session_get_ready(struct jl_session *session)
{
    uint64_t now = jl_now();
    if (!session->unready_since)
        session->unready_since = now;
    bool is_overdue = now - session->unready_since > LONGEST_DELAY_FOR_NAMING;
    uint64_t turn = JL_MAX(SHORTEST_NAMING_TURN, session->naming_time / NAMING_PER_TURN);
    bool is_ready = jl_router_name_until(session->router, is_overdue ? 0 : now + turn);
    session->naming_time += jl_now() - now;
    if (is_ready)
        session->unready_since = session->naming_time = 0;
    return is_ready;
}

void jl_session_catch_up(struct jl_session *session)
{
    follow_live_clock(session);
    /* With no event after an exit, the process would keep its files for as long as we run. */
    uint64_t delivered = session->host.batch_time;
    jl_router_retire(session->router, delivered - JL_MIN(delivered, EXIT_GRACE));
    jl_router_catch_up(session->router, session->latest_time);
    update_facts(session);
    jl_replay_write(session->host.replay_writer, (struct jl_replay_record){JL_REPLAY_CATCH_UP});
}

bool jl_session_awaits_names(const struct jl_session *session, uint64_t waited)
{
    return jl_router_awaits_names(session->router, waited);
}

struct jl_profile *jl_session_end_part(struct jl_session *session)
{
    struct jl_profile *profile = session->period.profile;
    follow_live_clock(session);
    jl_router_forget_code_rows(session->router, session->latest_time);
    update_facts(session);
    session->period.profile = jl_part_after(profile);
    return profile;
}

static struct jl_profile *hand_over_profile(struct jl_session *session)
{
    jl_router_end_period(session->router, session->latest_time);
    update_facts(session);
    jl_host_forget_warnings(&session->host);
    struct jl_profile *profile = session->period.profile;
    JL_MUST(!profile->failed);
    profile->facts.is_finished = true;
    session->period.profile = NULL;
    return profile;
}

struct jl_profile *jl_session_end_period(struct jl_session *session)
{
    follow_live_clock(session);
    struct jl_profile *profile = hand_over_profile(session);
    begin_period(session, session->period.start + profile->facts.duration);
    return profile;
}

struct jl_profile *jl_session_finish(struct jl_session *session)
{
    follow_live_clock(session);
    jl_router_retire(session->router, UINT64_MAX);
    return hand_over_profile(session);
}
