/* Follows processes and threads through fork, exec and exit, and keeps their rows in the profile.
 */
#ifndef JL_PIPELINE_TASKS_H
#define JL_PIPELINE_TASKS_H

#include "pipeline/state.h"

/* The event's thread. One that was never announced is added. */
struct jl_thread *jl_tasks_thread(struct jl_pipeline *pipeline, const struct jl_event *event);
struct jl_space *jl_tasks_space(struct jl_pipeline *pipeline, const struct jl_event *event);

void jl_tasks_fork(struct jl_pipeline *pipeline, const struct jl_event *event);
void jl_tasks_name(struct jl_pipeline *pipeline, const struct jl_event *event);
void jl_tasks_exit(struct jl_pipeline *pipeline, const struct jl_event *event);
void jl_tasks_map(struct jl_pipeline *pipeline, const struct jl_event *event);

/* Its row in the profile, added if need be. */
uint32_t jl_thread_row(struct jl_pipeline *pipeline, struct jl_thread *thread);

/* Finishes and frees the spaces that ended before a time; UINT64_MAX takes the living too. */
void jl_tasks_retire(struct jl_pipeline *pipeline, uint64_t time);

void jl_tasks_forget_rows(struct jl_pipeline *pipeline);

/* Time that no living thread has goes to a row "[ended]" of its process, with tid 0. */
uint32_t jl_tasks_row_for_unsampled(struct jl_pipeline *pipeline, const struct jl_event *event);

#endif
