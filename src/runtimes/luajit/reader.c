#include "runtimes/luajit/reader.h"

#include "runtimes/luajit/chain.h"
#include "runtimes/luajit/cpu.h"
#include "runtimes/luajit/plan.h"

enum {
    MAX_INNER_CFRAMES = 16
};

struct luajit_reader {
    const struct jl_runtime_host *host;
    struct jl_luajit_layout layout;
    struct jl_lua_roots roots;
    struct jl_lua_protos protos;
    struct jl_lua_traces traces;
    struct jl_script_chain chain;
    JL_ARRAY(struct jl_lua_activation) activations; /* of the walk under way */
};

static void *attach(const struct jl_runtime_host *host)
{
    struct luajit_reader reader = {host};
    if (!jl_luajit_find_layout(host, &reader.layout)) {
        if (host->find_symbol(host->context, "luaJIT_setmode"))
            host->warn(
                host->context,
                "LuaJIT's frames are read only in version 2.1, built with 64-bit references");
        return NULL;
    }
    jl_lua_protos_init(&reader.protos, host);
    return jl_must_copy(&reader, sizeof reader);
}

static void detach(void *state)
{
    struct luajit_reader *reader = state;
    jl_lua_protos_deinit(&reader->protos);
    jl_lua_traces_deinit(&reader->traces);
    jl_script_chain_deinit(&reader->chain);
    JL_ARRAY_FREE(&reader->activations);
    free(reader);
}

static void plan_capture(void *state, struct jl_plan_builder *plan)
{
    const struct luajit_reader *reader = state;
    jl_lua_plan(&reader->layout, &reader->roots, reader->host->cpu->sp, plan);
}

static bool is_in_interpreter(const struct luajit_reader *reader, struct jl_pc pc)
{
    return jl_piece_holds(&reader->layout.interpreter, jl_pc_for_lookup(pc), 1);
}

static bool may_run_lua(const struct luajit_reader *reader, struct jl_pc pc)
{
    return is_in_interpreter(reader, pc) ||
           reader->host->is_generated(reader->host->context, jl_pc_for_lookup(pc));
}

static bool owns(void *state, struct jl_pc pc)
{
    const struct luajit_reader *reader = state;
    return may_run_lua(reader, pc) || jl_range_holds(reader->layout.ffi_call, jl_pc_for_lookup(pc));
}

/* The frame's size varies, and without root a waiting thread comes with no frame pointer. */
static void recover_ffi_frame(const struct luajit_reader *reader, struct jl_walk *walk)
{
    if (!walk->registers.pc.is_return || jl_register_known(&walk->registers, walk->cpu->fp))
        return;
    uint64_t fp = reader->layout.find_ffi_frame(&reader->layout, reader->host, walk);
    if (fp)
        jl_register_set(&walk->registers, walk->cpu->fp, fp);
}

/* A trace runs below the frame of the interpreter that jumped to it, and so do its ways in and out.
 */
static bool step_over_trace(struct luajit_reader *reader, struct jl_walk *walk, uint64_t dispatch)
{
    const struct jl_runtime_host *host = reader->host;
    bool is_exit =
        jl_range_holds(reader->layout.exit_handler, jl_pc_for_lookup(walk->registers.pc));
    bool is_other_code = !is_exit && is_in_interpreter(reader, walk->registers.pc);
    if (is_other_code && walk->registers.pc.is_return)
        return false;
    struct jl_sampled_memory memory = {walk->memory};
    struct jl_lua_globals globals;
    if (!jl_lua_read_globals(&reader->layout, &memory, dispatch, &globals) ||
        !(is_exit || globals.trace_base))
        return false;
    uint64_t cframe = jl_lua_cframe_at(&memory, globals.current_thread + JL_LUA_STATE_CFRAME);
    /* The compiler, which an exit may start, has frames of its own. */
    for (unsigned tries = 0; cframe < jl_walk_sp(walk) && tries < MAX_INNER_CFRAMES; tries++)
        cframe = jl_lua_cframe_at(&memory, cframe + reader->layout.cframe.previous);
    if (is_other_code && cframe - jl_walk_sp(walk) != reader->layout.cframe.trace_padding)
        return false;
    const struct jl_rule *rule =
        host->table_rule(host->context, reader->layout.interpreter.address);
    struct jl_walk caller = *walk;
    caller.registers.value[walk->cpu->sp] = cframe;
    if (!rule || cframe - jl_walk_sp(walk) >= JL_LUA_MAX_TRACE_FRAME ||
        jl_walk_step(&caller, rule) != JL_STEPPED)
        return false;
    walk->registers = caller.registers;
    walk->method = JL_BY_RUNTIME;
    return true;
}

