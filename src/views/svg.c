/* A profile as flame graphs coloured by tier, one for each series. */
#include <inttypes.h>

#include "support/must.h"
#include "views/flame.h"
#include "views/formats.h"
#include "views/quality.h"
#include "views/terminal.h"

/* Indexed by tier, in paler shades of the viewer's colours. Threads have none. */
static const struct jl_legend_entry tier_legend[] = {
    [JL_TIER_NATIVE] = {"#9ec5f0", "native"},
    [JL_TIER_KERNEL] = {"#bcc3d0", "kernel"},
    [JL_TIER_INTERPRETED] = {"#f8a890", "interpreted"},
    [JL_TIER_BASELINE] = {"#f8d37c", "baseline"},
    [JL_TIER_OPTIMISED] = {"#85d9b9", "optimised"},
    [JL_TIER_STUB] = {"#c9b6f7", "stub"},
    [JL_TIER_GENERATED] = {"#7fd5e6", "generated"},
    [JL_TIER_MARK] = {"#f49fb7", "missing or not sampled"},
    [JL_TIER_COUNT] = {"#e8e8e8", "thread"},
    {NULL, NULL},
};

/* How the tooltips of one graph give amounts. */
struct amounts {
    const struct jl_hot *hot;
    bool by_weight;
};

static void paint_by_tier(const struct jl_flame *flame, uint32_t node, struct jl_flame_look *look)
{
    const struct jl_flame_frame *frame = &flame->frames.items[node];
    uint64_t total = flame->tree.nodes.items[node].total;
    const struct amounts *amounts = flame->context;
    const struct jl_hot *hot = amounts->hot;
    const char *unit = !amounts->by_weight                            ? "samples"
                       : jl_series_is_time(hot->profile, hot->series) ? "ns"
                                                                      : "events";
    bool is_code = frame->tier < JL_TIER_MARK;
    snprintf(look->colour, sizeof look->colour, "%s", tier_legend[frame->tier].colour);
    snprintf(look->details, sizeof look->details, "%" PRIu64 " %s, %s%s%s%s",
             amounts->by_weight ? total : jl_hot_samples(hot, total), unit,
             JL_SHARE_TEXT(total, flame->tree.nodes.items[0].total), is_code ? ", " : "",
             is_code ? tier_legend[frame->tier].meaning : "", frame->is_inlined ? ", inlined" : "");
}

static void add_series(struct jl_flame *flame, const struct jl_tracks *tracks,
                       const struct amounts *amounts, const struct jl_export_options *options)
{
    const struct jl_hot *hot = amounts->hot;
    const struct jl_profile *profile = hot->profile;
    jl_flame_init(flame);
    flame->title = jl_must_format("%s: %s samples", jl_series_name(profile, hot->series),
                                  JL_COUNT_TEXT(hot->samples));
    flame->paint = paint_by_tier;
    flame->context = amounts;
    /* At depth 1 of the call tree, a key is the flame graph's node for a thread. */
    struct jl_call_tree calls;
    JL_MUST(jl_call_tree_init(&calls, profile, 0));
    for (size_t i = 0; i < tracks->count; i++) {
        if (tracks->items[i].series != hot->series)
            continue;
        char name[JL_TRACK_NAME_BYTES];
        jl_track_name(profile, tracks, &tracks->items[i], options->with_thread_ids, name);
        uint32_t top = jl_tree_child(&calls.tree, 0, jl_flame_child(flame, 0, name));
        jl_call_tree_add(&calls, top, &tracks->items[i]);
    }
    JL_MUST(!calls.tree.failed);
    jl_tree_sum(&calls.tree);
    jl_flame_add(flame, &calls, JL_AFTER, 1, options->split_tiers);
    jl_call_tree_deinit(&calls);
}

void jl_export_svg(const struct jl_profile *profile, const struct jl_export_options *options,
                   struct jl_sink *sink)
{
    struct jl_hot_list list;
    jl_hot_list_init(&list, profile);
    struct jl_flame *flames = jl_must_alloc(list.count + 1, sizeof *flames);
    struct amounts *amounts = jl_must_alloc(list.count + 1, sizeof *amounts);
    struct jl_tracks tracks;
    JL_MUST(jl_tracks_init(&tracks, profile, JL_TRACK_PER_NAME));
    for (size_t i = 0; i < list.count; i++) {
        amounts[i] = (struct amounts){&list.items[i], options->by_weight};
        add_series(&flames[i], &tracks, &amounts[i], options);
    }
    jl_tracks_deinit(&tracks);
    struct jl_quality quality;
    jl_quality_measure(&quality, profile);
    char text[JL_QUALITY_TEXT_BYTES];
    char *title = jl_must_format("%s: %s", jl_quality_text(&quality, text),
                                 jl_profile_text(profile, profile->facts.command));
    jl_write_flames(sink, list.count ? title : "No samples", tier_legend, flames, list.count);
    for (size_t i = 0; i < list.count; i++)
        jl_flame_deinit(&flames[i]);
    free(title);
    free(amounts);
    free(flames);
    jl_hot_list_deinit(&list);
}
