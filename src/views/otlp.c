#include "views/otlp.h"

#include "base/text.h"
#include "support/message.h"
#include "support/must.h"
#include "views/formats.h"
#include "views/otlp_dictionary.h"
#include "views/protobuf.h"

/* Field numbers of ProfilesData, and of the messages in it. */
enum {
    DATA_RESOURCE_PROFILES = 1,
    DATA_DICTIONARY = 2,
    RESOURCE_PROFILES_RESOURCE = 1,
    RESOURCE_PROFILES_SCOPE_PROFILES = 2,
    RESOURCE_ATTRIBUTE = 1,
    PAIR_KEY = 1,
    PAIR_VALUE = 2,
    SCOPE_PROFILES_SCOPE = 1,
    SCOPE_PROFILES_PROFILE = 2,
    SCOPE_NAME = 1,
    SCOPE_VERSION = 2,
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_TIME = 3,
    PROFILE_DURATION = 4,
    PROFILE_PERIOD_TYPE = 5,
    PROFILE_PERIOD = 6,
    PROFILE_ID = 7,
    TYPE_NAME = 1,
    TYPE_UNIT = 2,
    SAMPLE_STACK = 1,
    SAMPLE_ATTRIBUTES = 2,
    SAMPLE_VALUES = 4,
    SAMPLE_TIMES = 5
};

enum {
    MAX_MEAN_REPEATS = 1000 /* of a row's time, so that a message stays in scale with its file */
};

/* In the order of the message: each level's items are a run of those with the same keys. */
enum nesting {
    BY_PROCESS,
    BY_SERIES,
    BY_THREAD,
    BY_STACK,
    NESTING_DEPTH
};

struct observation {
    uint32_t keys[NESTING_DEPTH];
    const struct jl_sample *sample;
};

struct observations {
    const struct observation *first, *end;
};

/*
 * Steady CPU samples go as times alone, as OpenTelemetry's own profiler sends them and so as every
 * server reads them. In any other series, each time has a value.
 */
enum shape {
    TIMES_ALONE,
    WEIGHTS,
    COUNTS /* for a series without weights */
};

struct otlp_encoder {
    const struct jl_otlp *otlp;
    const struct jl_profile *profile;
    struct jl_otlp_dictionary *dictionary;
    uint64_t start, end;
};

static int compare_observations(const void *left, const void *right)
{
    const struct observation *a = left, *b = right;
    for (size_t level = 0; level < NESTING_DEPTH; level++) {
        if (a->keys[level] != b->keys[level])
            return a->keys[level] < b->keys[level] ? -1 : 1;
    }
    return (a->sample > b->sample) - (a->sample < b->sample);
}

/* Takes those at the start that have the same keys, down to a level. */
static struct observations take_run(struct observations *rest, enum nesting level)
{
    const struct observation *first = rest->first;
    while (rest->first < rest->end &&
           memcmp(rest->first->keys, first->keys, (level + 1) * sizeof *first->keys) == 0)
        rest->first++;
    return (struct observations){first, rest->first};
}

static bool is_cpu_time(const struct jl_profile *profile, uint32_t series)
{
    return series != jl_waiting_series(profile) && jl_series_is_time(profile, series);
}

static enum shape shape_of(const struct jl_profile *profile, struct observations run)
{
    uint64_t interval = profile->facts.interval, count = 0;
    bool is_steady = interval && is_cpu_time(profile, run.first->keys[BY_SERIES]);
    bool has_weights = false;
    for (const struct observation *at = run.first; at < run.end; at++) {
        is_steady &= at->sample->count && at->sample->weight == at->sample->count * interval;
        has_weights |= at->sample->weight != 0;
        count += at->sample->count;
    }
    if (is_steady && count / (uint64_t)(run.end - run.first) <= MAX_MEAN_REPEATS)
        return TIMES_ALONE;
    return has_weights ? WEIGHTS : COUNTS;
}

static void put_type(const struct otlp_encoder *encoder, struct jl_buffer *message, unsigned field,
                     const char *name, const char *unit)
{
    struct jl_buffer type = {0};
    jl_protobuf_number(&type, TYPE_NAME, jl_otlp_string(encoder->dictionary, name));
    jl_protobuf_number(&type, TYPE_UNIT, jl_otlp_string(encoder->dictionary, unit));
    jl_protobuf_nest(message, field, &type);
    jl_buffer_deinit(&type);
}

/* Of several events that count CPU time, only the first is "cpu", or they would be added up. */
static const char *type_name(const struct jl_profile *profile, uint32_t series)
{
    if (series == jl_waiting_series(profile))
        return "off_cpu";
    for (uint32_t earlier = 1; earlier < series; earlier++) {
        if (is_cpu_time(profile, earlier))
            return jl_series_name(profile, series);
    }
    return is_cpu_time(profile, series) ? "cpu" : jl_series_name(profile, series);
}

