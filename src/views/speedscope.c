/* speedscope's own format. Each track is a sampled profile there. */
#include "support/must.h"
#include "views/formats.h"
#include "views/json.h"

struct writer {
    const struct jl_profile *profile;
    const struct jl_export_options *options;
    struct jl_sink *sink;
    struct jl_tracks tracks;
    struct jl_frame_list frames;
    JL_ARRAY(uint32_t) path;
    JL_ARRAY(uint64_t) weights;
};

static void write_stack(struct writer *writer, uint32_t stack)
{
    const struct jl_profile *profile = writer->profile;
    for (; stack; stack = profile->stacks.items[stack].caller) {
        const struct jl_location *location = jl_stack_location(profile, stack);
        for (uint32_t level = location->inline_count + 1; level-- > 0;) {
            uint32_t frame = jl_frame_number(&writer->frames, jl_call_at(profile, location, level));
            JL_PUSH(&writer->path, frame - 1);
        }
    }
    jl_sink_char(writer->sink, '[');
    while (writer->path.count) {
        jl_sink_unsigned(writer->sink, writer->path.items[--writer->path.count]);
        if (writer->path.count)
            jl_sink_char(writer->sink, ',');
    }
    jl_sink_char(writer->sink, ']');
}

/* A run of samples with one stack becomes one heavier sample. */
static void write_samples(struct writer *writer, const struct jl_track *track)
{
    struct jl_sink *sink = writer->sink;
    writer->weights.count = 0;
    jl_sink_text(sink, ", \"samples\": [");
    for (size_t i = 0; i < track->length && !sink->error; i++) {
        const struct jl_sample *sample = track->samples[i];
        if (i == 0 || sample->stack != track->samples[i - 1]->stack) {
            jl_sink_text(sink, i ? "," : "");
            write_stack(writer, sample->stack);
            JL_PUSH(&writer->weights, 0);
        }
        writer->weights.items[writer->weights.count - 1] += jl_sample_weight(track, sample);
    }
    jl_sink_text(sink, "], \"weights\": [");
    bool by_weight = writer->options->by_weight;
    unsigned decimals = by_weight ? 0 : JL_SAMPLE_DECIMALS;
    uint64_t sum = 0;
    for (size_t i = 0; i < writer->weights.count; i++) {
        uint64_t weight = writer->weights.items[i];
        weight = by_weight ? weight : jl_weight_in_samples(track, weight, JL_SAMPLE_PARTS);
        jl_sink_text(sink, i ? "," : "");
        jl_sink_decimal(sink, weight, decimals);
        sum += weight;
    }
    jl_sink_text(sink, "], \"endValue\": ");
    jl_sink_decimal(sink, sum, decimals);
}

static void write_profiles(struct writer *writer)
{
    struct jl_sink *sink = writer->sink;
    const struct jl_track *tracks = writer->tracks.items;
    bool by_weight = writer->options->by_weight;
    size_t busiest = 0;
    jl_sink_text(sink, ", \"profiles\": [");
    for (size_t i = 0; i < writer->tracks.count; i++) {
        char name[JL_TRACK_NAME_BYTES];
        bool is_time = by_weight && jl_series_is_time(writer->profile, tracks[i].series);
        jl_json_open_row(sink, i, "type", "sampled");
        jl_json_text(sink, "name",
                     jl_track_name(writer->profile, &writer->tracks, &tracks[i], true, name));
        jl_json_text(sink, "unit", is_time ? "nanoseconds" : "none");
        jl_json_number(sink, "startValue", 0);
        write_samples(writer, &tracks[i]);
        jl_sink_char(sink, '}');
        if (tracks[i].series == tracks[0].series &&
            jl_track_weight(&tracks[i]) > jl_track_weight(&tracks[busiest]))
            busiest = i;
    }
    jl_sink_char(sink, ']');
    jl_json_number(sink, "activeProfileIndex", busiest);
}

static void write_frames(const struct writer *writer)
{
    const struct jl_profile *profile = writer->profile;
    struct jl_sink *sink = writer->sink;
    jl_sink_text(sink, ", \"shared\": {\"frames\": [");
    for (size_t i = 0; i < writer->frames.calls.count; i++) {
        struct jl_call call = writer->frames.calls.items[i];
        const struct jl_function *function = &profile->functions.items[call.function];
        uint32_t file =
            function->file ? function->file : profile->modules.items[function->module].path;
        char *name = jl_frame_name(profile, call, writer->options->split_tiers);
        jl_json_open_row(sink, i, "name", name);
        free(name);
        if (file)
            jl_json_text(sink, "file", jl_profile_text(profile, file));
        if (function->file && function->line)
            jl_json_number(sink, "line", function->line);
        jl_sink_char(sink, '}');
    }
    jl_sink_text(sink, "]}");
}

void jl_export_speedscope(const struct jl_profile *profile, const struct jl_export_options *options,
                          struct jl_sink *sink)
{
    struct writer writer = {profile, options, sink, .frames = {profile, options->split_tiers}};
    JL_MUST(jl_tracks_init(&writer.tracks, profile, JL_TRACK_PER_THREAD));
    jl_sink_text(sink, "{\"$schema\": \"https://www.speedscope.app/file-format-schema.json\"");
    jl_json_text(sink, "exporter", "jitlens@" JITLENS_VERSION_TEXT);
    if (profile->facts.command)
        jl_json_text(sink, "name", jl_profile_text(profile, profile->facts.command));
    write_profiles(&writer);
    write_frames(&writer);
    jl_sink_text(sink, "}\n");
    free(writer.path.items);
    free(writer.weights.items);
    jl_frame_list_deinit(&writer.frames);
    jl_tracks_deinit(&writer.tracks);
}
