/* The file that a live recording is saved to, about once a second. */
#ifndef JL_CLI_RECORDING_H
#define JL_CLI_RECORDING_H

#include <sys/types.h>

#include "cli/commands.h"
#include "cli/earlier.h"
#include "session/session.h"

struct jl_recording {
    const char *path;
    struct jl_store *store;
    struct jl_earlier earlier;
    bool is_published, has_samples;
    ino_t inode;                        /* once published */
    JL_ARRAY(struct jl_sample) samples; /* copies of those saved, while they are few */
    bool lacks_samples;
    struct jl_profile *finished;
    struct jl_profile *ended_part;  /* until a reader lets it be saved */
    uint64_t part_start, last_trim; /* in the profile's time */
};

/* The value of -o, or its default. Reports a usage error and returns NULL for standard output. */
const char *jl_recording_path(const struct jl_arguments *arguments);

/* Checks that the file can be written. Whatever is at path stays until the first save. */
bool jl_recording_open(struct jl_recording *recording, const char *path, struct jl_error *error);

/* For jl_session_options.revise, with the recording as its context. */
void jl_recording_revise(void *context, uint64_t sample_number, uint32_t stack, uint8_t flags);

bool jl_recording_save(struct jl_recording *recording, struct jl_profile *profile,
                       struct jl_error *error);

/* Call it before a save. It moves the session on to a new part, if the present one is large. */
void jl_recording_limit_memory(struct jl_recording *recording, struct jl_session *session);

/* Takes over the finished profile, which may have been saved or not. */
void jl_recording_finish(struct jl_recording *recording, struct jl_profile *profile, bool is_saved);

/* Hands over all that was saved, once it is closed. Returns NULL on failure. */
struct jl_profile *jl_recording_take_profile(struct jl_recording *recording,
                                             struct jl_error *error);

/* False if it was never saved, or if someone has since put another file at its path. */
bool jl_recording_is_in_place(const struct jl_recording *recording);

/* After a failure, or with no samples, the profile that was replaced is kept. */
void jl_recording_close(struct jl_recording *recording, bool has_failed);

#endif
