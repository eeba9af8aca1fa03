/*
 * Writers of other tools' formats. Each writes the whole profile and leaves the sink unflushed. A
 * failure, lack of memory included, shows in the sink.
 */
#ifndef JL_PROFILE_EXPORT_H
#define JL_PROFILE_EXPORT_H

#include "profile/profile.h"
#include "profile/sink.h"

/* Zeroed options are the defaults. A format ignores those that it has no use for. */
struct jl_export_options {
    bool split_tiers;     /* a frame for each tier of a function, named "NAME [TIER]" */
    bool by_weight;       /* give weights in their own unit, such as nanoseconds, not in samples */
    bool with_thread_ids; /* keep threads of one name apart */
    /* The text of the source file with this string for a path, or NULL. May be NULL. */
    const char *(*source_text)(void *context, uint32_t file, size_t *length);
    void *context; /* in the command, a struct jl_sources */
};

typedef void jl_exporter(const struct jl_profile *profile, const struct jl_export_options *options,
                         struct jl_sink *sink);

jl_exporter jl_export_folded;
jl_exporter jl_export_firefox;

#endif
