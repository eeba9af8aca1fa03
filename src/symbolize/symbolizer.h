/* Raw traces in, a profile out: functions, lines and inlined calls. It sees no stack memory. */
#ifndef JL_SYMBOLIZE_SYMBOLIZER_H
#define JL_SYMBOLIZE_SYMBOLIZER_H

#include "runtimes/runtime_set.h"
#include "symbolize/retraction.h"

struct jl_symbolizer;

/* Borrows the period, which it fills, and the tasks. */
struct jl_symbolizer *jl_symbolizer_create(struct jl_period *period, struct jl_tasks *tasks,
                                           struct jl_reviser reviser);
void jl_symbolizer_destroy(struct jl_symbolizer *symbolizer);

struct jl_task_rows *jl_symbolizer_task_rows(struct jl_symbolizer *symbolizer);
struct jl_late_names *jl_symbolizer_late_names(struct jl_symbolizer *symbolizer);

/* For the kernel's mappings and symbols. */
void jl_symbolizer_follow_kernel(struct jl_symbolizer *symbolizer, const struct jl_event *event);

/* Adds a sample, once it has filled in its thread, stack and ending. Code is named as of `time`. */
void jl_symbolize(struct jl_symbolizer *symbolizer, const struct jl_thread *thread,
                  struct jl_runtime_set *runtimes, uint64_t time, const struct jl_trace *trace,
                  struct jl_sample sample);

/* Gives new locations their functions and lines. Call it before the profile is looked at. */
void jl_symbolizer_flush(struct jl_symbolizer *symbolizer);
/* Does some of that. Returns whether a flush would now be quick. */
bool jl_symbolizer_work_until(struct jl_symbolizer *symbolizer, uint64_t deadline);

/* Flushes, and forgets all rows but the tasks'. Close each space's late names first. */
void jl_symbolizer_forget_code_rows(struct jl_symbolizer *symbolizer);

#endif
