/* The Firefox Profiler's processed format, version 64. Each track is a thread there. */
#include "profile/export.h"

#include <errno.h>
#include <inttypes.h>

#include "profile/calls.h"
#include "profile/firefox_shared.h"

enum {
    FIREFOX_COMPILE_CATEGORY = JL_TIER_COUNT,
    FIREFOX_MARKER_CATEGORY,
    FIREFOX_MAX_WAIT_PIECES = 64,
    FIREFOX_VISIBLE_THREADS = 16
};

struct firefox_marker {
    size_t track;
    const struct jl_marker *marker;
};

struct firefox_writer {
    const struct jl_profile *profile;
    const struct jl_export_options *options;
    struct jl_sink *sink;
    struct jl_firefox_shared shared;
    struct jl_tracks tracks;
    /* A thread or a process is known by its first row. */
    struct jl_map track_of_thread, track_of_tid, track_of_process; /* the first, plus 1 */
    struct jl_map last_row_of_process;                             /* that a track has */
    struct jl_map process_of_pid;                                  /* the first, plus 1 */
    struct firefox_marker *markers;                                /* by track, then by time */
};

static void firefox_time(struct jl_sink *sink, const char *before, uint64_t nanoseconds)
{
    jl_sink_text(sink, before);
    jl_sink_decimal(sink, nanoseconds, 6);
}

static void firefox_end_time(struct jl_sink *sink, const char *before, uint64_t nanoseconds)
{
    if (nanoseconds)
        firefox_time(sink, before, nanoseconds);
    else
        jl_sink_format(sink, "%snull", before);
}

static void firefox_write_categories(struct jl_sink *sink)
{
    static const char *const categories[][2] = {
        [JL_TIER_NATIVE] = {"Native", "blue"},
        [JL_TIER_KERNEL] = {"Kernel", "purple"},
        [JL_TIER_INTERPRETED] = {"Interpreted", "red"},
        [JL_TIER_BASELINE] = {"Baseline", "orange"},
        [JL_TIER_OPTIMISED] = {"Optimised", "green"},
        [JL_TIER_STUB] = {"Stub", "brown"},
        [JL_TIER_GENERATED] = {"Generated", "yellow"},
        [JL_TIER_MARK] = {"Other", "grey"},
        [FIREFOX_COMPILE_CATEGORY] = {"Compile", "magenta"},
        [FIREFOX_MARKER_CATEGORY] = {"Marker", "lightblue"},
    };
    jl_sink_text(sink, ",\n\"categories\":[");
    for (size_t i = 0; i < JL_COUNT_OF(categories); i++)
        jl_sink_format(sink,
                       "%s{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\","
                       "\"Approximate line and inlining\"]}",
                       i ? "," : "", categories[i][0], categories[i][1]);
    jl_sink_text(sink, "],\n\"markerSchema\":[{\"name\":\"Compile\","
                       "\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"],"
                       "\"chartLabel\":\"{marker.data.function}\","
                       "\"tableLabel\":\"{marker.data.function} ({marker.data.tier})\",\"fields\":["
                       "{\"key\":\"function\",\"label\":\"Function\",\"format\":\"unique-string\"},"
                       "{\"key\":\"tier\",\"label\":\"Tier\",\"format\":\"string\"},"
                       "{\"key\":\"size\",\"label\":\"Size\",\"format\":\"bytes\"}]}]");
}

static void firefox_write_quality(const struct jl_profile *profile, struct jl_sink *sink)
{
    uint64_t incomplete = 0, not_sampled = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct jl_sample *sample = &profile->samples.items[i];
        if (sample->ending == JL_END_NOT_SAMPLED)
            not_sampled += sample->count;
        else if (sample->ending != JL_END_ROOT)
            incomplete += sample->count;
    }
    bool is_approximate = false;
    for (size_t i = 1; i < profile->locations.count; i++)
        is_approximate |= profile->locations.items[i].is_approximate;
    jl_sink_format(sink,
                   ",\n\"extra\":[{\"label\":\"Quality\",\"entries\":["
                   "{\"label\":\"Lost samples\",\"format\":\"integer\",\"value\":%" PRIu64 "},"
                   "{\"label\":\"Incomplete stacks\",\"format\":\"integer\",\"value\":%" PRIu64 "}",
                   profile->facts.lost, incomplete);
    if (not_sampled)
        jl_sink_format(sink,
                       ",{\"label\":\"Not sampled, with those lost\",\"format\":\"integer\","
                       "\"value\":%" PRIu64 "}",
                       not_sampled);
    if (is_approximate)
        jl_sink_text(
            sink,
            ",{\"label\":\"Approximate\",\"format\":\"string\",\"value\":\"Frames in the "
            "subcategory 'Approximate line and inlining' have those of a nearby instruction.\"}");
    for (size_t i = 1; i < profile->notes.count; i++) {
        jl_sink_format(sink, ",{\"label\":\"Note %zu\",\"format\":\"string\",\"value\":", i);
        jl_sink_json_string(sink, jl_profile_text(profile, profile->notes.items[i]));
        jl_sink_char(sink, '}');
    }
    jl_sink_text(sink, "]}]");
}

