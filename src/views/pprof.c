#include "views/pprof.h"

#include <inttypes.h>
#include <stdio.h>

#include "support/must.h"
#include "views/protobuf.h"

/* Field numbers of perftools.profiles.Profile, and of the messages in it. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE = 14,
    TYPE_NAME = 1,
    TYPE_UNIT = 2,
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    SAMPLE_LABEL = 3,
    LABEL_KEY = 1,
    LABEL_TEXT = 2,
    ANY_ID = 1,
    MAPPING_LIMIT = 3,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINE_FRAMES = 10,
    LOCATION_MAPPING = 2,
    LOCATION_ADDRESS = 3,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
    FUNCTION_START_LINE = 5
};

struct encoder {
    const struct jl_pprof *pprof;
    const struct jl_profile *profile;
    struct jl_buffer *out;
    struct jl_buffer message, part; /* being built: a field of the profile, and a field of that */
    struct jl_profile *strings;     /* only its strings are used */
    struct jl_frame_list functions;
    bool *has_location; /* with one more, for the mark on a cut stack */
    uint64_t *module_ends;
    bool has_approximate;
};

static void put_text(struct encoder *encoder, struct jl_buffer *bytes, unsigned field,
                     const char *text)
{
    jl_protobuf_number(bytes, field, jl_profile_string(encoder->strings, text));
}

static void put_type(struct encoder *encoder, unsigned field, const char *name, const char *unit)
{
    put_text(encoder, &encoder->message, TYPE_NAME, name);
    put_text(encoder, &encoder->message, TYPE_UNIT, unit);
    jl_protobuf_nest(encoder->out, field, &encoder->message);
}

/* Each series has two values of its own: its samples, and its weight. */
static void put_types(struct encoder *encoder)
{
    const struct jl_profile *profile = encoder->profile;
    const uint32_t *series = encoder->pprof->series.items, waiting = jl_waiting_series(profile);
    size_t count = encoder->pprof->series.count, events = count - (series[count - 1] == waiting);
    for (size_t i = 0; i < count; i++) {
        bool is_only_event = i == 0 && events == 1, is_time = jl_series_is_time(profile, series[i]);
        const char *name = is_only_event && is_time ? "cpu" : jl_series_name(profile, series[i]);
        const char *unit = jl_series_unit(profile, series[i]);
        char *counted = jl_must_format("%s_samples", name);
        put_type(encoder, PROFILE_SAMPLE_TYPE, is_only_event ? "samples" : counted, "count");
        put_type(encoder, PROFILE_SAMPLE_TYPE, name, unit);
        free(counted);
        if (i == 0) {
            put_type(encoder, PROFILE_PERIOD_TYPE, name, unit);
            jl_protobuf_number(encoder->out, PROFILE_PERIOD, is_time ? profile->facts.interval : 0);
            put_text(encoder, encoder->out, PROFILE_DEFAULT_TYPE, name);
        }
    }
}

static void put_label(struct encoder *encoder, const char *key, const char *text)
{
    if (!*text)
        return;
    put_text(encoder, &encoder->part, LABEL_KEY, key);
    put_text(encoder, &encoder->part, LABEL_TEXT, text);
    jl_protobuf_nest(&encoder->message, SAMPLE_LABEL, &encoder->part);
}

static void put_labels(struct encoder *encoder, const struct jl_pprof_sample *sample,
                       bool is_approximate)
{
    const struct jl_profile *profile = encoder->profile;
    const struct jl_profile_thread *thread = &profile->threads.items[sample->thread];
    const struct jl_profile_process *process = &profile->processes.items[thread->process];
    put_label(encoder, "process", jl_profile_text(profile, process->name));
    if (encoder->pprof->merges_threads)
        return;
    char pid[16], tid[16];
    snprintf(pid, sizeof pid, "%u", process->pid);
    snprintf(tid, sizeof tid, "%u", thread->tid);
    put_label(encoder, "pid", pid);
    put_label(encoder, "thread", jl_profile_text(profile, thread->name));
    put_label(encoder, "tid", tid);
    if (sample->stack)
        put_label(encoder, "tier", jl_tier_name(jl_stack_code(profile, sample->stack)->tier));
    if (is_approximate)
        put_label(encoder, "approximate", "true");
}

/* A location's id is its row plus 1. Returns whether one of them is approximate. */
static bool put_stack(struct encoder *encoder, uint32_t stack)
{
    const struct jl_profile *profile = encoder->profile;
    uint64_t frames = 0, deepest = encoder->pprof->deepest_stack;
    bool is_approximate = false;
    for (; stack; stack = profile->stacks.items[stack].caller) {
        size_t row = profile->stacks.items[stack].location;
        frames += 1 + profile->locations.items[row].inline_count;
        is_approximate |= profile->locations.items[row].is_approximate;
        bool is_cut = deepest && frames + (profile->stacks.items[stack].caller != 0) > deepest;
        row = is_cut ? profile->locations.count : row;
        encoder->has_location[row] = true;
        jl_put_uleb(&encoder->part, row + 1);
        if (is_cut)
            break;
    }
    jl_protobuf_nest(&encoder->message, SAMPLE_LOCATIONS, &encoder->part);
    return is_approximate;
}