static bool unwind(void *state, struct jl_walk *walk, struct jl_runtime_output *output,
                   enum jl_ending *ending)
{
    struct luajit_reader *reader = state;
    const struct jl_registers *registers = &walk->registers;
    (void)output;
    if (jl_range_holds(reader->layout.ffi_call, jl_pc_for_lookup(registers->pc))) {
        recover_ffi_frame(reader, walk);
        return false;
    }
    struct jl_lua_activation activation = {
        registers->pc,
        jl_walk_sp(walk),
        jl_register_or_zero(registers, reader->layout.registers.dispatch),
        jl_register_or_zero(registers, reader->layout.registers.pc),
        jl_register_or_zero(registers, reader->layout.registers.base),
        jl_register_or_zero(registers, reader->layout.registers.saved_base)};
    JL_PUSH(&reader->activations, activation);
    *ending = JL_STEPPED;
    return step_over_trace(reader, walk, activation.dispatch);
}

/* A walk can try a way and give it up, so only those count that the finished one has. */
static void keep_activations_in(struct luajit_reader *reader, const struct jl_walk *walk)
{
    struct jl_lua_activation *items = reader->activations.items;
    size_t kept = 0, at = 0;
    for (size_t i = 0; i < reader->activations.count; i++) {
        size_t frame = at;
        while (frame < walk->count && (walk->frames[frame].sp != items[i].sp ||
                                       walk->frames[frame].pc.address != items[i].pc.address))
            frame++;
        if (frame == walk->count)
            continue;
        items[kept++] = items[i];
        at = frame + 1;
    }
    reader->activations.count = kept;
}

/* With a host to read from, it finds what a later plan can copy. */
static bool find_globals(const struct luajit_reader *reader, struct jl_sampled_memory memory,
                         struct jl_lua_globals *globals)
{
    for (size_t i = 0; i < reader->activations.count; i++)
        if (jl_lua_read_globals(&reader->layout, &memory, reader->activations.items[i].dispatch,
                                globals))
            return true;
    return false;
}

static void pair(const struct luajit_reader *reader, struct jl_walk *walk,
                 struct jl_runtime_output *output, bool has_chain)
{
    struct jl_pairing pairing = {&reader->chain, walk, output};
    for (size_t i = 0; i < walk->count; i++) {
        const struct jl_frame *frame = &walk->frames[i];
        /* The size of the last frame is not known. */
        bool may_hold = i + 1 < walk->count || may_run_lua(reader, frame->pc);
        if (jl_pairing_has_runs(&pairing) && may_hold &&
            jl_frame_holds_address(walk, i, reader->chain.runs.items[pairing.next_run].anchor)) {
            jl_pairing_hang_run(&pairing, i, true);
        } else if (is_in_interpreter(reader, frame->pc) && (frame->pc.is_return || !has_chain)) {
            jl_pairing_replace_by_gap(&pairing, i);
        }
    }
    jl_pairing_finish(&pairing);
}

static void add_lua_frames(struct luajit_reader *reader, struct jl_walk *walk,
                           uint64_t thread_pointer, struct jl_runtime_output *output)
{
    struct jl_lua_sample sample = {.memory = walk->memory,
                                   .activations = reader->activations.items,
                                   .activation_count = reader->activations.count};
    bool has_chain =
        find_globals(reader, (struct jl_sampled_memory){walk->memory}, &sample.globals);
    if (thread_pointer && !walk->memory->read &&
        (has_chain ||
         find_globals(reader, (struct jl_sampled_memory){.host = reader->host}, &sample.globals)))
        output->has_new_plan |= jl_lua_roots_learn(
            &reader->roots, (struct jl_lua_root){thread_pointer, sample.globals.dispatch});
    reader->chain.frames.count = reader->chain.runs.count = 0;
    jl_script_cache_trim(&reader->protos.cache);
    sample.finder = (struct jl_lua_trace_finder){&reader->traces, &reader->protos, &reader->layout,
                                                 sample.globals.dispatch};
    reader->protos.thread = sample.globals.current_thread;
    if (has_chain)
        jl_lua_read_chain(&sample, &reader->chain);
    pair(reader, walk, output, has_chain);
}

static enum jl_ending interleave(void *state, struct jl_walk *walk, uint64_t thread_pointer,
                                 struct jl_runtime_output *output, enum jl_ending ending)
{
    struct luajit_reader *reader = state;
    keep_activations_in(reader, walk);
    if (jl_may_have_heap(walk, thread_pointer))
        add_lua_frames(reader, walk, thread_pointer, output);
    reader->activations.count = 0;
    return ending;
}

static bool symbolize(void *state, uint32_t object, uint64_t position,
                      struct jl_frame_description *description)
{
    return jl_script_cache_symbolize(&((struct luajit_reader *)state)->protos.cache,
                                     JL_SCRIPT_GAP_NAMES("Lua"), object, position, description);
}

static void sweep(void *state)
{
    jl_script_cache_sweep(&((struct luajit_reader *)state)->protos.cache);
}

const struct jl_runtime_ops jl_luajit_ops = {.attach = attach,
                                             .detach = detach,
                                             .plan_capture = plan_capture,
                                             .owns = owns,
                                             .unwind = unwind,
                                             .symbolize = symbolize,
                                             .sweep = sweep,
                                             .interleave = interleave};
