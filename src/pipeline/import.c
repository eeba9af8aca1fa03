#include "pipeline/import.h"

#include <inttypes.h>

static void show_progress(const struct jl_source *source, const struct jl_pipeline *pipeline)
{
    uint64_t count = jl_pipeline_sample_count(pipeline);
    if (source->progress >= 0)
        jl_progress("importing: %.0f%%, %" PRIu64 " samples", 100 * source->progress, count);
    else
        jl_progress("importing: %" PRIu64 " samples", count);
}

struct jl_profile *jl_import_profile(const char *path, const struct jl_pipeline_options *options,
                                     struct jl_error *error)
{
    struct jl_source *source = jl_perf_data_open(path, error);
    if (!source)
        return NULL;
    struct jl_pipeline *pipeline =
        jl_pipeline_create(source, options ? options : &(struct jl_pipeline_options){0});
    struct jl_event_sink sink = jl_pipeline_sink(pipeline);
    enum jl_pump state;
    while ((state = source->operations->pump(source, &sink, error)) == JL_PUMP_MORE)
        show_progress(source, pipeline);
    jl_progress_clear();

    struct jl_profile *profile = state == JL_PUMP_DONE ? jl_pipeline_finish(pipeline) : NULL;
    for (size_t i = 1; profile && i < profile->notes.count; i++)
        jl_warn("%s", jl_profile_text(profile, profile->notes.items[i]));
    jl_pipeline_destroy(pipeline);
    source->operations->destroy(source);
    return profile;
}
