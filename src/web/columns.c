#include "web/columns.h"

#include "profile/lineage.h"
#include "support/clock.h"
#include "support/must.h"
#include "views/quality.h"
#include "views/waits.h"

enum {
    IDLE_FLAG = 128 /* beside those of enum jl_sample_flag: the thread only waits for work */
};

enum column_kind {
    NUMBERS, /* of up to 32 bits */
    RISING,  /* the same, as differences */
    WIDE,    /* of up to 53 bits, as differences */
    TEXTS
};

struct column {
    struct jl_sink *sink;
    enum column_kind kind;
    uint64_t previous;
};

static void put_number(struct jl_sink *sink, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        jl_sink_char(sink, (char)(number | 0x80));
    jl_sink_char(sink, (char)number);
}

static struct column begin_column(struct jl_sink *sink, const char *name, enum column_kind kind,
                                  size_t length)
{
    put_number(sink, strlen(name));
    jl_sink_text(sink, name);
    put_number(sink, kind);
    put_number(sink, length);
    return (struct column){sink, kind, 0};
}

static void put_value(struct column *column, uint64_t value)
{
    /* A larger difference would be rounded in JavaScript, and spoil the rest of the column. */
    value = JL_MIN(value, UINT64_C(1) << 52);
    uint64_t previous = column->previous;
    column->previous = value;
    if (column->kind != NUMBERS)
        value = value >= previous ? 2 * (value - previous) : 2 * (previous - value) - 1;
    put_number(column->sink, value);
}

/* Writes to `sink` the value of an expression for each `row` below count. */
#define COLUMN(name, kind, count, value)                              \
    do {                                                              \
        struct column column = begin_column(sink, name, kind, count); \
        for (size_t row = 0; row < (count); row++)                    \
            put_value(&column, value);                                \
    } while (0)

/* The same for a field of one of the tables of `profile`. */
#define FIELD(table, field, kind) \
    COLUMN(#table "." #field, kind, profile->table.count, profile->table.items[row].field)

static void put_texts(struct jl_sink *sink, const char *name, const char *const *texts,
                      size_t count)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += strlen(texts[i]) + 1;
    begin_column(sink, name, TEXTS, length);
    for (size_t i = 0; i < count; i++) {
        jl_sink_text(sink, texts[i]);
        jl_sink_char(sink, '\n');
    }
}

static void put_all_texts(const struct jl_profile *profile, struct jl_sink *sink)
{
    const char *tiers[JL_TIER_COUNT], *endings[JL_END_COUNT], *methods[JL_METHOD_COUNT];
    for (int i = 0; i < JL_TIER_COUNT; i++)
        tiers[i] = jl_tier_name(i);
    for (int i = 0; i < JL_END_COUNT; i++)
        endings[i] = jl_ending_name(i);
    for (int i = 0; i < JL_METHOD_COUNT; i++)
        methods[i] = jl_method_name(i);
    put_texts(sink, "texts.tiers", tiers, JL_TIER_COUNT);
    put_texts(sink, "texts.endings", endings, JL_END_COUNT);
    put_texts(sink, "texts.methods", methods, JL_METHOD_COUNT);
    put_texts(sink, "texts.arch", (const char *[]){jl_arch_name(profile->facts.arch)}, 1);
    put_texts(sink, "texts.strings", profile->strings.items, profile->strings.count);
}

static void put_facts(const struct jl_profile *profile, struct jl_sink *sink)
{
    const struct jl_profile_facts *facts = &profile->facts;
    COLUMN("facts.command", NUMBERS, 1, facts->command);
    COLUMN("facts.sampler", NUMBERS, 1, facts->sampler);
    COLUMN("facts.filter", NUMBERS, 1, profile->filter);
    COLUMN("facts.is_finished", NUMBERS, 1, facts->is_finished);
    COLUMN("facts.started_ms", WIDE, 1, facts->start_unix_time / JL_MILLISECOND);
    COLUMN("facts.duration", WIDE, 1, facts->duration);
    COLUMN("facts.interval", WIDE, 1, facts->interval);
    COLUMN("facts.lost", WIDE, 1, facts->lost);
    COLUMN("facts.frames_by_method", WIDE, JL_METHOD_COUNT, facts->frames_by_method[row]);
    COLUMN("facts.notes", NUMBERS, profile->notes.count - 1, profile->notes.items[row + 1]);
}

