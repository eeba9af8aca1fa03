/* A whole import. zlib passes on what is not gzip, so the input is a replay file's contents. */
#include "fuzz.h"
#include "replay/source.h"
#include "session/import.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = fuzz_file("run.replay", data, size);
    unsetenv("DEBUGINFOD_URLS");
    struct jl_error error;
    struct jl_profile *profile =
        jl_is_replay_file(path) ? jl_import_profile(path, NULL, &error) : NULL;
    for (size_t i = 0; profile && i < profile->samples.count; i++) {
        const struct jl_sample *sample = &profile->samples.items[i];
        FUZZ_CHECK(sample->thread < profile->threads.count &&
                   sample->stack < profile->stacks.count);
    }
    jl_profile_destroy(profile);
    return 0;
}
