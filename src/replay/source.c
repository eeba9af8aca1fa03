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
    struct utsname system;
    gzFile file;
    JL_ARRAY(unsigned char) bytes;
    struct jl_playback *playback;
    struct jl_replay_scratch scratch;
};

static gzFile open_past_magic(const char *path)
{
    char magic[sizeof JL_REPLAY_MAGIC] = "";
    gzFile file = gzopen(path, "rbe");
    if (file && gzread(file, magic, sizeof magic - 1) > 0 && !strcmp(magic, JL_REPLAY_MAGIC))
        return file;
    gzclose(file);
    return NULL;
}

bool jl_is_replay_file(const char *path)
{
    struct stat status; /* looking into a pipe would use up its start */
    gzFile file =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? open_past_magic(path) : NULL;
    gzclose(file);
    return file != NULL;
}

static bool read_record(struct replay *replay, struct jl_replay_record *record)
{
    int64_t offset = gztell(replay->file);
    uint32_t size;
    int got = gzread(replay->file, &size, sizeof size), failure;
    if (got == sizeof size && size <= JL_REPLAY_MAX_RECORD) {
        JL_MUST(JL_ARRAY_RESERVE(&replay->bytes, size + 1));
        if (gzread(replay->file, replay->bytes.items, size) == (int)size &&
            jl_replay_decode(jl_cursor_over(replay->bytes.items, size), &replay->scratch, record))
            return true;
    }
    gzerror(replay->file, &failure);
    if (got || failure)
        jl_warn("%s is cut or damaged at offset %" PRId64
                " of its contents; what comes before is used",
                replay->path, offset);
    return false;
}

static enum jl_pump pump(struct jl_source *source, const struct jl_event_sink *sink,
                         struct jl_error *error)
{
    struct replay *replay = (struct replay *)source;
    for (struct jl_replay_record record; read_record(replay, &record);) {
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
    return JL_PUMP_DONE;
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
    free(replay);
}

static void take_facts(struct replay *replay, const struct jl_replay_record *record)
{
    static const struct jl_source_event cpu_clock = {"cpu-clock", true};
    char boot_id[64] = "";
    /* Each boot puts the kernel somewhere else, so only the same one can name its frames. */
    bool is_same_boot = jl_read_text(JL_BOOT_ID_PATH, boot_id, sizeof boot_id) &&
                        !strcmp(boot_id, record->facts.boot_id) && uname(&replay->system) == 0;
    replay->sampler = jl_must_strdup(record->facts.sampler);
    replay->command = jl_must_strdup(record->facts.command);
    replay->source.facts =
        (struct jl_source_facts){.sampler = replay->sampler,
                                 .command = replay->command,
                                 .arch = record->facts.arch,
                                 .events = &cpu_clock,
                                 .event_count = 1,
                                 .interval = record->facts.interval,
                                 .is_monotonic = true,
                                 .unix_time_offset = record->facts.unix_time_offset,
                                 .lacks_kernel = record->facts.lacks_kernel,
                                 .kernel_release = is_same_boot ? replay->system.release : NULL};
}

struct jl_source *jl_replay_open(const char *path, struct jl_playback **playback,
                                 struct jl_error *error)
{
    static const struct jl_source_operations operations = {pump, NULL, destroy};
    struct replay *replay = jl_must_alloc(1, sizeof *replay);
    replay->source = (struct jl_source){&operations, .progress = -1};
    replay->path = jl_must_strdup(path);
    replay->file = open_past_magic(path);
    *playback = replay->playback = jl_playback_create();
    struct jl_replay_record record;
    if (replay->file && read_record(replay, &record) && record.kind == JL_REPLAY_FACTS) {
        take_facts(replay, &record);
        return &replay->source;
    }
    jl_error_set(error, "%s does not begin as a replay file does", path);
    destroy(&replay->source);
    return NULL;
}