static uint64_t firefox_size_of(const struct jl_track *track)
{
    return jl_weight_in_samples(track, jl_track_weight(track), 1);
}

/* Left to itself, the Firefox Profiler hides a thread that uses no CPU, such as a waiting track. */
static void firefox_write_busiest(const struct jl_tracks *tracks, struct jl_sink *sink)
{
    size_t busiest[FIREFOX_VISIBLE_THREADS + 1], count = 0;
    for (size_t i = 0; i < tracks->count; i++) {
        size_t at = count;
        for (; at && firefox_size_of(&tracks->items[busiest[at - 1]]) <
                         firefox_size_of(&tracks->items[i]);
             at--)
            busiest[at] = busiest[at - 1];
        busiest[at] = i;
        count = JL_MIN(count + 1, FIREFOX_VISIBLE_THREADS);
    }
    size_t selected = 0;
    for (size_t i = 1; i < tracks->count && tracks->items[i].series == tracks->items[0].series; i++)
        selected = jl_track_weight(&tracks->items[i]) > jl_track_weight(&tracks->items[selected])
                       ? i
                       : selected;
    jl_sink_format(sink, ",\"initialSelectedThreads\":[%zu],\"initialVisibleThreads\":[%zu",
                   selected, selected);
    for (size_t i = 0; i < count; i++) {
        if (busiest[i] != selected)
            jl_sink_format(sink, ",%zu", busiest[i]);
    }
    jl_sink_char(sink, ']');
}

static void firefox_write_meta(const struct firefox_writer *writer)
{
    const struct jl_profile_facts *facts = &writer->profile->facts;
    struct jl_sink *sink = writer->sink;
    jl_sink_text(sink, "{\"meta\":{\"preprocessedProfileVersion\":64,\"version\":34,"
                       "\"processType\":0,\"stackwalk\":1,\"symbolicated\":true,"
                       "\"usesOnlyOneStackType\":false,\"sourceCodeIsNotOnSearchfox\":true,"
                       "\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\","
                       "\"threadCPUDelta\":\"ns\"},\"product\":");
    jl_sink_json_string(sink, facts->command ? jl_profile_text(writer->profile, facts->command)
                                             : "jitlens");
    firefox_time(sink, ",\"interval\":", facts->interval ? facts->interval : 1000000);
    firefox_time(sink, ",\"startTime\":", facts->start_unix_time);
    jl_sink_text(sink, ",\"jitlens\":{\"sampler\":");
    jl_sink_json_string(sink, jl_profile_text(writer->profile, facts->sampler));
    firefox_time(sink, ",\"duration\":", facts->duration);
    jl_sink_format(sink, ",\"lacksKernel\":%d}", facts->lacks_kernel);
    firefox_write_busiest(&writer->tracks, sink);
    firefox_write_categories(sink);
    firefox_write_quality(writer->profile, sink);
    jl_sink_text(sink, "},\n");
}

enum firefox_sample_column {
    FIREFOX_STACK,
    FIREFOX_TIME,
    FIREFOX_WEIGHT,
    FIREFOX_CPU
};

/* A long wait is cut into pieces, so that selecting a part of it selects a part of its weight. */
static uint32_t firefox_pieces_of(const struct jl_sample *sample)
{
    bool is_long_wait = sample->flags & JL_SAMPLE_WAITING && sample->count > 1;
    return is_long_wait ? JL_MIN(sample->count, FIREFOX_MAX_WAIT_PIECES) : 1;
}

