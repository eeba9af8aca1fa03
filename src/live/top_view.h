/* What `top` shows of its tally, and how keys change that. */
#ifndef JL_LIVE_TOP_VIEW_H
#define JL_LIVE_TOP_VIEW_H

#include "live/tally.h"
#include "views/terminal.h"

struct jl_top_view {
    const char *title; /* clean text */
    enum jl_top_table table;
    enum jl_top_table functions; /* the one of the two such tables that was last chosen */
    bool has_choice;             /* until then, the guest's functions are shown if there are any */
    enum jl_figure order;
    uint32_t tid;         /* the chosen thread; 0 for all */
    uint32_t pointed_tid; /* in the table of threads */
    size_t first_row, page_rows;
};

/* Returns false for a key that ends `top`. */
bool jl_top_view_take_key(struct jl_top_view *view, struct jl_tally *tally, int key);

/* The heading and up to so many rows, for a log. */
void jl_top_view_print(struct jl_top_view *view, const struct jl_tally *tally,
                       const struct jl_terminal *out, size_t rows);
/* A screenful, with the keys and a message at its foot. */
void jl_top_view_draw(struct jl_top_view *view, const struct jl_tally *tally,
                      const struct jl_terminal *out, size_t height, const char *message);

#endif
