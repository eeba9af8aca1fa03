/*
 * How a runtime in a process says what to copy, finds its frames and names them. It does no I/O:
 * all that it knows of the process comes through the host, and none of that can be trusted.
 */
#ifndef JL_RUNTIMES_OPS_H
#define JL_RUNTIMES_OPS_H

#include "support/must.h"
#include "trace/trace.h"
#include "unwind/code_source.h"
#include "unwind/walk.h"

struct jl_plan_builder;

/* One process. Every callback is required. */
struct jl_runtime_host {
    void *context;
    const struct jl_cpu *cpu;
    /* Memory as it is now, a little after the sample. All or nothing. */
    bool (*read)(void *context, uint64_t address, void *out, size_t size);
    /* Where a symbol of the runtime's own binary is loaded, or 0. */
    uint64_t (*find_symbol)(void *context, const char *name);
    /* Where a thread-local lies from the thread pointer, if that binary is the program. */
    bool (*find_thread_local)(void *context, const char *name, int32_t *offset);
    bool (*is_code)(void *context, uint64_t address);
    bool (*is_generated)(void *context, uint64_t address); /* code, and of no binary */
    /* What a map or dump, or else a binary, calls the code at an address, or NULL. */
    const char *(*raw_name_at)(void *context, uint64_t address, struct jl_range *code);
    /* Copies up to size bytes of code as they were at the sample, and returns how many. */
    size_t (*read_code)(void *context, uint64_t address, void *out, size_t size);
    void (*warn)(void *context, const char *text);
    /* A variable of the runtime's own binary as its file has it, even before it is loaded. */
    bool (*read_initial)(void *context, const char *name, void *out, size_t size);
    /* The path of the binary that is mapped at an address, or NULL. */
    const char *(*binary_at)(void *context, uint64_t address);
    /* Goes through the segments of the runtime's own binaries: bytes as in the file, at the address
     * where they are loaded. False past the last. */
    bool (*own_segment)(void *context, size_t index, struct jl_piece *segment);
    /* Whether an address is in a binary, in code that neither a symbol nor a table describes. */
    bool (*is_bare_code)(void *context, uint64_t address);
    /* A whole file as the process would open it, or NULL. The caller frees it. */
    char *(*read_file)(void *context, const char *path, size_t *size);
    /* The function of a binary at an address, by its symbol or else its table. */
    bool (*function_at)(void *context, uint64_t address, struct jl_range *code);
    /* The rule that a binary's own tables give for an address, or NULL. */
    const struct jl_rule *(*table_rule)(void *context, uint64_t address);

    /* The host keeps these current. Both are nanoseconds on one clock. */
    uint64_t sample_time;
    uint64_t look_time; /* what has been read since then need not be read again */
};

/* A runtime's own object for the sampled thread, which it can name. Object 0 is none. */
struct jl_runtime_thread {
    uint64_t object;
    uint8_t runtime;
    bool may_misread; /* so its name counts only where it goes on from the kernel's */
};

/* Takes the frames that a runtime finds for one native frame, innermost first. They go inside it.
 */
struct jl_runtime_output {
    JL_ARRAY(struct jl_raw_frame) frames;
    uint8_t runtime;
    bool hides_native; /* set it for them to stand in its place */
    struct jl_runtime_thread thread;
    bool has_new_plan; /* set it to be asked for the capture plan again */
};

/* An object and a position must always mean the same. flags may be JL_FRAME_DOUBTFUL. */
static inline void jl_give_frame(struct jl_runtime_output *output, uint32_t object,
                                 uint64_t position, uint8_t flags)
{
    JL_PUSH(&output->frames, (struct jl_raw_frame){position, object, JL_FRAME_RUNTIME,
                                                   output->runtime, JL_BY_RUNTIME, flags});
}

/* For one that the process's perf map or jitdump names. */
static inline void jl_give_generated_frame(struct jl_runtime_output *output, uint64_t address)
{
    JL_PUSH(&output->frames,
            (struct jl_raw_frame){address, 0, JL_FRAME_GENERATED, 0, JL_BY_RUNTIME});
}