static uint64_t firefox_sample_cell(const struct firefox_writer *writer,
                                    const struct jl_track *track, size_t nth, uint32_t piece,
                                    enum firefox_sample_column column)
{
    const struct jl_sample *sample = track->samples[nth];
    uint32_t pieces = firefox_pieces_of(sample);
    if (column == FIREFOX_WEIGHT) {
        uint64_t whole = jl_sample_weight(track, sample), unit = 1;
        if (!writer->options->by_weight) {
            whole = jl_weight_in_samples(track, whole, JL_SAMPLE_PARTS);
            unit = whole % JL_SAMPLE_PARTS ? 1 : JL_SAMPLE_PARTS; /* whole counts stay whole */
        }
        whole /= unit;
        return (whole / pieces + (piece < whole % pieces)) * unit;
    }
    if (column == FIREFOX_TIME) {
        uint64_t time = sample->time + sample->weight / pieces * piece;
        return nth + 1 < track->length ? JL_MIN(time, track->samples[nth + 1]->time) : time;
    }
    if (sample->flags & JL_SAMPLE_WAITING)
        return 0;
    uint64_t interval = writer->profile->facts.interval;
    return jl_series_is_time(writer->profile, track->series) ? sample->weight
           : interval                                        ? interval
                                                             : 1000000;
}

static size_t firefox_write_sample_column(const struct firefox_writer *writer,
                                          const struct jl_track *track,
                                          enum firefox_sample_column column)
{
    static const char *const names[] = {"stack", "time", "weight", "threadCPUDelta"};
    struct jl_sink *sink = writer->sink;
    bool is_in_samples = column == FIREFOX_WEIGHT && !writer->options->by_weight;
    unsigned decimals = column == FIREFOX_TIME ? 6 : is_in_samples ? JL_SAMPLE_DECIMALS : 0;
    size_t written = 0;
    jl_sink_format(sink, ",\"%s\":[", names[column]);
    for (size_t i = 0; i < track->length; i++) {
        uint32_t stack = writer->shared.stack_rows[track->samples[i]->stack];
        for (uint32_t piece = 0; piece < firefox_pieces_of(track->samples[i]); piece++) {
            if (written++)
                jl_sink_char(sink, ',');
            if (column == FIREFOX_STACK && !stack)
                jl_sink_text(sink, "null");
            else if (column == FIREFOX_STACK)
                jl_sink_unsigned(sink, stack - 1);
            else
                jl_sink_decimal(sink, firefox_sample_cell(writer, track, i, piece, column),
                                decimals);
        }
    }
    jl_sink_char(sink, ']');
    return written;
}

enum firefox_marker_column {
    FIREFOX_NAME,
    FIREFOX_START,
    FIREFOX_END,
    FIREFOX_PHASE,
    FIREFOX_CATEGORY,
    FIREFOX_DATA
};

static void firefox_write_marker_cell(struct firefox_writer *writer, const struct jl_marker *marker,
                                      enum firefox_marker_column column)
{
    const struct jl_code *code = &writer->profile->codes.items[marker->code];
    uint32_t function_name = writer->profile->functions.items[code->function].name;
    struct jl_sink *sink = writer->sink;
    if (column == FIREFOX_NAME)
        jl_sink_signed(
            sink, jl_firefox_string(&writer->shared, marker->name ? marker->name : function_name));
    else if (column == FIREFOX_START)
        firefox_time(sink, "", marker->time);
    else if (column == FIREFOX_END)
        firefox_end_time(sink, "", marker->duration ? marker->time + marker->duration : 0);
    else if (column == FIREFOX_PHASE)
        jl_sink_unsigned(sink, marker->duration != 0);
    else if (column == FIREFOX_CATEGORY)
        jl_sink_unsigned(sink, marker->code ? FIREFOX_COMPILE_CATEGORY : FIREFOX_MARKER_CATEGORY);
    else if (marker->code)
        jl_sink_format(
            sink, "{\"type\":\"Compile\",\"function\":%" PRId64 ",\"tier\":\"%s\",\"size\":%u}",
            jl_firefox_string(&writer->shared, function_name),
            jl_tier_name((enum jl_tier)code->tier), (unsigned)code->size);
    else
        jl_sink_text(sink, "null");
}

static void firefox_write_markers(struct firefox_writer *writer,
                                  const struct firefox_marker *markers, size_t count)
{
    static const char *const names[] = {"name",  "startTime", "endTime",
                                        "phase", "category",  "data"};
    jl_sink_format(writer->sink, ",\n\"markers\":{\"length\":%zu", count);
    for (enum firefox_marker_column column = FIREFOX_NAME; column <= FIREFOX_DATA; column++) {
        jl_sink_format(writer->sink, ",\"%s\":[", names[column]);
        for (size_t i = 0; i < count; i++) {
            jl_sink_text(writer->sink, i ? "," : "");
            firefox_write_marker_cell(writer, markers[i].marker, column);
        }
        jl_sink_char(writer->sink, ']');
    }
    jl_sink_char(writer->sink, '}');
}

