#include "replay/source.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <zlib.h>

#include "support/must.h"
#include "support/proc_files.h"

struct replay {
    struct jl_source source;
    char *path, *sampler, *command;
    char *event_names[JL_MAX_SAMPLED_EVENTS];
    struct jl_source_event events[JL_MAX_SAMPLED_EVENTS];
    struct utsname system;
    gzFile file;
    JL_ARRAY(unsigned char) bytes;
    struct jl_playback *playback;
    struct jl_replay_scratch scratch;
};

static bool read_text(gzFile file, const char *expected)
{
    char text[sizeof JL_REPLAY_MAGIC] = "";
    return gzread(file, text, (unsigned)strlen(expected)) > 0 && !strcmp(text, expected);
}

bool jl_is_replay_file(const char *path)
{
    struct stat status; /* looking into a pipe would use up its start */
    gzFile file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? gzopen(path, "rbe") : NULL;
    /* With its usual buffer, zlib would read ahead and fail on damage further on. */
    bool is_replay = file && gzbuffer(file, 8) == 0 && read_text(file, JL_REPLAY_FAMILY);
    gzclose(file);
    return is_replay;
}

/* Only a file's end has a checksum, so damage casts doubt on all of it. A cut does not. */
static enum jl_pump read_record(struct replay *replay, struct jl_replay_record *record,
                                struct jl_error *error)
{
    int64_t offset = gztell(replay->file);
    uint32_t size;
    int got = gzread(replay->file, &size, sizeof size), failure;
    bool is_invalid = got == sizeof size && size > JL_REPLAY_MAX_RECORD;
    if (got == sizeof size && !is_invalid) {
        JL_MUST(JL_ARRAY_RESERVE(&replay->bytes, size + 1));
        is_invalid = gzread(replay->file, replay->bytes.items, size) == (int)size;
        if (is_invalid &&
            jl_replay_decode(jl_cursor_over(replay->bytes.items, size), &replay->scratch, record))
            return JL_PUMP_MORE;
    }
    gzerror(replay->file, &failure);
    if (failure == Z_ERRNO) {
        jl_error_set(error, "cannot read %s: %s", replay->path, strerror(errno));
        return JL_PUMP_FAILED;
    }
    if (is_invalid || (failure != Z_OK && failure != Z_BUF_ERROR)) {
        jl_error_set(error, "%s is damaged, as seen at offset %" PRId64 " of its contents",
                     replay->path, offset);
        return JL_PUMP_FAILED;
    }
    if ((got || failure) && replay->sampler)
        jl_warn("%s is cut at offset %" PRId64 " of its contents; what comes before is used",
                replay->path, offset);
    return JL_PUMP_DONE;
}

static enum jl_pump pump(struct jl_source *source, const struct jl_event_sink *sink,
                         struct jl_error *error)
{
    struct replay *replay = (struct replay *)source;
    struct jl_replay_record record;
    enum jl_pump state;
    while ((state = read_record(replay, &record, error)) == JL_PUMP_MORE) {
        struct jl_error cause;
        if (!jl_playback_follow(replay->playback, &record, &cause)) {
            jl_error_set(error, "%s: %s", replay->path, cause.text);
            return JL_PUMP_FAILED;
        }
        if (record.kind == JL_REPLAY_CATCH_UP)
            return JL_PUMP_MORE;
        if (record.kind == JL_REPLAY_BATCH) {
            source->facts.tsc = record.batch.tsc;
            sink->prepare(sink->context, record.batch.until);
        } else if (record.kind == JL_REPLAY_EVENT) {
            sink->deliver(sink->context, &record.event);
            jl_playback_finish_event(replay->playback, &record.event);
        }
    }
    return state;
}

static void destroy(struct jl_source *source)
{
    struct replay *replay = (struct replay *)source;
    gzclose(replay->file);
    jl_playback_destroy(replay->playback);
    JL_ARRAY_FREE(&replay->bytes);
    free(replay->path);
    free(replay->sampler);
    free(replay->command);
    for (size_t i = 0; i < JL_MAX_SAMPLED_EVENTS; i++)
        free(replay->event_names[i]);
    free(replay);
}

static void take_facts(struct replay *replay, const struct jl_replay_record *record)
{
    char boot_id[64] = "";
    /* Each boot puts the kernel somewhere else, so only the same one can name its frames. */
    bool is_same_boot = jl_read_text(JL_BOOT_ID_PATH, boot_id, sizeof boot_id) &&
                        !strcmp(boot_id, record->facts.boot_id) && uname(&replay->system) == 0;
    replay->sampler = jl_must_strdup(record->facts.sampler);
    replay->command = jl_must_strdup(record->facts.command);
    for (size_t i = 0; i < record->facts.event_count; i++) {
        replay->events[i] = record->facts.events[i];
        replay->events[i].name = replay->event_names[i] = jl_must_strdup(replay->events[i].name);
    }
    replay->source.facts =
        (struct jl_source_facts){.sampler = replay->sampler,
                                 .command = replay->command,
                                 .arch = record->facts.arch,
                                 .events = replay->events,
                                 .event_count = record->facts.event_count,
                                 .interval = record->facts.interval,
                                 .is_monotonic = true,
                                 .unix_time_offset = record->facts.unix_time_offset,
                                 .lacks_kernel = record->facts.lacks_kernel,
                                 .kernel_release = is_same_boot ? replay->system.release : NULL};
}

static bool read_start(struct replay *replay, struct jl_error *error)
{
    if (!replay->file)
        return JL_FAIL(error, "cannot read %s: %s", replay->path, strerror(errno));
    int failure;
    bool has_magic = read_text(replay->file, JL_REPLAY_MAGIC);
    gzerror(replay->file, &failure);
    if (!has_magic)
        return JL_FAIL(error, "%s is %s", replay->path,
                       failure ? "cut or damaged at its start"
                               : "a replay file of another version of jitlens");
    struct jl_replay_record record;
    enum jl_pump state = read_record(replay, &record, error);
    if (state == JL_PUMP_FAILED)
        return false;
    if (state == JL_PUMP_DONE || record.kind != JL_REPLAY_FACTS)
        return JL_FAIL(error, "%s is cut or damaged at its start", replay->path);
    take_facts(replay, &record);
    return true;
}

struct jl_source *jl_replay_open(const char *path, struct jl_playback **playback,
                                 struct jl_error *error)
{
    static const struct jl_source_operations operations = {pump, NULL, destroy};
    struct replay *replay = jl_must_alloc(1, sizeof *replay);
    replay->source = (struct jl_source){&operations, .progress = -1};
    replay->path = jl_must_strdup(path);
    replay->file = gzopen(path, "rbe");
    *playback = replay->playback = jl_playback_create();
    if (read_start(replay, error))
        return &replay->source;
    destroy(&replay->source);
    return NULL;
}
