/*
 * OCaml 5 runs its code on fibers and C on the thread's stack. Its CFI describes every crossing, so
 * all that a sampler needs to be told is where the fibers are.
 */
#include "capture/plan_builder.h"
#include "runtimes/ops.h"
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
    MAX_FIBER_SIZE = 1 << 30,
    /* A call to C that does not allocate leaves the saved stack pointer as it last was. */
    DEEPER_THAN_SAVED = 16 << 10,
};

#define STATE_VARIABLE "caml_state"

static bool is_program(const struct jl_image *program)
{
    int32_t offset;
    return jl_image_thread_local(program, STATE_VARIABLE, &offset);
}

static void plan_capture(void *context, struct jl_plan_builder *plan)
{
    const struct jl_runtime_host *host = context;
    const struct jl_cpu *cpu = host->cpu;
    int32_t state_offset;
    if (!host->find_thread_local(host->context, STATE_VARIABLE, &state_offset))
        return;
    uint8_t state = jl_plan_new_variable(plan), fiber = jl_plan_new_variable(plan);
    uint8_t handler = jl_plan_new_variable(plan), from = jl_plan_new_variable(plan);
    struct jl_plan_label try_5_0 = jl_plan_new_label(plan), has_fiber = jl_plan_new_label(plan);
    struct jl_plan_label in_c = jl_plan_new_label(plan), copy_fiber = jl_plan_new_label(plan);
    struct jl_plan_label done = jl_plan_new_label(plan);

    jl_plan_load(plan, state, JL_PLAN_THREAD_POINTER, state_offset);
    /* The version does not show, but only a real fiber has its handler a little above it. */
    jl_plan_load(plan, fiber, state, STATE_CURRENT_STACK);
    jl_plan_load(plan, handler, fiber, FIBER_HANDLER);
    jl_plan_jump_if_below(plan, handler, fiber, HANDLER_SIZE, try_5_0);
    jl_plan_jump_if_below(plan, handler, fiber, MAX_FIBER_SIZE, has_fiber);
    jl_plan_bind(plan, try_5_0);
    jl_plan_load(plan, fiber, state, STATE_CURRENT_STACK_IN_5_0);
    jl_plan_load(plan, handler, fiber, FIBER_HANDLER);

    jl_plan_bind(plan, has_fiber);
    jl_plan_jump_if_below(plan, handler, fiber, HANDLER_SIZE, done);
    jl_plan_jump_if_below(plan, cpu->sp, fiber, 0, in_c);
    jl_plan_jump_if_below(plan, handler, cpu->sp, 0, in_c);
    jl_plan_set(plan, from, cpu->sp, 0);
    jl_plan_jump(plan, copy_fiber);

    jl_plan_bind(plan, in_c);
    jl_plan_load(plan, from, fiber, FIBER_SAVED_SP);
    jl_plan_set(plan, from, from, -DEEPER_THAN_SAVED);
    jl_plan_jump_if_below(plan, fiber, from, 0, copy_fiber);
    jl_plan_set(plan, from, fiber, 0);

    jl_plan_bind(plan, copy_fiber);
    jl_plan_copy(plan, from, handler, HANDLER_SIZE);
    jl_plan_load(plan, fiber, handler, HANDLER_PARENT);
    jl_plan_jump_if_below(plan, fiber, JL_PLAN_ZERO, 1, done);
    jl_plan_copy(plan, fiber, fiber, WORD);
    jl_plan_load(plan, from, fiber, FIBER_SAVED_SP);
    jl_plan_load(plan, handler, fiber, FIBER_HANDLER);
    jl_plan_jump(plan, copy_fiber);

    jl_plan_bind(plan, done);
}

const struct jl_runtime jl_ocaml_runtime = {
    .name = "OCaml",
    .is_program = is_program,
    .ops = &(const struct jl_runtime_ops){.plan_capture = plan_capture, .is_divisible = true},
};
