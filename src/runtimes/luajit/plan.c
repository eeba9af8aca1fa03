#include "runtimes/luajit/plan.h"

#include "capture/plan_builder.h"

enum {
    WORD = 8,
    FRAME_HEAD = -JL_LUA_FRAME_FUNCTION
};

static size_t count_of(const struct jl_lua_roots *roots)
{
    return JL_MIN(roots->added, JL_COUNT_OF(roots->items));
}

bool jl_lua_roots_learn(struct jl_lua_roots *roots, struct jl_lua_root root)
{
    size_t at = 0;
    while (at < count_of(roots) && roots->items[at].thread_pointer != root.thread_pointer)
        at++;
    if (at == count_of(roots))
        at = roots->added++ % JL_COUNT_OF(roots->items);
    else if (roots->items[at].dispatch == root.dispatch)
        return false;
    roots->items[at] = root;
    return true;
}

struct lua_planner {
    const struct jl_luajit_layout *layout;
    struct jl_plan_builder *plan;
    uint8_t dispatch, thread, cframe, stack, stack_end, base, link;
    uint8_t returning_base, saved_base; /* where else the innermost frame may be, or 0 */
    uint8_t object, string, number;
};

static void plan_root(const struct lua_planner *p, const struct jl_lua_roots *roots,
                      struct jl_plan_label done)
{
    const struct jl_luajit_layout *layout = p->layout;
    struct jl_plan_label found = jl_plan_new_label(p->plan);
    jl_plan_set(p->plan, p->dispatch, layout->registers.dispatch, 0);
    jl_plan_load(p->plan, p->thread, p->dispatch, layout->current_thread);
    jl_plan_load(p->plan, p->object, p->thread, JL_LUA_STATE_GLOBALS);
    jl_plan_jump_if_equal(p->plan, p->dispatch, p->object, layout->dispatch, found);
    for (const struct jl_lua_root *root = roots->items; root < roots->items + count_of(roots);
         root++) {
        jl_plan_set(p->plan, p->dispatch, JL_PLAN_ZERO, (int64_t)root->dispatch);
        jl_plan_jump_if_equal(p->plan, JL_PLAN_THREAD_POINTER, JL_PLAN_ZERO,
                              (int64_t)root->thread_pointer, found);
    }
    jl_plan_jump(p->plan, done);
    jl_plan_bind(p->plan, found);
}

static void plan_thread(const struct lua_planner *p)
{
    jl_plan_note(p->plan, p->thread, 0, JL_LUA_STATE_SIZE);
    jl_plan_pick(p->plan, p->base, JL_LUA_STATE_BASE);
    jl_plan_pick(p->plan, p->stack, JL_LUA_STATE_STACK);
    jl_plan_pick(p->plan, p->stack_end, JL_LUA_STATE_STACK_END);
    jl_plan_pick(p->plan, p->cframe, JL_LUA_STATE_CFRAME);
    jl_plan_and(p->plan, p->cframe, p->cframe, ~(uint64_t)JL_LUA_CFRAME_FLAGS);
}

/* Leaves the base as it is unless a trace or the interpreter itself is running. */
static void plan_first_thread(const struct lua_planner *p, uint8_t sp, struct jl_plan_label start)
{
    const struct jl_luajit_layout *layout = p->layout;
    struct jl_plan_label no_trace = jl_plan_new_label(p->plan), noted = jl_plan_new_label(p->plan);
    jl_plan_note(p->plan, p->dispatch, layout->mode, 2 * WORD);
    jl_plan_note(p->plan, p->dispatch, layout->current_thread, 2 * WORD);
    jl_plan_pick(p->plan, p->thread, 0);
    jl_plan_pick(p->plan, p->number, WORD);
    plan_thread(p);
    jl_plan_jump_if_repeated(p->plan, p->thread, noted); /* so that it is no resumer later */
    jl_plan_bind(p->plan, noted);
    jl_plan_set(p->plan, p->returning_base, JL_PLAN_ZERO, 0);
    jl_plan_set(p->plan, p->saved_base, layout->registers.saved_base, 0);
    jl_plan_jump_if_equal(p->plan, p->number, JL_PLAN_ZERO, 0, no_trace);
    jl_plan_set(p->plan, p->base, p->number, 0);
    jl_plan_set(p->plan, p->saved_base, layout->registers.base, 0); /* on its way out */
    jl_plan_jump(p->plan, start);
    jl_plan_bind(p->plan, no_trace);
    /* A routine of the interpreter may have been called, which pushes a word. */
    jl_plan_jump_if_below(p->plan, sp, p->cframe, -WORD, start);
    jl_plan_jump_if_below(p->plan, layout->registers.base, p->stack, 0, start);
    jl_plan_jump_if_below(p->plan, p->stack_end, layout->registers.base, 0, start);
    jl_plan_set(p->plan, p->base, layout->registers.base, 0);
    jl_plan_set(p->plan, p->returning_base, p->base, 0);
}

