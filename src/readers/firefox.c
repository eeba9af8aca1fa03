#include "readers/firefox.h"

#include <math.h>

#include "base/text.h"
#include "profile/tracks.h"
#include "readers/firefox_tables.h"
#include "readers/names.h"
#include "support/clock.h"
#include "support/must.h"

struct firefox_reader {
    struct jl_firefox_tables tables;
    struct jl_json_parser *parser;
    struct jl_profile *profile;
    struct jl_map processes, threads;
    double total_weight;
};

static double number_in(struct jl_json_members object, const char *key)
{
    const char *text = jl_json_member(object, key);
    double number = text ? strtod(text, NULL) : 0;
    return number > 0 && number < 0x1p63 ? number : 0;
}

static uint64_t nanoseconds_of(double milliseconds)
{
    return (uint64_t)fmin(fmax(milliseconds, 0) * JL_MILLISECOND + 0.5, 0x1p62);
}

static uint64_t time_in(struct jl_json_members object, const char *key)
{
    return nanoseconds_of(number_in(object, key));
}

static struct jl_json_members open_member(struct firefox_reader *self,
                                          struct jl_json_members object, const char *key)
{
    return jl_json_split(self->parser, jl_json_member(object, key));
}

static void read_quality(struct firefox_reader *self, struct jl_json_members meta)
{
    struct jl_json_members sections = open_member(self, meta, "extra");
    struct jl_json_members quality =
        jl_json_split(self->parser, sections.count ? sections.values[0] : NULL);
    struct jl_json_members entries = open_member(self, quality, "entries");
    for (size_t i = 0; i < entries.count; i++) {
        struct jl_json_members entry = jl_json_split(self->parser, entries.values[i]);
        const char *label = jl_json_member(entry, "label");
        if (label && strcmp(label, "Lost samples") == 0)
            self->profile->facts.lost = (uint64_t)number_in(entry, "value");
        else if (label && jl_starts_with(label, "Note "))
            jl_profile_note(self->profile, jl_json_member(entry, "value"));
    }
}

static void read_meta(struct firefox_reader *self, struct jl_json_members meta)
{
    struct jl_profile_facts *facts = &self->profile->facts;
    /* Other writers give the categories other meanings. */
    struct jl_json_members categories = open_member(self, meta, "categories");
    struct jl_json_members optimised = jl_json_split(
        self->parser,
        categories.count > JL_TIER_OPTIMISED ? categories.values[JL_TIER_OPTIMISED] : NULL);
    const char *name = jl_json_member(optimised, "name");
    double version = number_in(meta, "preprocessedProfileVersion"); /* libjitlens 1.0 wrote 70 */
    if ((version != 64 && version != 70) || !name || strcmp(name, "Optimised") != 0)
        jl_json_fail(self->parser, "it is JSON, but not a Firefox profile that jitlens wrote");
    struct jl_json_members own = open_member(self, meta, "jitlens");
    facts->command = jl_profile_string(self->profile, jl_json_member(meta, "product"));
    facts->sampler = jl_profile_string(self->profile, jl_json_member(own, "sampler"));
    facts->lacks_kernel = number_in(own, "lacksKernel") > 0;
    facts->duration = time_in(own, "duration");
    facts->interval = time_in(meta, "interval");
    facts->start_unix_time = time_in(meta, "startTime");
    read_quality(self, meta);
}

/* An id that is used again has a suffix, and a thread has a track for each of its series. */
static uint32_t thread_of(struct firefox_reader *self, struct jl_json_members track, uint32_t name)
{
    struct jl_profile *profile = self->profile;
    uint32_t pid = jl_profile_string(profile, jl_json_member(track, "pid"));
    struct jl_profile_thread thread = {(uint32_t)jl_map_get(&self->processes, pid),
                                       (uint32_t)fmin(number_in(track, "tid"), UINT32_MAX), name,
                                       time_in(track, "registerTime"),
                                       time_in(track, "unregisterTime")};
    if (!thread.process) {
        thread.process = jl_profile_add_process(
            profile,
            (struct jl_profile_process){
                (uint32_t)fmin(number_in(track, "pid"), UINT32_MAX),
                jl_profile_string(profile, jl_json_member(track, "processName")),
                time_in(track, "processStartupTime"), time_in(track, "processShutdownTime")});
        JL_MUST(jl_map_put(&self->processes, pid, thread.process));
    }
    uint64_t key = jl_hash_pair((uint64_t)thread.process << 32 | thread.tid, thread.start);
    if (!jl_map_get(&self->threads, key))
        JL_MUST(jl_map_put(&self->threads, key, jl_profile_add_thread(profile, thread)));
    return (uint32_t)jl_map_get(&self->threads, key);
}

