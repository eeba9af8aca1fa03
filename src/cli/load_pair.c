#include "cli/load_pair.h"

#include "base/text.h"
#include "cli/load.h"

static int explain_mismatch(const struct jl_arguments *arguments,
                            const struct jl_comparison *comparison)
{
    const struct jl_hot_list *lists = comparison->lists;
    if (!lists[JL_BEFORE].count || !lists[JL_AFTER].count) {
        jl_say("nothing to compare: %s has no sample%s",
               comparison->names[lists[JL_BEFORE].count > 0], jl_filter_remark(arguments, NULL));
        return JL_EXIT_FAILURE;
    }
    const struct jl_hot *before = lists[JL_BEFORE].items, *after = lists[JL_AFTER].items;
    jl_say("cannot compare %s in %s with %s in %s", jl_series_name(before->profile, before->series),
           comparison->names[JL_BEFORE], jl_series_name(after->profile, after->series),
           comparison->names[JL_AFTER]);
    return JL_EXIT_FAILURE;
}

static int compare(const struct jl_arguments *arguments, const struct jl_filter *filter,
                   struct jl_profile_pair *pair)
{
    struct jl_comparison *comparison = &pair->comparison;
    *comparison = (struct jl_comparison){{pair->names[JL_BEFORE], pair->names[JL_AFTER]},
                                         .is_normalised = jl_option_text(arguments, "normalise"),
                                         .has_only_some_stacks = filter->functions.count > 0,
                                         .is_guest_only = jl_option_text(arguments, "guest")};
    struct jl_error error;
    if (!jl_make_alike(pair->profiles, comparison->names, &comparison->remark, &error))
        return jl_report_failure(&error);
    for (enum jl_side side = JL_BEFORE; side < JL_SIDE_COUNT; side++) {
        struct jl_profile *profile = pair->profiles[side];
        /* Unplaced time is in no function, so it is measured before the filter on those. */
        struct jl_filter of_tasks = *filter;
        of_tasks.functions = (struct jl_words){0};
        jl_filter_apply(&of_tasks, profile);
        comparison->unplaced[side] = jl_unplaced_time(profile);
        jl_filter_apply(&(struct jl_filter){.functions = filter->functions}, profile);
        jl_note_filters(arguments, profile);
    }
    jl_compare(comparison, pair->profiles);
    return comparison->series.count ? JL_EXIT_OK : explain_mismatch(arguments, comparison);
}

int jl_load_pair(const struct jl_arguments *arguments, struct jl_profile_pair *pair)
{
    *pair = (struct jl_profile_pair){0};
    struct jl_filter filter;
    if (!jl_parse_filter(arguments, &filter))
        return JL_EXIT_USAGE;
    int status = JL_EXIT_OK;
    for (enum jl_side side = JL_BEFORE; side < JL_SIDE_COUNT && status == JL_EXIT_OK; side++) {
        const char *path = jl_profile_path(arguments, side);
        jl_text_clean_copy(pair->names[side], sizeof pair->names[side], path, strlen(path));
        status = jl_load_whole_profile(arguments, side, &pair->profiles[side]);
    }
    if (status == JL_EXIT_OK)
        status = compare(arguments, &filter, pair);
    jl_filter_deinit(&filter);
    return status;
}

void jl_profile_pair_deinit(struct jl_profile_pair *pair)
{
    jl_comparison_deinit(&pair->comparison);
    jl_profile_destroy(pair->profiles[JL_BEFORE]);
    jl_profile_destroy(pair->profiles[JL_AFTER]);
}
