/* A made-up x86-64 process, as a runtime sees it through its host. */
#ifndef JL_TESTS_MADE_HOST_H
#define JL_TESTS_MADE_HOST_H

#include "runtimes/ops.h"
#include "runtimes/runtime.h"

/* Its address space, in this order. A sample has a copy of the stack alone. */
enum {
    MADE_NATIVE_CODE = 0x10000,
    MADE_GENERATED_CODE = 0x11000,
    MADE_DATA = 0x12000,
    MADE_STACK = 0x13000,
    MADE_END = 0x16000,
};

/* A symbol, or a line of a perf map. */
struct made_name {
    const char *text; /* NULL ends a list */
    uint64_t address, size;
};

struct made_host {
    struct jl_runtime_host host;
    const struct jl_runtime_ops *ops;
    void *state;
    const struct made_name *names;
    bool is_unreadable; /* as in an import, which has only names and code */
    unsigned char bytes[MADE_END - MADE_NATIVE_CODE];
};

/* Attaches a runtime to a process whose memory is all zero. */
struct made_host *made_host_create(const struct jl_runtime *runtime, const struct made_name *names);
void made_host_destroy(struct made_host *made);

void made_put(struct made_host *made, uint64_t address, const void *bytes, size_t size);
#define MADE_WORDS(made, address, ...) \
    made_put(made, address, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))
#define MADE_CODE(made, address, text) made_put(made, address, text, sizeof(text) - 1)

struct made_frame {
    uint64_t pc, sp;
    uint64_t fp;     /* MADE_UNKNOWN if a callee has lost it */
    uint64_t callee; /* the pc of the frame below, or 0 if this one was interrupted */
};
#define MADE_UNKNOWN UINT64_MAX

/*
 * Asks the runtime about a frame, and tells what came of it: "not owned", "left to others",
 * "to PC SP FP" or an ending. Before that stands "ADDRESS; " for each frame that it gave, with
 * "as " if they replace the native one. Numbers are hexadecimal. The text lasts until the next
 * call.
 */
const char *made_step(struct made_host *made, struct made_frame frame);
#define ASSERT_STEP(made, expected, ...) \
    assert_string_equal(made_step(made, (struct made_frame){__VA_ARGS__}), expected)

#endif
