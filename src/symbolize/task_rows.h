/* The rows of processes and threads. One that is renamed after a sample goes on as a new row. */
#ifndef JL_SYMBOLIZE_TASK_ROWS_H
#define JL_SYMBOLIZE_TASK_ROWS_H

#include "symbolize/period.h"
#include "target/tasks.h"

/* Empty when zeroed, but for the period. */
struct jl_task_rows {
    const struct jl_period *period;
    struct jl_map processes, threads; /* by the address of the space or thread */
};

/* Gives the tasks that have ended their end, and forgets all rows. */
void jl_task_rows_clear(struct jl_task_rows *rows);

/* Each adds the row if need be. The second is for a sample, and pins the thread's present name. */
uint32_t jl_thread_row(struct jl_task_rows *rows, const struct jl_thread *thread);
uint32_t jl_sampled_thread_row(struct jl_task_rows *rows, const struct jl_thread *thread);

/* A thread "[ended]" with tid 0, for time that no living thread has. */
uint32_t jl_ended_threads_row(struct jl_task_rows *rows, const struct jl_address_space *space);

/* 0 if none was sampled. */
uint32_t jl_first_sampled_thread_row(const struct jl_task_rows *rows,
                                     const struct jl_address_space *space);

/* Whether a thread's row is in the present row of a process. */
bool jl_is_row_in_space(const struct jl_task_rows *rows, uint32_t thread_row,
                        const struct jl_address_space *space);

/* Call it after the thread, and perhaps its process, has a new name. */
void jl_task_rows_rename(struct jl_task_rows *rows, const struct jl_thread *thread, bool had_name,
                         uint64_t time);

/* Most forks are only the way to an exec, so rows with no sample pass to the new program. */
struct jl_passed_rows {
    uint32_t process, thread; /* or 0 */
};
struct jl_passed_rows jl_task_rows_before_exec(struct jl_task_rows *rows,
                                               const struct jl_thread *caller);
void jl_task_rows_after_exec(struct jl_task_rows *rows, const struct jl_thread *thread,
                             struct jl_passed_rows passed);

void jl_task_rows_drop_thread(struct jl_task_rows *rows, const struct jl_thread *thread);
void jl_task_rows_drop_space(struct jl_task_rows *rows, const struct jl_address_space *space);

#endif
