/* Threads that do one piece of work together, while their caller takes part and then waits. */
#ifndef JL_SUPPORT_WORKERS_H
#define JL_SUPPORT_WORKERS_H

enum {
    JL_MAX_WORKERS = 16,
    JL_WORKER_GAP = 128 /* between what two workers write, or their CPUs fight over a line */
};

struct jl_workers;

/* The count includes the caller. Fewer may be had. */
struct jl_workers *jl_workers_create(unsigned count);
void jl_workers_destroy(struct jl_workers *workers); /* accepts NULL */
unsigned jl_workers_count(const struct jl_workers *workers);

/*
 * Calls `work` on the caller as number 0, and on those workers that wake before that call ends, for
 * a busy machine may give them no CPU. So each must take what is left to do. Waits for them all.
 */
void jl_workers_run(struct jl_workers *workers, void (*work)(void *context, unsigned worker),
                    void *context);

#endif
