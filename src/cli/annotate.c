#include "cli/commands.h"
#include "cli/load.h"
#include "support/must.h"
#include "views/filter.h"
#include "views/listing.h"

enum {
    DEFAULT_FUNCTIONS = 5
};

static const struct jl_option annotate_options[] = {
    {"all", 0, NULL, "show every instruction of every version, however long or cold"},
    {"limit", 'n', "COUNT", "how many of the matching functions to show (5)"},
    JL_SOURCE_DIR_OPTION,
    JL_TRUST_SOURCES_OPTION,
    {0},
};

static void list_series(const struct jl_listing *listing, const struct jl_hot *hot,
                        const bool *is_wanted, uint64_t limit)
{
    uint64_t found = 0;
    for (size_t i = 0; i < hot->functions.count; i++) {
        if (is_wanted[hot->functions.items[i].function] && found++ < limit)
            jl_print_listing(listing, hot, &hot->functions.items[i]);
    }
    if (found > limit)
        jl_print_heading(&listing->out, "%s more functions match; see --limit.",
                         JL_COUNT_TEXT(found - limit));
}

static int list_functions(const struct jl_arguments *arguments, const struct jl_profile *profile,
                          const bool *is_wanted, uint64_t limit)
{
    struct jl_listing listing = {jl_terminal_for(stdout),
                                 jl_load_sources(arguments, profile, JL_FOR_TERMINAL),
                                 .shows_all = jl_option_text(arguments, "all")};
    if (!listing.sources)
        return JL_EXIT_FAILURE;
    listing.disassembler = jl_disassembler_create(profile);
    struct jl_hot_list list;
    jl_hot_list_init(&list, profile);
    for (size_t i = 0; i < list.count; i++)
        list_series(&listing, &list.items[i], is_wanted, limit);
    jl_hot_list_deinit(&list);
    jl_disassembler_destroy(listing.disassembler);
    jl_sources_destroy(listing.sources);
    return JL_EXIT_OK;
}

static int annotate(const struct jl_arguments *arguments, const struct jl_profile *profile,
                    uint64_t limit)
{
    bool *is_wanted = jl_must_alloc(profile->functions.count, sizeof *is_wanted);
    int status = JL_EXIT_OK;
    const char *name;
    for (size_t i = 0; !status && (name = jl_option_nth(arguments, "function", i)); i++) {
        if (!jl_find_functions(profile, name, is_wanted)) {
            jl_say("%s has no sample%s in a function named '%s' ('jitlens report' lists the names)",
                   jl_profile_path(arguments, 0), jl_filter_remark(arguments, "function"), name);
            status = JL_EXIT_FAILURE;
        }
    }
    if (status == JL_EXIT_OK)
        status = list_functions(arguments, profile, is_wanted, limit);
    free(is_wanted);
    return status;
}

static int run_annotate(const struct jl_arguments *arguments)
{
    uint64_t limit = DEFAULT_FUNCTIONS;
    if (!jl_option_text(arguments, "function"))
        return jl_usage_error(arguments, "say which --function");
    if (!jl_option_integer(arguments, "limit", 1, UINT32_MAX, &limit))
        return JL_EXIT_USAGE;
    struct jl_profile *profile;
    int status = jl_load_profile_quietly(arguments, 0, &profile);
    if (status == JL_EXIT_OK)
        status = annotate(arguments, profile, limit);
    jl_profile_destroy(profile);
    return status;
}

const struct jl_command jl_annotate_command = {
    .name = "annotate",
    .synopsis = "[FILE] --function NAME",
    .summary = "Show a function's source and instructions, with their samples",
    .options = {annotate_options, jl_filter_options},
    .most_operands = 1,
    .run = run_annotate,
};
