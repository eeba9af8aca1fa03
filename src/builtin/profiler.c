#include "builtin/profiler.h"

#if JL_HAS_PROFILER

#include <errno.h>
#include <signal.h>

#include "base/text.h"

enum {
    USUAL_RATE = 999,
    HIGHEST_RATE = 20000,
    USUAL_MEMORY_LIMIT = 256 << 20
};

struct jl_host_state jl_host_state_save(void)
{
    struct jl_host_state state = {.error_number = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.cancel_state);
    return state;
}

void jl_host_state_restore(struct jl_host_state state)
{
    pthread_setcancelstate(state.cancel_state, &state.cancel_state);
    errno = state.error_number;
}

bool jl_profiler_lock_if_running(struct jitlens_profiler *profiler)
{
    if (profiler->has_stopped)
        return false;
    pthread_mutex_lock(&profiler->mutex);
    bool is_running = !profiler->has_stopped;
    if (!is_running)
        pthread_mutex_unlock(&profiler->mutex);
    return is_running;
}

static void free_cooled_regions(struct jitlens_profiler *profiler)
{
    for (size_t i = 0; i < JL_COUNT_OF(profiler->cooling); i++)
        jl_free_retired(profiler->cooling[i]);
    profiler->cooling[0] = jl_regions_take_retired(&profiler->space.registered);
    profiler->cooling[1] = jl_regions_take_retired(&profiler->space.images.regions);
}

#if JL_SAMPLES != JL_SAMPLES_NOWHERE

static void record_taken_sample(void *context, const struct jl_taken_sample *taken)
{
    struct jitlens_profiler *profiler = context;
    struct jl_recorder *recorder = &profiler->recorder;
    const struct jl_sample_request *request = &taken->request;
    /* Whether such time was the guest's is not known. */
    if (taken->unsampled_reason && recorder->is_guest_only) {
        recorder->counts.lost += request->count;
        return;
    }
    if (!jl_recorder_admits(recorder, request->count))
        return;
    struct jl_sample sample = {.time = taken->time - profiler->start_time,
                               .weight = request->count * profiler->period,
                               .count = request->count,
                               .thread =
                                   jl_recorder_thread(recorder, request->thread, request->name),
                               .event = profiler->clock_event,
                               .flags = request->is_waiting ? JL_SAMPLE_WAITING : 0};
    if (request->is_waiting)
        sample.time -= JL_MIN(sample.time, sample.weight - profiler->period);
    if (taken->unsampled_reason)
        jl_recorder_add_unsampled(recorder, taken->unsampled_reason, sample);
    else
        jl_recorder_add_sample(recorder, jl_recorder_begin_stack(recorder, taken->stack), sample);
}

/* A walk that began after a region was retired cannot have found it. */
void jl_profiler_collect(struct jitlens_profiler *profiler)
{
    struct jl_sampler *sampler = profiler->sampler;
    bool has_cooled = !sampler || jl_sampler_noted_walks_ended(sampler);
    if (sampler)
        profiler->recorder.counts.lost += jl_sampler_drain(sampler, record_taken_sample, profiler);
    if (has_cooled)
        free_cooled_regions(profiler);
    if (has_cooled && sampler)
        jl_sampler_note_walks(sampler);
}

static void collect_on_time(void *context)
{
    struct jitlens_profiler *profiler = context;
    pthread_mutex_lock(&profiler->mutex);
    jl_images_refresh(&profiler->space.images, &profiler->recorder.reader);
    jl_profiler_collect(profiler);
    pthread_mutex_unlock(&profiler->mutex);
}

static enum jitlens_status start_clock(struct jitlens_profiler *profiler,
                                       const struct jitlens_profiler_options *options)
{
    struct jl_ticker_plan plan = {options->signal ? options->signal : SIGURG,
                                  options->clock == JITLENS_CLOCK_WALL, profiler->period,
                                  collect_on_time, profiler};
    jl_code_space_find_roots(&profiler->space);
    return jl_sampler_start(&plan, &profiler->space, &profiler->sampler);
}

static void stop_clock(struct jitlens_profiler *profiler)
{
    if (profiler->sampler)
        jl_sampler_stop(profiler->sampler, profiler->is_inherited);
}

static void free_walking_tools(struct jitlens_profiler *profiler)
{
    jl_sampler_destroy(profiler->sampler);
    jl_walker_destroy(profiler->hand_walker);
    profiler->sampler = NULL;
    profiler->hand_walker = NULL;
}

#else

