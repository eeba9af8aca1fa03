/*
 * libjitlens: tell profilers and debuggers about generated code.
 *
 *     struct jitlens_agent *agent;
 *     jitlens_open(NULL, &agent);
 *     jitlens_register(agent, "name", code, size);
 *     jitlens_close(agent);
 *
 * An agent passes each function on to the outputs that are on. With none on, a call costs a branch,
 * checks nothing and creates no file. Unless a function's comment says otherwise, this holds:
 *
 * Threads    Any thread may call at any time. Calls are not cancellation points and keep errno.
 * Signals    Not from a signal handler. Do not fork from a handler that interrupted a call.
 * Fork       An agent stays usable in the child of fork(), which gets files of its own that hold
 *            the inherited code. After vfork(), _Fork() or a bare clone(), make no calls.
 * Lifetimes  Everything that is passed in needs to live only for the call. The exception is the
 *            code itself: see JITLENS_REMEMBER. Do not close descriptors that the library opened.
 * Errors     Nothing is printed. A call returns a status, and jitlens_error() has the details.
 *            Where one output fails the others are still told, and every file stays valid.
 *            A NULL agent, as a failed jitlens_open() leaves it, is harmless: JITLENS_INVALID.
 * Growth     A struct that begins with struct_size may gain fields at its end, for which zero is
 *            always the default. Zero it, and set struct_size to its sizeof. A struct from a newer
 *            header is accepted if the fields that this library does not know are zero.
 *            Other structs never change. Enums may gain values: take any status but JITLENS_OK
 *            as a failure. A field, flag or tier that is too new gives JITLENS_UNSUPPORTED.
 *
 * SPDX-License-Identifier: MIT
 */
#ifndef JITLENS_H
#define JITLENS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define JITLENS_VERSION_MAJOR 1
#define JITLENS_VERSION_MINOR 0
#define JITLENS_VERSION_PATCH 0
#define JITLENS_VERSION \
    (JITLENS_VERSION_MAJOR * 10000 + JITLENS_VERSION_MINOR * 100 + JITLENS_VERSION_PATCH)

/* To keep a copy of jitlens.c private to your own shared library, define this as hidden. */
#ifndef JITLENS_API
#if defined(__GNUC__)
#define JITLENS_API __attribute__((visibility("default")))
#else
#define JITLENS_API
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors and versions ---- */

enum jitlens_status {
    JITLENS_OK = 0,
    JITLENS_INVALID = 1,      /* a bad argument, or a bad value in the environment */
    JITLENS_NO_MEMORY = 2,    /* an allocation failed */
    JITLENS_UNSUPPORTED = 3,  /* not on this platform, or not in this version of the library */
    JITLENS_COMPILED_OUT = 4, /* the library was built without that output, or the profiler */
    JITLENS_SYSTEM_ERROR = 5, /* a system call failed: a full disk or a noexec directory, say */
    JITLENS_UNSAFE_FILE = 6,  /* a link, or another user's file, is where an output should go */
    JITLENS_UNREADABLE = 7,   /* the code cannot be read */
    JITLENS_NOT_FOUND = 8,    /* no function is registered at that address */
    JITLENS_BUSY = 9          /* the signal or other resource is already in use */
};

/* A few constant words for a status. Safe in a signal handler. */
JITLENS_API const char *jitlens_status_text(enum jitlens_status status);

/*
 * One line on this thread's latest failure, which names the output, file or function and the cause.
 * It is "" before any failure. It lasts until this thread's next call that can fail, or its end.
 */
JITLENS_API const char *jitlens_error(void);

/* The JITLENS_VERSION of the library that is running. Safe in a signal handler. */
JITLENS_API uint32_t jitlens_version(void);

/* ---- Agents ---- */

struct jitlens_agent;

enum jitlens_output {
    JITLENS_PERFMAP = 1, /* /tmp/perf-PID.map: names */
    JITLENS_JITDUMP = 2, /* DIRECTORY/jit-PID.dump: names, times, code, lines, unwind data */
    JITLENS_VTUNE = 4,   /* VTune's JIT API: names, modules, lines, inlining */
    JITLENS_GDB = 8      /* GDB's JIT interface: names, lines, inlining, unwind data */
};

