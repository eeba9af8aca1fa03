#include "cli/recording.h"

#include <string.h>
#include <sys/stat.h>

#include "session/parts.h"
#include "support/clock.h"
#include "support/must.h"
#include "support/resident.h"

/* Every part names the running code anew, so a program with much of it must not make many. */
#define SHORTEST_PART (30 * JL_SECOND)
#define TRIM_PERIOD (20 * JL_SECOND)

/* Up to here, the closing report need not read the file back. */
enum {
    MAX_SAMPLES_KEPT = 1 << 18
};

const char *jl_recording_path(const struct jl_arguments *arguments)
{
    const char *path = jl_option_text(arguments, "output");
    if (!path || strcmp(path, "-") != 0)
        return path ? path : JL_DEFAULT_PROFILE;
    jl_usage_error(arguments, "a profile is a database, and cannot go to standard output");
    return NULL;
}

bool jl_recording_open(struct jl_recording *recording, const char *path, struct jl_error *error)
{
    *recording = (struct jl_recording){.path = path, .store = jl_store_create(path, error)};
    return recording->store != NULL;
}

void jl_recording_revise(void *context, uint64_t sample_number, uint32_t stack, uint8_t flags)
{
    struct jl_recording *recording = context;
    jl_store_revise(recording->store, sample_number, stack, flags);
    if (sample_number < recording->samples.count) {
        recording->samples.items[sample_number].stack = stack;
        recording->samples.items[sample_number].flags = flags;
    }
}

static void keep_samples(struct jl_recording *recording, const struct jl_profile *profile)
{
    recording->lacks_samples |=
        recording->samples.count + profile->samples.count > MAX_SAMPLES_KEPT;
    if (recording->lacks_samples)
        JL_ARRAY_FREE(&recording->samples);
    for (size_t i = 0; !recording->lacks_samples && i < profile->samples.count; i++)
        JL_PUSH(&recording->samples, profile->samples.items[i]);
}

static ino_t inode_at(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

void jl_recording_limit_memory(struct jl_recording *recording, struct jl_session *session)
{
    const struct jl_profile *profile = jl_session_profile(session);
    if (profile->facts.duration >= recording->last_trim + TRIM_PERIOD) {
        recording->last_trim = profile->facts.duration;
        jl_give_back_memory();
    }
    uint64_t age = profile->facts.duration - recording->part_start;
    if (recording->ended_part || age < SHORTEST_PART || !jl_part_is_full(profile) ||
        jl_session_awaits_names(session, age))
        return;
    recording->part_start = profile->facts.duration;
    recording->has_samples = recording->lacks_samples = true;
    JL_ARRAY_FREE(&recording->samples);
    recording->ended_part = jl_session_end_part(session);
}

static bool save_ended_part(struct jl_recording *recording, bool is_last, struct jl_error *error)
{
    if (!(is_last ? jl_store_commit_patiently : jl_store_commit)(recording->store,
                                                                 recording->ended_part, error))
        return false;
    if (jl_store_end_part(recording->store, recording->ended_part)) {
        jl_profile_destroy(recording->ended_part);
        recording->ended_part = NULL;
    }
    return true;
}

bool jl_recording_save(struct jl_recording *recording, struct jl_profile *profile,
                       struct jl_error *error)
{
    if (recording->ended_part && !save_ended_part(recording, profile->facts.is_finished, error))
        return false;
    if (recording->ended_part)
        return true;
    recording->has_samples |= profile->samples.count > 0;
    keep_samples(recording, profile);
    if (!jl_store_commit(recording->store, profile, error))
        return false;
    if (recording->is_published)
        return true;
    recording->is_published =
        jl_earlier_replace(&recording->earlier, recording->store, recording->path, error);
    recording->inode = inode_at(recording->path);
    return recording->is_published;
}

void jl_recording_finish(struct jl_recording *recording, struct jl_profile *profile, bool is_saved)
{
    if (!is_saved || recording->lacks_samples) {
        jl_profile_destroy(profile);
        return;
    }
    for (size_t i = 0; i < recording->samples.count; i++)
        JL_PUSH(&profile->samples, recording->samples.items[i]);
    recording->finished = profile;
}

struct jl_profile *jl_recording_take_profile(struct jl_recording *recording, struct jl_error *error)
{
    struct jl_profile *profile = recording->finished;
    recording->finished = NULL;
    return profile ? profile : jl_store_load(recording->path, error);
}

bool jl_recording_is_in_place(const struct jl_recording *recording)
{
    return recording->is_published && inode_at(recording->path) == recording->inode;
}

void jl_recording_close(struct jl_recording *recording, bool has_failed)
{
    jl_store_close(recording->store);
    recording->store = NULL;
    jl_profile_destroy(recording->ended_part);
    recording->ended_part = NULL;
    JL_ARRAY_FREE(&recording->samples);
    jl_earlier_settle(&recording->earlier, has_failed || !recording->has_samples);
}