/* Hangs the frames given since the output held `first` on a native frame. */
static inline void jl_runtime_hang_frames(const struct jl_runtime_output *output, size_t first,
                                          bool hides_native, struct jl_frame *native)
{
    native->tag =
        (uint64_t)output->frames.count << 32 | (output->frames.count - first) << 1 | hides_native;
}

/* Steps to a caller of which no other register is known. */
static inline void jl_runtime_set_caller(struct jl_walk *walk, uint64_t return_address, uint64_t sp,
                                         uint64_t fp)
{
    walk->registers.pc = (struct jl_pc){return_address, true};
    walk->registers.known = 0;
    jl_register_set(&walk->registers, walk->cpu->sp, sp);
    jl_register_set(&walk->registers, walk->cpu->fp, fp);
    walk->method = JL_BY_RUNTIME;
}

/*
 * A function, and the line in it that is being run. The file may be NULL, and lines 0. A function
 * whose name is empty is named after its place.
 */
struct jl_source_place {
    const char *function, *file;
    uint32_t function_line, line;

    /* The rest is for a script with a source map, by which the symbolizer finds the original. */
    const char *map_url;              /* its sourceMappingURL, whole even if "data:"; or NULL */
    uint64_t map_url_hash;            /* any hash of that text, which can be megabytes long */
    uint32_t function_column, column; /* in UTF-16 units, from 0 */
    uint32_t script_length;           /* in those too, to tell whether the file still fits; or 0 */
};

enum {
    JL_MAX_PLACES = 128
};

/* What a frame stands for. All that it points to lasts until the runtime's next call. */
struct jl_frame_description {
    const char *gap; /* if set, this is no frame but the reason why some are missing here */
    uint64_t address;
    uint32_t size, offset;
    const unsigned char *bytes; /* size of them, or NULL */
    const char *raw_name;       /* or NULL */
    enum jl_tier tier;
    bool is_unnamed;
    bool is_approximate; /* the lines and inlined calls are those of a nearby instruction */
    size_t place_count;  /* the code's own function, then those inlined into it */
    struct jl_source_place places[JL_MAX_PLACES];
};

/* Its members come in groups, each of which may be left out. */
struct jl_runtime_ops {
    /*
     * Borrows the host. Returns the runtime's state, or NULL if it cannot read this process.
     * Without these two, the state is the host itself.
     */
    void *(*attach)(const struct jl_runtime_host *host);
    void (*detach)(void *state);

    /* Adds its part to the plan of what a sampler copies beside the stack. */
    void (*plan_capture)(void *state, struct jl_plan_builder *plan);

    /* Whether it is to be asked first about a frame. For code with a table, the answer is kept. */
    bool (*owns)(void *state, struct jl_pc pc);
    /*
     * May give frames for the walk's newest one. It returns false to leave the step to others, and
     * otherwise sets the ending, or JL_STEPPED. It can be asked twice about one frame of a sample.
     */
    bool (*unwind)(void *state, struct jl_walk *walk, struct jl_runtime_output *output,
                   enum jl_ending *ending);

    /* For frames given with jl_give_frame. It fills in a cleared description. */
    bool (*symbolize)(void *state, uint32_t object, uint64_t position,
                      struct jl_frame_description *description);
    /* May forget the objects that were not symbolized since the last call. */
    void (*sweep)(void *state);

    /*
     * For frames that are not on the native stack. It is called when the walk has ended, and hangs
     * them on the walk's frames. It may cut the walk short, or add a gap, and returns the ending.
     */
    enum jl_ending (*interleave)(void *state, struct jl_walk *walk, uint64_t thread_pointer,
                                 struct jl_runtime_output *output, enum jl_ending ending);

    /* For a thread that it put in the output: its name now, or NULL. The caller frees it. */
    char *(*name_thread)(void *state, uint64_t object);

    /*
     * Calls for one state never overlap. Set this if a process may have a state for each worker,
     * which sees only some of its samples: no sample may then depend on what an earlier one held.
     */
    bool is_divisible;
};

#endif