enum jitlens_option_flag {
    /* Do not read JITLENS or any other variable. Set-uid programs never do. */
    JITLENS_IGNORE_ENVIRONMENT = 1,
    /* Do not end names in " [baseline]" and the like. JITLENS_TIERS=0 does the same. */
    JITLENS_NO_TIER_MARKS = 2,
    /*
     * Keep a copy of all that is registered, for jitlens_replay() and jitlens_move(). A replay
     * reads the code again, so unregister code before you free it.
     */
    JITLENS_REMEMBER = 4,
    /* Allow jitlens_move(), at the cost of such a copy only while some output is on. */
    JITLENS_MOVABLE = 8,
    /* Stamp the jitdump with x86's TSC, for Intel PT. JITDUMP_USE_ARCH_TIMESTAMP=1 does too. */
    JITLENS_TSC_TIMESTAMPS = 16,
    /*
     * Do not copy the files for a forked child, which then has none until it registers code. This
     * suits a host that forks only to exec.
     */
    JITLENS_FORK_STARTS_EMPTY = 32
};

struct jitlens_options {
    size_t struct_size;
    uint32_t outputs;      /* jitlens_output bits; those that JITLENS lists are added */
    uint32_t flags;        /* jitlens_option_flag bits */
    const char *directory; /* for the jitdump; NULL: JITLENS_DIR, or else /tmp */
    /*
     * A signal to accept and ignore, so that sending it marks a moment in a recording; 0: the one
     * in JITLENS_SIGNAL, or none. Its handler stays for the life of the process.
     */
    int32_t marker_signal;
    uint32_t reserved; /* 0 */
};

/*
 * Makes an agent and opens its outputs: all of them, or none and *agent is NULL. options may be
 * NULL. Reads the environment, so do not call setenv() meanwhile. The agents of a process share one
 * map, and one dump for each directory, even if they belong to different copies of the library.
 */
JITLENS_API enum jitlens_status jitlens_open(const struct jitlens_options *options,
                                             struct jitlens_agent **agent);

/*
 * Frees the agent, which no other thread may be using. Accepts NULL. Files stay, and are whole even
 * if this is never called. Debuggers forget the agent's code.
 */
JITLENS_API void jitlens_close(struct jitlens_agent *agent);

/*
 * Whether anything would come of registering code. If not, there is no need to prepare names and
 * tables. Safe in a signal handler.
 */
JITLENS_API bool jitlens_is_active(const struct jitlens_agent *agent);

/* The jitlens_output bits that are on. Safe in a signal handler. */
JITLENS_API uint32_t jitlens_outputs(const struct jitlens_agent *agent);

/* Switches more outputs on: all of them, or none. A file that was begun earlier is continued. */
JITLENS_API enum jitlens_status jitlens_enable(struct jitlens_agent *agent, uint32_t outputs);

/* Switches outputs off. Those that are off already are passed over. */
JITLENS_API enum jitlens_status jitlens_disable(struct jitlens_agent *agent, uint32_t outputs);

/* Writes all registered code out again, to those of outputs that are on. Needs JITLENS_REMEMBER. */
JITLENS_API enum jitlens_status jitlens_replay(struct jitlens_agent *agent, uint32_t outputs);

/* ---- Describing code ---- */

enum jitlens_tier {
    JITLENS_TIER_NONE = 0,
    JITLENS_TIER_INTERPRETED = 1,
    JITLENS_TIER_BASELINE = 2,
    JITLENS_TIER_OPTIMISED = 3,
    JITLENS_TIER_STUB = 4
};

/*
 * The source of the code from offset up to the next entry. Offsets count from the function's start
 * and never go down. In inlined code, give the place in the innermost inlined function.
 */
struct jitlens_line {
    uint32_t offset;
    uint32_t line;    /* from 1; 0: this code has no line */
    uint32_t column;  /* from 1; 0: not known */
    const char *file; /* NULL: the function's file */
};

/*
 * Code that came from another function. Ranges are in order of offset, and nest or are apart. An
 * outer range comes before those within it.
 */
struct jitlens_inline {
    uint32_t offset, size;
    const char *name;      /* of the function that was inlined */
    const char *call_file; /* where it was called; NULL: the function's file */
    uint32_t call_line;    /* 0: not known */
};

/* The registers that calls preserve, by their DWARF numbers. Any other number may be used too. */
enum jitlens_dwarf_register {
    JITLENS_X86_RBX = 3,
    JITLENS_X86_RBP = 6,
    JITLENS_X86_R12 = 12,
    JITLENS_X86_R13 = 13,
    JITLENS_X86_R14 = 14,
    JITLENS_X86_R15 = 15,
    JITLENS_ARM_X19 = 19, /* and so on, up to X28 */
    JITLENS_ARM_FP = 29,
    JITLENS_ARM_LR = 30
};

