/*
 * The running totals of `top`. They outlast the profiles that feed them, and their size is bounded:
 * past a limit the coldest rows are forgotten, and so is a thread soon after its last sample.
 */
#ifndef JL_LIVE_TALLY_H
#define JL_LIVE_TALLY_H

#include "profile/profile.h"

enum jl_top_table {
    JL_TABLE_ALL_FRAMES,
    JL_TABLE_GUEST,
    JL_TABLE_WAITS, /* those that are not idle, by their kind and the program's own frame */
    JL_TABLE_THREADS,
    JL_TABLE_COUNT
};

/* Nanoseconds. The recent ones are those of the last batch. */
enum jl_figure {
    JL_RECENT_SELF,
    JL_RECENT_TOTAL,
    JL_SELF,
    JL_TOTAL,
    JL_FIGURE_COUNT
};

/* In the table of threads, self is the time on a CPU, and total that in waits, if not idle. */
struct jl_tally_row {
    uint64_t key;
    uint64_t figures[JL_FIGURE_COUNT];
    uint64_t last_visit; /* so that a stack counts once in a total */
    uint64_t last_time;  /* of its last sample, in the tally's duration */
    char *name, *place;  /* clean text */
    const char *state;   /* the kind of a wait, or a thread's last state; or NULL */
    uint32_t tid;        /* 0: of all threads */
    enum jl_top_table table;
};

/* Empty when zeroed. */
struct jl_tally {
    JL_ARRAY(struct jl_tally_row) rows;
    struct jl_map positions; /* by key, from 1 */
    uint64_t visits;
    uint64_t duration, recent_duration, reset_time;
    uint64_t sample_count, incomplete_count, lost_count;
    uint32_t kept_tid; /* a thread that is never forgotten */
    bool has_guest;
};

/* Takes all the samples out of the profile, as a batch that covers so much time. */
void jl_tally_add(struct jl_tally *tally, struct jl_profile *profile, uint64_t duration);
void jl_tally_reset(struct jl_tally *tally);
/* Makes the recent figures those of the whole time. */
void jl_tally_finish(struct jl_tally *tally);
void jl_tally_deinit(struct jl_tally *tally);

/* A thread's row in the table of threads, or with 0 the sum of them all. NULL if there is none. */
const struct jl_tally_row *jl_tally_thread(const struct jl_tally *tally, uint32_t tid);

#endif
