/* A source of events: a live sampler or a perf.data file. Events come in time order. */
#ifndef JL_CAPTURE_SOURCE_H
#define JL_CAPTURE_SOURCE_H

#include "base/terms.h"
#include "capture/event.h"
#include "support/message.h"

struct jl_source_event {
    const char *name; /* "cpu-clock", "cycles" */
    bool is_time;     /* weights are nanoseconds */
};

/* Converts time stamp counter ticks to the events' clock, as perf's TIME_CONV record does. */
struct jl_tsc_conversion {
    uint64_t shift, mult, zero; /* mult 0: not known */
    uint64_t cycles, mask;      /* mask 0: the counter is not cut short */
};

/* In a perf.data stream these can still change until the first sample. */
struct jl_source_facts {
    const char *sampler; /* "bpf", "perf", "ptrace", JL_PERF_WITH_PTRACE, "perf.data" */
    const char *command; /* what was recorded, or NULL */
    enum jl_arch arch;
    const struct jl_source_event *events;
    size_t event_count;
    uint64_t interval;            /* nominal nanoseconds between samples, or 0 */
    bool is_live;                 /* the processes are running on this machine now */
    bool is_monotonic;            /* times are on CLOCK_MONOTONIC */
    uint64_t unix_time_offset;    /* add it to a time to get Unix time; 0 if not known */
    uint64_t file_unix_time;      /* when a file was last written, or 0 */
    struct jl_tsc_conversion tsc; /* a live source refines it before each call of prepare */
    bool lacks_kernel;            /* time spent in the kernel gives no samples */
    bool samples_cpus;            /* each CPU has a timer, not each thread */
    uint32_t stack_copy_size;     /* for the perf sampler; otherwise 0 */
    const char *kernel_release;   /* or NULL */
};

enum jl_pump {
    JL_PUMP_MORE,
    JL_PUMP_DONE,
    JL_PUMP_FAILED
};

struct jl_source {
    const struct jl_source_operations *operations;
    struct jl_source_facts facts;
    double progress; /* from 0 to 1 through a file; negative if not known */
    /* The sink changes it on seeing new code. While it stays, a live source delivers less often. */
    uint64_t code_version;
};

struct jl_plan;

struct jl_source_operations {
    /*
     * Delivers what has come, waiting a tenth of a second at most. Done means the end of the
     * file, or that the target has ended and all its events were delivered.
     */
    enum jl_pump (*pump)(struct jl_source *source, const struct jl_event_sink *sink,
                         struct jl_error *error);
    /* Stops sampling, delivers what is still held, and lets go of the target. May be NULL. */
    void (*stop)(struct jl_source *source, const struct jl_event_sink *sink);
    void (*destroy)(struct jl_source *source);

    /* A source that chooses what memory to copy has these two. Call them while delivering. */
    void (*note_missing)(struct jl_source *source, const struct jl_event *sample, uint64_t address);
    /* It holds for the process and for those that it forks, until they exec. */
    void (*set_plan)(struct jl_source *source, uint32_t pid, const struct jl_plan *plan);

    /*
     * Asks that a process's samples come with its heap, as set_plan holds. Only a source that would
     * otherwise copy the stack alone has this. Call it while delivering.
     */
    void (*need_heap)(struct jl_source *source, uint32_t pid);

    /*
     * The CPU time that the target's own timers have counted, with that of threads and processes
     * that have ended. May be NULL, and gives 0 if there is no such count.
     */
    uint64_t (*count_cpu_time)(struct jl_source *source);
};

/* Opens a perf.data file or directory, or "-" for standard input. Returns NULL on failure. */
struct jl_source *jl_perf_data_open(const char *path, struct jl_error *error);

#endif
