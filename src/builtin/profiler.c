#include "builtin/profiler.h"

#if JL_HAS_PROFILER

#include <errno.h>
#include <signal.h>

#include "base/text.h"
#include "builtin/by_hand.h"
#include "builtin/sampler.h"

enum {
    USUAL_RATE = 999,
    HIGHEST_RATE = 20000,
    USUAL_MEMORY_LIMIT = 256 << 20
};

struct jitlens_profiler {
    uint64_t start_time, period;
    atomic_bool has_stopped;
    bool is_inherited;
    struct jitlens_agent *agent; /* that a handle is attached to */
    size_t agent_count, fork_depth;
    struct jl_profiler_heir heir;

    pthread_mutex_t mutex;
    struct jl_code_space space;
    struct jl_region *cooling[2]; /* retired code and images, which a handler may still be using */
    struct jl_recorder recorder;
    struct jl_sampler *sampler;
    struct jl_hand_sampler hand;
    uint16_t clock_event;
};

void jl_profiler_set_heir(struct jitlens_profiler *profiler, struct jl_profiler_heir heir)
{
    profiler->heir = heir;
}

bool jl_profiler_is_inherited(const struct jitlens_profiler *profiler)
{
    return profiler->is_inherited;
}

const struct jl_profile *jl_profiler_result(const struct jitlens_profiler *profiler,
                                            bool *is_by_weight)
{
    *is_by_weight = profiler->hand.has_samples;
    return profiler->recorder.profile;
}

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

static bool lock_if_running(struct jitlens_profiler *profiler)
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
    struct jl_sample sample = {
        .time = taken->time - profiler->start_time,
        .weight = request->count * profiler->period,
        .count = request->count,
        .thread = jl_row_of_thread(&recorder->namer, request->thread, request->name),
        .event = profiler->clock_event,
        .flags = request->is_waiting ? JL_SAMPLE_WAITING : 0};
    if (request->is_waiting)
        sample.time -= JL_MIN(sample.time, sample.weight - profiler->period);
    if (taken->unsampled_reason)
        jl_recorder_add_unsampled(recorder, taken->unsampled_reason, sample);
    else
        jl_recorder_add_sample(recorder, jl_recorder_begin_stack(recorder, taken->stack), sample);
}

/* With the mutex held. A walk that began after a region was retired cannot have found it. */
static void collect_samples(struct jitlens_profiler *profiler)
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
    collect_samples(profiler);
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
    jl_walker_destroy(profiler->hand.walker);
    profiler->sampler = NULL;
    profiler->hand.walker = NULL;
}

#else

static void collect_samples(struct jitlens_profiler *profiler)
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
static void halt_profiler_in_child(struct jitlens_profiler *profiler)
{
    profiler->is_inherited = true;
    if (!profiler->has_stopped)
        stop_clock(profiler);
    profiler->has_stopped = true;
}

