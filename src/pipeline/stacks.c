#include "pipeline/stacks.h"

#include "pipeline/chains.h"
#include "pipeline/feedback.h"
#include "pipeline/guide.h"
#include "pipeline/i386_walk.h"
#include "pipeline/inference.h"
#include "pipeline/kernel_names.h"
#include "pipeline/late_names.h"
#include "pipeline/memory_claim.h"
#include "pipeline/precise.h"
#include "pipeline/retraction.h"
#include "pipeline/table_checks.h"
#include "pipeline/tasks.h"
#include "support/clock.h"
#include "support/must.h"

/* A wait can outlast the profile in which it began, so its frames are kept, not its stack's row. */
struct jl_wait {
    enum jl_ending ending;
    uint64_t profile_start; /* tells which profile the frames' labels are rows of */
    size_t kernel_count, count;
    struct jl_frame frames[]; /* the kernel's first */
};

uint32_t jl_intern_path(struct jl_pipeline *pipeline)
{
    /* Neighbouring samples share most of their callers, which saves hashing those again. */
    size_t depth = 0, count = pipeline->path.count;
    const uint32_t *locations = pipeline->path.items;
    while (depth < count && depth < pipeline->last_path.count &&
           pipeline->last_path.items[depth].location == locations[count - 1 - depth])
        depth++;
    pipeline->last_path.count = depth;
    JL_MUST(JL_ARRAY_RESERVE(&pipeline->last_path, count - depth));
    uint32_t stack = depth ? pipeline->last_path.items[depth - 1].stack : 0;
    for (; depth < count; depth++) {
        stack = jl_profile_stack(pipeline->profile, stack, locations[count - 1 - depth]);
        pipeline->last_path.items[pipeline->last_path.count++] =
            (struct jl_path_step){locations[count - 1 - depth], stack};
    }
    return stack;
}

/* The frames of one sample, innermost first. */
struct walked_stack {
    const struct jl_frame *frames;
    size_t kernel_count, count;
    enum jl_ending ending;
};

static enum jl_ending walk_from_registers(struct jl_moment *moment,
                                          const struct jl_sample_event *sample,
                                          struct jl_walk *walk)
{
    walk->registers = sample->registers;
    if (sample->registers.is_i386)
        return jl_walk_i386(moment, walk);
    if (jl_is_new_thread(moment, &sample->registers)) {
        walk->frames[walk->count++] = (struct jl_frame){sample->registers.pc};
        return JL_END_ROOT;
    }
    struct jl_walk_callbacks guide = jl_guide_for(moment);
    return sample->pc_timing == JL_PC_WITH_REGISTERS
               ? jl_infer_walk(moment, walk, &guide)
               : jl_walk_precise_sample(moment, walk, &guide, sample->pc_timing);
}

static struct walked_stack walk_sample(struct jl_moment *moment, const struct jl_event *event)
{
    const struct jl_sample_event *sample = &event->sample;
    struct jl_pipeline *pipeline = moment->pipeline;
    size_t kernel_count = JL_MIN(sample->kernel_chain.count, JL_MAX_STACK_DEPTH / 4);
    for (size_t i = 0; i < kernel_count; i++)
        pipeline->frames[i] = (struct jl_frame){.pc = {sample->kernel_chain.addresses[i], i > 0},
                                                .method = i ? JL_BY_CHAIN : JL_BY_REGISTERS};
    struct jl_walk walk = {.cpu = pipeline->cpu,
                           .memory = &sample->memory,
                           .frames = pipeline->frames + kernel_count,
                           .capacity = JL_MAX_STACK_DEPTH - 1 - kernel_count};
    enum jl_ending ending;
    bool has_registers = walk.cpu && (jl_register_known(&sample->registers, walk.cpu->sp) ||
                                      sample->registers.is_i386);
    if (has_registers && kernel_count &&
        !jl_moment_has_code_at(moment, sample->registers.pc.address)) {
        ending = JL_END_NO_STACK; /* inside exec, where the registers are still the old program's */
    } else if (has_registers) {
        ending = walk_from_registers(moment, sample, &walk);
        jl_feed_back_walk(pipeline, event, &walk, ending);
    } else if (sample->user_chain.count) {
        ending = jl_follow_chain(moment, &sample->user_chain, &walk);
    } else {
        bool is_kernel_thread =
            kernel_count > 1 && moment->space->process.mappings.sorted.count == 0;
        ending = is_kernel_thread ? JL_END_ROOT : JL_END_NO_STACK;
    }
    return (struct walked_stack){pipeline->frames, kernel_count, kernel_count + walk.count, ending};
}

static void add_to_profile(struct jl_moment *moment, const struct walked_stack *walked,
                           struct jl_sample sample)
{
    struct jl_pipeline *pipeline = moment->pipeline;
    struct jl_profile *profile = pipeline->profile;
    struct jl_naming naming = {0};
    sample.thread = jl_thread_row(pipeline, moment->thread);
    moment->thread->has_samples = moment->space->has_samples = true;
    if (!moment->space->first_thread_row)
        moment->space->first_thread_row = sample.thread;

