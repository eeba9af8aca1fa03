#include "live/tally.h"

#include "base/text.h"
#include "live/frames.h"
#include "support/clock.h"
#include "support/must.h"
#include "views/guest.h"
#include "views/hot.h"
#include "views/waits.h"

#define MAX_SILENCE (10 * JL_SECOND) /* a thread that lives has samples or waits twice a second */

enum {
    MAX_ROWS = 32768,
    MAX_TEXT_BYTES = 256,
};

struct tally_batch {
    struct jl_tally *tally;
    struct jl_profile *profile;
    uint64_t *function_keys; /* by row; 0 until needed */
    struct jl_frames frames;
};

static uint64_t hash_text(const char *text)
{
    return jl_hash_bytes(text, strlen(text));
}

static uint64_t row_key(enum jl_top_table table, uint32_t tid, uint64_t subject)
{
    return jl_hash_pair(subject, (uint64_t)tid * JL_TABLE_COUNT + table);
}

/* It lasts until the next call. A new one has no name yet. */
static struct jl_tally_row *row_for(struct jl_tally *tally, enum jl_top_table table, uint32_t tid,
                                    uint64_t subject)
{
    uint64_t key = row_key(table, tid, subject), position = jl_map_get(&tally->positions, key);
    if (!position) {
        JL_PUSH(&tally->rows, (struct jl_tally_row){key, .tid = tid, .table = table});
        position = tally->rows.count;
        JL_MUST(jl_map_put(&tally->positions, key, position));
    }
    tally->rows.items[position - 1].last_time = tally->duration;
    return &tally->rows.items[position - 1];
}

const struct jl_tally_row *jl_tally_thread(const struct jl_tally *tally, uint32_t tid)
{
    uint64_t position = jl_map_get(&tally->positions, row_key(JL_TABLE_THREADS, tid, 0));
    return position ? &tally->rows.items[position - 1] : NULL;
}

static void set_text(char **field, const char *text)
{
    char cut[MAX_TEXT_BYTES];
    if (*field && !strcmp(*field, text))
        return;
    jl_text_clean_copy(cut, sizeof cut, text, strlen(text));
    free(*field);
    *field = jl_must_strdup(cut);
}

static void add_to(struct jl_tally_row *row, uint64_t self, uint64_t total)
{
    row->figures[JL_RECENT_SELF] += self;
    row->figures[JL_SELF] += self;
    row->figures[JL_RECENT_TOTAL] += total;
    row->figures[JL_TOTAL] += total;
}

/* It is the same in every profile, as the function's row is not. */
static uint64_t function_key(const struct tally_batch *batch, uint32_t function)
{
    const struct jl_profile *profile = batch->profile;
    const struct jl_function *row = &profile->functions.items[function];
    uint64_t *key = &batch->function_keys[function];
    if (!*key) {
        uint32_t path = row->file ? row->file : profile->modules.items[row->module].path;
        *key = jl_hash_pair(hash_text(jl_profile_text(profile, row->name)),
                            hash_text(jl_profile_text(profile, path)) + row->line);
    }
    return *key;
}

static void add_frames(struct tally_batch *batch, enum jl_top_table table, uint32_t tid,
                       uint64_t weight)
{
    uint64_t visit = ++batch->tally->visits;
    for (size_t i = 0; i < batch->frames.count; i++) {
        uint32_t function = batch->frames.items[i].function;
        struct jl_tally_row *row = row_for(batch->tally, table, tid, function_key(batch, function));
        if (!row->name) {
            char place[MAX_TEXT_BYTES];
            set_text(&row->name, jl_function_name(batch->profile, function));
            set_text(&row->place,
                     jl_place_after_name(batch->profile, function, place, sizeof place));
        }
        add_to(row, i ? 0 : weight, row->last_visit == visit ? 0 : weight);
        row->last_visit = visit;
    }
}