struct firefox_series {
    const char *name, *unit;
    double scale; /* the weight that 1 in the column stands for; 0 if samples have none */
    bool is_by_weight;
};

/* libjitlens 1.0 did not say what a track counts, but a clock's samples are as long as their CPU
 * time. */
static struct firefox_series infer_series(const struct jl_profile *profile, const char *track_name,
                                          const double *weights, const double *cpu_times,
                                          size_t count)
{
    double interval = (double)profile->facts.interval;
    bool is_in_samples = true, is_in_nanoseconds = true;
    bool is_waiting = jl_ends_with(track_name, " [" JL_WAITING_NAME "]");
    bool is_clock = is_waiting || jl_ends_with(track_name, " [cpu-clock]");
    for (size_t i = 0; i < count; i++) {
        is_in_samples &= is_clock || weights[i] * interval == cpu_times[i];
        is_in_nanoseconds &= is_waiting ? weights[i] >= interval : weights[i] == cpu_times[i];
    }
    if (!is_in_samples && !is_in_nanoseconds)
        return (struct firefox_series){"by hand", "count", 1, true};
    return (struct firefox_series){is_waiting ? JL_WAITING_NAME : "cpu-clock", "nanoseconds",
                                   is_in_nanoseconds ? 1 : interval, is_in_nanoseconds};
}

static uint32_t name_without_series(struct jl_profile *profile, const char *track_name,
                                    const char *series)
{
    char *suffix = jl_must_format(" [%s]", series);
    size_t length = strlen(track_name) - (jl_ends_with(track_name, suffix) ? strlen(suffix) : 0);
    free(suffix);
    return jl_profile_substring(profile, track_name, length);
}

static struct jl_sample sample_of(const struct jl_profile *profile, struct firefox_series series,
                                  double amount)
{
    double count = amount;
    if (series.is_by_weight)
        count = strcmp(series.unit, "nanoseconds") == 0 && profile->facts.interval
                    ? amount / (double)profile->facts.interval
                    : 1;
    return (struct jl_sample){.weight = (uint64_t)(amount * series.scale + 0.5),
                              .count = (uint32_t)fmin(fmax(count + 0.5, 1), UINT32_MAX)};
}

/* Returns the thread's row. */
static uint32_t read_samples(struct firefox_reader *self, struct jl_json_members track)
{
    struct jl_profile *profile = self->profile;
    struct jl_json_members table = open_member(self, track, "samples");
    struct jl_json_members own = open_member(self, track, "jitlens");
    size_t count = jl_firefox_length(table);
    const double *stacks = jl_json_column(self->parser, table, "stack", count),
                 *times = jl_json_column(self->parser, table, "time", count),
                 *weights = jl_json_column(self->parser, table, "weight", count);
    const char *name = jl_json_member(track, "name") ? jl_json_member(track, "name") : "";
    struct firefox_series series = {jl_json_member(own, "event"), jl_json_member(own, "unit"),
                                    number_in(own, "scale"), number_in(own, "byWeight") > 0};
    if (!series.name || !series.unit) {
        const double *cpu_times = jl_json_column(self->parser, table, "threadCPUDelta", count);
        series =
            infer_series(profile, name, weights, cpu_times, self->parser->has_failed ? 0 : count);
    }
    bool is_waiting = strcmp(series.name, JL_WAITING_NAME) == 0;
    uint16_t event = is_waiting ? 0 : jl_event_named(profile, series.name, series.unit);
    uint32_t thread = thread_of(self, track, name_without_series(profile, name, series.name));
    for (size_t i = 0; i < count && !self->parser->has_failed; i++) {
        self->total_weight += weights[i] * series.scale;
        if (weights[i] < 0 || self->total_weight >= 0x1p63) {
            jl_json_fail(self->parser, "a sample's weight is missing or too large");
            break;
        }
        struct jl_sample sample = sample_of(profile, series, weights[i]);
        sample.time = nanoseconds_of(times[i]);
        sample.thread = thread;
        sample.stack = jl_firefox_row(&self->tables, &self->tables.stacks, stacks[i]);
        sample.event = event;
        sample.flags = is_waiting ? JL_SAMPLE_WAITING : 0;
        profile->facts.duration = JL_MAX(profile->facts.duration, sample.time + 1);
        jl_profile_add_sample(profile, sample);
    }
    return thread;
}