static void plan_function(const struct lua_planner *p, struct jl_plan_label no_function)
{
    struct jl_plan_label known = jl_plan_new_label(p->plan);
    jl_plan_load(p->plan, p->object, p->base, JL_LUA_FRAME_FUNCTION);
    jl_plan_and(p->plan, p->object, p->object, jl_lua_pointer_in(UINT64_MAX));
    jl_plan_note(p->plan, p->object, 0, JL_LUA_CLOSURE_SIZE);
    jl_plan_pick(p->plan, p->object, JL_LUA_CLOSURE_BYTECODE);
    jl_plan_jump_if_equal(p->plan, p->object, JL_PLAN_ZERO, 0, no_function);
    jl_plan_note(p->plan, p->object, JL_LUA_PROTO_SIZE - JL_LUA_PROTO_BYTECODE,
                 JL_LUA_PROTO_STAMP_SIZE);
    jl_plan_pick(p->plan, p->string, JL_LUA_PROTO_CHUNK - JL_LUA_PROTO_SIZE);
    jl_plan_set(p->plan, p->number, JL_PLAN_ZERO, 0);
    jl_plan_mix(p->plan, p->number);
    jl_plan_note(p->plan, p->string, JL_LUA_STRING_ID, JL_LUA_STRING_TEXT - JL_LUA_STRING_ID);
    jl_plan_mix(p->plan, p->number);
    jl_plan_jump_if_seen(p->plan, p->number, known);
    jl_plan_set(p->plan, p->object, p->object, -JL_LUA_PROTO_BYTECODE);
    jl_plan_load(p->plan, p->number, p->object, JL_LUA_PROTO_SIZE);
    jl_plan_and(p->plan, p->number, p->number, UINT32_MAX);
    jl_plan_note_with_tail(p->plan, p->object, 0, p->number);
    jl_plan_load(p->plan, p->number, p->string, JL_LUA_STRING_LENGTH);
    jl_plan_and(p->plan, p->number, p->number, UINT32_MAX);
    jl_plan_note_with_tail(p->plan, p->string, JL_LUA_STRING_TEXT, p->number);
    jl_plan_bind(p->plan, known);
}

