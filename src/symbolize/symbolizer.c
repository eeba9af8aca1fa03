#include "symbolize/symbolizer.h"

#include <inttypes.h>

#include "support/must.h"
#include "symbolize/kernel.h"
#include "symbolize/native.h"
#include "symbolize/runtime_frames.h"

/* One level of the last stack, from its root. */
struct level {
    struct jl_raw_frame frame;
    uint32_t location, stack;
};

/* The stack of a trace's callers, by their key. */
struct known_callers {
    uint64_t key;
    uint32_t stack;
};

enum {
    KNOWN_CALLERS = 1 << 16
};

struct jl_symbolizer {
    struct jl_period *period;
    struct jl_host *host;
    struct jl_task_rows task_rows;
    struct jl_kernel *kernel;
    struct jl_source_stamps stamps;
    struct jl_native_names native;
    struct jl_generated_names generated;
    struct jl_runtime_names runtime;
    struct jl_late_names late;
    JL_ARRAY(struct level) levels;
    uint32_t last_base;          /* the stack under the first level */
    struct known_callers *known; /* NULL until it is needed */
};

struct jl_symbolizer *jl_symbolizer_create(struct jl_period *period, struct jl_tasks *tasks,
                                           struct jl_reviser reviser)
{
    struct jl_symbolizer *symbolizer = jl_must_alloc(1, sizeof *symbolizer);
    *symbolizer = (struct jl_symbolizer){
        .period = period,
        .host = tasks->binaries->options.host,
        .task_rows = {period},
        .kernel = jl_kernel_create(period, &tasks->binaries->options),
        .stamps = {period, tasks->binaries->options.host},
        .native = {period, tasks->binaries, &symbolizer->stamps},
        .generated = {period, tasks, &symbolizer->task_rows, &symbolizer->stamps},
        .runtime = {period, &symbolizer->stamps},
        .late = {&symbolizer->generated, reviser},
    };
    return symbolizer;
}

void jl_symbolizer_destroy(struct jl_symbolizer *symbolizer)
{
    jl_kernel_destroy(symbolizer->kernel);
    jl_late_names_deinit(&symbolizer->late);
    jl_runtime_names_deinit(&symbolizer->runtime);
    jl_source_stamps_deinit(&symbolizer->stamps);
    JL_ARRAY_FREE(&symbolizer->levels);
    free(symbolizer->known);
    free(symbolizer);
}

struct jl_task_rows *jl_symbolizer_task_rows(struct jl_symbolizer *symbolizer)
{
    return &symbolizer->task_rows;
}

struct jl_late_names *jl_symbolizer_late_names(struct jl_symbolizer *symbolizer)
{
    return &symbolizer->late;
}

void jl_symbolizer_follow_kernel(struct jl_symbolizer *symbolizer, const struct jl_event *event)
{
    if (event->kind == JL_EVENT_MAPPING)
        jl_kernel_map(symbolizer->kernel, &event->mapping);
    else
        jl_kernel_add_symbol(symbolizer->kernel, event);
}

/* The trace that is being named. */
struct trace_naming {
    struct jl_runtime_set *runtimes;
    struct jl_naming naming;
    bool has_lasting_doubt;
};

static uint32_t location_of(struct jl_symbolizer *symbolizer, struct trace_naming *work,
                            const struct jl_raw_frame *frame, const struct jl_extent *extent)
{
    work->has_lasting_doubt |= frame->flags & JL_FRAME_DOUBTFUL;
    if (!(frame->flags & JL_FRAME_HAS_EXTENT))
        extent = NULL;
    switch (frame->kind) {
    case JL_FRAME_NATIVE:
    case JL_FRAME_MISSING:
        return jl_native_location(&symbolizer->native, frame, extent);
    case JL_FRAME_KERNEL:
        return jl_kernel_location(symbolizer->kernel, frame->position);
    case JL_FRAME_GENERATED:
    case JL_FRAME_UNMAPPED:
        return jl_generated_location(&symbolizer->generated, &work->naming, frame, extent);
    case JL_FRAME_RUNTIME:
        return jl_runtime_location(&symbolizer->runtime, work->runtimes, &work->naming.view, frame);
    case JL_FRAME_EXITING:
        return jl_profile_mark(symbolizer->period->profile, "thread", "exiting");
    default:
        return jl_profile_mark(symbolizer->period->profile, "gap", "no frame pointer");
    }
}

/* A frame in a binary means the same in every process and at all times. */
static inline bool is_same_native_frame(const struct jl_raw_frame *a, const struct jl_raw_frame *b)
{
    return memcmp(a, b, sizeof *a) == 0 && a->kind == JL_FRAME_NATIVE && !a->flags;
}

