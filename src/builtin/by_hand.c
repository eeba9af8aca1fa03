#include "builtin/by_hand.h"

#if JL_HAS_PROFILER

#include <errno.h>

#include "arch/host.h"

#if JL_SAMPLES != JL_SAMPLES_NOWHERE

struct hand_walk {
    struct jl_walker *walker;
    struct jl_found_stack stack;
};

static void walk_from_registers(void *context, const struct jl_registers *registers)
{
    struct hand_walk *walk = context;
    walk->stack = jl_walker_walk(walk->walker, registers);
}

/* The library's own frames, up to the one that returns to caller, are left out. */
static enum jitlens_status walk_real_stack(struct jl_hand_sampler *hand, uintptr_t caller,
                                           struct jl_found_stack *stack)
{
    jl_code_space_find_roots(hand->space);
    if (!hand->walker)
        hand->walker = jl_walker_create(hand->space);
    if (!hand->walker)
        return errno == ENOMEM ? jl_refuse_for_memory()
                               : jl_refuse_for_errno("make", "the profiler's pipe");
    struct hand_walk walk = {hand->walker};
    jl_call_with_registers(walk_from_registers, &walk);
    *stack = walk.stack;
    caller &= jl_cpu_for(JL_ARCH_HOST)->code_mask;
    for (; stack->count && stack->frames->address != caller - 1; stack->count--)
        stack->frames++;
    if (!stack->count)
        stack->ending = JL_END_NO_RULE;
    return JITLENS_OK;
}

#else

static enum jitlens_status walk_real_stack(struct jl_hand_sampler *hand, uintptr_t caller,
                                           struct jl_found_stack *stack)
{
    (void)hand, (void)caller, (void)stack;
    return jl_refuse(JITLENS_UNSUPPORTED, "stacks cannot be walked on this system: give frames");
}

#endif

static enum jitlens_status refuse_for_lost_entry(void)
{
    return jl_refuse(JITLENS_NO_MEMORY, "the profile is out of memory, or at its memory_limit");
}

static uint32_t row_of_calling_thread(struct jl_recorder *recorder)
{
    char name[JL_THREAD_NAME_BYTES] = "";
    jl_thread_own_name(name);
    return jl_row_of_thread(&recorder->namer, jl_thread_own_id(), name);
}

/* The frames may be from another version of the header. Take them in order the first time. */
static enum jitlens_status take_given_frame(const struct jitlens_sample *sample, size_t position,
                                            struct jitlens_frame *frame)
{
    size_t stride = sample->frames->struct_size;
    const struct jitlens_frame *given =
        (const void *)((const char *)sample->frames + position * stride);
    if (given->struct_size != stride)
        return jl_refuse(JITLENS_INVALID, "frame %zu has another struct_size than the first",
                         position);
    return jl_take_sized(frame, sizeof *frame, JL_SIZE_THROUGH(struct jitlens_frame, tier), given,
                         "jitlens_frame");
}

static void add_given_frame(struct jl_hand_sampler *hand, struct jl_growing_stack *stack,
                            const struct jitlens_frame *frame)
{
    uintptr_t address = (uintptr_t)frame->address;
    if (frame->name)
        jl_recorder_add_named(hand->recorder, stack, frame);
    else
        jl_recorder_add_found(
            hand->recorder, stack,
            (struct jl_found_frame){address, jl_code_space_find(hand->space, address)});
}

