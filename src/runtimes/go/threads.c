#include "runtimes/go/threads.h"

#include "capture/plan_builder.h"

enum {
    WORD = 8,
    G_STACK_LOW = offsetof(struct jl_go_g, stack.start),
    G_STACK_HIGH = offsetof(struct jl_go_g, stack.end),
    G_M = offsetof(struct jl_go_g, m),
    G_SAVED_SP = offsetof(struct jl_go_g, saved_sp),
    M_G0 = 0,
    /* For where a plan cannot tell how much of a stack is in use. */
    MAX_BLIND_COPY = 64 << 10,
    SIGNAL_STACK_SIZE = 32 << 10,
    MAX_SYSTEM_STACK = 256 << 10,
};

bool jl_go_thread_read(const struct jl_go_layout *layout, const struct jl_walk *walk,
                       struct jl_go_thread *thread)
{
    const struct jl_memory *memory = walk->memory;
    uint64_t offset = (uint64_t)layout->g_offset, g, m, g0;
    *thread = (struct jl_go_thread){0};
    return walk->thread_pointer &&
           (!layout->g_offset_slot || jl_memory_word(memory, layout->g_offset_slot, &offset)) &&
           jl_memory_word(memory, walk->thread_pointer + offset, &g) &&
           jl_memory_word(memory, g + G_M, &m) && jl_memory_word(memory, m + M_G0, &g0) &&
           jl_memory_read(memory, g0, &thread->system, sizeof thread->system) &&
           jl_memory_word(memory, m + layout->curg, &thread->goroutine_address) &&
           (!thread->goroutine_address ||
            jl_memory_read(memory, thread->goroutine_address, &thread->goroutine,
                           sizeof(struct jl_go_g)));
}

/* The variables that hold a g's stack. */
struct planned_g {
    uint8_t low, high, saved_sp;
};

static struct planned_g note_g(struct jl_plan_builder *plan, uint8_t address)
{
    struct planned_g g;
    g.low = jl_plan_new_variable(plan);
    g.high = jl_plan_new_variable(plan);
    g.saved_sp = jl_plan_new_variable(plan);
    jl_plan_note(plan, address, 0, sizeof(struct jl_go_g));
    jl_plan_pick(plan, g.low, G_STACK_LOW);
    jl_plan_pick(plan, g.high, G_STACK_HIGH);
    jl_plan_pick(plan, g.saved_sp, G_SAVED_SP);
    return g;
}

static void jump_unless_on_stack(struct jl_plan_builder *plan, uint8_t value, struct planned_g g,
                                 struct jl_plan_label label)
{
    jl_plan_jump_if_below(plan, value, g.low, 0, label);
    jl_plan_jump_if_below(plan, g.high, value, 0, label);
}

static void copy_if_on_stack(struct jl_plan_builder *plan, uint8_t from, struct planned_g g)
{
    struct jl_plan_label done = jl_plan_new_label(plan);
    jump_unless_on_stack(plan, from, g, done);
    jl_plan_copy(plan, from, g.high, 0);
    jl_plan_bind(plan, done);
}

static void copy_outer_part(struct jl_plan_builder *plan, uint8_t scratch, struct planned_g g)
{
    struct jl_plan_label copy = jl_plan_new_label(plan);
    jl_plan_set(plan, scratch, g.low, 0);
    jl_plan_jump_if_below(plan, g.high, g.low, MAX_BLIND_COPY, copy);
    jl_plan_set(plan, scratch, g.high, -MAX_BLIND_COPY);
    jl_plan_bind(plan, copy);
    jl_plan_copy(plan, scratch, g.high, 0);
}

static void note_m(const struct jl_go_layout *layout, struct jl_plan_builder *plan, uint8_t m,
                   struct jl_plan_label if_none)
{
    if (layout->g_offset_slot) {
        jl_plan_note(plan, JL_PLAN_ZERO, (int64_t)layout->g_offset_slot, WORD);
        jl_plan_pick(plan, m, 0);
    } else {
        jl_plan_set(plan, m, JL_PLAN_ZERO, layout->g_offset);
    }
    jl_plan_add(plan, m, JL_PLAN_THREAD_POINTER, 0);
    jl_plan_note(plan, m, 0, WORD);
    jl_plan_pick(plan, m, 0);
    jl_plan_jump_if_equal(plan, m, JL_PLAN_ZERO, 0, if_none);
    jl_plan_note(plan, m, G_M, WORD);
    jl_plan_pick(plan, m, 0);
    jl_plan_note(plan, m, 0, layout->curg + WORD);
}