static void put_types(const struct otlp_encoder *encoder, struct jl_buffer *message,
                      uint32_t series, enum shape shape)
{
    const char *name = type_name(encoder->profile, series);
    const char *unit = shape == COUNTS ? "count" : jl_series_unit(encoder->profile, series);
    if (shape != TIMES_ALONE) {
        put_type(encoder, message, PROFILE_SAMPLE_TYPE, name, unit);
        return;
    }
    put_type(encoder, message, PROFILE_SAMPLE_TYPE, "samples", "count");
    put_type(encoder, message, PROFILE_PERIOD_TYPE, name, unit);
    jl_protobuf_number(message, PROFILE_PERIOD, encoder->profile->facts.interval);
}

static void put_thread(const struct otlp_encoder *encoder, struct jl_buffer *sample, uint32_t row)
{
    const struct jl_profile_thread *thread = &encoder->profile->threads.items[row];
    struct jl_otlp_value id = {.number = thread->tid};
    struct jl_otlp_value name = {jl_profile_text(encoder->profile, thread->name)};
    struct jl_buffer list = {0};
    jl_put_uleb(&list, jl_otlp_attribute(encoder->dictionary, "thread.id", id));
    if (*name.text)
        jl_put_uleb(&list, jl_otlp_attribute(encoder->dictionary, "thread.name", name));
    jl_protobuf_nest(sample, SAMPLE_ATTRIBUTES, &list);
    jl_buffer_deinit(&list);
}

static void put_sample(const struct otlp_encoder *encoder, struct jl_buffer *message,
                       struct observations run, enum shape shape)
{
    struct jl_buffer sample = {0}, values = {0}, times = {0};
    jl_protobuf_number(&sample, SAMPLE_STACK,
                       jl_otlp_stack(encoder->dictionary, run.first->keys[BY_STACK]));
    put_thread(encoder, &sample, run.first->keys[BY_THREAD]);
    for (const struct observation *at = run.first; at < run.end; at++) {
        uint64_t time = encoder->profile->facts.start_unix_time + at->sample->time;
        for (uint32_t left = shape == TIMES_ALONE ? at->sample->count : 1; left; left--)
            jl_protobuf_packed_fixed64(&times, time);
        if (shape != TIMES_ALONE)
            jl_put_uleb(&values, shape == WEIGHTS ? at->sample->weight : at->sample->count);
    }
    if (shape != TIMES_ALONE)
        jl_protobuf_nest(&sample, SAMPLE_VALUES, &values);
    jl_protobuf_nest(&sample, SAMPLE_TIMES, &times);
    jl_protobuf_nest(message, PROFILE_SAMPLE, &sample);
    jl_buffer_deinit(&sample);
    jl_buffer_deinit(&values);
    jl_buffer_deinit(&times);
}

/* Its id comes from its content, so a server can tell a profile that was sent twice. */
static void put_profile(const struct otlp_encoder *encoder, struct jl_buffer *scope_profiles,
                        struct observations run, uint64_t resource_hash)
{
    struct jl_buffer message = {0};
    enum shape shape = shape_of(encoder->profile, run);
    put_types(encoder, &message, run.first->keys[BY_SERIES], shape);
    while (run.first < run.end)
        put_sample(encoder, &message, take_run(&run, BY_STACK), shape);
    jl_protobuf_fixed64(&message, PROFILE_TIME,
                        encoder->profile->facts.start_unix_time + encoder->start);
    jl_protobuf_number(&message, PROFILE_DURATION, encoder->end - encoder->start);
    JL_MUST(!message.has_failed);
    uint64_t id[] = {resource_hash, jl_hash_bytes(message.bytes, message.size)};
    jl_protobuf_bytes(&message, PROFILE_ID, id, sizeof id);
    jl_protobuf_nest(scope_profiles, SCOPE_PROFILES_PROFILE, &message);
    jl_buffer_deinit(&message);
}

static void put_attribute(struct jl_buffer *resource, const char *key, struct jl_otlp_value value)
{
    struct jl_buffer pair = {0};
    jl_protobuf_text(&pair, PAIR_KEY, key);
    jl_otlp_put_value(&pair, PAIR_VALUE, value);
    jl_protobuf_nest(resource, RESOURCE_ATTRIBUTE, &pair);
    jl_buffer_deinit(&pair);
}

/* OpenTelemetry calls CPUs what Go does. */
static const char *cpu_name(enum jl_arch arch)
{
    static const char *const names[] = {"amd64", "arm64"};
    for (size_t i = 0; i < JL_COUNT_OF(names); i++) {
        if (jl_arch_from_name(names[i]) == arch)
            return names[i];
    }
    return "";
}

static void put_resource_attributes(const struct otlp_encoder *encoder, struct jl_buffer *resource,
                                    uint32_t row)
{
    const struct jl_profile *profile = encoder->profile;
    const struct jl_profile_process *process = &profile->processes.items[row];
    const char *name = jl_profile_text(profile, process->name);
    const struct {
        const char *key;
        struct jl_otlp_value value;
    } known[] = {
        {JL_OTLP_SERVICE, {*name ? name : "unknown_service"}},
        {"host.name", {jl_profile_text(profile, process->host)}},
        {"host.arch", {cpu_name(profile->facts.arch)}},
        {"os.type", {process->host ? "linux" : ""}},
        {"process.pid", {.number = process->pid}},
        {"process.executable.name", {name}},
        {"container.id", {jl_profile_text(profile, process->container)}},
    };
    const struct jl_pairs *given = encoder->otlp->attributes;
    for (size_t i = 0; i < JL_COUNT_OF(known); i++) {
        if (!jl_pairs_get(given, known[i].key) && (!known[i].value.text || *known[i].value.text))
            put_attribute(resource, known[i].key, known[i].value);
    }
    for (size_t i = 0; i < given->count; i++) {
        if (*given->items[i].value)
            put_attribute(resource, given->items[i].name,
                          (struct jl_otlp_value){given->items[i].value});
    }
}

