/*
 * OCaml 5 runs its code on fibers and C on the thread's stack. Its CFI describes every crossing, so
 * all that a sampler needs to be told is where the fibers are.
 */
#include "arch/x86_64/registers.h"
#include "capture/plan.h"
#include "runtimes/runtime.h"
#include "symbols/image.h"

/* Offsets in the runtime's structures. */
enum {
    STATE_CURRENT_STACK = 40,
    STATE_CURRENT_STACK_IN_5_0 = 32,
    FIBER_SAVED_SP = 0, /* a fiber begins with its stack_info */
    FIBER_HANDLER = 16, /* and ends with its stack_handler */
    HANDLER_PARENT = 24,
    HANDLER_SIZE = 32,
};

enum {
    WORD = 8,
    LARGEST_FIBER = 1 << 30,
    /* A call to C that does not allocate leaves the saved stack pointer as it last was. */
    DEEPER_THAN_SAVED = 16 << 10,
};

enum {
    STATE = JL_PLAN_VARIABLE,
    FIBER,
    HANDLER,
    FROM,
    SP = JL_X86_RSP,
    ZERO = JL_PLAN_ZERO,
};

/* Positions in the plan. */
enum {
    TRY_5_0 = 5,
    BEGIN_FIBERS = 7,
    IN_C = 12,
    COPY_FIBER = 16,
    FINISH = 23
};

#define SET(value, base, offset)            \
    {                                       \
        JL_PLAN_SET, value, base, 0, offset \
    }
#define LOAD(value, base, offset)            \
    {                                        \
        JL_PLAN_LOAD, value, base, 0, offset \
    }
#define COPY(from, base, offset)            \
    {                                       \
        JL_PLAN_COPY, from, base, 0, offset \
    }
#define IF_BELOW(value, base, offset, next)              \
    {                                                    \
        JL_PLAN_JUMP_IF_BELOW, value, base, next, offset \
    }
#define GO_TO(next) IF_BELOW(ZERO, ZERO, 1, next)

static bool find_stacks(struct jl_image *program, struct jl_plan *plan)
{
    int32_t state_offset;
    if (jl_image_arch(program) != JL_ARCH_X86_64 ||
        !jl_image_thread_local(program, "caml_state", &state_offset))
        return false;
    *plan = (struct jl_plan){{
        LOAD(STATE, JL_PLAN_THREAD_POINTER, state_offset),
        /* The version does not show, but only a real fiber has its handler a little above it. */
        LOAD(FIBER, STATE, STATE_CURRENT_STACK),
        LOAD(HANDLER, FIBER, FIBER_HANDLER),
        IF_BELOW(HANDLER, FIBER, HANDLER_SIZE, TRY_5_0),
        IF_BELOW(HANDLER, FIBER, LARGEST_FIBER, BEGIN_FIBERS),
        [TRY_5_0] = LOAD(FIBER, STATE, STATE_CURRENT_STACK_IN_5_0),
        LOAD(HANDLER, FIBER, FIBER_HANDLER),

        [BEGIN_FIBERS] = IF_BELOW(HANDLER, FIBER, HANDLER_SIZE, FINISH),
        IF_BELOW(SP, FIBER, 0, IN_C),
        IF_BELOW(HANDLER, SP, 0, IN_C),
        SET(FROM, SP, 0),
        GO_TO(COPY_FIBER),

        [IN_C] = LOAD(FROM, FIBER, FIBER_SAVED_SP),
        SET(FROM, FROM, -DEEPER_THAN_SAVED),
        IF_BELOW(FIBER, FROM, 0, COPY_FIBER),
        SET(FROM, FIBER, 0),

        [COPY_FIBER] = COPY(FROM, HANDLER, HANDLER_SIZE),
        LOAD(FIBER, HANDLER, HANDLER_PARENT),
        IF_BELOW(FIBER, ZERO, 1, FINISH),
        COPY(FIBER, FIBER, WORD),
        LOAD(FROM, FIBER, FIBER_SAVED_SP),
        LOAD(HANDLER, FIBER, FIBER_HANDLER),
        GO_TO(COPY_FIBER),

        [FINISH] = {JL_PLAN_END},
    }};
    return true;
}

const struct jl_runtime jl_ocaml_runtime = {
    .name = "OCaml",
    .find_stacks = find_stacks,
};