enum jitlens_row_flag {
    JITLENS_ROW_FROM_FRAME_POINTER = 1, /* frame_size counts from rbp or x29, not from sp */
    JITLENS_ROW_RETURN_IS_SIGNED = 2    /* AArch64: paciasp has signed the return address */
};

/*
 * The frame from offset up to the next row. Each row says everything; offsets go up. Before the
 * first row the frame is as the call left it. The frame's top is the stack pointer before that
 * call, so on x86-64 frame_size includes the return address, and is 8 at entry.
 */
struct jitlens_unwind_row {
    uint32_t offset;     /* of the instruction after the one that changed the frame */
    uint32_t flags;      /* jitlens_row_flag bits */
    uint32_t frame_size; /* from the stack pointer up to the frame's top */
    uint32_t saved[32];  /* by register: how far below the top the caller's value is; 0: unsaved */
};

enum jitlens_function_flag {
    /*
     * The function begins by making the usual frame record, and keeps rbp or x29 pointing at it.
     * The library reads the code to find where the record is made and taken down.
     */
    JITLENS_KEEPS_FRAME_POINTER = 1,
    /* The function never moves the stack pointer, or changes a register that calls preserve. */
    JITLENS_FRAMELESS = 2
};

/*
 * Only name, code and size are needed. Text is UTF-8; what is invalid or would break a line is
 * replaced, and each string is cut at JITLENS_TEXT_MAX bytes. Unwind data is given in at most one
 * of three ways: a flag, rows or eh_frame. It is ignored on CPUs other than x86-64 and AArch64.
 */
struct jitlens_function {
    size_t struct_size;
    const char *name;
    const void *code;
    size_t size;        /* 1 byte to 512 MiB */
    size_t room;        /* bytes after the code that hold no other code: jitlens_unwind_room() */
    uint32_t tier;      /* enum jitlens_tier */
    uint32_t flags;     /* jitlens_function_flag bits */
    const char *module; /* what it belongs to, such as a class or a WebAssembly module */
    const char *file;   /* its source file */
    const struct jitlens_line *lines;
    size_t line_count;
    const struct jitlens_inline *inlines;
    size_t inline_count;
    const struct jitlens_unwind_row *rows;
    size_t row_count;
    const void *eh_frame; /* a ready section, which may cover other code as well */
    size_t eh_frame_size;
    const void *eh_frame_address; /* where its relative pointers assume it is; NULL: at eh_frame */
};

#define JITLENS_TEXT_MAX 16384

/*
 * Registers a function. Call it when the code is final and before it first runs. What was
 * registered is in the files when the call returns. Earlier functions that it overlaps are gone.
 */
JITLENS_API enum jitlens_status jitlens_register(struct jitlens_agent *agent, const char *name,
                                                 const void *code, size_t size);

/*
 * The same for an array of described functions, all with one struct_size, which is much cheaper
 * than a call for each. If any of them is invalid or unreadable, none is registered.
 */
JITLENS_API enum jitlens_status jitlens_register_functions(struct jitlens_agent *agent,
                                                           const struct jitlens_function *functions,
                                                           size_t count);

/*
 * perf expects a function's unwind data to lie right after its code, and gives that stretch the
 * function's name. This works out how long the stretch is. Leave that much free of other code (it
 * need not be mapped) and say so in the function's room. With less room perf gets no stretch: names
 * stay right, but perf may not unwind the function. Nothing else needs any room.
 *
 * Needs no agent. With JITLENS_KEEPS_FRAME_POINTER or eh_frame, code must be set as it will be
 * registered. With rows it may be NULL.
 */
JITLENS_API enum jitlens_status jitlens_unwind_room(const struct jitlens_function *function,
                                                    size_t *room);

/* An ELF image in memory: 64-bit, in the host's byte order, with section headers. */
struct jitlens_elf {
    size_t struct_size;
    const void *image;
    size_t image_size;
    /*
     * Where the first text section runs; any others keep their distance from it. NULL: each runs
     * where it lies in the image.
     */
    const void *text;
    const char *module;
    /*
     * Gives the name to use for the symbol at offset in its section, or NULL to leave it out. What
     * it returns must last until it is next called. It runs on the calling thread with no lock
     * held, before anything is registered. May be NULL.
     */
    const char *(*rename)(void *context, const char *symbol, size_t offset);
    void *context;
    uint32_t tier;
    uint32_t flags; /* jitlens_function_flag bits, for functions that .eh_frame does not cover */
};