static void put_process(const struct otlp_encoder *encoder, struct jl_buffer *out,
                        struct observations run)
{
    struct jl_buffer message = {0}, scope_profiles = {0}, part = {0};
    put_resource_attributes(encoder, &part, run.first->keys[BY_PROCESS]);
    uint64_t resource_hash = jl_hash_bytes(part.bytes, part.size);
    jl_protobuf_nest(&message, RESOURCE_PROFILES_RESOURCE, &part);
    jl_protobuf_text(&part, SCOPE_NAME, "jitlens");
    jl_protobuf_text(&part, SCOPE_VERSION, JITLENS_VERSION_TEXT);
    jl_protobuf_nest(&scope_profiles, SCOPE_PROFILES_SCOPE, &part);
    while (run.first < run.end)
        put_profile(encoder, &scope_profiles, take_run(&run, BY_SERIES), resource_hash);
    jl_protobuf_nest(&message, RESOURCE_PROFILES_SCOPE_PROFILES, &scope_profiles);
    jl_protobuf_nest(out, DATA_RESOURCE_PROFILES, &message);
    jl_buffer_deinit(&message);
    jl_buffer_deinit(&scope_profiles);
    jl_buffer_deinit(&part);
}

/* The runs of one profile follow one another in time, and each covers its own samples. */
static void find_time_range(struct otlp_encoder *encoder, size_t first, size_t end)
{
    const struct jl_sample *samples = encoder->profile->samples.items;
    bool is_last = end == encoder->profile->samples.count;
    encoder->start = first ? samples[first].time : 0;
    encoder->end = is_last ? encoder->profile->facts.duration : samples[end].time;
    for (size_t i = first; i < end; i++) {
        encoder->start = JL_MIN(encoder->start, samples[i].time);
        encoder->end = JL_MAX(encoder->end, samples[i].time + 1);
    }
}

void jl_otlp_encode(const struct jl_otlp *otlp, size_t first, size_t count, struct jl_buffer *out)
{
    const struct jl_profile *profile = otlp->profile;
    struct otlp_encoder encoder = {otlp, profile,
                                   jl_otlp_dictionary_create(profile, otlp->split_tiers)};
    find_time_range(&encoder, first, first + count);
    struct observation *sorted = jl_must_alloc(count + 1, sizeof *sorted);
    for (size_t i = 0; i < count; i++) {
        const struct jl_sample *sample = &profile->samples.items[first + i];
        sorted[i] =
            (struct observation){{profile->threads.items[sample->thread].process,
                                  jl_series_of(profile, sample), sample->thread, sample->stack},
                                 sample};
    }
    qsort(sorted, count, sizeof *sorted, compare_observations);
    for (struct observations rest = {sorted, sorted + count}; rest.first < rest.end;)
        put_process(&encoder, out, take_run(&rest, BY_PROCESS));
    jl_otlp_put_dictionary(out, DATA_DICTIONARY, encoder.dictionary);
    free(sorted);
    jl_otlp_dictionary_destroy(encoder.dictionary);
}

/* They may have been set for the profiled program, so a fault in them stops nothing. */
void jl_otlp_read_attributes(struct jl_pairs *attributes)
{
    const char *list = getenv("OTEL_RESOURCE_ATTRIBUTES"), *service = getenv("OTEL_SERVICE_NAME");
    size_t bad = list ? jl_pairs_parse(attributes, list) : 0;
    if (bad) {
        jl_warn("OTEL_RESOURCE_ATTRIBUTES is ignored: its item %zu is not NAME=VALUE in plain text",
                bad);
        jl_pairs_deinit(attributes);
    }
    char *copy = jl_must_strdup(service ? service : ""), *name = jl_trim(copy);
    if (name[jl_text_clean_prefix(name, strlen(name))])
        jl_warn("OTEL_SERVICE_NAME is ignored: it holds a control character or is not UTF-8");
    else if (*name)
        jl_pairs_set(attributes, JL_OTLP_SERVICE, name);
    free(copy);
}

void jl_export_otlp(const struct jl_profile *profile, const struct jl_export_options *options,
                    struct jl_sink *sink)
{
    struct jl_pairs attributes = {0};
    struct jl_buffer message = {0};
    jl_otlp_read_attributes(&attributes);
    jl_otlp_encode(&(struct jl_otlp){profile, &attributes, options->split_tiers}, 0,
                   profile->samples.count, &message);
    jl_sink_bytes(sink, message.bytes, message.size);
    jl_buffer_deinit(&message);
    jl_pairs_deinit(&attributes);
}
