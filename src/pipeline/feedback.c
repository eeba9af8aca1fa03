#include "pipeline/feedback.h"

#include "capture/plan_builder.h"
#include "runtimes/table.h"

void jl_feed_back_mapping(struct jl_pipeline *pipeline, struct jl_space *space, uint64_t start)
{
    struct jl_source *source = pipeline->source;
    /* The program is the first thing that an exec maps, and lies lowest. */
    if (!source->operations->set_plan || space->process.mappings.sorted.count != 1)
        return;
    struct jl_place place = jl_binaries_locate(&pipeline->binaries, &space->process, start);
    struct jl_plan_builder builder = {0};
    if (place.kind != JL_PLACE_BINARY || place.binary->needs_no_plan)
        return;
    for (size_t i = 0; jl_runtimes[i]; i++) {
        if (jl_runtimes[i]->find_stacks)
            jl_runtimes[i]->find_stacks(place.binary->image, &builder);
    }
    if (builder.step_count)
        source->operations->set_plan(source, space->process.memory.pid, &builder.plan);
    else
        place.binary->needs_no_plan = true;
}

void jl_feed_back_walk(struct jl_pipeline *pipeline, const struct jl_event *sample,
                       const struct jl_walk *walk, enum jl_ending ending)
{
    struct jl_source *source = pipeline->source;
    source->code_version = pipeline->host.last_serial;
    if (source->operations->note_missing && walk->missing_address && ending != JL_END_ROOT)
        source->operations->note_missing(source, sample, walk->missing_address);
}
