#include "runtimes/luajit/chain.h"

enum {
    WORD = 8,
    FRAME_HEAD = -JL_LUA_FRAME_FUNCTION,
    MODE_INTERPRETING = -1,
    MODE_IN_C = -2,
    CALLBACK_CONTINUATION = 1, /* of a frame that C has entered through the FFI */

    MAX_STEPS = 1 << 14,
    MAX_THREADS = 256
};

bool jl_lua_read_globals(const struct jl_luajit_layout *layout, struct jl_sampled_memory *memory,
                         uint64_t dispatch, struct jl_lua_globals *globals)
{
    uint64_t words[2];
    *globals = (struct jl_lua_globals){dispatch};
    if (!jl_sampled_read(memory, jl_lua_offset(dispatch, layout->mode), &globals->mode,
                         sizeof globals->mode) ||
        !jl_sampled_read(memory, jl_lua_offset(dispatch, layout->current_thread), words,
                         sizeof words))
        return false;
    globals->current_thread = words[0];
    globals->trace_base = words[1];
    return jl_sampled_word(memory, words[0] + JL_LUA_STATE_GLOBALS) + layout->dispatch == dispatch;
}

/* A frame, and the pc at which it stands if that is known. */
struct lua_place {
    uint64_t base, pc;
    struct jl_lua_callee callee;
    bool is_shown; /* already, as a vararg function has two frames */
    bool called_c; /* the frame above it was entered from C, and ended a run */
};

struct lua_chain_reader {
    const struct jl_lua_sample *sample;
    const struct jl_luajit_layout *layout;
    struct jl_script_chain *chain;
    struct jl_sampled_memory stacks, heap; /* only the heap may be read late */
    size_t steps;
    uint64_t threads[MAX_THREADS];
    size_t thread_count;

    /* Of the thread in hand. */
    uint64_t thread, saved_base;
    struct jl_range stack;
};

static uint64_t word_near(struct lua_chain_reader *reader, uint64_t address, int64_t offset)
{
    return jl_sampled_word(&reader->stacks, jl_lua_offset(address, offset));
}

static bool is_bottom(const struct lua_chain_reader *reader, uint64_t base)
{
    return base == reader->stack.start + FRAME_HEAD;
}

static bool look_at(struct lua_chain_reader *reader, uint64_t base, uint64_t pc,
                    struct lua_place *place)
{
    *place = (struct lua_place){base, pc};
    if (is_bottom(reader, base))
        return true;
    if (base < reader->stack.start + FRAME_HEAD || base > reader->stack.end || base % WORD)
        return false;
    place->callee = jl_lua_find_callee(reader->sample->finder.protos, &reader->heap,
                                       word_near(reader, base, JL_LUA_FRAME_FUNCTION));
    return place->callee.kind != JL_LUA_UNCONFIRMED;
}

static bool follow_link(struct lua_chain_reader *reader, uint64_t base, uint64_t link,
                        struct lua_place *caller)
{
    if (!(link & JL_LUA_LINK_IS_DISTANCE)) {
        uint8_t slot;
        return jl_sampled_read(&reader->heap, jl_lua_offset(link, JL_LUA_CALL_SLOT), &slot, 1) &&
               look_at(reader, base - FRAME_HEAD - (uint64_t)slot * JL_LUA_SLOT, link, caller) &&
               jl_lua_proto_has_pc(caller->callee.proto, link);
    }
    uint64_t kind = link & JL_LUA_LINK_KIND, distance = link - kind;
    if (!distance || distance > base || !look_at(reader, base - distance, 0, caller))
        return false;
    caller->is_shown = kind == JL_LUA_LINK_VARARG;
    caller->called_c = kind == JL_LUA_LINK_FROM_C || kind == JL_LUA_LINK_FROM_PROTECTED_C;
    if (kind == JL_LUA_LINK_CONTINUATION) {
        caller->pc = word_near(reader, base, JL_LUA_FRAME_CONTINUATION_PC);
        caller->called_c =
            word_near(reader, base, JL_LUA_FRAME_CONTINUATION) == CALLBACK_CONTINUATION;
    }
    return true;
}

static uint64_t link_of(struct lua_chain_reader *reader, uint64_t base)
{
    return word_near(reader, base, JL_LUA_FRAME_LINK);
}

/* Whether the pc register fits the frame at a base. A native function may have loaded its link. */
static bool is_running(struct lua_chain_reader *reader, uint64_t base, uint64_t pc,
                       struct lua_place *place)
{
    struct lua_place caller;
    if (!pc || !look_at(reader, base, pc, place))
        return false;
    uint64_t link = link_of(reader, base);
    return (place->callee.kind == JL_LUA_NATIVE
                ? pc == link || pc - place->callee.entry <= JL_LUA_INSTRUCTION
                : jl_lua_proto_has_pc(place->callee.proto, pc)) &&
           follow_link(reader, base, link, &caller);
}

