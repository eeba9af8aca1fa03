#include "cli/recording.h"

#include <stdio.h>
#include <unistd.h>

#include "support/must.h"

bool jl_recording_open(struct jl_recording *recording, const char *path, struct jl_error *error)
{
    *recording = (struct jl_recording){.path = path, .store = jl_store_create(path, error)};
    return recording->store != NULL;
}

void jl_recording_revise(void *recording, uint64_t sample_number, uint32_t stack, uint8_t flags)
{
    jl_store_revise(((struct jl_recording *)recording)->store, sample_number, stack, flags);
}

bool jl_recording_save(struct jl_recording *recording, struct jl_profile *profile,
                       struct jl_error *error)
{
    if (!jl_store_commit(recording->store, profile, error))
        return false;
    if (recording->is_published)
        return true;
    char *earlier_path = jl_must_format("%s.old-%d", recording->path, (int)getpid());
    if (link(recording->path, earlier_path) == 0)
        recording->earlier_path = earlier_path;
    else
        free(earlier_path);
    recording->is_published = jl_store_publish(recording->store, error);
    return recording->is_published;
}

void jl_recording_close(struct jl_recording *recording, bool has_failed)
{
    jl_store_close(recording->store);
    recording->store = NULL;
    if (!recording->earlier_path)
        return;
    char *kept_path = jl_must_format("%s.old", recording->path);
    if (has_failed && recording->is_published && rename(recording->earlier_path, kept_path) == 0)
        jl_say("the earlier profile is kept as %s", kept_path);
    else
        unlink(recording->earlier_path);
    free(kept_path);
    free(recording->earlier_path);
    recording->earlier_path = NULL;
}
