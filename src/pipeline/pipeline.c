#include "pipeline/pipeline.h"

#include <inttypes.h>

#include "pipeline/advice.h"
#include "pipeline/caused_files.h"
#include "pipeline/kernel_names.h"
#include "pipeline/late_names.h"
#include "pipeline/names.h"
#include "pipeline/stacks.h"
#include "pipeline/tasks.h"
#include "support/clock.h"
#include "support/huge_pages.h"
#include "support/must.h"
#include "target/eviction.h"

/* The kernel can still sample a thread for a moment after it has reported its exit. */
#define EXIT_GRACE (200 * JL_MILLISECOND)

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

static void begin_profile(struct jl_pipeline *pipeline)
{
    pipeline->profile = jl_profile_create();
    JL_MUST(pipeline->profile);
    pipeline->sample_count = pipeline->early_count = 0;
}

struct jl_pipeline *jl_pipeline_create(struct jl_source *source,
                                       const struct jl_pipeline_options *options)
{
    struct jl_pipeline *pipeline = jl_must_alloc(1, sizeof *pipeline);
    pipeline->source = source;
    pipeline->options = *options;
    pipeline->host = (struct jl_host){.is_live = source->facts.is_live,
                                      .time_of_ticks = time_of_ticks,
                                      .ticks_context = &source->facts.tsc,
                                      .jit_directories = options->jit_directories,
                                      .jit_directory_count = options->jit_directory_count,
                                      .batch = 1};
    pipeline->binaries = (struct jl_binaries){.host = &pipeline->host,
                                              .facts = &source->facts,
                                              .rules = &pipeline->rules,
                                              .directories = options->symbol_directories,
                                              .directory_count = options->symbol_directory_count};
    pipeline->kernel = jl_kernel_create();
    pipeline->sites = jl_allocate_in_huge_pages(sizeof *pipeline->sites);
    JL_MUST(pipeline->sites);
    memset(pipeline->sites, 0, sizeof *pipeline->sites);
    pipeline->frames = jl_must_alloc(JL_MAX_STACK_DEPTH, sizeof *pipeline->frames);
    pipeline->stop_time = UINT64_MAX;
    begin_profile(pipeline);
    return pipeline;
}

static void forget_generated_rows(struct jl_pipeline *pipeline)
{
    jl_map_deinit(&pipeline->generated_codes);
    jl_map_deinit(&pipeline->generated_locations);
    jl_map_deinit(&pipeline->renamable_codes);
    jl_map_deinit(&pipeline->jit_rules);
    pipeline->last_path.count = 0;
}

void jl_pipeline_destroy(struct jl_pipeline *pipeline)
{
    if (pipeline->profile)
        jl_profile_destroy(jl_pipeline_finish(pipeline));
    forget_generated_rows(pipeline);
    jl_binaries_deinit(&pipeline->binaries);
    jl_kernel_destroy(pipeline->kernel);
    jl_rule_set_deinit(&pipeline->rules);
    jl_host_deinit(&pipeline->host);
    jl_map_deinit(&pipeline->spaces_by_pid);
    jl_map_deinit(&pipeline->threads_by_tid);
    free(pipeline->spaces.items);
    free(pipeline->path.items);
    free(pipeline->last_path.items);
    free(pipeline->sites);
    free(pipeline->frames);
    free(pipeline);
}

/* A perf.data need not say when it was made. If it was in this boot, today's clocks can tell. */
static void estimate_unix_time(struct jl_pipeline *pipeline, uint64_t event_time)
{
    enum {
        PARTS_OF_DRIFT = 1000
    };
    const struct jl_source_facts *facts = &pipeline->source->facts;
    struct jl_host *host = &pipeline->host;
    host->unix_time_offset = facts->unix_time_offset;
    host->unix_time_slack = 20 * JL_MILLISECOND;
    if (facts->unix_time_offset)
        return;
    uint64_t offset = jl_read_clock(CLOCK_REALTIME) - jl_read_clock(CLOCK_BOOTTIME);
    host->unix_time_slack = JL_SECOND + event_time / PARTS_OF_DRIFT;
    if (event_time + offset <= facts->file_unix_time + host->unix_time_slack)
        host->unix_time_offset = offset;
}

