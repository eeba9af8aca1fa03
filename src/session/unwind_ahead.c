#include "session/unwind_ahead.h"

#include <stdatomic.h>

#include "support/workers.h"

enum {
    JOBS_AT_ONCE = 8,
    GROUPS = 32, /* of processes that are not shared; one worker takes a whole group */
    SHARED = GROUPS,
    JOBS_PREFETCHED = 6
};

struct job {
    const struct jl_event *sample;
    struct jl_address_space *space;
    struct jl_runtime_set *runtimes;
    uint64_t space_id, generation, time;
    uint32_t tid, group;
    bool has_missed_heap; /* the source may find that out only as it delivers */
};

struct result {
    struct jl_unwound unwound;
    bool is_done;
    unsigned worker;
    size_t first_frame, first_extent; /* in that worker's traces */
};

struct traces {
    JL_ARRAY(struct jl_raw_frame) frames;
    JL_ARRAY(struct jl_extent) extents;
    char gap[JL_WORKER_GAP];
};

struct jl_unwind_ahead {
    struct jl_unwinder *unwinder;
    struct jl_workers *workers;
    JL_ARRAY(struct job) jobs;
    JL_ARRAY(struct result) results;
    size_t taken;
    uint32_t groups; /* a bit for each that has jobs */
    char first_gap[JL_WORKER_GAP];
    struct traces traces[JL_MAX_WORKERS];
    atomic_size_t next_group, next_job;
    char gap[JL_WORKER_GAP];
};

struct jl_unwind_ahead *jl_unwind_ahead_create(struct jl_unwinder *unwinder, unsigned workers)
{
    struct jl_unwind_ahead *ahead = jl_must_alloc(1, sizeof *ahead);
    ahead->unwinder = unwinder;
    ahead->workers = jl_workers_create(workers);
    return ahead;
}

void jl_unwind_ahead_destroy(struct jl_unwind_ahead *ahead)
{
    if (!ahead)
        return;
    jl_workers_destroy(ahead->workers);
    for (size_t i = 0; i < JL_MAX_WORKERS; i++) {
        JL_ARRAY_FREE(&ahead->traces[i].frames);
        JL_ARRAY_FREE(&ahead->traces[i].extents);
    }
    JL_ARRAY_FREE(&ahead->jobs);
    JL_ARRAY_FREE(&ahead->results);
    free(ahead);
}

void jl_unwind_ahead_begin(struct jl_unwind_ahead *ahead)
{
    ahead->jobs.count = ahead->taken = 0;
    ahead->groups = 0;
}

void jl_unwind_ahead_add(struct jl_unwind_ahead *ahead, const struct jl_event *sample,
                         struct jl_address_space *space, struct jl_runtime_set *runtimes)
{
    unsigned count = jl_workers_count(ahead->workers);
    struct job job = {sample,
                      space,
                      runtimes,
                      space->id,
                      space->generation,
                      sample->time,
                      sample->tid,
                      .has_missed_heap = sample->sample.memory.has_missed_heap};
    const struct job *last = ahead->jobs.count ? &ahead->jobs.items[ahead->jobs.count - 1] : NULL;
    if (last && last->space == space) {
        job.group = last->group;
    } else {
        bool is_divided = jl_runtime_set_divide(runtimes, count);
        jl_unwinder_prepare(ahead->unwinder, &(struct jl_space_view){space, sample->time},
                            is_divided ? count : 1);
        job.group = is_divided ? SHARED : (uint32_t)(jl_hash_word(space->id) % GROUPS);
        ahead->groups |= is_divided ? 0 : UINT32_C(1) << job.group;
    }
    JL_PUSH(&ahead->jobs, job);
}

static bool has_extents(const struct jl_trace *trace)
{
    unsigned flags = 0;
    for (uint32_t i = 0; i < trace->count; i++)
        flags |= trace->frames[i].flags;
    return flags & JL_FRAME_HAS_EXTENT;
}

static void keep_trace(struct traces *traces, struct result *result)
{
    const struct jl_trace *trace = &result->unwound.trace;
    /* Extents are read only for frames that have the flag, so without any they may be anything. */
    size_t extent_count = has_extents(trace) ? trace->count : 0;
    JL_MUST(JL_ARRAY_RESERVE(&traces->frames, trace->count + 1) &&
            JL_ARRAY_RESERVE(&traces->extents, trace->count + 1));
    result->first_frame = traces->frames.count;
    result->first_extent = traces->extents.count;
    memcpy(traces->frames.items + result->first_frame, trace->frames,
           trace->count * sizeof *trace->frames);
    memcpy(traces->extents.items + result->first_extent, trace->extents,
           extent_count * sizeof *trace->extents);
    traces->frames.count += trace->count;
    traces->extents.count += extent_count;
}