/* Each stack of each thread is gone through once. */
static void add_stacks(struct tally_batch *batch, enum jl_top_table table)
{
    const struct jl_profile *profile = batch->profile;
    struct jl_map weights = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct jl_sample *sample = &profile->samples.items[i];
        uint64_t key = (uint64_t)profile->threads.items[sample->thread].tid << 32 | sample->stack;
        if (!(sample->flags & JL_SAMPLE_WAITING) && sample->weight)
            JL_MUST(jl_map_put(&weights, key, jl_map_get(&weights, key) + sample->weight));
    }
    batch->function_keys = jl_must_alloc(profile->functions.count, sizeof(uint64_t));
    for (size_t i = 0; i < weights.capacity; i++) {
        struct jl_map_slot slot = weights.slots[i];
        if (!slot.value)
            continue;
        jl_list_frames(profile, (uint32_t)slot.key, &batch->frames);
        add_frames(batch, table, 0, slot.value);
        if (slot.key >> 32)
            add_frames(batch, table, (uint32_t)(slot.key >> 32), slot.value);
    }
    free(batch->function_keys);
    jl_map_deinit(&weights);
}

static void add_wait(struct tally_batch *batch, uint32_t tid, const struct jl_wait *wait,
                     uint64_t weight)
{
    const struct jl_profile *profile = batch->profile;
    const char *name =
        wait->own.function ? jl_function_name(profile, wait->own.function) : wait->call;
    char *place = wait->own.function ? jl_frame_place(profile, &wait->own) : jl_must_strdup("");
    uint64_t subject = jl_hash_pair(hash_text(name), hash_text(place) + wait->kind);
    struct jl_tally_row *row = row_for(batch->tally, JL_TABLE_WAITS, tid, subject);
    set_text(&row->name, name);
    set_text(&row->place, place);
    row->state = jl_wait_kind_name(wait->kind);
    add_to(row, weight, weight);
    free(place);
}

static void add_sample(struct tally_batch *batch, struct jl_wait_classifier *classifier,
                       const struct jl_sample *sample)
{
    const struct jl_profile *profile = batch->profile;
    struct jl_tally *tally = batch->tally;
    const struct jl_profile_thread *thread = &profile->threads.items[sample->thread];
    uint64_t self = sample->weight, total = 0;
    const char *kind = "running";
    if (sample->flags & JL_SAMPLE_WAITING) {
        struct jl_wait wait = jl_classify_wait(classifier, sample->stack);
        kind = jl_wait_kind_name(wait.kind);
        self = 0;
        total = wait.kind == JL_WAIT_IDLE ? 0 : sample->weight;
        if (total) {
            add_wait(batch, 0, &wait, total);
            add_wait(batch, thread->tid, &wait, total);
        }
    } else if (sample->ending != JL_END_NOT_SAMPLED) {
        tally->sample_count += sample->count;
        tally->incomplete_count += sample->ending == JL_END_ROOT ? 0 : sample->count;
    }
    struct jl_tally_row *row = row_for(tally, JL_TABLE_THREADS, 0, 0);
    add_to(row, self, total);
    if (!thread->tid)
        return;
    row = row_for(tally, JL_TABLE_THREADS, thread->tid, 0);
    add_to(row, self, total);
    set_text(&row->name, jl_profile_text(profile, thread->name));
    set_text(&row->place, jl_profile_text(profile, profile->processes.items[thread->process].name));
    row->state = kind;
}

/* A thread that is renamed goes on in a later row. */
static void note_ended_threads(struct jl_tally *tally, const struct jl_profile *profile)
{
    struct jl_map is_seen = {0};
    for (size_t i = profile->threads.count; i-- > 1;) {
        const struct jl_profile_thread *thread = &profile->threads.items[i];
        const struct jl_tally_row *row = jl_tally_thread(tally, thread->tid);
        if (row && thread->tid && thread->end && !jl_map_get(&is_seen, thread->tid))
            tally->rows.items[row - tally->rows.items].state = "ended";
        JL_MUST(jl_map_put(&is_seen, thread->tid, true));
    }
    jl_map_deinit(&is_seen);
}

static void free_row(struct jl_tally_row *row)
{
    free(row->name);
    free(row->place);
}

