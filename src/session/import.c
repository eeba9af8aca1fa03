#include "session/import.h"

#include <inttypes.h>

#include "replay/source.h"

static void show_progress(const struct jl_source *source, const struct jl_session *session)
{
    uint64_t count = jl_session_sample_count(session);
    if (source->progress >= 0)
        jl_progress("importing: %.0f%%, %" PRIu64 " samples", 100 * source->progress, count);
    else
        jl_progress("importing: %" PRIu64 " samples", count);
}

struct jl_profile *jl_import_profile(const char *path, const struct jl_session_options *options,
                                     struct jl_error *error)
{
    struct jl_playback *playback = NULL;
    struct jl_source *source = jl_is_replay_file(path) ? jl_replay_open(path, &playback, error)
                                                       : jl_perf_data_open(path, error);
    if (!source)
        return NULL;
    struct jl_session_options all = options ? *options : (struct jl_session_options){0};
    all.playback = playback;
    struct jl_session *session = jl_session_create(source, &all);
    struct jl_event_sink sink = jl_session_sink(session);
    enum jl_pump state;
    while ((state = source->operations->pump(source, &sink, error)) == JL_PUMP_MORE) {
        if (playback)
            jl_session_catch_up(session);
        show_progress(source, session);
    }
    jl_progress_clear();

    struct jl_profile *profile = state == JL_PUMP_DONE ? jl_session_finish(session) : NULL;
    for (size_t i = 1; profile && i < profile->notes.count; i++)
        jl_warn("%s", jl_profile_text(profile, profile->notes.items[i]));
    jl_session_destroy(session);
    source->operations->destroy(source);
    return profile;
}