/* For a sample in the interpreter's own code, where only registers know the innermost frame. */
static bool find_interpreted(struct lua_chain_reader *reader,
                             const struct jl_lua_activation *activation, struct lua_place *place)
{
    uint64_t pc = activation->bytecode_pc, base = activation->base;
    if (is_running(reader, base, pc, place)) {
        if (reader->layout->is_dispatching(reader->layout, activation->pc.address) &&
            jl_lua_proto_has_pc(place->callee.proto, pc + JL_LUA_INSTRUCTION))
            place->pc += JL_LUA_INSTRUCTION;
        return true;
    }
    /* Between C and Lua there is no frame yet, or none any more. */
    bool is_entering = pc == JL_LUA_LINK_FROM_C || pc == JL_LUA_LINK_FROM_PROTECTED_C;
    if ((is_entering || reader->sample->globals.mode == MODE_IN_C) &&
        look_at(reader, is_entering ? reader->saved_base : pc, 0, place))
        return place->called_c = true;
    /* On the way to a continuation, the register holds the bare distance from the frame that ends.
     */
    uint64_t ended = activation->saved_base;
    if (jl_range_holds(reader->stack, ended) && ended - base == pc)
        return follow_link(reader, ended, pc | JL_LUA_LINK_CONTINUATION, place);
    /* In the midst of a call or a return it holds the link. */
    return jl_range_holds(reader->stack, base) && follow_link(reader, base, pc, place);
}

static void add_traced_frames(struct lua_chain_reader *reader,
                              const struct jl_lua_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->frames.count; i++) {
        struct jl_lua_proto *proto = jl_script_cache_code(&reader->sample->finder.protos->cache,
                                                          snapshot->frames.items[i].stamp);
        proto->was_compiled = true;
        struct jl_script_frame frame = jl_lua_frame_at(proto, snapshot->frames.items[i].pc);
        frame.is_approximate = true;
        JL_PUSH(&reader->chain->frames, frame);
    }
}

/* The activation is NULL while the interpreter enters or leaves the trace. */
static bool find_traced(struct lua_chain_reader *reader, const struct jl_lua_activation *activation,
                        struct lua_place *place)
{
    const struct jl_lua_sample *sample = reader->sample;
    if (!look_at(reader, sample->globals.trace_base, 0, place))
        return false;
    struct jl_lua_proto *proto = place->callee.proto;
    uint64_t pc = activation ? jl_pc_for_lookup(activation->pc) : 0;
    struct jl_lua_trace *trace =
        pc ? jl_lua_find_trace(&sample->finder, (uint32_t)JL_MAX(sample->globals.mode, 0), pc)
           : NULL;
    const struct jl_lua_snapshot *snapshot =
        trace ? jl_lua_snapshot_at(&sample->finder, trace, activation->pc) : NULL;
    size_t count = snapshot ? snapshot->frames.count : 0;
    place->is_shown = true;
    if (count && (snapshot->has_own_base ||
                  (proto && proto->stamp == snapshot->frames.items[count - 1].stamp))) {
        add_traced_frames(reader, snapshot);
    } else if (proto) {
        struct jl_lua_traced_frame frame = {proto->stamp};
        add_traced_frames(reader, &(struct jl_lua_snapshot){.frames = {&frame, 1}});
    }
    return true;
}

static bool is_in_interpreter(const struct lua_chain_reader *reader,
                              const struct jl_lua_activation *activation)
{
    return jl_piece_holds(&reader->layout->interpreter, jl_pc_for_lookup(activation->pc), 1);
}

/* The outermost of those at or just below a native frame's address, or NULL. */
static const struct jl_lua_activation *activation_at(const struct lua_chain_reader *reader,
                                                     uint64_t cframe)
{
    const struct jl_lua_sample *sample = reader->sample;
    const struct jl_lua_activation *found = NULL;
    for (size_t i = 0; i < sample->activation_count; i++)
        if (cframe - sample->activations[i].sp < JL_LUA_MAX_TRACE_FRAME)
            found = &sample->activations[i];
    return found;
}

static bool find_innermost(struct lua_chain_reader *reader, uint64_t cframe,
                           struct lua_place *place)
{
    const struct jl_lua_sample *sample = reader->sample;
    const struct jl_lua_activation *own = activation_at(reader, cframe),
                                   *first = sample->activations;
    bool is_current = reader->thread == sample->globals.current_thread;
    bool is_interpreter = own && is_in_interpreter(reader, own);
    /* The interpreter's routines keep its registers. */
    bool is_direct = is_interpreter && !first->pc.is_return &&
                     cframe - first->sp <= reader->layout->cframe.trace_padding;
    bool is_found = is_direct && find_interpreted(reader, first, place);
    if (!is_found && is_current && sample->globals.trace_base)
        return find_traced(reader, is_interpreter ? NULL : own, place);
    is_found = is_found || (is_interpreter &&
                            (is_running(reader, own->saved_base, own->bytecode_pc, place) ||
                             is_running(reader, reader->saved_base, own->bytecode_pc, place)));
    /* The interpreter saves its base before it hands over to another mode, thread or call of it. */
    bool has_handed_over =
        !is_current || sample->globals.mode != MODE_INTERPRETING ||
        jl_lua_cframe_at(&reader->stacks, reader->thread + JL_LUA_STATE_CFRAME) != cframe;
    if (!is_found && !is_direct && has_handed_over)
        is_found = look_at(reader, reader->saved_base,
                           word_near(reader, cframe, reader->layout->cframe.pc), place);
    if (is_found && place->callee.proto && sample->globals.mode == MODE_INTERPRETING)
        place->callee.proto->was_compiled = false;
    return is_found;
}