/*
 * Registers each defined, non-empty symbol in a text section, with unwind data from the image's
 * .eh_frame if that needs no relocating. Of several symbols at one address, the first is taken.
 * The image's DWARF lines are not read.
 */
JITLENS_API enum jitlens_status jitlens_register_elf(struct jitlens_agent *agent,
                                                     const struct jitlens_elf *elf);

/*
 * The function that began at from now begins at to, with the same size, tables and room. Call it
 * when the copy is in place. Needs JITLENS_MOVABLE or JITLENS_REMEMBER. With only the first, code
 * that was registered while no output was on gives JITLENS_NOT_FOUND.
 */
JITLENS_API enum jitlens_status jitlens_move(struct jitlens_agent *agent, const void *from,
                                             const void *to);

/*
 * Every function that overlaps these bytes is gone; it is no error if there is none. The map and
 * the dump cannot say so: in them, code lasts until other code takes its place.
 */
JITLENS_API enum jitlens_status jitlens_unregister(struct jitlens_agent *agent, const void *code,
                                                   size_t size);

/* ---- The built-in profiler ---- */

/*
 * Samples every thread of this process, through generated and native code, with no privilege.
 *
 *     struct jitlens_profiler *profiler;
 *     jitlens_profiler_start(agent, NULL, &profiler);
 *     ...
 *     jitlens_profiler_save(profiler, JITLENS_FORMAT_FIREFOX, "profile.json");
 *     jitlens_profiler_close(profiler);
 *
 * JITLENS_PROFILE=FILE does the same from jitlens_open() until no agent is left open, or until
 * exit(). Meanwhile that is each agent's one profiler.
 *
 * Code       It knows the code that its agent registers while it runs, and earlier code too if the
 *            agent has JITLENS_REMEMBER. Code with no unwind data is unwound if it begins by
 *            making a frame record. A stack that does not reach its root is marked incomplete.
 * Clocks     A clock needs x86-64 or AArch64, and Linux, macOS, FreeBSD or NetBSD. It takes two
 *            threads and a signal, whose handler runs on a thread's alternate stack if it has one.
 *            Time in which a thread cannot be signalled is a row [not sampled: REASON].
 * EINTR      The handler has SA_RESTART, but a signal still ends poll(), nanosleep() and their like
 *            with EINTR. JITLENS_CLOCK_CPU signals only a thread that it has just seen running, so
 *            what remains is a call that is being entered or left at that moment, and on Linux
 *            without /proc up to 50 signals a CPU second that may go to any thread.
 *            JITLENS_CLOCK_WALL interrupts every such call at every sample, so a loop that tries
 *            again must count its timeout down; and a sigwait() for the signal receives it.
 * Fork       In the child of fork() a profiler has stopped, and holds the parent's samples. Close
 *            it before you start another on its agent. JITLENS_PROFILE's is not written there.
 * Errors     A NULL profiler, as a failed start leaves it, is harmless: JITLENS_INVALID.
 */
struct jitlens_profiler;

enum jitlens_clock {
    JITLENS_CLOCK_CPU = 0,  /* each thread, by the CPU time that it uses */
    JITLENS_CLOCK_WALL = 1, /* each thread, whether it runs or waits */
    JITLENS_CLOCK_NONE = 2  /* only jitlens_profiler_sample(), on any system and with no signal */
};

enum jitlens_profiler_flag {
    /*
     * Keep only registered code and frames that you name. The host's time goes to the guest frame
     * that called it, or is left out. The profile holds no address, symbol or path of the host.
     */
    JITLENS_GUEST_ONLY = 1
};

struct jitlens_profiler_options {
    size_t struct_size;
    uint32_t clock; /* enum jitlens_clock */
    uint32_t flags; /* jitlens_profiler_flag bits */
    uint32_t rate;  /* samples a second for each thread, up to 20,000; 0: 999 */
    /*
     * 0: SIGURG, which does no harm if it arrives late. With a signal that kills by default, such
     * as SIGPROF, stop the profiler before the process calls exec.
     */
    int32_t signal;
    size_t memory_limit; /* bytes for samples and markers, after which they are lost; 0: 256 MiB */
    const char *weight_name; /* what samples by hand measure, such as "fuel"; NULL: "by hand" */
};

/*
 * Starts a profiler, or leaves *profiler NULL. options may be NULL. JITLENS_BUSY: the agent has a
 * profiler running, another profiler in the process has a clock, or the signal has a handler.
 */
