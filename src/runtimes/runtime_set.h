/* The runtimes in one address space: which there are, and the state of each. */
#ifndef JL_RUNTIMES_RUNTIME_SET_H
#define JL_RUNTIMES_RUNTIME_SET_H

#include "runtimes/ops.h"
#include "runtimes/table.h"
#include "target/space_view.h"

struct jl_plan;
struct jl_runtime_set;

struct jl_runtime_set *jl_runtime_set_create(struct jl_address_space *space); /* borrows it */
void jl_runtime_set_destroy(struct jl_runtime_set *set);

/*
 * Gives each of several workers a set of its own, unless a runtime must see all the samples. Those
 * sets are swept and destroyed with this one, which is worker 0's.
 */
bool jl_runtime_set_divide(struct jl_runtime_set *set, unsigned workers);
struct jl_runtime_set *jl_runtime_set_of_worker(struct jl_runtime_set *set, unsigned worker);
uint64_t jl_runtime_set_id(const struct jl_runtime_set *set); /* its objects are its own */

/* A bit for each line of the table of runtimes. */
uint32_t jl_runtime_set_members(const struct jl_runtime_set *set);
void jl_runtime_set_add(struct jl_runtime_set *set, uint32_t members);

/*
 * Adds the runtimes that a newly mapped binary belongs to, and returns whether any has yet to
 * attach. Unless the sampler takes plans, it does not look for those that have nothing else to
 * give.
 */
bool jl_runtime_set_follow_mapping(struct jl_runtime_set *set, struct jl_binary *binary,
                                   uint64_t address, bool takes_plans);

/* What its runtimes want copied at each sample. False if that is nothing. */
bool jl_runtime_set_plan(struct jl_runtime_set *set, struct jl_plan *plan);

bool jl_runtime_set_owns(struct jl_runtime_set *set, const struct jl_space_view *view,
                         struct jl_pc pc);

/*
 * Asks the owners of the newest frame's code, until one steps over it or ends the walk. Frames that
 * they give are added to the output, and the native frame is tagged with their place there.
 */
bool jl_runtime_set_unwind(struct jl_runtime_set *set, const struct jl_space_view *view,
                           struct jl_walk *walk, struct jl_runtime_output *output,
                           enum jl_ending *ending);

/* Adds the frames that are not on the native stack to a walk that has ended. Gives its ending. */
enum jl_ending jl_runtime_set_interleave(struct jl_runtime_set *set,
                                         const struct jl_space_view *view, struct jl_walk *walk,
                                         uint64_t thread_pointer, struct jl_runtime_output *output,
                                         enum jl_ending ending);

struct jl_given_frames {
    const struct jl_raw_frame *frames;
    size_t count;
    bool hides_native;
};

/* What a tag stands for. */
struct jl_given_frames jl_runtime_output_frames(const struct jl_runtime_output *output,
                                                uint64_t tag);

/* False if its runtime has forgotten the frame's object. */
bool jl_runtime_set_symbolize(struct jl_runtime_set *set, const struct jl_space_view *view,
                              const struct jl_raw_frame *frame,
                              struct jl_frame_description *description);

/* The thread's name as it is now, or NULL. The caller frees it. */
char *jl_runtime_set_name_thread(struct jl_runtime_set *set, struct jl_runtime_thread thread);

void jl_runtime_set_sweep(struct jl_runtime_set *set);

#endif
