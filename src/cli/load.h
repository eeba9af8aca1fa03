/* What all reading commands share: opening a profile of any format, and the filters. */
#ifndef JL_CLI_LOAD_H
#define JL_CLI_LOAD_H

#include "cli/command.h"
#include "views/filter.h"
#include "views/sources.h"

/* The shared option list of a reading command. */
extern const struct jl_option jl_filter_options[];

/* Every value of an option that may be repeated. The caller frees the items. */
struct jl_words jl_option_words(const struct jl_arguments *arguments, const char *option);

/* The nth operand, from 0, or the default profile if there is none. */
const char *jl_profile_path(const struct jl_arguments *arguments, size_t nth);

/*
 * Loads that file and applies the filters. Returns the exit status; if that is not JL_EXIT_OK, it
 * has said why and *profile is NULL.
 */
int jl_load_profile(const struct jl_arguments *arguments, size_t nth, struct jl_profile **profile);

/* The same, for a command that has its own words for filters that nothing passes. */
int jl_load_profile_quietly(const struct jl_arguments *arguments, size_t nth,
                            struct jl_profile **profile);

/* The same, for output that may be passed on: nothing remains of what filters or --guest leave out.
 */
int jl_load_profile_to_share(const struct jl_arguments *arguments, struct jl_profile **profile);

/* The two steps apart. Parsing fails for bad usage, having said why; otherwise deinit the filter.
 */
bool jl_parse_filter(const struct jl_arguments *arguments, struct jl_filter *filter);
int jl_load_whole_profile(const struct jl_arguments *arguments, size_t nth,
                          struct jl_profile **profile);

/* Sets the profile's `filter`, from the filters and --guest. */
void jl_note_filters(const struct jl_arguments *arguments, struct jl_profile *profile);

/* Words to put after "sample" if a filter was given, other than the one named (or NULL). */
const char *jl_filter_remark(const struct jl_arguments *arguments, const char *except);

/* For the option list of a command that shows stacks. */
#define JL_GUEST_OPTION                                                                        \
    {                                                                                          \
        "guest", 0, NULL, "show only the script's frames, each with the time of what it calls" \
    }

/* For the option list of a command that shows source. */
#define JL_SOURCE_DIR_OPTION                                                           \
    {                                                                                  \
        "source-dir", 0, "DIR", "read source files from this folder (may be repeated)" \
    }

#define JL_TRUST_SOURCES_OPTION                                                             \
    {                                                                                       \
        "trust-sources", 0, NULL, "show source files that are too new and have no checksum" \
    }

/* The sources that the user allows. Returns NULL, having said why, for a bad --source-dir. */
struct jl_sources *jl_load_sources(const struct jl_arguments *arguments,
                                   const struct jl_profile *profile, enum jl_audience audience);

#endif
