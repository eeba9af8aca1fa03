/*
 * A profile in memory. Rows refer to one another by number. Every table that is referred to
 * starts with a zeroed row 0, which stands for "none"; string 0 is "". Rows never change once
 * added, except those of processes and threads.
 *
 * When memory runs out, a function returns row 0 and sets `failed`, which stays set.
 */
#ifndef JL_PROFILE_PROFILE_H
#define JL_PROFILE_PROFILE_H

#include "base/arena.h"
#include "base/array.h"
#include "base/hash.h"
#include "base/terms.h"

enum {
    JL_MAX_NAME_BYTES = 16384,
    JL_MAX_STACK_DEPTH = 16384,
    JL_MAX_INLINE_DEPTH = 1024
};

enum jl_module_kind {
    JL_MODULE_FILE,
    JL_MODULE_KERNEL,
    JL_MODULE_GENERATED
};

const char *jl_module_kind_name(uint32_t kind);

/* A binary, the kernel, or the generated code of one process. */
struct jl_module {
    uint32_t path;     /* string */
    uint32_t build_id; /* string, in hex */
    uint32_t kind;     /* enum jl_module_kind */
};

/* What the user calls a function: one row for all its tiers, copies and inlined instances. */
struct jl_function {
    uint32_t name, file; /* strings */
    uint32_t line;
    uint32_t module; /* 0 for generated code, so that processes share the row */
};

enum jl_code_flag {
    JL_CODE_UNNAMED = 1, /* its function has a made-up name in square brackets */
};

/* One piece of machine code: a native symbol, or one compilation of a function. */
struct jl_code {
    uint64_t address; /* in a binary, as linked; otherwise as run */
    uint32_t size;
    uint32_t function, module;
    uint32_t spelling; /* string: the runtime's own name for it, if not the function's name */
    uint8_t tier;      /* enum jl_tier */
    uint8_t flags;     /* enum jl_code_flag */
    const unsigned char *bytes; /* size of them, or NULL; kept for generated code only */
};

/* A call that was inlined: the callee, and the place in it that is being run. */
struct jl_inline {
    uint32_t function;
    uint32_t file, line;
};

/* An instruction. In a caller's frame it is the last byte of the call. */
struct jl_location {
    uint32_t code, offset;
    uint32_t file, line;                 /* in the code's own function; 0 if not known */
    uint32_t first_inline, inline_count; /* rows of inlines, outermost first */
    bool is_approximate; /* the runtime gives the line and inlines of a nearby instruction only */
};

/* Where a function at a location was in the text that ran, before a source map was applied. */
struct jl_generated_position {
    uint32_t location, level; /* level 0 is the code's own function */
    uint32_t file, line, column;
};

/*
 * How to tell whether a source file holds the text that ran. A file that several processes ran can
 * have several, and must then meet them all.
 */
struct jl_source_stamp {
    uint32_t file;
    bool has_checksum;
    uint32_t size, checksum; /* as in support/source_text.h */
    uint64_t written_by;     /* without those: the Unix time after which a change did not run */
};

/* A stack is its innermost location and the stack of its caller, which has a lower number. */
struct jl_stack {
    uint32_t caller, location;
};

/*
 * A process or thread that calls exec, or is renamed after a sample, goes on as a new row that
 * starts where the last one ends. An end of 0 means it outlived the profile.
 */
struct jl_profile_process {
    uint32_t pid, name;
    uint64_t start, end;
    bool is_saved;            /* clear it after changing the row */
    uint32_t host, container; /* strings: its machine's name, and its container's id */
};

struct jl_profile_thread {
    uint32_t process, tid, name;
    uint64_t start, end;
    bool is_saved; /* clear it after changing the row */
};

/* What triggered samples, such as "cpu-clock" in "nanoseconds" or "cycles" in "count". */
struct jl_profile_event {
    uint32_t name, unit; /* strings */
};

enum jl_sample_flag {
    JL_SAMPLE_WAITING = 1,  /* the thread was off the CPU */
    JL_SAMPLE_DOUBTFUL = 2, /* an address was reused, and a name may be another occupant's */
};

/* All times are nanoseconds since the profile's start. Samples are nearly in time order. */
struct jl_sample {
    uint64_t time;
    uint64_t weight; /* in the event's unit, for all of count; a wait is in nanoseconds */
    uint32_t count;  /* how many samples it stands for: a wait that starts at time can be many */
    uint32_t thread, stack;
    uint16_t event;
    uint8_t ending; /* enum jl_ending */
    uint8_t flags;  /* enum jl_sample_flag */
};

