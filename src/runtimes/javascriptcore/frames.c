#include "runtimes/javascriptcore/frames.h"

#include "runtimes/javascriptcore/codes.h"
#include "runtimes/javascriptcore/cpu.h"
#include "support/clock.h"

enum {
    MAX_FRAME_SIZE = 8 << 20,
    REMEMBERED_CALLEES = 1024,
    WASM_CALLEE_TAG = 3,
    SETTLING_TIME = 500 * JL_MILLISECOND,
};

/* Objects for frames of no function. */
enum {
    STUB = 1,
    CALLED_BY_ENGINE,
    UNKNOWN_INTERPRETED,
    UNKNOWN_COMPILED,
};

struct call_frame {
    uint64_t caller_fp, return_address, block, callee;
    uint32_t argument_count, call_site;
};

struct engine {
    struct jl_jsc_codes codes;
    const struct jl_runtime_host *host;
    const struct jl_jsc_cpu *cpu;
    bool has_sought_interpreter;
    struct jl_range interpreter;
    struct jl_range bare_text; /* all of the engine's code, if it has no unwind tables */
    struct jl_map entries;     /* where scripts return to native code */
    uint64_t
        matches[REMEMBERED_CALLEES]; /* hashes of a code and a function object that it ran for */
};

static void *attach(const struct jl_runtime_host *host)
{
    const struct jl_jsc_cpu *cpu = jl_jsc_cpu_for(host->cpu->arch);
    if (!cpu)
        return NULL;
    struct engine *engine = jl_must_alloc(1, sizeof *engine);
    engine->host = engine->codes.heap.host = host;
    engine->cpu = cpu;
    return engine;
}

static void detach(void *state)
{
    struct engine *engine = state;
    jl_jsc_codes_deinit(&engine->codes);
    jl_map_deinit(&engine->entries);
    free(engine);
}

static void find_interpreter(struct engine *engine)
{
    const struct jl_runtime_host *host = engine->host;
    struct jl_piece segment;
    engine->has_sought_interpreter = true;
    for (size_t i = 0; !engine->interpreter.end && host->own_segment(host->context, i, &segment);
         i++) {
        uint64_t middle = segment.address + segment.size / 2;
        if (host->is_code(host->context, middle))
            engine->interpreter = engine->cpu->find_interpreter(&segment);
        if (engine->interpreter.end && host->is_bare_code(host->context, middle) &&
            host->is_bare_code(host->context, engine->interpreter.start))
            engine->bare_text = (struct jl_range){segment.address, segment.address + segment.size};
    }
}

static bool is_in_interpreter(const struct engine *engine, uint64_t address)
{
    return jl_range_holds(engine->interpreter, address);
}

static bool runs_scripts(const struct engine *engine, struct jl_pc pc)
{
    return is_in_interpreter(engine, jl_pc_for_lookup(pc)) ||
           engine->host->is_generated(engine->host->context, pc.address);
}

static bool owns(void *state, struct jl_pc pc)
{
    struct engine *engine = state;
    if (!engine->has_sought_interpreter)
        find_interpreter(engine);
    return jl_range_holds(engine->bare_text, jl_pc_for_lookup(pc)) || runs_scripts(engine, pc);
}

static bool runs_for(struct engine *engine, const struct jl_jsc_code *code, uint64_t callee)
{
    struct jl_jsc_heap *heap = &engine->codes.heap;
    uint64_t hash = jl_hash_pair(code->id, callee);
    uint64_t *match = &engine->matches[hash % REMEMBERED_CALLEES];
    if (*match != hash &&
        (code->function.is_script ? jl_jsc_is_script_callee(heap, callee)
                                  : jl_jsc_executable_of(heap, callee) == code->block.owner))
        *match = hash;
    return *match == hash;
}

/*
 * A block that came or went after the sample may be another than the one that ran. The function
 * object tells, unless it was a closure that has since been collected. NULL if nothing fits.
 */
static struct jl_jsc_code *code_that_ran(struct engine *engine, uint64_t address,
                                         const struct call_frame *frame)
{
    struct jl_jsc_code *code =
        jl_jsc_code_at(&engine->codes, frame->block, is_in_interpreter(engine, address));
    if (!code || (engine->host->sample_time >= code->known_since && !code->is_freed))
        return code;
    struct jl_jsc_code *earlier = jl_map_get_pointer(&engine->codes.by_id, code->predecessor);
    bool is_inside = jl_range_holds(code->machine.range, address);
    bool is_in_earlier = earlier && jl_range_holds(earlier->machine.range, address);
    if (is_inside != is_in_earlier)
        return is_inside ? code : earlier;
    if (runs_for(engine, code, frame->callee))
        return code;
    return earlier && runs_for(engine, earlier, frame->callee) ? earlier : NULL;
}