JITLENS_API enum jitlens_status
jitlens_profiler_start(struct jitlens_agent *agent, const struct jitlens_profiler_options *options,
                       struct jitlens_profiler **profiler);

/*
 * Ends its threads and gives the signal back, so that another can start. The profile stays, and
 * stopping again does nothing. Closing the agent stops its profiler too, but does not close it.
 */
JITLENS_API enum jitlens_status jitlens_profiler_stop(struct jitlens_profiler *profiler);

/* Stops and frees the profiler, which no other thread may be using. Accepts NULL. */
JITLENS_API void jitlens_profiler_close(struct jitlens_profiler *profiler);

/* A frame has a name, or else an address, which is looked up as a sampled one would be. */
struct jitlens_frame {
    size_t struct_size; /* the same in all the frames of a sample */
    const char *name;
    const char *module, *file; /* may be NULL */
    const void *address;       /* within an instruction: take 1 from a return address */
    uint32_t line;             /* that is being run; 0: not known */
    uint32_t tier;             /* enum jitlens_tier */
};

enum jitlens_sample_flag {
    JITLENS_SAMPLE_ON_REAL_STACK = 1, /* the frames were called by the code that makes this call */
    JITLENS_SAMPLE_INCOMPLETE = 2     /* outer frames are missing, and the profile is to say so */
};

struct jitlens_sample {
    size_t struct_size;
    const struct jitlens_frame *frames; /* innermost first; with none, the real stack is walked */
    size_t frame_count;                 /* beyond 1,024 the stack is cut, and marked incomplete */
    size_t flags;                       /* jitlens_sample_flag bits */
    uint64_t weight;                    /* what it counts for in the output; 0: 1 */
};

/*
 * Takes a sample of the calling thread. sample may be NULL. Samples by hand are never added to a
 * clock's: they get tracks of their own. Walking the real stack needs a system that has clocks.
 * JITLENS_INVALID once the profiler has stopped; JITLENS_NO_MEMORY if the sample was lost.
 */
JITLENS_API enum jitlens_status jitlens_profiler_sample(struct jitlens_profiler *profiler,
                                                        const struct jitlens_sample *sample);

/* Nanoseconds since the profiler started, and at least 1; 0 for NULL. Safe in a signal handler. */
JITLENS_API uint64_t jitlens_profiler_time(const struct jitlens_profiler *profiler);

struct jitlens_marker {
    size_t struct_size;
    const char *name;
    uint64_t start, end; /* from jitlens_profiler_time(); 0: now */
};

/*
 * Notes a moment or a span, such as a host call, on the calling thread's timeline. Folded stacks
 * have no place for it. Fails as jitlens_profiler_sample() does.
 */
JITLENS_API enum jitlens_status jitlens_profiler_mark(struct jitlens_profiler *profiler,
                                                      const struct jitlens_marker *marker);

/* A sample by hand counts once here, whatever its weight. */
struct jitlens_profiler_counts {
    size_t struct_size;
    size_t memory;     /* how much of memory_limit is used */
    uint64_t samples;  /* in the profile, with a stack */
    uint64_t complete; /* of those, with a stack that reached its root */
    uint64_t unnamed;  /* of those, with a frame that is neither registered nor in a library */
    uint64_t merged;   /* of those, taken late, and so given the stack of the next one */
    uint64_t lost;     /* samples that were due and have no stack, and markers that are left out */
};

/* Fills in counts, whose struct_size you have set. The profiler may be running. */
JITLENS_API enum jitlens_status jitlens_profiler_count(struct jitlens_profiler *profiler,
                                                       struct jitlens_profiler_counts *counts);

enum jitlens_format {
    JITLENS_FORMAT_FIREFOX = 0, /* JSON for profiler.firefox.com */
    JITLENS_FORMAT_FOLDED = 1   /* lines of "thread;outermost;...;innermost COUNT" */
};

/*
 * Stops the profiler if it is running, and writes the profile to a file, which is emptied or made
 * with mode 0600. Whether or not that works, the profile can be written again.
 */
JITLENS_API enum jitlens_status jitlens_profiler_save(struct jitlens_profiler *profiler,
                                                      enum jitlens_format format, const char *path);

/*
 * The same through a callback, which takes all the bytes and returns 0, or returns an errno value
 * and is not called again. It runs on the calling thread with no lock held.
 */
JITLENS_API enum jitlens_status
jitlens_profiler_write(struct jitlens_profiler *profiler, enum jitlens_format format,
                       int (*take)(void *context, const void *bytes, size_t size), void *context);

#ifdef __cplusplus
}
#endif

#endif
