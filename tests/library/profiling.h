/* What the cases for the built-in profiler share. */
#ifndef JL_TESTS_LIBRARY_PROFILING_H
#define JL_TESTS_LIBRARY_PROFILING_H

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/os.h"
#include "suite.h"

#define SIZED(type, ...) (&(struct type){.struct_size = sizeof(struct type), __VA_ARGS__})
#define PROFILER_OPTIONS(...) SIZED(jitlens_profiler_options, __VA_ARGS__)
#define SAMPLE(...) SIZED(jitlens_sample, __VA_ARGS__)
#define GIVEN(...)                                               \
    {                                                            \
        .struct_size = sizeof(struct jitlens_frame), __VA_ARGS__ \
    }
#define START(agent, ...) start_profiler(agent, PROFILER_OPTIONS(__VA_ARGS__))

/* A frame of its own, under its own name. Call keep_frame() last, to prevent a tail call. */
#if __has_attribute(noipa)
#define FRAME __attribute__((noipa)) static
#else
#define FRAME __attribute__((noinline)) static
#endif
#define keep_frame() __asm__ volatile("" ::: "memory")

struct jitlens_profiler *start_profiler(struct jitlens_agent *agent,
                                        const struct jitlens_profiler_options *options);
struct jitlens_profiler_counts counts_of(struct jitlens_profiler *profiler);

/* Skips a case that judges a clock's stacks, where signals do not arrive as they are sent. */
void need_prompt_signals(void);

/* Stops the profiler. The text lasts until the case ends. */
const char *text_of(struct jitlens_profiler *profiler, enum jitlens_format format);
const char *folded_of(struct jitlens_profiler *profiler);

/* Adds up the lines whose stacks match a shell pattern. */
uint64_t count_matching(const char *folded, const char *pattern);

/* Of the samples that match among, of which there must be 50, this share must match pattern. */
#define CHECK_SHARE(folded, pattern, among, least) CHECK(has_share(folded, pattern, among, least))
bool has_share(const char *folded, const char *pattern, const char *among, double least);

/* Uses this much of the thread's CPU time, nearly all of it in a function named spin. */
void burn(unsigned milliseconds);
uint64_t spin(uint64_t rounds);
void nap(unsigned milliseconds);

pthread_t start_thread(void *(*run)(void *), void *argument);
void name_thread(const char *name);

/* Generated code that keeps a frame pointer. The first calls callee count times. */
typedef void generated_loop(uint64_t count, void (*callee)(void));
struct generated_code {
    unsigned char *page;
    generated_loop *loop;
    void (*leaf)(void);
    size_t loop_size, leaf_size;
};
struct generated_code generate_code(void);
void free_code(struct generated_code code);
#define ADDRESS_OF(function) ((const void *)(uintptr_t)(function))

#endif