static uint32_t firefox_process_of(const struct firefox_writer *writer, uint32_t thread)
{
    return writer->tracks.lineage.processes[writer->profile->threads.items[thread].process];
}

/* A pid or a tid that is used again gets a suffix, since the format tells tracks apart by them. */
static void firefox_write_identity(const struct firefox_writer *writer,
                                   const struct jl_track *track, size_t position)
{
    const struct jl_profile *profile = writer->profile;
    const struct jl_profile_thread *thread = &profile->threads.items[track->thread];
    uint32_t first_row = firefox_process_of(writer, track->thread);
    const struct jl_profile_process *process =
        &profile->processes.items[jl_map_get(&writer->last_row_of_process, first_row)];
    struct jl_sink *sink = writer->sink;
    char name[JL_TRACK_NAME_BYTES];
    jl_sink_text(sink, "{\"name\":");
    jl_sink_json_string(sink, jl_track_name(profile, &writer->tracks, track, false, name));
    jl_sink_text(sink, ",\"processName\":");
    jl_sink_json_string(sink, jl_profile_text(profile, process->name));
    jl_sink_format(sink, ",\"pid\":\"%u", (unsigned)process->pid);
    if (jl_map_get(&writer->process_of_pid, process->pid) != first_row + 1u)
        jl_sink_format(sink, ".%u", (unsigned)first_row);
    bool is_first = jl_map_get(&writer->track_of_tid, thread->tid) == position + 1;
    jl_sink_format(sink, is_first ? "\",\"tid\":%u" : "\",\"tid\":\"%u", (unsigned)thread->tid);
    if (!is_first)
        jl_sink_format(sink, ".%zu\"", position);
    bool is_main = jl_map_get(&writer->track_of_process, first_row) == position + 1;
    jl_sink_format(sink, ",\"isMainThread\":%s",
                   is_main && thread->tid == process->pid ? "true" : "false");
    firefox_time(sink, ",\"processStartupTime\":", profile->processes.items[first_row].start);
    firefox_end_time(sink, ",\"processShutdownTime\":", process->end);
    firefox_time(sink, ",\"registerTime\":",
                 profile->threads.items[writer->tracks.lineage.threads[track->thread]].start);
    firefox_end_time(sink, ",\"unregisterTime\":", thread->end);
}

/* The format cannot say what a track counts, which readers/firefox.c needs to know. */
static void firefox_write_series(const struct firefox_writer *writer, const struct jl_track *track)
{
    struct jl_sink *sink = writer->sink;
    const struct jl_profile *profile = writer->profile;
    uint64_t whole = track->series_weight, count = JL_MAX(track->series_count, 1);
    /* Beside samples by hand, the built-in profiler weighs those of its clock by their count. */
    bool is_in_periods = whole == count && (track->series == jl_waiting_series(profile) ||
                                            !profile->events.items[track->series].unit);
    bool is_by_weight = writer->options->by_weight && whole && !is_in_periods;
    whole *= is_in_periods ? profile->facts.interval : 1;
    jl_sink_text(sink, ",\"jitlens\":{\"event\":");
    jl_sink_json_string(sink, jl_series_name(profile, track->series));
    jl_sink_text(sink, ",\"unit\":");
    jl_sink_json_string(sink,
                        is_in_periods ? "nanoseconds" : jl_series_unit(profile, track->series));
    jl_sink_format(sink, ",\"byWeight\":%d,\"scale\":%" PRIu64 ".%06" PRIu64 "}", is_by_weight,
                   is_by_weight ? 1 : whole / count,
                   is_by_weight ? 0 : whole % count * 1000000 / count);
}

static void firefox_write_threads(struct firefox_writer *writer)
{
    static const struct jl_track no_samples; /* the format needs at least one thread */
    const struct firefox_marker *marker = writer->markers;
    const struct firefox_marker *end = marker + writer->profile->markers.count;
    struct jl_sink *sink = writer->sink;
    jl_sink_text(sink, "\"threads\":[");
    for (size_t i = 0; i < JL_MAX(writer->tracks.count, 1); i++) {
        const struct jl_track *track =
            writer->tracks.count ? &writer->tracks.items[i] : &no_samples;
        jl_sink_text(sink, i ? ",\n" : "\n");
        firefox_write_identity(writer, track, i);
        firefox_write_series(writer, track);
        jl_sink_text(sink,
                     ",\"processType\":\"default\",\"pausedRanges\":[],"
                     "\"showMarkersInTimeline\":true,\n\"samples\":{\"weightType\":\"samples\"");
        size_t length = 0;
        for (enum firefox_sample_column column = FIREFOX_STACK; column <= FIREFOX_CPU; column++)
            length = firefox_write_sample_column(writer, track, column);
        jl_sink_format(sink, ",\"length\":%zu}", length);
        const struct firefox_marker *first = marker;
        while (marker < end && marker->track == i)
            marker++;
        firefox_write_markers(writer, first, (size_t)(marker - first));
        jl_sink_char(sink, '}');
    }
    jl_sink_text(sink, "],\n");
}