void jl_profiler_collect(struct jitlens_profiler *profiler)
{
    free_cooled_regions(profiler);
}

static enum jitlens_status start_clock(struct jitlens_profiler *profiler,
                                       const struct jitlens_profiler_options *options)
{
    (void)profiler, (void)options;
    return jl_refuse(JITLENS_UNSUPPORTED,
                     "on this system the profiler has only JITLENS_CLOCK_NONE");
}

static void stop_clock(struct jitlens_profiler *profiler)
{
    (void)profiler;
}

static void free_walking_tools(struct jitlens_profiler *profiler)
{
    (void)profiler;
}

#endif

/* The writers count either samples or weights, so a clock's samples then weigh 1 each. */
static void weigh_clock_samples_by_count(struct jitlens_profiler *profiler)
{
    struct jl_profile *profile = profiler->recorder.profile;
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct jl_sample *sample = &profile->samples.items[i];
        sample->weight = sample->event == profiler->clock_event ? sample->count : sample->weight;
    }
    profile->events.items[profiler->clock_event].unit = 0;
}

static void forget_all_code(struct jitlens_profiler *profiler)
{
    jl_regions_retire(&profiler->space.registered, 0, UINTPTR_MAX);
    jl_regions_retire(&profiler->space.images.regions, 0, UINTPTR_MAX);
    free_cooled_regions(profiler);
    free_cooled_regions(profiler);
}

/* It neither allocates nor frees, since most children only go on to exec. */
void jl_profiler_halt_in_child(struct jitlens_profiler *profiler)
{
    profiler->is_inherited = true;
    if (!profiler->has_stopped)
        stop_clock(profiler);
    profiler->has_stopped = true;
}

void jl_profiler_halt(struct jitlens_profiler *profiler)
{
    if (!profiler->has_stopped)
        stop_clock(profiler);
    pthread_mutex_lock(&profiler->mutex);
    if (!profiler->is_inherited)
        jl_profiler_collect(profiler);
    free_walking_tools(profiler);
    forget_all_code(profiler);
    if (profiler->has_hand_samples)
        weigh_clock_samples_by_count(profiler);
    jl_recorder_finish(&profiler->recorder, jitlens_profiler_time(profiler));
    profiler->has_stopped = true;
    pthread_mutex_unlock(&profiler->mutex);
}

void jl_profiler_destroy(struct jitlens_profiler *profiler)
{
    forget_all_code(profiler);
    jl_recorder_deinit(&profiler->recorder);
    pthread_mutex_destroy(&profiler->mutex);
    free(profiler);
}

static enum jitlens_status check_profiler_options(const struct jitlens_profiler_options *options)
{
    if (options->flags & ~(uint32_t)JITLENS_GUEST_ONLY || options->clock > JITLENS_CLOCK_NONE)
        return jl_refuse(JITLENS_UNSUPPORTED,
                         "the profiler's options have a flag or a clock that libjitlens lacks");
    if (options->rate > HIGHEST_RATE)
        return jl_refuse(JITLENS_INVALID, "the profiler's rate is %u: the most is %d a second",
                         (unsigned)options->rate, HIGHEST_RATE);
    return JITLENS_OK;
}

static void name_profile_after_program(struct jitlens_profiler *profiler)
{
    struct jl_profile *profile = profiler->recorder.profile;
    struct jl_region *region = profiler->space.images.regions.head.next[0];
    while (region && !((struct jl_loaded_image *)region)->is_program)
        region = region->next[0];
    const char *name = region && !profiler->recorder.is_guest_only
                           ? jl_base_name(((struct jl_loaded_image *)region)->path)
                           : "guest";
    profile->facts.command = jl_profile_string(profile, name);
    profile->processes.items[profiler->recorder.process].name = profile->facts.command;
}

static enum jitlens_status prepare_profiler(struct jitlens_profiler *profiler,
                                            const struct jitlens_profiler_options *options)
{
    profiler->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    profiler->period = 1000000000 / (options->rate ? options->rate : USUAL_RATE);
    profiler->recorder.is_guest_only = options->flags & JITLENS_GUEST_ONLY;
    profiler->recorder.memory_limit =
        options->memory_limit ? options->memory_limit : USUAL_MEMORY_LIMIT;
    enum jitlens_status status = jl_recorder_init(&profiler->recorder);
    if (status)
        return status;

    struct jl_profile *profile = profiler->recorder.profile;
    profile->facts.interval = profiler->period;
    profiler->clock_event = jl_profile_add_event(profile, "cpu-clock", "nanoseconds");
    profiler->hand_event = jl_profile_add_event(
        profile, options->weight_name ? options->weight_name : "by hand", "count");
    jl_images_refresh(&profiler->space.images, &profiler->recorder.reader);
    name_profile_after_program(profiler);
    profiler->start_time = jl_os_read_clock(CLOCK_MONOTONIC);
    return profile->failed || profiler->space.images.lacks_memory ? jl_refuse_for_memory()
                                                                  : JITLENS_OK;
}