/* Threads are kept before what has just run, and that before what has run most. */
static int compare_worth(const void *first, const void *second)
{
    const struct jl_tally_row *a = first, *b = second;
    if ((a->table == JL_TABLE_THREADS) != (b->table == JL_TABLE_THREADS))
        return a->table == JL_TABLE_THREADS ? -1 : 1;
    enum jl_figure figure =
        !a->figures[JL_RECENT_TOTAL] != !b->figures[JL_RECENT_TOTAL] ? JL_RECENT_TOTAL : JL_TOTAL;
    return (a->figures[figure] < b->figures[figure]) - (a->figures[figure] > b->figures[figure]);
}

static bool is_thread_gone(const struct jl_tally *tally, uint32_t tid)
{
    const struct jl_tally_row *thread = jl_tally_thread(tally, tid);
    return tid && tid != tally->kept_tid &&
           (!thread || tally->duration - thread->last_time > MAX_SILENCE);
}

static void forget_rows(struct jl_tally *tally)
{
    struct jl_tally_row *rows = tally->rows.items;
    bool *is_gone = jl_must_alloc(tally->rows.count + 1, sizeof *is_gone);
    for (size_t i = 0; i < tally->rows.count; i++)
        is_gone[i] = is_thread_gone(tally, rows[i].tid) ||
                     (rows[i].table != JL_TABLE_THREADS && !rows[i].figures[JL_TOTAL]);
    size_t kept = 0;
    for (size_t i = 0; i < tally->rows.count; i++) {
        if (is_gone[i])
            free_row(&rows[i]);
        else
            rows[kept++] = rows[i];
    }
    free(is_gone);
    if (kept == tally->rows.count && kept <= MAX_ROWS)
        return;
    if (kept > MAX_ROWS) {
        qsort(rows, kept, sizeof *rows, compare_worth);
        while (kept > MAX_ROWS / 2)
            free_row(&rows[--kept]);
    }
    tally->rows.count = kept;
    jl_map_deinit(&tally->positions);
    for (size_t i = 0; i < kept; i++)
        JL_MUST(jl_map_put(&tally->positions, rows[i].key, i + 1));
}

void jl_tally_add(struct jl_tally *tally, struct jl_profile *profile, uint64_t duration)
{
    forget_rows(tally);
    for (size_t i = 0; i < tally->rows.count; i++) {
        uint64_t *figures = tally->rows.items[i].figures;
        figures[JL_RECENT_SELF] = figures[JL_RECENT_TOTAL] = 0;
    }
    tally->duration += duration;
    tally->recent_duration = duration;
    tally->lost_count += profile->facts.lost;
    struct tally_batch batch = {tally, profile};
    struct jl_wait_classifier *classifier = jl_wait_classifier_create(profile);
    for (size_t i = 0; i < profile->samples.count; i++)
        add_sample(&batch, classifier, &profile->samples.items[i]);
    jl_wait_classifier_destroy(classifier);
    note_ended_threads(tally, profile);
    add_stacks(&batch, JL_TABLE_ALL_FRAMES);
    tally->has_guest |= jl_reduce_to_guest_frames(profile);
    add_stacks(&batch, JL_TABLE_GUEST);
    JL_ARRAY_FREE(&batch.frames);
    profile->samples.count = profile->facts.lost = 0;
}

void jl_tally_reset(struct jl_tally *tally)
{
    for (size_t i = 0; i < tally->rows.count; i++) {
        uint64_t *figures = tally->rows.items[i].figures;
        figures[JL_SELF] = figures[JL_TOTAL] = 0;
    }
    tally->sample_count = tally->incomplete_count = tally->lost_count = 0;
    tally->reset_time = tally->duration;
}

void jl_tally_finish(struct jl_tally *tally)
{
    for (size_t i = 0; i < tally->rows.count; i++) {
        uint64_t *figures = tally->rows.items[i].figures;
        figures[JL_RECENT_SELF] = figures[JL_SELF];
        figures[JL_RECENT_TOTAL] = figures[JL_TOTAL];
    }
    tally->recent_duration = tally->duration - tally->reset_time;
}

void jl_tally_deinit(struct jl_tally *tally)
{
    for (size_t i = 0; i < tally->rows.count; i++)
        free_row(&tally->rows.items[i]);
    JL_ARRAY_FREE(&tally->rows);
    jl_map_deinit(&tally->positions);
}