/*
 * Between two looks a function that was never seen can come and go, with its block, its object and
 * its machine code all at the addresses of the one that was found. Its code can also pass for a
 * stub.
 */
static bool may_be_anothers(struct engine *engine, const struct jl_jsc_code *code,
                            const struct call_frame *frame, bool is_own_code)
{
    uint64_t time = engine->host->sample_time;
    uint64_t settled = code->known_since + (is_own_code ? 0 : SETTLING_TIME);
    return code->is_freed || (code->has_reused_address && time < settled) ||
           (frame->block && time < code->known_since && !runs_for(engine, code, frame->callee));
}

/* A dump, if there is one, knows better what code of no function is. */
static void give_stub(const struct engine *engine, struct jl_runtime_output *output,
                      uint64_t address, uint32_t kind)
{
    const struct jl_runtime_host *host = engine->host;
    struct jl_range range;
    if (host->is_generated(host->context, address) &&
        host->raw_name_at(host->context, address, &range))
        jl_give_generated_frame(output, address);
    else
        jl_give_frame(output, kind, 0, 0);
}

/* The engine notes the call site before each call, but for that of a helper which cannot throw. */
static enum jl_jsc_place place_of(struct engine *engine, const struct jl_walk *walk,
                                  const struct jl_jsc_code *code, uint32_t call_site)
{
    struct jl_pc pc = walk->registers.pc;
    if (!pc.is_return || walk->count < 2 || !code->machine.origins)
        return JL_JSC_BETWEEN_CALLS;
    bool calls_script = walk->frames[walk->count - 1].method == JL_BY_RUNTIME &&
                        runs_scripts(engine, walk->frames[walk->count - 2].pc);
    return calls_script || engine->cpu->notes_call_site(engine->host, pc.address, call_site)
               ? JL_JSC_AT_CALL
               : JL_JSC_AT_POSSIBLE_CALL;
}

/* Above the record of any other frame there can be what an earlier script's frame left there. */
static bool is_called_as_script(struct engine *engine, const struct call_frame *frame)
{
    return runs_scripts(engine, (struct jl_pc){frame->return_address, true}) ||
           jl_map_get(&engine->entries, frame->return_address);
}

/* Gives the function whose frame this is. Stubs, such as inline caches, run in their caller's. */
static bool give_function(struct engine *engine, const struct jl_walk *walk,
                          const struct call_frame *frame, bool may_be_stub,
                          struct jl_runtime_output *output)
{
    uint64_t address = jl_pc_for_lookup(walk->registers.pc);
    bool is_interpreted = is_in_interpreter(engine, address);
    bool is_script_frame = may_be_stub && is_called_as_script(engine, frame);
    struct jl_jsc_code *code = frame->block ? code_that_ran(engine, address, frame)
                               : is_script_frame
                                   ? jl_jsc_built_in_code(&engine->codes, frame->callee)
                                   : NULL;
    if (!code)
        return false;
    bool is_own_code = is_interpreted ? code->machine.tier == JL_TIER_INTERPRETED
                                      : jl_range_holds(code->machine.range, address);
    /* Without its bounds the code cannot be told from a stub, but its frame can from an old one. */
    if (!is_interpreted && code->machine.tier == JL_TIER_OPTIMISED && !code->machine.range.end)
        is_own_code = may_be_stub && runs_for(engine, code, frame->callee);
    if (is_own_code && !is_called_as_script(engine, frame))
        JL_MUST(jl_map_put(&engine->entries, frame->return_address, true));
    if (!is_own_code && frame->block) {
        if (!is_script_frame)
            return false;
        give_stub(engine, output, address, STUB);
    }
    jl_give_frame(output, code->id,
                  jl_jsc_position(&engine->codes, code, address, frame->call_site,
                                  place_of(engine, walk, code, frame->call_site)),
                  may_be_anothers(engine, code, frame, is_own_code) ? JL_FRAME_DOUBTFUL : 0);
    return true;
}