static void halt_profiler(struct jitlens_profiler *profiler)
{
    if (!profiler->has_stopped)
        stop_clock(profiler);
    pthread_mutex_lock(&profiler->mutex);
    if (!profiler->is_inherited)
        collect_samples(profiler);
    free_walking_tools(profiler);
    forget_all_code(profiler);
    if (profiler->hand.has_samples)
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

/* A profiler is an output of its agents: it learns of code and forks, and ends with the last. */
struct profiler_attachment {
    struct jitlens_profiler *profiler;
    struct jitlens_agent *agent;
    bool is_replaying;
};

/* Without a clock there is no thread to do this. */
static void free_code_that_is_gone(struct jitlens_profiler *profiler)
{
    if (!profiler->sampler && !profiler->has_stopped &&
        pthread_mutex_trylock(&profiler->mutex) == 0) {
        collect_samples(profiler);
        pthread_mutex_unlock(&profiler->mutex);
    }
}

static enum jitlens_status profiler_add(void *state, struct jl_jit_code *const *codes, size_t count)
{
    const struct profiler_attachment *attachment = state;
    struct jitlens_profiler *profiler = attachment->profiler;
    uint64_t time = attachment->is_replaying ? 0 : jitlens_profiler_time(profiler);
    uint32_t thread = jl_thread_own_id();
    for (size_t i = 0; i < count && !profiler->has_stopped; i++) {
        if (!jl_regions_add_code(&profiler->space.registered, codes[i], time, thread))
            return jl_refuse_for_memory();
    }
    return JITLENS_OK;
}

static enum jitlens_status profiler_remove(void *state, struct jl_jit_code *const *codes,
                                           size_t count)
{
    const struct profiler_attachment *attachment = state;
    for (size_t i = 0; i < count; i++)
        jl_regions_retire_code(&attachment->profiler->space.registered, codes[i]);
    free_code_that_is_gone(attachment->profiler);
    return JITLENS_OK;
}

/* The child then gets a whole profile, and no lock of the loader that a lost thread was holding. */
static void profiler_before_fork(void *state)
{
    struct jitlens_profiler *profiler = ((struct profiler_attachment *)state)->profiler;
    if (profiler->fork_depth++ == 0)
        pthread_mutex_lock(&profiler->mutex);
}

static void profiler_in_parent(void *state)
{
    struct jitlens_profiler *profiler = ((struct profiler_attachment *)state)->profiler;
    if (--profiler->fork_depth == 0)
        pthread_mutex_unlock(&profiler->mutex);
}

static void profiler_in_child(void *state)
{
    struct jitlens_profiler *profiler = ((struct profiler_attachment *)state)->profiler;
    profiler_in_parent(state);
    halt_profiler_in_child(profiler);
}

static void profiler_leave(void *state)
{
    struct profiler_attachment *attachment = state;
    struct jitlens_profiler *profiler = attachment->profiler;
    const struct jl_registry *registry = &attachment->agent->registry;
    free(attachment);
    profiler->agent = NULL;
    if (--profiler->agent_count) {
        for (struct jl_jit_code *code = jl_registry_from(registry, 0); code;
             code = jl_registry_from(registry, jl_code_end(code)))
            jl_regions_retire_code(&profiler->space.registered, code);
        return;
    }
    halt_profiler(profiler);
    if (profiler->heir.take)
        profiler->heir.take(profiler, profiler->heir);
}

void jl_profiler_leave_all(struct jitlens_profiler *profiler)
{
    size_t left = profiler->agent_count;
    for (struct jitlens_agent *agent = jl_agents_first(); agent && left; agent = agent->next) {
        const struct profiler_attachment *attachment = agent->slots[JL_SLOT_PROFILER].state;
        if (attachment && attachment->profiler == profiler) {
            jl_agent_detach(agent, JL_SLOT_PROFILER);
            left--;
        }
    }
}

enum jitlens_status jl_profiler_join(struct jitlens_profiler *profiler, struct jitlens_agent *agent)
{
    static const struct jl_agent_output output = {.needs = JL_NEEDS_UNWIND | JL_NEEDS_REGISTRY,
                                                  .add = profiler_add,
                                                  .remove = profiler_remove,
                                                  .before_fork = profiler_before_fork,
                                                  .in_parent = profiler_in_parent,
                                                  .in_child = profiler_in_child,
                                                  .close = profiler_leave};
    struct profiler_attachment *attachment = malloc(sizeof *attachment);
    if (!attachment)
        return jl_refuse_for_memory();
    *attachment = (struct profiler_attachment){profiler, agent, true};
    profiler->agent_count++;
    enum jitlens_status status = jl_agent_attach(agent, JL_SLOT_PROFILER, &output, attachment);
    if (!status)
        attachment->is_replaying = false;
    return status;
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
    profile->processes.items[profiler->recorder.namer.process].name = profile->facts.command;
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
    profiler->hand = (struct jl_hand_sampler){&profiler->recorder, &profiler->space};
    profiler->hand.event = jl_profile_add_event(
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
    bool is_running = lock_if_running(profiler);
    if (is_running)
        collect_samples(profiler);
    ours = profiler->recorder.counts;
    ours.memory = jl_recorder_memory(&profiler->recorder);
    if (is_running)
        pthread_mutex_unlock(&profiler->mutex);
    ours.struct_size = counts->struct_size;
    memcpy(counts, &ours, JL_MIN(sizeof ours, ours.struct_size));
    jl_host_state_restore(host);
    return JITLENS_OK;
}

#define refuse_stopped_profiler() jl_refuse(JITLENS_INVALID, "the profiler has stopped")

/* It takes its own return address, and so must have a frame even when jitlens.c is included. */
__attribute__((noinline)) enum jitlens_status
jitlens_profiler_sample(struct jitlens_profiler *profiler, const struct jitlens_sample *sample)
{
    if (!profiler)
        return jl_refuse_null_profiler();
    struct jitlens_sample given;
    enum jitlens_status status = jl_hand_take_sample(&given, sample);
    if (status)
        return status;
    struct jl_host_state host = jl_host_state_save();
    if (lock_if_running(profiler)) {
        status =
            jl_hand_record_sample(&profiler->hand, &given, (uintptr_t)__builtin_return_address(0),
                                  jitlens_profiler_time(profiler));
        collect_samples(profiler);
        pthread_mutex_unlock(&profiler->mutex);
    } else {
        status = refuse_stopped_profiler();
    }
    jl_host_state_restore(host);
    return status;
}

enum jitlens_status jitlens_profiler_mark(struct jitlens_profiler *profiler,
                                          const struct jitlens_marker *marker)
{
    if (!profiler)
        return jl_refuse_null_profiler();
    struct jitlens_marker given;
    enum jitlens_status status =
        jl_hand_take_marker(&given, marker, jitlens_profiler_time(profiler));
    if (status)
        return status;
    struct jl_host_state host = jl_host_state_save();
    if (lock_if_running(profiler)) {
        status = jl_hand_record_marker(&profiler->hand, &given);
        pthread_mutex_unlock(&profiler->mutex);
    } else {
        status = refuse_stopped_profiler();
    }
    jl_host_state_restore(host);
    return status;
}

#endif
