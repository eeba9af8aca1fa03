#include "builtin/recorder.h"

#if JL_HAS_PROFILER

#include <unistd.h>

#include "base/text.h"

enum jitlens_status jl_recorder_init(struct jl_recorder *recorder)
{
    struct jl_profile *profile = recorder->profile = jl_profile_create();
    if (!profile)
        return jl_refuse_for_memory();
    profile->facts.arch = JL_ARCH_HOST;
    profile->facts.sampler = jl_profile_string(profile, "builtin");
    profile->facts.start_unix_time = jl_os_read_clock(CLOCK_REALTIME);
    recorder->namer = (struct jl_namer){profile, &recorder->reader};
    recorder->namer.process =
        jl_profile_add_process(profile, (struct jl_profile_process){.pid = (uint32_t)getpid()});
    if (profile->failed)
        return jl_refuse_for_memory();
    return jl_safe_reader_open(&recorder->reader)
               ? JITLENS_OK
               : jl_refuse_for_errno("make", "the profiler's pipe");
}

static void free_recorder_maps(struct jl_recorder *recorder)
{
    jl_safe_reader_close(&recorder->reader);
    jl_namer_deinit(&recorder->namer);
}

void jl_recorder_deinit(struct jl_recorder *recorder)
{
    free_recorder_maps(recorder);
    jl_profile_destroy(recorder->profile);
}

/* An array may be half empty. A location also takes a quarter-full slot in a region's map. */
size_t jl_recorder_memory(const struct jl_recorder *recorder)
{
#define BYTES_OF(table, extra) (profile->table.count * (2 * sizeof *profile->table.items + (extra)))
    const struct jl_profile *profile = recorder->profile;
    const size_t in_map = 4 * sizeof(struct jl_map_slot);
    const size_t in_index = 4 * sizeof(struct jl_index_slot);
    return profile->arena.total + BYTES_OF(strings, in_index) + BYTES_OF(modules, in_index) +
           BYTES_OF(functions, in_index) + BYTES_OF(codes, in_map) + BYTES_OF(inlines, 0) +
           BYTES_OF(locations, in_map) + BYTES_OF(stacks, in_index) + BYTES_OF(threads, in_map) +
           BYTES_OF(samples, 0) + BYTES_OF(markers, 0);
#undef BYTES_OF
}

static bool recorder_is_full(const struct jl_recorder *recorder)
{
    return recorder->profile->failed || jl_recorder_memory(recorder) >= recorder->memory_limit;
}

void jl_recorder_finish(struct jl_recorder *recorder, uint64_t duration)
{
    struct jl_profile *profile = recorder->profile;
    if (recorder_is_full(recorder))
        jl_profile_note(profile, "The profile ran out of memory, and later samples were lost. "
                                 "Lower the rate, or raise memory_limit.");
    if (recorder->counts.unnamed)
        jl_profile_note(profile, "Some code was not registered while the profiler ran. To name "
                                 "earlier code, open the agent with JITLENS_REMEMBER.");
    profile->facts.duration = duration;
    profile->facts.lost = recorder->counts.lost - recorder->unsampled;
    profile->facts.is_finished = true;
    free_recorder_maps(recorder);
}

bool jl_recorder_admits(struct jl_recorder *recorder, uint64_t count)
{
    bool is_full = recorder_is_full(recorder);
    recorder->counts.lost += is_full ? count : 0;
    return !is_full;
}

struct jl_growing_stack jl_recorder_begin_stack(struct jl_recorder *recorder,
                                                struct jl_found_stack found)
{
    struct jl_growing_stack stack = {jl_profile_stack_base(recorder->profile, found.ending),
                                     found.ending};
    for (size_t i = found.count; i-- > 0;)
        jl_recorder_add_found(recorder, &stack, found.frames[i]);
    return stack;
}

/* After a failure a row may refer to one that is not there, so no stack is built on it. */
static void grow_stack(struct jl_profile *profile, struct jl_growing_stack *stack,
                       uint32_t location)
{
    if (!profile->failed)
        stack->row = jl_profile_stack(profile, stack->row, location);
}

void jl_recorder_add_found(struct jl_recorder *recorder, struct jl_growing_stack *stack,
                           struct jl_found_frame frame)
{
    if (recorder->is_guest_only && !(frame.region && frame.region->registered))
        return;
    stack->has_unnamed |= !frame.region && frame.address;
    grow_stack(recorder->profile, stack, jl_location_of_found(&recorder->namer, frame));
}

void jl_recorder_add_named(struct jl_recorder *recorder, struct jl_growing_stack *stack,
                           const struct jitlens_frame *frame)
{
    grow_stack(recorder->profile, stack, jl_location_of_named(&recorder->namer, frame));
}

void jl_recorder_add_unsampled(struct jl_recorder *recorder, const char *reason,
                               struct jl_sample sample)
{
    struct jl_profile *profile = recorder->profile;
    struct jl_growing_stack stack = {0};
    grow_stack(profile, &stack,
               jl_profile_mark(profile, jl_ending_name(JL_END_NOT_SAMPLED), reason));
    sample.stack = stack.row;
    sample.ending = JL_END_NOT_SAMPLED;
    if (!profile->failed)
        jl_profile_add_sample(profile, sample);
    recorder->counts.lost += sample.count;
    recorder->unsampled += profile->failed ? 0 : sample.count;
}

bool jl_recorder_add_sample(struct jl_recorder *recorder, struct jl_growing_stack stack,
                            struct jl_sample sample)
{
    struct jitlens_profiler_counts *counts = &recorder->counts;
    sample.stack = stack.row;
    sample.ending = (uint8_t)stack.ending;
    if (stack.row && !recorder->profile->failed)
        jl_profile_add_sample(recorder->profile, sample);
    if (recorder->profile->failed) {
        counts->lost += sample.count;
    } else if (stack.row) {
        counts->samples += sample.count;
        counts->merged += sample.count - 1;
        counts->complete += stack.ending == JL_END_ROOT ? sample.count : 0;
        counts->unnamed += stack.has_unnamed ? sample.count : 0;
    }
    return !recorder->profile->failed;
}

bool jl_recorder_add_marker(struct jl_recorder *recorder, struct jl_marker marker)
{
    if (!recorder->profile->failed)
        jl_profile_add_marker(recorder->profile, marker);
    recorder->counts.lost += recorder->profile->failed;
    return !recorder->profile->failed;
}

#endif