static void put_sample(struct encoder *encoder, const struct jl_pprof_sample *sample)
{
    bool is_approximate = put_stack(encoder, sample->stack);
    encoder->has_approximate |= is_approximate;
    for (size_t i = 0; i < encoder->pprof->series.count; i++) {
        bool is_own = encoder->pprof->series.items[i] == sample->series;
        jl_put_uleb(&encoder->part, is_own ? sample->count : 0);
        jl_put_uleb(&encoder->part, is_own ? sample->weight : 0);
    }
    jl_protobuf_nest(&encoder->message, SAMPLE_VALUES, &encoder->part);
    put_labels(encoder, sample, is_approximate);
    jl_protobuf_nest(encoder->out, PROFILE_SAMPLE, &encoder->message);
}

static void put_location(struct encoder *encoder, size_t row)
{
    const struct jl_profile *profile = encoder->profile;
    const struct jl_location *location = &profile->locations.items[row];
    const struct jl_code *code = &profile->codes.items[location->code];
    uint64_t address = code->address + location->offset;
    encoder->module_ends[code->module] =
        JL_MAX(encoder->module_ends[code->module], JL_MAX(address + 1, 1));
    jl_protobuf_number(&encoder->message, ANY_ID, row + 1);
    jl_protobuf_number(&encoder->message, LOCATION_MAPPING, code->module);
    jl_protobuf_number(&encoder->message, LOCATION_ADDRESS, address);
    for (uint32_t level = location->inline_count + 1; level-- > 0;) {
        struct jl_call call = jl_call_at(profile, location, level);
        jl_protobuf_number(&encoder->part, LINE_FUNCTION,
                           jl_frame_number(&encoder->functions, call));
        jl_protobuf_number(&encoder->part, LINE_NUMBER, call.line);
        jl_protobuf_nest(&encoder->message, LOCATION_LINE, &encoder->part);
    }
    jl_protobuf_nest(encoder->out, PROFILE_LOCATION, &encoder->message);
}

static void put_cut_mark(struct encoder *encoder)
{
    size_t function = encoder->functions.calls.count + 1;
    jl_protobuf_number(&encoder->message, ANY_ID, encoder->profile->locations.count + 1);
    jl_protobuf_number(&encoder->part, LINE_FUNCTION, function);
    jl_protobuf_nest(&encoder->message, LOCATION_LINE, &encoder->part);
    jl_protobuf_nest(encoder->out, PROFILE_LOCATION, &encoder->message);
    jl_protobuf_number(&encoder->message, ANY_ID, function);
    put_text(encoder, &encoder->message, FUNCTION_NAME, "[incomplete: too deep]");
    jl_protobuf_nest(encoder->out, PROFILE_FUNCTION, &encoder->message);
}

/* With no system name, pprof leaves a name alone instead of shortening it as C++. */
static void put_functions(struct encoder *encoder)
{
    const struct jl_profile *profile = encoder->profile;
    for (size_t i = 0; i < encoder->functions.calls.count; i++) {
        struct jl_call call = encoder->functions.calls.items[i];
        const struct jl_function *function = &profile->functions.items[call.function];
        char *name = jl_frame_name(profile, call, encoder->pprof->split_tiers);
        jl_protobuf_number(&encoder->message, ANY_ID, i + 1);
        put_text(encoder, &encoder->message, FUNCTION_NAME, name);
        put_text(encoder, &encoder->message, FUNCTION_FILE,
                 jl_profile_text(profile, function->file ? function->file : call.file));
        jl_protobuf_number(&encoder->message, FUNCTION_START_LINE, function->line);
        jl_protobuf_nest(encoder->out, PROFILE_FUNCTION, &encoder->message);
        free(name);
    }
}

/* pprof takes the first mapping for the main program. */
static void put_mappings(struct encoder *encoder, bool of_programs)
{
    const struct jl_profile *profile = encoder->profile;
    for (size_t row = 1; row < profile->modules.count; row++) {
        const struct jl_module *module = &profile->modules.items[row];
        const char *path = jl_profile_text(profile, module->path);
        bool is_program = module->kind == JL_MODULE_FILE && *path == '/' && !strstr(path, ".so");
        if (!encoder->module_ends[row] || is_program != of_programs)
            continue;
        jl_protobuf_number(&encoder->message, ANY_ID, row);
        jl_protobuf_number(&encoder->message, MAPPING_LIMIT, encoder->module_ends[row]);
        put_text(encoder, &encoder->message, MAPPING_FILE, path);
        put_text(encoder, &encoder->message, MAPPING_BUILD_ID,
                 jl_profile_text(profile, module->build_id));
        for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINE_FRAMES; flag++)
            jl_protobuf_number(&encoder->message, flag, true); /* or it would look for the binary */
        jl_protobuf_nest(encoder->out, PROFILE_MAPPING, &encoder->message);
    }
}