/* Something that happened on a thread. One with a code is that code's compilation. */
struct jl_marker {
    uint64_t time, duration;
    uint32_t thread, name, code;
};

/* Facts about the whole recording. Texts are strings. */
struct jl_profile_facts {
    uint32_t command, sampler;
    enum jl_arch arch;
    uint64_t start_unix_time, duration;
    uint64_t interval; /* nominal nanoseconds between samples; 0 if not known */
    uint64_t lost;     /* samples that were taken but never seen */
    uint64_t frames_by_method[JL_METHOD_COUNT];
    bool lacks_kernel; /* the sampler was not allowed to sample a thread that was in the kernel */
    bool lacks_unsampled; /* it is from before CPU time that no sample covers had rows */
    bool is_finished;     /* false if the recorder never got to its end */
};

struct jl_profile {
    struct jl_profile_facts facts;
    JL_ARRAY(const char *) strings; /* clean, as base/text.h defines it */
    JL_ARRAY(struct jl_module) modules;
    JL_ARRAY(struct jl_function) functions;
    JL_ARRAY(struct jl_code) codes;
    JL_ARRAY(struct jl_inline) inlines;
    JL_ARRAY(struct jl_location) locations;
    JL_ARRAY(struct jl_stack) stacks;
    JL_ARRAY(struct jl_profile_process) processes;
    JL_ARRAY(struct jl_profile_thread) threads;
    JL_ARRAY(struct jl_profile_event) events;
    JL_ARRAY(uint32_t) notes; /* strings: what went wrong while recording, and what to do */
    JL_ARRAY(struct jl_sample) samples;
    JL_ARRAY(struct jl_marker) markers;
    JL_ARRAY(struct jl_generated_position) generated_positions; /* saved, and never loaded */
    JL_ARRAY(struct jl_source_stamp) source_stamps;
    bool is_extract; /* it holds only what passed a filter, and nothing else may be named */
    uint32_t filter; /* string: the options that narrowed it, for a page to show */
    bool failed;

    struct jl_arena arena;
    struct jl_index string_index, module_index, function_index, stack_index;
    uint32_t incomplete_stacks[JL_END_COUNT + 1]; /* by ending */
    struct jl_map mark_locations;
};

struct jl_profile *jl_profile_create(void);          /* NULL when memory runs out */
void jl_profile_destroy(struct jl_profile *profile); /* accepts NULL */

static inline const char *jl_profile_text(const struct jl_profile *profile, uint32_t string)
{
    return profile->strings.items[string];
}

/* These return the existing row for equal content. Text is cleaned, cut to length and copied. */
uint32_t jl_profile_string(struct jl_profile *profile, const char *text); /* NULL gives 0 */
uint32_t jl_profile_substring(struct jl_profile *profile, const char *text, size_t length);
uint32_t jl_profile_module(struct jl_profile *profile, struct jl_module module);
uint32_t jl_profile_function(struct jl_profile *profile, struct jl_function function);
uint32_t jl_profile_stack(struct jl_profile *profile, uint32_t caller, uint32_t location);
void jl_profile_note(struct jl_profile *profile, const char *text);

/* The location of a frame that is not code, named "[KIND: REASON]". */
uint32_t jl_profile_mark(struct jl_profile *profile, const char *kind, const char *reason);

/* What to build a sample's stack on: 0, or "[incomplete: REASON]" if it did not reach its root. */
uint32_t jl_profile_stack_base(struct jl_profile *profile, enum jl_ending ending);

/* These always add a row. The code's bytes and the inlines, inline_count of them, are copied. */
uint32_t jl_profile_add_code(struct jl_profile *profile, struct jl_code code);
uint32_t jl_profile_add_location(struct jl_profile *profile, struct jl_location location,
                                 const struct jl_inline *inlines);
/* For a location that was added without them, and is not yet saved. Set its inline_count first. */
bool jl_profile_add_inlines(struct jl_profile *profile, struct jl_location *location,
                            const struct jl_inline *inlines);
uint32_t jl_profile_add_process(struct jl_profile *profile, struct jl_profile_process process);
uint32_t jl_profile_add_thread(struct jl_profile *profile, struct jl_profile_thread thread);
uint16_t jl_profile_add_event(struct jl_profile *profile, const char *name, const char *unit);
void jl_profile_add_sample(struct jl_profile *profile, struct jl_sample sample);
void jl_profile_add_marker(struct jl_profile *profile, struct jl_marker marker);

#endif