/* A goroutine's stack lies in the heap, so a sampler that guessed its end would copy far too much.
 */
void jl_go_thread_plan(const struct jl_go_layout *layout, const struct jl_go_registers *registers,
                       struct jl_plan_builder *plan)
{
    uint8_t sp = registers->sp, g0 = jl_plan_new_variable(plan);
    uint8_t m = jl_plan_new_variable(plan), curg = jl_plan_new_variable(plan);
    uint8_t scratch = jl_plan_new_variable(plan), has_libc = jl_plan_new_variable(plan);
    struct jl_plan_label libc = jl_plan_new_label(plan), choose = jl_plan_new_label(plan);
    struct jl_plan_label off_goroutine = jl_plan_new_label(plan),
                         elsewhere = jl_plan_new_label(plan);
    struct jl_plan_label spilled = jl_plan_new_label(plan), done = jl_plan_new_label(plan);
    note_m(layout, plan, m, done);
    jl_plan_pick(plan, g0, M_G0);
    jl_plan_pick(plan, curg, layout->curg);
    struct planned_g system = note_g(plan, g0), goroutine = note_g(plan, curg);

    /* Unless it is linked with C, Go starts threads itself, with their thread pointer in the m. */
    jl_plan_set(plan, has_libc, JL_PLAN_ZERO, false);
    jl_plan_jump_if_below(plan, JL_PLAN_THREAD_POINTER, m, 0, libc);
    jl_plan_jump_if_below(plan, JL_PLAN_THREAD_POINTER, m, layout->curg, choose);
    jl_plan_bind(plan, libc);
    jl_plan_set(plan, has_libc, JL_PLAN_ZERO, true);
    /* Of a thread that C started, Go may know only the part of the stack that it uses. */
    jl_plan_jump_if_below(plan, system.high, JL_PLAN_STACK_BASE, -MAX_SYSTEM_STACK, choose);
    jl_plan_jump_if_below(plan, JL_PLAN_STACK_BASE, system.high, 0, choose);
    jl_plan_set(plan, system.high, JL_PLAN_STACK_BASE, 0);

    jl_plan_bind(plan, choose);
    jump_unless_on_stack(plan, sp, goroutine, off_goroutine);
    jl_plan_end_stack(plan, goroutine.high, 0);
    /* C that has called back into Go has its frames above the system stack's saved sp. */
    jl_plan_jump_if_equal(plan, has_libc, JL_PLAN_ZERO, false, done);
    copy_if_on_stack(plan, system.saved_sp, system);
    jl_plan_jump(plan, done);

    jl_plan_bind(plan, off_goroutine);
    jump_unless_on_stack(plan, sp, system, elsewhere);
    jl_plan_end_stack(plan, system.high, 0);
    copy_if_on_stack(plan, goroutine.saved_sp, goroutine);
    /* The vDSO and the race detector run with no saved sp, and may have spilled its register. */
    jl_plan_jump_if_equal(plan, registers->g, g0, 0, done);
    jump_unless_on_stack(plan, registers->vdso_sp, goroutine, spilled);
    jl_plan_copy(plan, registers->vdso_sp, goroutine.high, 0);
    jl_plan_jump(plan, done);
    jl_plan_bind(plan, spilled);
    copy_outer_part(plan, scratch, goroutine);
    jl_plan_jump(plan, done);

    /* A signal's handler, as a rule. A sampler finds a libc thread's own stack unaided. */
    jl_plan_bind(plan, elsewhere);
    copy_outer_part(plan, scratch, goroutine);
    jl_plan_jump_if_equal(plan, has_libc, JL_PLAN_ZERO, true, done);
    jl_plan_end_stack(plan, sp, SIGNAL_STACK_SIZE);
    copy_outer_part(plan, scratch, system);
    jl_plan_bind(plan, done);
}