static void put_facts(struct encoder *encoder)
{
    const struct jl_profile *profile = encoder->profile;
    jl_protobuf_number(encoder->out, PROFILE_TIME, profile->facts.start_unix_time);
    jl_protobuf_number(encoder->out, PROFILE_DURATION, profile->facts.duration);
    if (profile->facts.lost) {
        char *lost = jl_must_format("%" PRIu64 " samples were lost.", profile->facts.lost);
        put_text(encoder, encoder->out, PROFILE_COMMENT, lost);
        free(lost);
    }
    if (encoder->has_approximate)
        put_text(encoder, encoder->out, PROFILE_COMMENT,
                 "Some lines and inlined calls are approximate: they are those of a nearby "
                 "instruction.");
    for (size_t i = 1; i < profile->notes.count; i++)
        put_text(encoder, encoder->out, PROFILE_COMMENT,
                 jl_profile_text(profile, profile->notes.items[i]));
}

void jl_pprof_encode(const struct jl_pprof *pprof, size_t first, size_t count,
                     struct jl_buffer *out)
{
    const struct jl_profile *profile = pprof->profile;
    struct encoder encoder = {pprof, profile, out, .functions = {profile, pprof->split_tiers}};
    encoder.strings = jl_profile_create();
    JL_MUST(encoder.strings);
    encoder.has_location = jl_must_alloc(profile->locations.count + 1, sizeof(bool));
    encoder.module_ends = jl_must_alloc(profile->modules.count, sizeof(uint64_t));
    put_types(&encoder);
    for (size_t i = first; i < first + count; i++)
        put_sample(&encoder, &pprof->samples.items[i]);
    for (size_t row = 0; row < profile->locations.count; row++) {
        if (encoder.has_location[row])
            put_location(&encoder, row);
    }
    if (encoder.has_location[profile->locations.count])
        put_cut_mark(&encoder);
    put_functions(&encoder);
    put_mappings(&encoder, true);
    put_mappings(&encoder, false);
    put_facts(&encoder);
    JL_MUST(!encoder.strings->failed);
    for (uint32_t i = 0; i < encoder.strings->strings.count; i++)
        jl_protobuf_text(out, PROFILE_STRING, jl_profile_text(encoder.strings, i));
    jl_buffer_deinit(&encoder.message);
    jl_buffer_deinit(&encoder.part);
    free(encoder.has_location);
    free(encoder.module_ends);
    jl_frame_list_deinit(&encoder.functions);
    jl_profile_destroy(encoder.strings);
}

/* In `rows`, a sample has a node below its group's, whose count is its position plus 1. */
static void merge_track(struct jl_pprof *pprof, const struct jl_track *track, struct jl_tree *rows)
{
    const struct jl_profile *profile = pprof->profile;
    uint32_t process = profile->threads.items[track->thread].process;
    uint32_t owner = pprof->merges_threads ? profile->processes.items[process].name : track->thread;
    uint32_t group = jl_tree_child(rows, 0, (uint64_t)track->series << 32 | owner);
    for (size_t i = 0; i < track->length; i++) {
        const struct jl_sample *sample = track->samples[i];
        uint32_t node = jl_tree_child(rows, group, sample->stack);
        JL_MUST(!rows->failed);
        uint64_t *row = &rows->nodes.items[node].self;
        if (!*row) {
            JL_PUSH(&pprof->samples,
                    (struct jl_pprof_sample){track->series, track->thread, sample->stack});
            *row = pprof->samples.count;
        }
        pprof->samples.items[*row - 1].count += sample->count;
        pprof->samples.items[*row - 1].weight += sample->weight;
    }
}

void jl_pprof_merge(struct jl_pprof *pprof)
{
    struct jl_tracks tracks;
    struct jl_tree rows;
    JL_MUST(jl_tracks_init(&tracks, pprof->profile, JL_TRACK_PER_NAME) && jl_tree_init(&rows));
    for (size_t i = 0; i < tracks.count; i++) {
        if (i == 0 || tracks.items[i].series != tracks.items[i - 1].series)
            JL_PUSH(&pprof->series, tracks.items[i].series);
        merge_track(pprof, &tracks.items[i], &rows);
    }
    if (!pprof->series.count) /* a message needs a type even if it has no samples */
        JL_PUSH(&pprof->series, pprof->profile->events.count > 1);
    jl_tree_deinit(&rows);
    jl_tracks_deinit(&tracks);
}

void jl_pprof_deinit(struct jl_pprof *pprof)
{
    free(pprof->samples.items);
    free(pprof->series.items);
}

void jl_export_pprof(const struct jl_profile *profile, const struct jl_export_options *options,
                     struct jl_sink *sink)
{
    struct jl_pprof pprof = {profile, options->split_tiers};
    struct jl_buffer message = {0};
    jl_pprof_merge(&pprof);
    jl_pprof_encode(&pprof, 0, pprof.samples.count, &message);
    jl_write_gzipped(sink, &message);
    jl_buffer_deinit(&message);
    jl_pprof_deinit(&pprof);
}