enum jitlens_status jl_profiler_start(struct jitlens_agent *agent,
                                      const struct jitlens_profiler_options *options,
                                      struct jitlens_profiler **started)
{
    enum jitlens_status status = check_profiler_options(options);
    if (status)
        return status;
    if (agent->slots[JL_SLOT_PROFILER].output)
        return jl_refuse(JITLENS_BUSY, "the agent already has a profiler");
    struct jitlens_profiler *profiler = calloc(1, sizeof *profiler);
    if (!profiler)
        return jl_refuse_for_memory();
    status = prepare_profiler(profiler, options);
    if (!status)
        status = jl_profiler_join(profiler, agent);
    if (!status && options->clock != JITLENS_CLOCK_NONE)
        status = start_clock(profiler, options);
    if (status) {
        jl_agent_detach(agent, JL_SLOT_PROFILER);
        jl_profiler_destroy(profiler);
        return status;
    }
    profiler->agent = agent;
    *started = profiler;
    return JITLENS_OK;
}

enum jitlens_status jitlens_profiler_start(struct jitlens_agent *agent,
                                           const struct jitlens_profiler_options *options,
                                           struct jitlens_profiler **profiler)
{
    if (!profiler)
        return jl_refuse(JITLENS_INVALID, "jitlens_profiler_start needs a place for the profiler");
    *profiler = NULL;
    if (!agent)
        return jl_refuse_null_agent();
    struct jitlens_profiler_options given = {0};
    enum jitlens_status status =
        options ? jl_take_sized(&given, sizeof given,
                                JL_SIZE_THROUGH(struct jitlens_profiler_options, weight_name),
                                options, "jitlens_profiler_options")
                : JITLENS_OK;
    if (status)
        return status;
    jl_agents_lock();
    status = jl_profiler_start(agent, &given, profiler);
    jl_agents_unlock();
    return status;
}

enum jitlens_status jitlens_profiler_stop(struct jitlens_profiler *profiler)
{
    if (!profiler)
        return jl_refuse_null_profiler();
    jl_agents_lock();
    if (profiler->agent)
        jl_agent_detach(profiler->agent, JL_SLOT_PROFILER);
    jl_agents_unlock();
    return JITLENS_OK;
}

void jitlens_profiler_close(struct jitlens_profiler *profiler)
{
    if (!profiler)
        return;
    struct jl_host_state host = jl_host_state_save();
    jitlens_profiler_stop(profiler);
    jl_profiler_destroy(profiler);
    jl_host_state_restore(host);
}

uint64_t jitlens_profiler_time(const struct jitlens_profiler *profiler)
{
    uint64_t time = profiler ? jl_os_read_clock(CLOCK_MONOTONIC) - profiler->start_time : 0;
    return time || !profiler ? time : 1;
}

enum jitlens_status jitlens_profiler_count(struct jitlens_profiler *profiler,
                                           struct jitlens_profiler_counts *counts)
{
    if (!profiler || !counts)
        return profiler ? jl_refuse(JITLENS_INVALID, "counts is NULL") : jl_refuse_null_profiler();
    struct jitlens_profiler_counts ours;
    enum jitlens_status status =
        jl_take_sized(&ours, sizeof ours, JL_SIZE_THROUGH(struct jitlens_profiler_counts, lost),
                      counts, "jitlens_profiler_counts");
    if (status)
        return status;
    struct jl_host_state host = jl_host_state_save();
    bool is_running = jl_profiler_lock_if_running(profiler);
    if (is_running)
        jl_profiler_collect(profiler);
    ours = profiler->recorder.counts;
    ours.memory = jl_recorder_memory(&profiler->recorder);
    if (is_running)
        pthread_mutex_unlock(&profiler->mutex);
    ours.struct_size = counts->struct_size;
    memcpy(counts, &ours, JL_MIN(sizeof ours, ours.struct_size));
    jl_host_state_restore(host);
    return JITLENS_OK;
}

#endif