static bool firefox_note_first(struct jl_map *map, uint64_t key, size_t position)
{
    return jl_map_get(map, key) || jl_map_put(map, key, position + 1);
}

static bool firefox_index_tracks(struct firefox_writer *writer)
{
    const struct jl_profile *profile = writer->profile;
    bool is_done = true;
    for (int others = 0; others <= 1; others++) { /* a process's main thread goes first */
        for (size_t i = 0; i < writer->tracks.count && is_done; i++) {
            uint32_t row = writer->tracks.items[i].thread;
            const struct jl_profile_thread *thread = &profile->threads.items[row];
            uint32_t pid = profile->processes.items[thread->process].pid;
            uint32_t process = firefox_process_of(writer, row);
            uint64_t last_row =
                JL_MAX(jl_map_get(&writer->last_row_of_process, process), thread->process);
            if (others || thread->tid == pid)
                is_done =
                    firefox_note_first(&writer->track_of_thread,
                                       writer->tracks.lineage.threads[row], i) &&
                    (!last_row || jl_map_put(&writer->last_row_of_process, process, last_row)) &&
                    firefox_note_first(&writer->track_of_tid, thread->tid, i) &&
                    firefox_note_first(&writer->track_of_process, process, i) &&
                    firefox_note_first(&writer->process_of_pid, pid, process);
        }
    }
    return is_done;
}

static int compare_firefox_markers(const void *left, const void *right)
{
    const struct firefox_marker *a = left, *b = right;
    if (a->track != b->track)
        return a->track < b->track ? -1 : 1;
    if (a->marker->time != b->marker->time)
        return a->marker->time < b->marker->time ? -1 : 1;
    return (a->marker > b->marker) - (a->marker < b->marker);
}

/* The markers of a thread with no samples go to its process. */
static bool firefox_sort_markers(struct firefox_writer *writer)
{
    const struct jl_profile *profile = writer->profile;
    writer->markers = calloc(profile->markers.count + 1, sizeof *writer->markers);
    if (!writer->markers)
        return false;
    for (size_t i = 0; i < profile->markers.count; i++) {
        const struct jl_marker *marker = &profile->markers.items[i];
        size_t track = (size_t)jl_map_get(&writer->track_of_thread,
                                          writer->tracks.lineage.threads[marker->thread]);
        if (!track)
            track = (size_t)jl_map_get(&writer->track_of_process,
                                       firefox_process_of(writer, marker->thread));
        writer->markers[i] = (struct firefox_marker){track ? track - 1 : 0, marker};
    }
    qsort(writer->markers, profile->markers.count, sizeof *writer->markers,
          compare_firefox_markers);
    return true;
}

void jl_export_firefox(const struct jl_profile *profile, const struct jl_export_options *options,
                       struct jl_sink *sink)
{
    struct firefox_writer writer = {profile, options, sink};
    jl_firefox_shared_init(&writer.shared, profile);
    bool is_ready = !writer.shared.failed &&
                    jl_tracks_init(&writer.tracks, profile, JL_TRACK_PER_THREAD) &&
                    firefox_index_tracks(&writer) && firefox_sort_markers(&writer);
    if (is_ready) {
        firefox_write_meta(&writer);
        firefox_write_threads(&writer);
        jl_firefox_write_shared(&writer.shared, options, sink);
        jl_sink_text(sink, "}\n");
    }
    if (!is_ready || writer.shared.failed)
        jl_sink_fail(sink, ENOMEM);
    free(writer.markers);
    jl_map_deinit(&writer.track_of_thread);
    jl_map_deinit(&writer.track_of_tid);
    jl_map_deinit(&writer.track_of_process);
    jl_map_deinit(&writer.process_of_pid);
    jl_map_deinit(&writer.last_row_of_process);
    jl_tracks_deinit(&writer.tracks);
    jl_firefox_shared_deinit(&writer.shared);
}
