/* Folded stacks: "thread;outermost;...;innermost COUNT", one line for each distinct stack. */
#include <errno.h>

#include "profile/calls.h"
#include "profile/export.h"

struct folded_writer {
    const struct jl_profile *profile;
    const struct jl_export_options *options;
    struct jl_sink *sink;
    struct jl_profile *track_names; /* only its strings are used */
    struct jl_call_tree calls;      /* at depth 1, a key is a track's name */
    JL_ARRAY(const struct jl_node *) path;
};

/* The format has no escapes, so its separator is replaced. */
static void write_folded_name(struct jl_sink *sink, const char *name)
{
    for (;; name++) {
        size_t plain = strcspn(name, ";");
        jl_sink_bytes(sink, name, plain);
        name += plain;
        if (!*name)
            return;
        jl_sink_char(sink, ':');
    }
}

static void write_folded_frame(struct folded_writer *writer, struct jl_call_key key)
{
    jl_sink_char(writer->sink, ';');
    write_folded_name(writer->sink,
                      key.what ? jl_profile_text(writer->profile, key.what) : "[unknown]");
    if (key.tier == JL_TIER_KERNEL)
        jl_sink_text(writer->sink, "_[k]");
    else if (writer->options->split_tiers && jl_tier_is_generated(key.tier))
        jl_sink_format(writer->sink, " [%s]", jl_tier_name(key.tier));
    if (key.is_guessed)
        jl_sink_text(writer->sink, JL_GUESSED_SUFFIX);
}

static bool write_folded_line(struct folded_writer *writer, const struct jl_node *leaf,
                              uint64_t count)
{
    const struct jl_node *node = leaf;
    writer->path.count = 0;
    for (; node->depth > 1; node = &writer->calls.tree.nodes.items[node->parent]) {
        if (!JL_ARRAY_PUSH(&writer->path, node))
            return false;
    }
    write_folded_name(writer->sink, jl_profile_text(writer->track_names, (uint32_t)node->key));
    while (writer->path.count)
        write_folded_frame(writer, jl_call_key_of(writer->path.items[--writer->path.count]));
    jl_sink_char(writer->sink, ' ');
    jl_sink_unsigned(writer->sink, count);
    jl_sink_char(writer->sink, '\n');
    return true;
}

/* Counts must be whole. Each line carries its remainder to the next, so the total stays exact. */
static bool write_folded_lines(struct folded_writer *writer, const struct jl_track *track)
{
    const struct jl_tree *tree = &writer->calls.tree;
    uint64_t weight = 0, written = 0;
    for (size_t i = 1; i < tree->nodes.count && !writer->sink->error; i++) {
        weight += tree->nodes.items[i].self;
        uint64_t due = writer->options->by_weight ? weight : jl_weight_in_samples(track, weight, 1);
        if (due > written && !write_folded_line(writer, &tree->nodes.items[i], due - written))
            return false;
        written = due;
    }
    return true;
}

static bool write_folded_series(struct folded_writer *writer, const struct jl_tracks *tracks,
                                size_t first, size_t end)
{
    unsigned grouping = JL_GROUP_BY_NAME | JL_GROUP_INLINED | JL_SPLIT_GUESSED |
                        (writer->options->split_tiers ? 0 : JL_GROUP_ALL_TIERS);
    struct jl_tree *tree = &writer->calls.tree;
    bool is_done = jl_call_tree_init(&writer->calls, writer->profile, grouping);
    for (size_t i = first; i < end && is_done; i++) {
        char name[JL_TRACK_NAME_BYTES];
        jl_track_name(writer->profile, tracks, &tracks->items[i], writer->options->with_thread_ids,
                      name);
        uint32_t top = jl_tree_child(tree, 0, jl_profile_string(writer->track_names, name));
        jl_call_tree_add(&writer->calls, top, &tracks->items[i]);
    }
    is_done = is_done && !tree->failed && !writer->track_names->failed &&
              write_folded_lines(writer, &tracks->items[first]);
    jl_call_tree_deinit(&writer->calls);
    return is_done;
}

void jl_export_folded(const struct jl_profile *profile, const struct jl_export_options *options,
                      struct jl_sink *sink)
{
    struct folded_writer writer = {profile, options, sink, jl_profile_create()};
    struct jl_tracks tracks = {0};
    bool is_done = writer.track_names && jl_tracks_init(&tracks, profile, JL_TRACK_PER_NAME);
    for (size_t first = 0, end; is_done && first < tracks.count; first = end) {
        for (end = first;
             end < tracks.count && tracks.items[end].series == tracks.items[first].series;)
            end++;
        is_done = write_folded_series(&writer, &tracks, first, end);
    }
    if (!is_done)
        jl_sink_fail(sink, ENOMEM);
    jl_tracks_deinit(&tracks);
    jl_profile_destroy(writer.track_names);
    free(writer.path.items);
}