enum jitlens_status jl_hand_record_sample(struct jl_hand_sampler *hand,
                                          const struct jitlens_sample *given, uintptr_t caller,
                                          uint64_t time)
{
    struct jl_recorder *recorder = hand->recorder;
    if (!jl_recorder_admits(recorder, 1))
        return refuse_for_lost_entry();
    size_t count = JL_MIN(given->frame_count, JL_DEEPEST_STACK);
    struct jl_found_stack real = {.ending = JL_END_ROOT};
    jl_images_refresh(&hand->space->images, &recorder->reader);
    if (count < given->frame_count) {
        real.ending = JL_END_TOO_DEEP;
    } else if (!count || given->flags & JITLENS_SAMPLE_ON_REAL_STACK) {
        enum jitlens_status status = walk_real_stack(hand, caller, &real);
        recorder->counts.lost += status == JITLENS_NO_MEMORY;
        if (status)
            return status;
    }
    if (given->flags & JITLENS_SAMPLE_INCOMPLETE && real.ending == JL_END_ROOT)
        real.ending = JL_END_CHAIN_ENDED;

    struct jl_growing_stack stack = jl_recorder_begin_stack(recorder, real);
    for (struct jitlens_frame frame; count-- > 0 && !take_given_frame(given, count, &frame);)
        add_given_frame(hand, &stack, &frame);
    hand->has_samples = true;
    struct jl_sample sample = {.time = time,
                               .weight = given->weight ? given->weight : 1,
                               .count = 1,
                               .thread = row_of_calling_thread(recorder),
                               .event = hand->event};
    return jl_recorder_add_sample(recorder, stack, sample) ? JITLENS_OK : refuse_for_lost_entry();
}

static enum jitlens_status check_hand_sample(const struct jitlens_sample *sample)
{
    if (sample->flags & ~(size_t)(JITLENS_SAMPLE_ON_REAL_STACK | JITLENS_SAMPLE_INCOMPLETE))
        return jl_refuse(JITLENS_UNSUPPORTED, "the sample has a flag that libjitlens lacks");
    if (sample->frame_count && !sample->frames)
        return jl_refuse(JITLENS_INVALID, "the sample has a frame_count but no frames");
    for (size_t i = 0; i < JL_MIN(sample->frame_count, JL_DEEPEST_STACK); i++) {
        struct jitlens_frame frame;
        enum jitlens_status status = take_given_frame(sample, i, &frame);
        if (status)
            return status;
        if (frame.name ? !*frame.name : !frame.address)
            return jl_refuse(JITLENS_INVALID, "frame %zu has neither a name nor an address", i);
        if (frame.tier > JITLENS_TIER_STUB)
            return jl_refuse(JITLENS_UNSUPPORTED, "frame %zu has a tier that libjitlens lacks", i);
    }
    return JITLENS_OK;
}

enum jitlens_status jl_hand_take_sample(struct jitlens_sample *ours,
                                        const struct jitlens_sample *given)
{
    *ours = (struct jitlens_sample){0};
    enum jitlens_status status =
        given ? jl_take_sized(ours, sizeof *ours, JL_SIZE_THROUGH(struct jitlens_sample, weight),
                              given, "jitlens_sample")
              : JITLENS_OK;
    return status ? status : check_hand_sample(ours);
}

enum jitlens_status jl_hand_take_marker(struct jitlens_marker *ours,
                                        const struct jitlens_marker *given, uint64_t now)
{
    if (!given)
        return jl_refuse(JITLENS_INVALID, "the marker is NULL");
    enum jitlens_status status = jl_take_sized(
        ours, sizeof *ours, JL_SIZE_THROUGH(struct jitlens_marker, end), given, "jitlens_marker");
    if (status)
        return status;
    ours->start = ours->start ? ours->start : now;
    ours->end = ours->end ? ours->end : now;
    if (!ours->name || !*ours->name)
        return jl_refuse(JITLENS_INVALID, "the marker has no name");
    if (ours->end < ours->start)
        return jl_refuse(JITLENS_INVALID, "marker '%.80s' ends before it starts", ours->name);
    return JITLENS_OK;
}

enum jitlens_status jl_hand_record_marker(struct jl_hand_sampler *hand,
                                          const struct jitlens_marker *given)
{
    struct jl_recorder *recorder = hand->recorder;
    if (!jl_recorder_admits(recorder, 1))
        return refuse_for_lost_entry();
    struct jl_marker marker = {given->start, given->end - given->start,
                               row_of_calling_thread(recorder)};
    marker.name = jl_profile_string(recorder->profile, given->name);
    return jl_recorder_add_marker(recorder, marker) ? JITLENS_OK : refuse_for_lost_entry();
}

#endif
