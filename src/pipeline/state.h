/* What the parts of the pipeline share. */
#ifndef JL_PIPELINE_STATE_H
#define JL_PIPELINE_STATE_H

#include "pipeline/binaries.h"
#include "pipeline/pipeline.h"
#include "unwind/walk.h"

/* A sample whose generated frames may yet get other names. */
struct jl_unsettled_sample {
    uint64_t number, time;
    uint32_t stack;
    uint8_t flags;
};

/* One address space, and what the pipeline has worked out about it. */
struct jl_space {
    struct jl_process process;
    char name[32];
    uint64_t start_time, end_time; /* 0: before the recording; not yet */
    uint64_t rename_time;          /* when it went on as a new row, or 0 */
    size_t thread_count;           /* those that have not ended */
    bool is_replaced;              /* by exec: its files live on in its successor */
    uint64_t generation;           /* changes when cached sites no longer hold */
    uint32_t runtimes;             /* those seen in it */
    uint32_t runtimes_we_caused;   /* those whose files would be ours */
    bool has_mapped_for_code;      /* memory that no binary backs */
    bool has_unread_switches;      /* so the above is only assumed */
    char *first_directory;         /* its working directory when the switches were read, or NULL */
    uint32_t runtimes_met;         /* those that runtime_frames has caught up with */
    struct jl_runtime_frames *runtime_frames;
    struct jl_inference_state *inference;
    uint64_t restless_count;      /* its live memory's, when callers were last retracted */
    struct jl_binaries *binaries; /* the pipeline's, for checking the live memory; NULL at first */
    JL_ARRAY(struct jl_unsettled_sample) unsettled;

    /* Rows of the current profile. */
    uint32_t row, generated_module, first_thread_row;
    uint32_t ended_threads_row;  /* a thread's, for time that no single thread can be given */
    bool has_samples;            /* under its present name */
    struct jl_map unnamed_codes; /* by address */
    uint64_t sample_count, unnamed_count;
};

struct jl_thread {
    struct jl_space *space;
    uint32_t tid, row;
    char name[32];
    uint64_t start_time, rename_time, end_time;
    bool has_ended;
    bool has_samples;     /* under its present name */
    struct jl_wait *wait; /* the stack at which it last went to sleep; one allocation */
    uint64_t uncounted_wait;
};

struct jl_path_step {
    uint32_t location, stack;
};

struct jl_pipeline {
    struct jl_source *source;
    struct jl_pipeline_options options;
    struct jl_host host;
    const struct jl_cpu *cpu; /* NULL if it is not one that can be unwound */
    struct jl_rule_set rules;
    struct jl_binaries binaries;
    struct jl_kernel *kernel;
    struct jl_map spaces_by_pid, threads_by_tid;
    JL_ARRAY(struct jl_space *) spaces; /* with those that have ended but are not yet finished */
    bool has_ended_tasks;               /* so a sweep would find some, now or later */
    struct jl_site_cache *sites;
    struct jl_map jit_rules; /* by code and offset */
    struct jl_frame *frames;
    uint64_t latest_time, clock_time, stop_time, next_sweep_time;

    /* All of this belongs to the current profile. */
    struct jl_profile *profile;
    uint64_t start_time, sample_count, early_count;
    size_t unsettled_count;
    struct jl_map generated_codes;     /* by serial */
    struct jl_map generated_locations; /* by code row and offset */
    struct jl_map renamable_codes;     /* rows that a map or dump may yet correct */
    JL_ARRAY(uint32_t) path;           /* the locations of the stack being built, innermost first */
    JL_ARRAY(struct jl_path_step) last_path; /* the last one built, outermost first */
};

/* The sample being handled. */
struct jl_moment {
    struct jl_pipeline *pipeline;
    struct jl_space *space;
    struct jl_thread *thread;
    uint64_t time;
    bool is_stopped; /* the thread has not run since, so the code on its stack is as it was */
};

static inline uint64_t jl_profile_time(const struct jl_pipeline *pipeline, uint64_t time)
{
    return time > pipeline->start_time ? time - pipeline->start_time : 0;
}

static inline struct jl_place jl_moment_place(const struct jl_moment *moment, uint64_t address)
{
    return jl_binaries_locate(&moment->pipeline->binaries, &moment->space->process, address);
}

/* The generated code at an address, as the process's files tell it so far. */
static inline struct jl_code_match jl_moment_code(const struct jl_moment *moment, uint64_t address)
{
    jl_generated_update(moment->space->process.generated);
    return jl_generated_find(moment->space->process.generated, address, moment->time);
}

#endif