/* Names what can be said of other frames, and returns whether it has. */
static bool give_other(struct engine *engine, const struct jl_walk *walk,
                       const struct call_frame *frame, bool is_unlinked,
                       struct jl_runtime_output *output)
{
    uint64_t address = jl_pc_for_lookup(walk->registers.pc);
    bool is_script = is_called_as_script(engine, frame);
    if (is_script && frame->callee % 4 == WASM_CALLEE_TAG && !(frame->callee >> 48))
        return false;
    if (is_in_interpreter(engine, address)) {
        jl_give_frame(output, frame->block && !is_unlinked ? UNKNOWN_INTERPRETED : STUB, 0, 0);
        return true;
    }
    /* Where no function has been read, as in an import, a dump may have the name. */
    if (!engine->codes.heap.block_type)
        return false;
    give_stub(engine, output, address,
              is_unlinked || (is_script && !frame->block) ? STUB
              : is_script                                 ? UNKNOWN_COMPILED
                                                          : CALLED_BY_ENGINE);
    return true;
}

/*
 * Bun has no unwind tables, and too much code for analysis to keep up with, but it is built with
 * frame pointers. A function may be interrupted before it has set its own, or after it has undone
 * it.
 */
static bool has_native_record(const struct engine *engine, const struct jl_walk *walk)
{
    uint64_t sp = jl_walk_sp(walk), fp = walk->registers.value[walk->cpu->fp], top;
    return walk->registers.pc.is_return || sp == fp ||
           (jl_memory_word(walk->memory, sp, &top) && top != fp &&
            !engine->host->is_code(engine->host->context, top));
}

static bool unwind(void *state, struct jl_walk *walk, struct jl_runtime_output *output,
                   enum jl_ending *ending)
{
    struct engine *engine = state;
    if (!jl_register_known(&walk->registers, walk->cpu->fp))
        return false;
    uint64_t fp = walk->registers.value[walk->cpu->fp];
    uint64_t unlinked =
        walk->registers.pc.is_return ? 0 : engine->cpu->unlinked_frame(engine->host, walk);
    uint64_t base = unlinked ? unlinked : fp;
    struct call_frame frame = {fp};
    size_t skipped = unlinked ? sizeof frame.caller_fp : 0;
    if ((!unlinked && fp - jl_walk_sp(walk) > MAX_FRAME_SIZE) ||
        !jl_memory_read(walk->memory, base + skipped, (char *)&frame + skipped,
                        sizeof frame - skipped) ||
        !engine->host->is_code(engine->host->context, frame.return_address))
        return false;
    bool is_native = !runs_scripts(engine, walk->registers.pc);
    if (is_native ? !unlinked && !has_native_record(engine, walk)
                  : !give_function(engine, walk, &frame, !unlinked, output) &&
                        !give_other(engine, walk, &frame, unlinked, output))
        return false;
    output->hides_native |= !is_native;
    jl_runtime_set_caller(walk, frame.return_address, base + 16, frame.caller_fp);
    walk->method = is_native ? JL_BY_FRAME_POINTER : JL_BY_RUNTIME;
    *ending = JL_STEPPED;
    return true;
}

static bool symbolize(void *state, uint32_t object, uint64_t position,
                      struct jl_frame_description *description)
{
    static const char *const names[] = {[STUB] = "[JavaScriptCore stub]",
                                        [CALLED_BY_ENGINE] = "[regular expression]",
                                        [UNKNOWN_INTERPRETED] = "[interpreted JavaScript function]",
                                        [UNKNOWN_COMPILED] = "[compiled JavaScript function]"};
    struct engine *engine = state;
    if (object >= JL_JSC_FIRST_CODE_ID)
        return jl_jsc_describe(&engine->codes, object, position, description);
    description->is_unnamed = object >= UNKNOWN_INTERPRETED;
    description->tier = object == UNKNOWN_INTERPRETED ? JL_TIER_INTERPRETED
                        : object == UNKNOWN_COMPILED  ? JL_TIER_GENERATED
                                                      : JL_TIER_STUB;
    description->places[description->place_count++] = (struct jl_source_place){names[object]};
    return true;
}

static void sweep(void *state)
{
    jl_jsc_codes_sweep(&((struct engine *)state)->codes);
}

const struct jl_runtime_ops jl_jsc_ops = {
    attach, detach, .owns = owns, .unwind = unwind, .symbolize = symbolize, .sweep = sweep};