/* Code that was never sampled is only in its marker. */
static uint32_t compiled_code(struct firefox_reader *self, struct jl_json_members data)
{
    struct jl_profile *profile = self->profile;
    const char *tier_name = jl_json_member(data, "tier");
    if (!tier_name)
        return 0;
    uint32_t name =
        jl_firefox_row(&self->tables, &self->tables.strings, number_in(data, "function"));
    struct jl_code code = {.size = (uint32_t)fmin(number_in(data, "size"), UINT32_MAX)};
    while (code.tier < JL_TIER_GENERATED && strcmp(jl_tier_name(code.tier), tier_name) != 0)
        code.tier++;
    uint64_t key = jl_firefox_code_key(name, code.tier, code.size);
    if (jl_map_get(&self->tables.codes_by_name, key))
        return (uint32_t)jl_map_get(&self->tables.codes_by_name, key);
    code.function = jl_profile_function(profile, (struct jl_function){name});
    return jl_profile_add_code(profile, code);
}

static void read_markers(struct firefox_reader *self, struct jl_json_members table, uint32_t thread)
{
    struct jl_json_members data = open_member(self, table, "data");
    const double *names = jl_json_column(self->parser, table, "name", data.count),
                 *starts = jl_json_column(self->parser, table, "startTime", data.count),
                 *ends = jl_json_column(self->parser, table, "endTime", data.count);
    for (size_t i = 0; i < data.count && !self->parser->has_failed; i++) {
        struct jl_marker marker = {nanoseconds_of(starts[i]), nanoseconds_of(ends[i] - starts[i]),
                                   thread,
                                   jl_firefox_row(&self->tables, &self->tables.strings, names[i])};
        marker.code = compiled_code(self, jl_json_split(self->parser, data.values[i]));
        jl_profile_add_marker(self->profile, marker);
    }
}

static int compare_times(const void *left, const void *right)
{
    const struct jl_sample *a = left, *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return (a->thread > b->thread) - (a->thread < b->thread);
}

bool jl_read_firefox(const char *json, struct jl_profile *profile, struct jl_error *error)
{
    struct firefox_reader self = {{.profile = profile}, &self.tables.parser, profile};
    jl_json_parser_init(self.parser);
    struct jl_json_members root = jl_json_split(self.parser, json);
    read_meta(&self, open_member(&self, root, "meta"));
    jl_firefox_read_tables(&self.tables, root);
    struct jl_json_members tracks = open_member(&self, root, "threads");
    if (!tracks.count)
        jl_json_fail(self.parser, "it has no threads");
    for (size_t i = 0; i < tracks.count && !self.parser->has_failed; i++) {
        struct jl_json_members track = jl_json_split(self.parser, tracks.values[i]);
        uint32_t thread = read_samples(&self, track);
        read_markers(&self, open_member(&self, track, "markers"), thread);
    }
    if (profile->samples.count)
        qsort(profile->samples.items, profile->samples.count, sizeof *profile->samples.items,
              compare_times);
    *error = self.parser->fault;
    bool is_read = !self.parser->has_failed;
    jl_json_parser_deinit(self.parser);
    free(self.tables.strings.items);
    free(self.tables.stacks.items);
    jl_map_deinit(&self.tables.codes_by_name);
    jl_map_deinit(&self.processes);
    jl_map_deinit(&self.threads);
    return is_read;
}