/* lua_cpcall and the compiler make native frames that have no Lua frames, or none so far. */
static bool is_idle(struct lua_chain_reader *reader, uint64_t cframe, uint64_t base)
{
    int64_t results = (int32_t)word_near(reader, cframe, reader->layout->cframe.result_count);
    return results < 0 && base - WORD < jl_lua_offset(reader->stack.start, -results);
}

/* Leaves the place at the frame that called C. */
static bool read_run(struct lua_chain_reader *reader, struct lua_place *place)
{
    while (!place->called_c) {
        if (is_bottom(reader, place->base) || reader->steps++ >= MAX_STEPS)
            return false;
        if (place->callee.proto && !place->is_shown)
            JL_PUSH(&reader->chain->frames, jl_lua_frame_at(place->callee.proto, place->pc));
        if (!follow_link(reader, place->base, link_of(reader, place->base), place))
            return false;
    }
    return true;
}

/* Returns the outermost of the thread's native frames. */
static uint64_t read_runs(struct lua_chain_reader *reader, uint64_t cframe)
{
    struct lua_place place = {reader->saved_base};
    bool has_begun = false, is_sound = true;
    for (;;) {
        /* In the midst of Lua code the saved base is behind, and tells nothing. */
        const struct jl_lua_activation *own = activation_at(reader, cframe);
        bool is_calling = own && own->pc.is_return && is_in_interpreter(reader, own);
        if (!is_sound || !(has_begun || is_calling) || !is_idle(reader, cframe, place.base)) {
            if (has_begun)
                place = (struct lua_place){
                    place.base, word_near(reader, cframe, reader->layout->cframe.pc), place.callee};
            is_sound = is_sound && (has_begun || find_innermost(reader, cframe, &place)) &&
                       read_run(reader, &place);
            has_begun = true;
        }
        if (!is_sound)
            JL_PUSH(&reader->chain->frames, (struct jl_script_frame){0});
        jl_script_chain_end_run(reader->chain, cframe);
        uint64_t previous =
            jl_lua_cframe_at(&reader->stacks, cframe + reader->layout->cframe.previous);
        if (previous <= cframe || reader->steps++ >= MAX_STEPS)
            return cframe;
        cframe = previous;
    }
}

static bool is_new_thread(struct lua_chain_reader *reader, uint64_t thread)
{
    for (size_t i = 0; i < reader->thread_count; i++)
        if (reader->threads[i] == thread)
            return false;
    if (reader->thread_count == MAX_THREADS)
        return false;
    reader->threads[reader->thread_count++] = thread;
    return true;
}

/* Goes on with those that resumed it from Lua. */
static void read_threads(struct lua_chain_reader *reader, uint64_t thread)
{
    const struct jl_luajit_layout *layout = reader->layout;
    unsigned char state[JL_LUA_STATE_SIZE];
    while (is_new_thread(reader, thread) &&
           jl_sampled_read(&reader->stacks, thread, state, sizeof state) &&
           state[JL_LUA_TYPE] == JL_LUA_THREAD &&
           jl_word_in(state, JL_LUA_STATE_GLOBALS) + layout->dispatch ==
               reader->sample->globals.dispatch) {
        uint64_t cframe = jl_lua_cframe_at(&reader->stacks, thread + JL_LUA_STATE_CFRAME);
        if (!cframe)
            return;
        reader->thread = thread;
        reader->saved_base = jl_word_in(state, JL_LUA_STATE_BASE);
        reader->stack = (struct jl_range){jl_word_in(state, JL_LUA_STATE_STACK),
                                          jl_word_in(state, JL_LUA_STATE_STACK_END)};
        cframe = read_runs(reader, cframe);
        thread = word_near(reader, cframe, layout->cframe.size + layout->cframe.thread);
    }
}

static int compare_anchors(const void *first, const void *second)
{
    uint64_t left = ((const struct jl_script_run *)first)->anchor;
    uint64_t right = ((const struct jl_script_run *)second)->anchor;
    return (left > right) - (left < right);
}

void jl_lua_read_chain(const struct jl_lua_sample *sample, struct jl_script_chain *chain)
{
    const struct jl_luajit_layout *layout = sample->finder.layout;
    struct lua_chain_reader reader = {
        sample, layout, chain, {sample->memory}, {sample->memory, sample->finder.protos->host}};
    read_threads(&reader, sample->globals.current_thread);
    for (size_t i = 0; i < sample->activation_count; i++)
        if (is_in_interpreter(&reader, &sample->activations[i]))
            read_threads(&reader,
                         word_near(&reader, sample->activations[i].sp, layout->cframe.thread));
    if (chain->runs.count)
        qsort(chain->runs.items, chain->runs.count, sizeof *chain->runs.items, compare_anchors);
}