static void put_quality(const struct jl_profile *profile, struct jl_sink *sink)
{
    struct jl_quality quality;
    jl_quality_measure(&quality, profile);
    COLUMN("quality.samples", WIDE, 1, quality.samples);
    COLUMN("quality.unnamed", WIDE, 1, quality.unnamed);
    COLUMN("quality.doubtful", WIDE, 1, quality.doubtful);
    COLUMN("quality.approximate", WIDE, 1, quality.approximate);
    COLUMN("quality.not_sampled", WIDE, 1, quality.not_sampled);
    COLUMN("quality.lost_besides", WIDE, 1, quality.lost_besides);
    COLUMN("quality.by_ending", WIDE, JL_END_COUNT,
           row == JL_END_NOT_SAMPLED ? 0 : quality.by_ending[row]);

    enum {
        MOST = JL_COUNT_OF(quality.problems)
    };
    const char *kinds[MOST], *causes[MOST], *advice[MOST];
    for (size_t i = 0; i < quality.problem_count; i++) {
        kinds[i] = quality.problems[i].kind;
        causes[i] = quality.problems[i].cause;
        advice[i] = quality.problems[i].advice;
    }
    COLUMN("problems.count", WIDE, quality.problem_count, quality.problems[row].count);
    put_texts(sink, "problems.kind", kinds, quality.problem_count);
    put_texts(sink, "problems.cause", causes, quality.problem_count);
    put_texts(sink, "problems.advice", advice, quality.problem_count);
}

static void put_code(const struct jl_profile *profile, struct jl_sink *sink)
{
    FIELD(modules, path, RISING);
    FIELD(functions, name, RISING);
    FIELD(functions, file, NUMBERS);
    FIELD(functions, line, NUMBERS);
    FIELD(functions, module, NUMBERS);
    FIELD(codes, function, RISING);
    FIELD(codes, size, NUMBERS);
    FIELD(codes, spelling, RISING);
    FIELD(codes, tier, NUMBERS);
    FIELD(inlines, function, NUMBERS);
    FIELD(inlines, file, NUMBERS);
    FIELD(inlines, line, NUMBERS);
}

static void put_stacks(const struct jl_profile *profile, struct jl_sink *sink)
{
    FIELD(locations, code, RISING);
    FIELD(locations, offset, NUMBERS);
    FIELD(locations, file, NUMBERS);
    FIELD(locations, line, NUMBERS);
    FIELD(locations, first_inline, NUMBERS);
    FIELD(locations, inline_count, NUMBERS);
    FIELD(locations, is_approximate, NUMBERS);
    FIELD(stacks, caller, RISING);
    FIELD(stacks, location, NUMBERS);
}

static void put_threads(const struct jl_profile *profile, struct jl_sink *sink)
{
    struct jl_lineage lineage;
    JL_MUST(jl_lineage_init(&lineage, profile));
    COLUMN("processes.first_row", RISING, profile->processes.count, lineage.processes[row]);
    COLUMN("threads.first_row", RISING, profile->threads.count, lineage.threads[row]);
    jl_lineage_deinit(&lineage);
    FIELD(processes, pid, RISING);
    FIELD(processes, name, NUMBERS);
    FIELD(threads, process, RISING);
    FIELD(threads, tid, RISING);
    FIELD(threads, name, NUMBERS);
    FIELD(events, name, NUMBERS);
    FIELD(events, unit, NUMBERS);
    FIELD(markers, time, WIDE);
    FIELD(markers, duration, WIDE);
    FIELD(markers, thread, NUMBERS);
    FIELD(markers, name, NUMBERS);
    FIELD(markers, code, RISING);
}

static unsigned flags_of(const struct jl_sample *sample, struct jl_wait_classifier *classifier)
{
    bool is_idle = sample->flags & JL_SAMPLE_WAITING &&
                   jl_classify_wait(classifier, sample->stack).kind == JL_WAIT_IDLE;
    return sample->flags | (is_idle ? IDLE_FLAG : 0);
}

/* Samples go thread by thread, so that the page can take a thread's without a search. */
static void put_samples(const struct jl_profile *profile, struct jl_sink *sink)
{
    size_t count = profile->samples.count, thread_count = profile->threads.count;
    size_t *next = jl_must_alloc(thread_count + 1, sizeof *next);
    for (size_t i = 0; i < count; i++)
        next[profile->samples.items[i].thread + 1]++;
    COLUMN("threads.sample_count", NUMBERS, thread_count, next[row + 1]);
    for (size_t thread = 1; thread < thread_count; thread++)
        next[thread] += next[thread - 1];
    COLUMN("threads.first_sample", RISING, thread_count, next[row]);

    const struct jl_sample **sorted = jl_must_alloc(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[next[profile->samples.items[i].thread]++] = &profile->samples.items[i];
    COLUMN("samples.time", WIDE, count, sorted[row]->time / 1000);
    COLUMN("samples.weight", WIDE, count, sorted[row]->weight);
    COLUMN("samples.count", NUMBERS, count, sorted[row]->count);
    COLUMN("samples.stack", NUMBERS, count, sorted[row]->stack);
    COLUMN("samples.event", NUMBERS, count, sorted[row]->event);
    struct jl_wait_classifier *classifier = jl_wait_classifier_create(profile);
    COLUMN("samples.flags", NUMBERS, count, flags_of(sorted[row], classifier));
    jl_wait_classifier_destroy(classifier);
    free(sorted);
    free(next);
}

void jl_write_columns(const struct jl_profile *profile, struct jl_sink *sink)
{
    put_all_texts(profile, sink);
    put_facts(profile, sink);
    put_quality(profile, sink);
    put_code(profile, sink);
    put_stacks(profile, sink);
    put_threads(profile, sink);
    put_samples(profile, sink);
}
