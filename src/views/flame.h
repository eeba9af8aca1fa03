/*
 * Flame graphs as plain SVG, with a tooltip on each frame and no script. A graph's frames are told
 * apart by name, so that two profiles can share one.
 */
#ifndef JL_VIEWS_FLAME_H
#define JL_VIEWS_FLAME_H

#include "profile/export.h"
#include "views/hot.h"

enum jl_side {
    JL_BEFORE,
    JL_AFTER,
    JL_SIDE_COUNT
};

/* What is known of a frame besides its width. */
struct jl_flame_frame {
    uint64_t weights[JL_SIDE_COUNT];
    uint64_t approximate; /* the part of those that approximate locations gave */
    uint64_t tier_weight; /* of the tier that has most */
    enum jl_tier tier;
    bool is_inlined;
};

struct jl_flame_look {
    char colour[8];    /* "#rrggbb" */
    char details[256]; /* follows the name in the tooltip */
};

struct jl_flame {
    char *title; /* owned */
    void (*paint)(const struct jl_flame *flame, uint32_t node, struct jl_flame_look *look);
    const void *context;
    struct jl_tree tree;                    /* a key is a string of names; a count is a width */
    struct jl_profile *names;               /* only its strings are used */
    JL_ARRAY(struct jl_flame_frame) frames; /* for each node */
};

void jl_flame_init(struct jl_flame *flame);
void jl_flame_deinit(struct jl_flame *flame);

/* The node of a frame, made if need be. */
uint32_t jl_flame_child(struct jl_flame *flame, uint32_t parent, const char *name);

/*
 * Adds a summed call tree whose tiers are apart. At depth 1 it has no calls: a key there is the
 * graph's node below which to put them. A count of the tree is `scale` wide.
 */
void jl_flame_add(struct jl_flame *flame, const struct jl_call_tree *calls, enum jl_side side,
                  double scale, bool split_tiers);

struct jl_legend_entry {
    const char *colour, *meaning; /* a NULL colour ends a list */
};

/* Draws the graphs one below the other. */
void jl_write_flames(struct jl_sink *sink, const char *title, const struct jl_legend_entry *legend,
                     struct jl_flame *flames, size_t count);

#endif
