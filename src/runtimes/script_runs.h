/*
 * A thread's script frames, cut into runs, and the steps of hanging those on a finished walk. Which
 * native frame a run belongs to is for each runtime to say.
 */
#ifndef JL_RUNTIMES_SCRIPT_RUNS_H
#define JL_RUNTIMES_SCRIPT_RUNS_H

#include "runtimes/script_cache.h"

struct jl_script_run {
    size_t first, count; /* its frames */
    uint64_t anchor;     /* the runtime's own clue to its native frame */
};

/* Both lists are innermost first. Empty when zeroed. */
struct jl_script_chain {
    JL_ARRAY(struct jl_script_frame) frames;
    JL_ARRAY(struct jl_script_run) runs;
    bool is_whole; /* else there are more runs, which could not be read */
};

void jl_script_chain_deinit(struct jl_script_chain *chain);

/* Makes a run of the frames that were added since the last one. */
void jl_script_chain_end_run(struct jl_script_chain *chain, uint64_t anchor);

/* Runs are hung in order, from the innermost. */
struct jl_pairing {
    const struct jl_script_chain *chain;
    struct jl_walk *walk;
    struct jl_runtime_output *output;
    size_t next_run;
};

static inline bool jl_pairing_has_runs(const struct jl_pairing *pairing)
{
    return pairing->next_run < pairing->chain->runs.count;
}

/* Puts the next run inside a frame of the walk, or in its place. False if the run is empty. */
bool jl_pairing_hang_run(struct jl_pairing *pairing, size_t index, bool hides_native);
/* For an evaluator whose run is missing. */
void jl_pairing_replace_by_gap(struct jl_pairing *pairing, size_t index);
void jl_pairing_hide(struct jl_pairing *pairing, size_t index);
/* Runs that have found no native frame still show who called, beyond a gap. */
void jl_pairing_finish(struct jl_pairing *pairing);

/* Whether an address lies in a frame's stack memory, and whether a word there equals one. */
bool jl_frame_holds_address(const struct jl_walk *walk, size_t index, uint64_t address);
bool jl_frame_holds_pointer(const struct jl_walk *walk, size_t index, uint64_t pointer);

static inline bool jl_frame_is_in(const struct jl_frame *frame, struct jl_range code)
{
    return frame->pc.address && jl_range_holds(code, jl_pc_for_lookup(frame->pc));
}

/* The code of a function of the runtime's own binary. It is empty if there is no such symbol. */
struct jl_range jl_range_of_symbol(const struct jl_runtime_host *host, const char *symbol);

#endif