/* Follows the frames from each base that may be the innermost, until it meets one already seen. */
static void plan_frames(const struct lua_planner *p, struct jl_plan_label done)
{
    struct jl_plan_label start = jl_plan_new_label(p->plan), each = jl_plan_new_label(p->plan);
    struct jl_plan_label follow = jl_plan_new_label(p->plan), ended = jl_plan_new_label(p->plan);
    struct jl_plan_label by_distance = jl_plan_new_label(p->plan);
    struct jl_plan_label returning = jl_plan_new_label(p->plan);
    jl_plan_bind(p->plan, start);
    jl_plan_jump_if_below(p->plan, p->stack_end, p->base, 0, ended);
    jl_plan_copy(p->plan, p->stack, p->base, 0);

    jl_plan_bind(p->plan, each);
    jl_plan_jump_if_below(p->plan, p->base, p->stack, FRAME_HEAD + 1, ended);
    jl_plan_jump_if_repeated(p->plan, p->base, ended);
    plan_function(p, ended);
    jl_plan_load(p->plan, p->link, p->base, JL_LUA_FRAME_LINK);
    jl_plan_bind(p->plan, follow);
    jl_plan_and(p->plan, p->number, p->link, JL_LUA_LINK_IS_DISTANCE);
    jl_plan_jump_if_below(p->plan, JL_PLAN_ZERO, p->number, 0, by_distance);
    jl_plan_note(p->plan, p->link, JL_LUA_CALL_SLOT, WORD);
    jl_plan_pick(p->plan, p->number, 0);
    jl_plan_and(p->plan, p->number, p->number, UINT8_MAX);
    jl_plan_subtract(p->plan, p->base, p->number, JL_LUA_SLOT);
    jl_plan_set(p->plan, p->base, p->base, -FRAME_HEAD);
    jl_plan_jump(p->plan, each);
    jl_plan_bind(p->plan, by_distance);
    jl_plan_and(p->plan, p->number, p->link, ~(uint64_t)JL_LUA_LINK_KIND);
    jl_plan_subtract(p->plan, p->base, p->number, 1);
    jl_plan_jump_if_below(p->plan, p->base, p->stack_end, 0, each);

    jl_plan_bind(p->plan, ended);
    jl_plan_jump_if_below(p->plan, JL_PLAN_ZERO, p->returning_base, 0, returning);
    jl_plan_jump_if_equal(p->plan, p->saved_base, JL_PLAN_ZERO, 0, done);
    jl_plan_set(p->plan, p->base, p->saved_base, 0);
    jl_plan_set(p->plan, p->saved_base, JL_PLAN_ZERO, 0);
    jl_plan_jump(p->plan, start);

    /* In the midst of a call or a return, the pc register holds the link. */
    jl_plan_bind(p->plan, returning);
    jl_plan_set(p->plan, p->base, p->returning_base, 0);
    jl_plan_set(p->plan, p->returning_base, JL_PLAN_ZERO, 0);
    jl_plan_set(p->plan, p->link, p->layout->registers.pc, 0);
    jl_plan_jump(p->plan, follow);
}

/* coroutine.resume calls the interpreter from the interpreter. Past C code, the main thread is a
 * guess. */
static void plan_resumer(const struct lua_planner *p, struct jl_plan_label done)
{
    const struct jl_luajit_layout *layout = p->layout;
    struct jl_plan_label each = jl_plan_new_label(p->plan), found = jl_plan_new_label(p->plan);
    jl_plan_bind(p->plan, each);
    jl_plan_load(p->plan, p->thread, p->cframe, layout->cframe.size + layout->cframe.thread);
    jl_plan_set(p->plan, p->object, p->cframe, 0);
    jl_plan_load(p->plan, p->cframe, p->cframe, layout->cframe.previous);
    jl_plan_and(p->plan, p->cframe, p->cframe, ~(uint64_t)JL_LUA_CFRAME_FLAGS);
    jl_plan_jump_if_below(p->plan, p->object, p->cframe, 0, each);
    jl_plan_load(p->plan, p->object, p->thread, JL_LUA_STATE_GLOBALS);
    jl_plan_jump_if_equal(p->plan, p->dispatch, p->object, layout->dispatch, found);
    jl_plan_load(p->plan, p->thread, p->dispatch, layout->mode + WORD);
    jl_plan_bind(p->plan, found);
    jl_plan_jump_if_repeated(p->plan, p->thread, done);
}

void jl_lua_plan(const struct jl_luajit_layout *layout, const struct jl_lua_roots *roots,
                 unsigned sp_register, struct jl_plan_builder *plan)
{
    struct lua_planner p = {layout, plan};
    uint8_t *variables[] = {&p.dispatch,   &p.thread, &p.cframe, &p.stack,
                            &p.stack_end,  &p.base,   &p.link,   &p.returning_base,
                            &p.saved_base, &p.object, &p.string, &p.number};
    for (size_t i = 0; i < JL_COUNT_OF(variables); i++)
        *variables[i] = jl_plan_new_variable(plan);
    struct jl_plan_label frames = jl_plan_new_label(plan), resumer = jl_plan_new_label(plan);
    struct jl_plan_label done = jl_plan_new_label(plan);
    plan_root(&p, roots, done);
    plan_first_thread(&p, (uint8_t)sp_register, frames);
    jl_plan_bind(plan, frames);
    plan_frames(&p, resumer);
    jl_plan_bind(plan, resumer);
    plan_resumer(&p, done);
    plan_thread(&p);
    jl_plan_jump_if_below(plan, JL_PLAN_ZERO, p.cframe, 0, frames);
    jl_plan_bind(plan, done);
}