    pipeline->path.count = 0;
    JL_MUST(JL_ARRAY_RESERVE(&pipeline->path, walked->count + 1));
    for (size_t i = 0; i < walked->count; i++) {
        const struct jl_frame *frame = &walked->frames[i];
        pipeline->path.items[pipeline->path.count++] =
            frame->label               ? frame->label
            : i < walked->kernel_count ? jl_kernel_location(pipeline, jl_pc_for_lookup(frame->pc))
                                       : jl_frame_location(moment, frame, &naming);
        if (frame->method < JL_METHOD_COUNT)
            profile->facts.frames_by_method[frame->method]++;
    }
    uint32_t base = jl_profile_stack_base(profile, walked->ending);
    if (base)
        pipeline->path.items[pipeline->path.count++] = profile->stacks.items[base].location;

    sample.stack = jl_intern_path(pipeline);
    sample.ending = (uint8_t)walked->ending;
    sample.flags |= naming.is_doubtful ? JL_SAMPLE_DOUBTFUL : 0;
    jl_late_names_note(moment, &sample, &naming);
    jl_profile_add_sample(profile, sample);
    pipeline->sample_count++;
    moment->space->sample_count++;
}

static void remember_wait(struct jl_moment *moment, const struct walked_stack *walked)
{
    size_t size = walked->count * sizeof *walked->frames;
    free(moment->thread->wait);
    struct jl_wait *wait = moment->thread->wait = jl_must_alloc(1, sizeof *wait + size);
    wait->ending = walked->ending;
    wait->profile_start = moment->pipeline->start_time;
    wait->kernel_count = walked->kernel_count;
    wait->count = walked->count;
    memcpy(wait->frames, walked->frames, size);
}

void jl_stacks_add_sample(struct jl_pipeline *pipeline, const struct jl_event *event)
{
    struct jl_thread *thread = jl_tasks_thread(pipeline, event);
    struct jl_moment moment = {pipeline, thread->space, thread, event->time};
    moment.is_stopped = event->sample.memory.read != NULL;
    jl_claim_live_memory(&moment);
    struct walked_stack walked = walk_sample(&moment, event);
    jl_retract_callers(&moment);
    if (event->sample.is_waiting) {
        remember_wait(&moment, &walked);
        return;
    }
    struct jl_sample sample = {.time = jl_profile_time(pipeline, event->time),
                               .weight = event->sample.weight,
                               .count = 1,
                               .event = (uint16_t)(event->sample.event + 1)};
    add_to_profile(&moment, &walked, sample);
}

void jl_stacks_add_wait(struct jl_pipeline *pipeline, const struct jl_event *event)
{
    struct jl_thread *thread = jl_tasks_thread(pipeline, event);
    uint64_t interval =
        pipeline->source->facts.interval ? pipeline->source->facts.interval : JL_MILLISECOND;
    /* Short waits add up until they are worth a sample, so that their share comes out right. */
    thread->uncounted_wait += event->wait.duration;
    uint64_t count = JL_MIN(thread->uncounted_wait / interval, UINT32_MAX);
    if (count == 0)
        return;
    thread->uncounted_wait -= count * interval;

    struct jl_moment moment = {pipeline, thread->space, thread, event->time};
    struct walked_stack walked = {.ending = JL_END_NO_STACK};
    struct jl_wait *wait = thread->wait;
    if (wait) {
        for (size_t i = 0; wait->profile_start != pipeline->start_time && i < wait->count; i++)
            wait->frames[i].label = 0;
        walked = (struct walked_stack){wait->frames, wait->kernel_count, wait->count, wait->ending};
    }
    struct jl_sample sample = {
        .time = jl_profile_time(pipeline, event->time - JL_MIN(event->time, event->wait.duration)),
        .weight = count * interval,
        .count = (uint32_t)count,
        .event = 1,
        .flags = JL_SAMPLE_WAITING};
    add_to_profile(&moment, &walked, sample);
}

void jl_stacks_add_unsampled(struct jl_pipeline *pipeline, const struct jl_event *event)
{
    struct jl_profile *profile = pipeline->profile;
    uint32_t mark =
        jl_profile_mark(profile, jl_ending_name(JL_END_NOT_SAMPLED), event->unsampled.reason);
    struct jl_sample sample = {.time = jl_profile_time(pipeline, event->time),
                               .weight = event->unsampled.count * pipeline->source->facts.interval,
                               .count = event->unsampled.count,
                               .thread = jl_tasks_row_for_unsampled(pipeline, event),
                               .stack = jl_profile_stack(profile, 0, mark),
                               .event = 1,
                               .ending = JL_END_NOT_SAMPLED};
    jl_profile_add_sample(profile, sample);
    pipeline->sample_count++;
}