/* Neighbouring samples share most of their callers, which saves naming and hashing those again. */
static uint32_t stack_of(struct jl_symbolizer *symbolizer, struct trace_naming *work,
                         const struct jl_trace *trace)
{
    struct jl_profile *profile = symbolizer->period->profile;
    uint32_t stack = jl_profile_stack_base(profile, trace->ending);
    size_t known = symbolizer->levels.count;
    bool is_same_stack = stack == symbolizer->last_base;
    symbolizer->last_base = stack;
    symbolizer->levels.count = 0;
    JL_MUST(JL_ARRAY_RESERVE(&symbolizer->levels, trace->count));
    symbolizer->levels.count = trace->count;
    for (size_t depth = 0; depth < trace->count; depth++) {
        const struct jl_raw_frame *frame = &trace->frames[trace->count - 1 - depth];
        if (frame->kind == JL_FRAME_NATIVE &&
            (depth >= known || frame->position != symbolizer->levels.items[depth].frame.position))
            jl_native_prefetch(&symbolizer->native, frame);
    }
    for (size_t depth = 0; depth < trace->count; depth++) {
        size_t at = trace->count - 1 - depth;
        const struct jl_raw_frame *frame = &trace->frames[at];
        struct level *level = &symbolizer->levels.items[depth];
        if (frame->method < JL_METHOD_COUNT)
            profile->facts.frames_by_method[frame->method]++;
        is_same_stack &= depth < known;
        if (depth >= known || !is_same_native_frame(frame, &level->frame)) {
            uint32_t location = location_of(symbolizer, work, frame, &trace->extents[at]);
            is_same_stack = is_same_stack && location == level->location;
            level->frame = *frame;
            level->location = location;
        }
        if (!is_same_stack)
            level->stack = jl_profile_stack(profile, stack, level->location);
        stack = level->stack;
    }
    return stack;
}

/* Callers that recur are one look-up, however many threads have had a turn since. */
static uint32_t stack_by_callers(struct jl_symbolizer *symbolizer, struct trace_naming *work,
                                 const struct jl_trace *trace)
{
    struct jl_profile *profile = symbolizer->period->profile;
    struct jl_callers callers = trace->callers.key ? trace->callers : jl_trace_callers(trace);
    if (!callers.key)
        return stack_of(symbolizer, work, trace);
    if (!symbolizer->known)
        symbolizer->known = jl_must_alloc(KNOWN_CALLERS, sizeof *symbolizer->known);
    uint64_t key = jl_hash_pair(callers.key, jl_runtime_set_id(work->runtimes));
    struct known_callers *known = &symbolizer->known[key % KNOWN_CALLERS];
    if (known->key != key) {
        uint32_t whole = stack_of(symbolizer, work, trace);
        *known = (struct known_callers){
            key, symbolizer->levels.items[trace->count - 1 - callers.first].stack};
        return whole;
    }
    for (size_t method = 0; method < JL_METHOD_COUNT; method++)
        profile->facts.frames_by_method[method] += callers.by_method[method];
    uint32_t stack = known->stack;
    for (size_t at = callers.first; at--;) {
        const struct jl_raw_frame *frame = &trace->frames[at];
        if (frame->method < JL_METHOD_COUNT)
            profile->facts.frames_by_method[frame->method]++;
        stack = jl_profile_stack(profile, stack,
                                 location_of(symbolizer, work, frame, &trace->extents[at]));
    }
    return stack;
}

/* A wait can outlast the code that it began in, whose frames are then marks. */
static bool last_stack_has_gap(const struct jl_symbolizer *symbolizer)
{
    const struct jl_profile *profile = symbolizer->period->profile;
    for (size_t i = 0; i < symbolizer->levels.count; i++) {
        const struct level *level = &symbolizer->levels.items[i];
        uint32_t code = profile->locations.items[level->location].code;
        if (level->frame.kind != JL_FRAME_EXITING &&
            profile->codes.items[code].tier == JL_TIER_MARK)
            return true;
    }
    return false;
}

void jl_symbolize(struct jl_symbolizer *symbolizer, const struct jl_thread *thread,
                  struct jl_runtime_set *runtimes, uint64_t time, const struct jl_trace *trace,
                  struct jl_sample sample)
{
    struct trace_naming work = {runtimes, {{thread->space, time}, thread}};
    sample.thread = jl_sampled_thread_row(&symbolizer->task_rows, thread);
    bool is_wait = sample.flags & JL_SAMPLE_WAITING; /* then its levels are looked at below */
    sample.stack = (is_wait ? stack_of : stack_by_callers)(symbolizer, &work, trace);
    sample.ending = (uint8_t)trace->ending;
    if (is_wait && trace->ending == JL_END_ROOT && last_stack_has_gap(symbolizer))
        sample.ending = JL_END_ROOT_AFTER_GAP;
    if (work.naming.is_doubtful || work.has_lasting_doubt)
        sample.flags |= JL_SAMPLE_DOUBTFUL;
    jl_late_names_note(&symbolizer->late, &work.naming, work.has_lasting_doubt, &sample);
    jl_period_add_sample(symbolizer->period, sample);
}

bool jl_symbolizer_work_until(struct jl_symbolizer *symbolizer, uint64_t deadline)
{
    return jl_native_names_describe(&symbolizer->native, deadline) &&
           !jl_kernel_is_loading(symbolizer->kernel);
}

void jl_symbolizer_flush(struct jl_symbolizer *symbolizer)
{
    jl_kernel_name_locations(symbolizer->kernel);
    jl_native_names_describe(&symbolizer->native, 0);
}

void jl_symbolizer_forget_code_rows(struct jl_symbolizer *symbolizer)
{
    if (symbolizer->late.early_count)
        jl_host_warn(symbolizer->host,
                     "%" PRIu64 " samples are earlier than the time that a jitdump gives for their "
                     "code; they are named after the only function that can be meant",
                     symbolizer->late.early_count);
    symbolizer->late.early_count = 0;
    jl_symbolizer_flush(symbolizer);
    jl_kernel_forget_rows(symbolizer->kernel);
    jl_native_names_clear(&symbolizer->native);
    jl_generated_names_clear(&symbolizer->generated);
    jl_runtime_names_clear(&symbolizer->runtime);
    jl_source_stamps_clear(&symbolizer->stamps);
    free(symbolizer->known);
    symbolizer->known = NULL;
    symbolizer->levels.count = 0;
}
