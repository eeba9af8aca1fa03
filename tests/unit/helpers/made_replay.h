/*
 * A replay file that a test makes up, and the stacks that it gives. It begins with a process named
 * "app" that has mapped the ELF file of made_code.h and some memory for generated code.
 */
#ifndef JL_TESTS_MADE_REPLAY_H
#define JL_TESTS_MADE_REPLAY_H

#include "helpers/made_code.h"
#include "profile/profile.h"
#include "replay/writer.h"

enum {
    MADE_PID = 100,
    MADE_BINARY = 0x400000,
    MADE_JIT = 0x10000000,
    MADE_STACK = 0x7ff00000, /* the stack pointer of every sample */
};

struct made_replay {
    const struct jl_cpu *cpu;
    uint32_t pid;                  /* of what is written from now on */
    uint64_t time;                 /* it goes on a little before and after each event */
    struct jl_profile_facts facts; /* of the import, once the stacks are checked */

    char folder[32], *path;
    struct jl_replay_writer *writer;
    struct jl_buffer dump; /* MADE_PID's */
    size_t dump_written;
    struct jl_map map_sizes; /* by pid */
};

void made_begin(struct made_replay *made, enum jl_arch arch);

/* Where a function of the ELF file starts, and where its call returns to. */
uint64_t made_entry(enum made_function function);
uint64_t made_return(const struct made_replay *made, enum made_function function);

/* The address of a word of the stack. */
static inline uint64_t made_slot(unsigned number)
{
    return MADE_STACK + 8 * number;
}

#define WORDS(...) \
    ((struct jl_chain){(uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / 8})

struct made_sample {
    uint64_t pc, fp, link; /* with no pc it has no registers, and 0 is not known */
    struct jl_chain stack, kernel_chain, user_chain;
    uint32_t tid;
    bool is_exiting, is_waiting;
};

#define SAMPLE(made, ...) made_sample(made, (struct made_sample){__VA_ARGS__})
void made_sample(struct made_replay *made, struct made_sample sample);

/* Fills in the pid, the time, and the tid if that is 0. */
void made_event(struct made_replay *made, struct jl_event event);
void made_record(struct made_replay *made, struct jl_replay_record record);
void made_exec(struct made_replay *made, const char *name);
void made_fork(struct made_replay *made, uint32_t child);
void made_catch_up(struct made_replay *made);

/* Maps an ELF file whose functions have this prefix at MADE_BINARY. */
void made_map_binary(struct made_replay *made, const char *prefix);

void made_map_line(struct made_replay *made, uint64_t address, const char *name);

/* The first adds to the dump's buffer, the second writes that out, and the third does both. */
void made_buffer_load(struct made_replay *made, struct made_load load);
void made_flush_dump(struct made_replay *made);
void made_load(struct made_replay *made, struct made_load load);

/*
 * Each imports the file and frees all. A sample is a line, "THREAD;OUTERMOST;...;INNERMOST
 * (ENDING)", which may go on with " doubtful" and " waiting COUNT". A run of one frame is
 * "NAME*COUNT". The second ends a period at each catch-up, and shows that as a line "--".
 */
void made_assert_stacks(struct made_replay *made, const char *expected);
void made_assert_periods(struct made_replay *made, const char *expected);

/*
 * The same through one file, in which each catch-up ends a part unless names are awaited. A last
 * line gives the numbers of codes, locations, threads and markers that the file has when it is
 * opened.
 */
void made_assert_parts(struct made_replay *made, const char *expected);

#endif