static void do_job(struct jl_unwind_ahead *ahead, unsigned worker, size_t number)
{
    const struct job *job = &ahead->jobs.items[number];
    struct result *result = &ahead->results.items[number];
    struct jl_worker_turn turn = {worker, job->group == SHARED};
    struct jl_runtime_set *runtimes =
        turn.shares_space ? jl_runtime_set_of_worker(job->runtimes, worker) : job->runtimes;
    result->worker = worker;
    result->is_done =
        jl_unwind_on_worker(ahead->unwinder, turn, &(struct jl_space_view){job->space, job->time},
                            runtimes, &job->sample->sample, &result->unwound);
    if (!result->is_done)
        return;
    result->unwound.trace.callers = jl_trace_callers(&result->unwound.trace);
    keep_trace(&ahead->traces[worker], result);
}

static void work(void *context, unsigned worker)
{
    struct jl_unwind_ahead *ahead = context;
    size_t count = ahead->jobs.count;
    ahead->traces[worker].frames.count = ahead->traces[worker].extents.count = 0;
    for (size_t group; ahead->groups && (group = atomic_fetch_add(&ahead->next_group, 1)) < GROUPS;)
        for (size_t i = 0; (ahead->groups >> group & 1) && i < count; i++)
            if (ahead->jobs.items[i].group == group)
                do_job(ahead, worker, i);
    for (size_t first; (first = atomic_fetch_add(&ahead->next_job, JOBS_AT_ONCE)) < count;)
        for (size_t i = first; i < JL_MIN(first + JOBS_AT_ONCE, count); i++)
            if (ahead->jobs.items[i].group == SHARED)
                do_job(ahead, worker, i);
}

void jl_unwind_ahead_run(struct jl_unwind_ahead *ahead, struct jl_host *host)
{
    if (!ahead->jobs.count)
        return;
    JL_MUST(JL_ARRAY_RESERVE(&ahead->results, ahead->jobs.count));
    pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    ahead->next_group = ahead->next_job = 0;
    host->lock = &lock;
    jl_workers_run(ahead->workers, work, ahead);
    host->lock = NULL;
}

/* What other workers wrote is in their CPUs' caches, and each sample has a page of its own. */
static void prefetch(const struct jl_unwind_ahead *ahead, size_t taken)
{
    const struct result *near = &ahead->results.items[taken + JOBS_PREFETCHED];
    const struct result *far = near + JOBS_PREFETCHED;
    const struct jl_event *sample = ahead->jobs.items[taken + JOBS_PREFETCHED].sample;
    __builtin_prefetch(far);
    __builtin_prefetch(&far->first_extent);
    __builtin_prefetch(sample);
    __builtin_prefetch(&sample->sample.memory);
    __builtin_prefetch(&sample->sample.weight);
    if (near->is_done)
        __builtin_prefetch(ahead->traces[near->worker].frames.items + near->first_frame);
}

const struct jl_unwound *jl_unwind_ahead_take(struct jl_unwind_ahead *ahead,
                                              const struct jl_event *sample,
                                              const struct jl_address_space *space)
{
    /* The source may yet drop a sample that it has shown. */
    for (size_t i = ahead ? ahead->taken : 0;
         ahead && i < ahead->jobs.count && ahead->jobs.items[i].time <= sample->time; i++) {
        const struct job *job = &ahead->jobs.items[i];
        if (job->sample != sample || job->tid != sample->tid || job->time != sample->time)
            continue;
        ahead->taken = i + 1;
        if (i + 2 * JOBS_PREFETCHED < ahead->jobs.count)
            prefetch(ahead, i);
        struct result *result = &ahead->results.items[i];
        if (!result->is_done || job->space_id != space->id ||
            job->generation != space->generation ||
            job->has_missed_heap != sample->sample.memory.has_missed_heap)
            return NULL;
        const struct traces *traces = &ahead->traces[result->worker];
        result->unwound.trace.frames = traces->frames.items + result->first_frame;
        result->unwound.trace.extents = traces->extents.items + result->first_extent;
        return &result->unwound;
    }
    return NULL;
}