static void adopt_source_facts(struct jl_pipeline *pipeline)
{
    const struct jl_source_facts *source = &pipeline->source->facts;
    struct jl_profile *profile = pipeline->profile;
    pipeline->cpu = jl_cpu_for(source->arch);
    pipeline->host.is_monotonic = source->is_monotonic;
    for (size_t i = profile->events.count - 1; i < source->event_count && i < UINT16_MAX; i++)
        jl_profile_add_event(profile, source->events[i].name,
                             source->events[i].is_time ? "nanoseconds" : "count");
}

static void follow_time(struct jl_pipeline *pipeline, uint64_t time)
{
    if (time <= pipeline->latest_time || time == UINT64_MAX)
        return;
    if (!pipeline->latest_time) {
        pipeline->start_time = time;
        estimate_unix_time(pipeline, time);
    }
    pipeline->latest_time = time;
    if (time >= pipeline->next_sweep_time) {
        pipeline->next_sweep_time = time + EXIT_GRACE;
        jl_tasks_retire(pipeline, time - JL_MIN(time, EXIT_GRACE));
    }
}

static void deliver(void *context, const struct jl_event *event)
{
    struct jl_pipeline *pipeline = context;
    adopt_source_facts(pipeline);
    /* A kernel symbol can be stamped on the clock of another user of perf events. */
    if (event->kind != JL_EVENT_KERNEL_SYMBOL)
        follow_time(pipeline, event->time);
    switch (event->kind) {
    case JL_EVENT_SAMPLE:
        if (event->time <= pipeline->stop_time &&
            event->sample.event + 1 < pipeline->profile->events.count)
            jl_stacks_add_sample(pipeline, event);
        break;
    case JL_EVENT_WAIT:
        if (event->time - event->wait.duration <= pipeline->stop_time)
            jl_stacks_add_wait(pipeline, event);
        break;
    case JL_EVENT_UNSAMPLED:
        if (event->time <= pipeline->stop_time)
            jl_stacks_add_unsampled(pipeline, event);
        break;
    case JL_EVENT_MAPPING:
        if (event->pid == JL_KERNEL_PID)
            jl_kernel_map(pipeline->kernel, &event->mapping);
        else
            jl_tasks_map(pipeline, event);
        break;
    case JL_EVENT_NAME:
        jl_tasks_name(pipeline, event);
        break;
    case JL_EVENT_FORK:
        jl_tasks_fork(pipeline, event);
        break;
    case JL_EVENT_EXIT:
        jl_tasks_exit(pipeline, event);
        break;
    case JL_EVENT_LOST:
        pipeline->profile->facts.lost += event->lost.count;
        break;
    case JL_EVENT_KERNEL_SYMBOL:
        jl_kernel_add_symbol(pipeline->kernel, event);
        break;
    }
    JL_MUST(!pipeline->profile->failed);
}

static void prepare(void *context, uint64_t time)
{
    struct jl_pipeline *pipeline = context;
    pipeline->host.batch_time = time;
    if (pipeline->host.is_live)
        pipeline->host.batch++;
}

struct jl_event_sink jl_pipeline_sink(struct jl_pipeline *pipeline)
{
    return (struct jl_event_sink){pipeline, prepare, deliver};
}

struct jl_profile *jl_pipeline_profile(struct jl_pipeline *pipeline)
{
    return pipeline->profile;
}

uint64_t jl_pipeline_sample_count(const struct jl_pipeline *pipeline)
{
    return pipeline->sample_count;
}

void jl_pipeline_stop_sampling(struct jl_pipeline *pipeline, uint64_t time)
{
    pipeline->stop_time = JL_MIN(pipeline->stop_time, time);
}

static void update_facts(struct jl_pipeline *pipeline)
{
    const struct jl_source_facts *source = &pipeline->source->facts;
    struct jl_profile *profile = pipeline->profile;
    struct jl_profile_facts *facts = &profile->facts;
    adopt_source_facts(pipeline);
    facts->command = jl_profile_string(profile, source->command);
    facts->sampler = jl_profile_string(profile, source->sampler);
    facts->arch = source->arch;
    facts->interval = source->interval;
    facts->lacks_kernel = source->lacks_kernel;
    facts->duration = jl_profile_time(
        pipeline, JL_MIN(JL_MAX(pipeline->latest_time, pipeline->clock_time), pipeline->stop_time));
    facts->start_unix_time =
        source->unix_time_offset
            ? source->unix_time_offset + pipeline->start_time
            : source->file_unix_time - JL_MIN(source->file_unix_time, facts->duration);
    for (size_t i = 0; i < pipeline->host.warnings.count; i++)
        jl_profile_note(profile, pipeline->host.warnings.items[i]);
}

/* A target that sleeps sends no events, but its time passes too. */
static void follow_live_clock(struct jl_pipeline *pipeline)
{
    if (!pipeline->host.is_live)
        return;
    pipeline->host.batch++;
    pipeline->clock_time = jl_now();
    if (!pipeline->latest_time)
        follow_time(pipeline, pipeline->clock_time);
}

static void mark_mapped_binaries(struct jl_pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->spaces.count; i++) {
        const struct jl_mappings *mappings = &pipeline->spaces.items[i]->process.mappings;
        for (size_t j = 0; j < mappings->sorted.count; j++) {
            if (mappings->sorted.items[j].binary)
                mappings->sorted.items[j].binary->is_in_use = true;
        }
    }
}

void jl_pipeline_catch_up(struct jl_pipeline *pipeline)
{
    follow_live_clock(pipeline);
    jl_late_names_catch_up(pipeline);
    jl_kernel_name_locations(pipeline);
    jl_describe_symbol_locations(pipeline);
    /* With no event after an exit, the process would keep its files for as long as we run. */
    uint64_t delivered = pipeline->host.batch_time;
    jl_tasks_retire(pipeline, delivered - JL_MIN(delivered, EXIT_GRACE));
    mark_mapped_binaries(pipeline);
    jl_binaries_release_files(&pipeline->binaries);
    update_facts(pipeline);
}

static struct jl_profile *hand_over_profile(struct jl_pipeline *pipeline)
{
    if (pipeline->early_count)
        jl_host_warn(&pipeline->host,
                     "%" PRIu64
                     " samples are earlier than the time that a jitdump gives for their code; "
                     "they are named after the only function that can be meant",
                     pipeline->early_count);
    jl_kernel_name_locations(pipeline);
    jl_describe_symbol_locations(pipeline);
    update_facts(pipeline);
    jl_host_forget_warnings(&pipeline->host);
    struct jl_profile *profile = pipeline->profile;
    JL_MUST(!profile->failed);
    profile->facts.is_finished = true;
    pipeline->profile = NULL;
    return profile;
}

static void close_period_of(struct jl_pipeline *pipeline, struct jl_space *space)
{
    struct jl_generated *generated = space->process.generated;
    if (generated->map || generated->dumps.count)
        jl_generated_update(generated);
    jl_late_names_settle(pipeline, space, UINT64_MAX);
    jl_advise_on_names(pipeline, space);
    jl_caused_files_claim(pipeline, space);
    jl_generated_evict(generated, &space->process.mappings,
                       pipeline->latest_time - JL_MIN(pipeline->latest_time, JL_SECOND));
    jl_live_memory_evict(&space->process.memory);
    space->generation = ++pipeline->host.last_serial;
}

struct jl_profile *jl_pipeline_end_period(struct jl_pipeline *pipeline)
{
    follow_live_clock(pipeline);
    for (size_t i = 0; i < pipeline->spaces.count; i++)
        close_period_of(pipeline, pipeline->spaces.items[i]);
    struct jl_profile *profile = hand_over_profile(pipeline);
    forget_generated_rows(pipeline);
    jl_tasks_forget_rows(pipeline);
    jl_kernel_forget_rows(pipeline->kernel);
    mark_mapped_binaries(pipeline);
    jl_binaries_sweep(&pipeline->binaries);
    uint64_t end = pipeline->start_time + profile->facts.duration;
    begin_profile(pipeline);
    pipeline->start_time = end;
    return profile;
}

struct jl_profile *jl_pipeline_finish(struct jl_pipeline *pipeline)
{
    follow_live_clock(pipeline);
    jl_tasks_retire(pipeline, UINT64_MAX);
    return hand_over_profile(pipeline);
}
