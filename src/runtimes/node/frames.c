#include "runtimes/node/frames.h"

#include "runtimes/node/builtins.h"
#include "runtimes/node/callers.h"
#include "runtimes/node/code_cache.h"
#include "runtimes/node/cpu.h"
#include "runtimes/node/interpreter.h"
#include "runtimes/node/names.h"
#include "runtimes/node/wasm.h"
#include "support/clock.h"

/* Objects that frames are given with. Builtins follow, and then code by its serial. */
enum {
    UNKNOWN_FUNCTION = 1,
    FIRST_BUILTIN
};
_Static_assert(FIRST_BUILTIN + JL_V8_MAX_BUILTINS <= JL_V8_FIRST_SERIAL, "objects must differ");

/* In a position, beside the offset. */
#define RETURN_BIT (UINT64_C(1) << 32)

enum {
    WORDS_SEARCHED_FOR_REGEXP = 192,
    MAX_FRAME_SIZE = 8 << 20, /* with the arguments of a call */
    SITE_COUNT = 2048,
    MAX_SEARCHES = 4
};

/* Names are slow to look up. They change only when a map grows or a worker comes or goes. */
#define SITE_LIFETIME (250 * JL_MILLISECOND)

struct builtin_site {
    uint64_t address, expiry;
    const struct jl_v8_builtin *builtin; /* unless a symbol or a map names it */
    uint32_t offset;
    enum jl_v8_role role;
    bool is_bare;
};

struct v8_reader {
    const struct jl_runtime_host *host;
    const struct jl_v8_cpu *cpu;
    bool has_sought_layout, is_readable;
    uint64_t search_count;
    struct jl_v8_heap heap;
    struct jl_v8_code_cache code;
    struct jl_v8_builtins builtins;
    struct builtin_site *sites;
    struct jl_v8_callers callers;
    struct jl_wasm *wasm;
    /* A bytecode's handler keeps the position in registers, and saves it only before a call. */
    struct {
        uint64_t sp, bytecode, offset;
    } handler;
    size_t deoptimiser_depth; /* of the frame of its entry in this walk, or 0 */
    char *text;               /* of the last description */
};

static void *attach(const struct jl_runtime_host *host)
{
    struct v8_reader *reader = jl_must_alloc(1, sizeof *reader);
    reader->host = reader->heap.host = host;
    reader->cpu = jl_v8_cpu_for(host->cpu->arch);
    reader->code.reader.heap = &reader->heap;
    reader->code.reader.cpu = reader->cpu;
    reader->callers = (struct jl_v8_callers){host, reader->cpu};
    reader->wasm = jl_wasm_create(host, &reader->heap.layout);
    return reader;
}

static void detach(void *context)
{
    struct v8_reader *reader = context;
    jl_v8_code_cache_deinit(&reader->code);
    jl_v8_builtins_deinit(&reader->builtins);
    jl_v8_callers_deinit(&reader->callers);
    jl_wasm_destroy(reader->wasm);
    jl_v8_heap_deinit(&reader->heap);
    free(reader->sites);
    free(reader->text);
    free(reader);
}

static void sweep(void *context)
{
    struct v8_reader *reader = context;
    jl_v8_code_cache_sweep(&reader->code);
    jl_wasm_sweep(reader->wasm);
}

static struct builtin_site *site_at(struct v8_reader *reader, uint64_t address)
{
    const struct jl_runtime_host *host = reader->host;
    if (!reader->sites)
        reader->sites = jl_must_alloc(SITE_COUNT, sizeof *reader->sites);
    struct builtin_site *site = &reader->sites[jl_hash_word(address) % SITE_COUNT];
    if (site->address != address || host->sample_time >= site->expiry) {
        struct jl_range range;
        *site = (struct builtin_site){
            address, host->sample_time + SITE_LIFETIME,
            .role = jl_v8_role_of(host->raw_name_at(host->context, address, &range))};
        site->is_bare = !site->role && host->is_bare_code(host->context, address);
    }
    return site;
}

static bool owns(void *context, struct jl_pc pc)
{
    struct v8_reader *reader = context;
    if (reader->host->is_generated(reader->host->context, jl_pc_for_lookup(pc)))
        return true;
    const struct builtin_site *site = site_at(reader, pc.address);
    return site->role || site->is_bare;
}

static uint64_t register_of(const struct jl_walk *walk, unsigned number)
{
    return jl_register_known(&walk->registers, number) ? walk->registers.value[number] : 0;
}

static uint64_t slot_of(const struct jl_walk *walk, uint64_t slot)
{
    uint64_t fp = register_of(walk, walk->cpu->fp), word;
    return fp && jl_memory_word(walk->memory, fp - slot, &word) ? word : 0;
}

static bool is_return_address(const struct v8_reader *reader, uint64_t word)
{
    return reader->host->is_code(reader->host->context, word - 1);
}

/* Returns false if it leaves the step to the general unwinder. */
static bool step(const struct v8_reader *reader, struct jl_walk *walk, enum jl_v8_frame_state state,
                 enum jl_ending *ending)
{
    uint64_t sp = jl_walk_sp(walk), fp = register_of(walk, walk->cpu->fp), return_address;
    uint64_t slot = state >= JL_V8_FRAME_LINKED ? fp + 8 : state == JL_V8_FRAME_BEGUN ? sp + 8 : sp;
    if (state == JL_V8_FRAME_UNKNOWN)
        return false;
    if (walk->cpu->has_link_register && state < JL_V8_FRAME_LINKED) {
        struct jl_v8_caller caller = {.sp = state == JL_V8_FRAME_BEGUN ? 16 : 0};
        *ending = jl_v8_step_to_caller(&reader->callers, walk, &caller);
        return true;
    }
    *ending = JL_END_CHECK_FAILED;
    if (!fp || slot < sp || slot - sp > MAX_FRAME_SIZE)
        return true;
    bool is_complete =
        state != JL_V8_FRAME_COMPLETE || jl_v8_is_object(slot_of(walk, JL_V8_FRAME_CLOSURE));
    if (!jl_memory_word(walk->memory, slot, &return_address) ||
        (state >= JL_V8_FRAME_LINKED && !jl_memory_word(walk->memory, fp, &fp))) {
        *ending = jl_walk_missed(walk, slot);
        return true;
    }
    return_address = jl_walk_code_address(walk, return_address);
    if (is_complete && is_return_address(reader, return_address)) {
        /* Script code keeps the root register, by which the callers' builtins can be found. */
        uint64_t root = register_of(walk, reader->cpu->registers.root);
        jl_runtime_set_caller(walk, return_address, slot + 8, fp);
        if (root)
            jl_register_set(&walk->registers, reader->cpu->registers.root, root);
        *ending = JL_STEPPED;
    }
    return true;
}

/* For code that is building a frame, and has pushed nothing before the frame pointer. */
static enum jl_v8_frame_state state_by_stack(const struct v8_reader *reader,
                                             const struct jl_walk *walk)
{
    uint64_t top;
    if (!jl_memory_word(walk->memory, jl_walk_sp(walk), &top))
        return JL_V8_FRAME_UNKNOWN;
    return is_return_address(reader, top)            ? JL_V8_FRAME_ABSENT
           : top == register_of(walk, walk->cpu->fp) ? JL_V8_FRAME_BEGUN
                                                     : JL_V8_FRAME_LINKED;
}

static void give(struct jl_runtime_output *output, uint32_t object, uint64_t position,
                 bool is_doubtful)
{
    jl_give_frame(output, object, position, is_doubtful ? JL_FRAME_DOUBTFUL : 0);
    output->hides_native = true;
}

static bool unwind_interpreted(struct v8_reader *reader, struct jl_walk *walk,
                               struct jl_runtime_output *output, enum jl_ending *ending)
{
    uint64_t bytecode = slot_of(walk, JL_V8_FRAME_BYTECODE);
    uint64_t offset = slot_of(walk, JL_V8_FRAME_BYTECODE_OFFSET);
    if (!jl_v8_is_object(slot_of(walk, JL_V8_FRAME_MARKER))) /* it has called out first */
        return step(reader, walk, JL_V8_FRAME_LINKED, ending);
    if (!jl_v8_is_object(bytecode) || !jl_v8_is_integer(offset))
        return false;
    uint64_t address = bytecode + (uint32_t)jl_v8_integer(offset);
    struct jl_v8_clues clues = {slot_of(walk, JL_V8_FRAME_CLOSURE), 0, true};
    struct jl_v8_code *code = jl_v8_bytecode_at(&reader->code, bytecode, &clues);
    bool is_doubtful;
    if (code && address == code->range.start - 1) /* the check of the stack at its entry */
        address++;
    code = code ? jl_v8_code_at_sample(&reader->code, code, address, &clues, &is_doubtful) : NULL;
    if (code && jl_range_holds(code->range, address)) {
        if (walk->count == 2 && walk->frames[0].sp == reader->handler.sp &&
            reader->handler.bytecode == bytecode &&
            jl_range_holds(code->range, bytecode + reader->handler.offset))
            address = bytecode + reader->handler.offset;
        give(output, code->serial, address - code->range.start, is_doubtful);
    } else if (!jl_v8_give_mapped_bytecode(reader->host, walk, output)) {
        give(output, UNKNOWN_FUNCTION, 0, false);
    }
    return step(reader, walk, JL_V8_FRAME_COMPLETE, ending);
}

/* Code does not say which regular expression it is of, but its callers have that at hand. */
static void find_pattern(struct v8_reader *reader, const struct jl_walk *walk,
                         struct jl_v8_code *code)
{
    uint64_t word, from = JL_MAX(register_of(walk, walk->cpu->fp), jl_walk_sp(walk));
    for (uint64_t i = 0; !code->pattern && i < WORDS_SEARCHED_FOR_REGEXP &&
                         jl_memory_word(walk->memory, from + i * 8, &word);
         i++)
        code->pattern = jl_v8_pattern_behind(&reader->heap, code, word);
    code->searched = reader->host->look_time;
    if (code->pattern)
        jl_v8_code_renew(&reader->code, code);
}

static enum jl_v8_frame_state state_of(const struct v8_reader *reader, const struct jl_walk *walk,
                                       const struct jl_v8_code *code)
{
    struct jl_pc pc = walk->registers.pc;
    uint32_t offset = (uint32_t)(pc.address - code->range.start);
    if (code->kind == JL_V8_REGEXP && reader->cpu->find_regexp_caller)
        return JL_V8_FRAME_UNKNOWN;
    if (code->kind == JL_V8_REGEXP) /* it calls parts of itself, which is for analysis to see */
        return state_by_stack(reader, walk) == JL_V8_FRAME_LINKED ? JL_V8_FRAME_LINKED
                                                                  : JL_V8_FRAME_UNKNOWN;
    if (!code->is_prologue_known)
        return pc.is_return && !code->bytes.size ? JL_V8_FRAME_COMPLETE : JL_V8_FRAME_UNKNOWN;
    if (code->kind != JL_V8_BASELINE)
        return reader->cpu->frame_state(&code->bytes, code->prologue, offset, pc.is_return);
    /* A builtin builds its frame, and another takes it down. */
    if (reader->cpu->baseline_entry_state && offset < code->prologue + pc.is_return)
        return reader->cpu->baseline_entry_state(&code->bytes, offset);
    if (offset == code->prologue && pc.is_return)
        return state_by_stack(reader, walk);
    return offset < code->prologue ? JL_V8_FRAME_ABSENT : JL_V8_FRAME_COMPLETE;
}

static bool unwind_machine_code(struct v8_reader *reader, struct jl_walk *walk,
                                struct jl_v8_code *code, struct jl_v8_clues clues,
                                struct jl_runtime_output *output, enum jl_ending *ending)
{
    struct jl_pc pc = walk->registers.pc;
    uint64_t address = jl_pc_for_lookup(pc);
    if (code->kind == JL_V8_BUILTIN_COPY)
        return pc.is_return && unwind_interpreted(reader, walk, output, ending);
    if (state_of(reader, walk, code) != JL_V8_FRAME_COMPLETE)
        clues.closure = 0;
    bool is_doubtful;
    code = jl_v8_code_at_sample(&reader->code, code, address, &clues, &is_doubtful);
    if (!code || code->kind > JL_V8_REGEXP)
        return false;
    if (code->kind == JL_V8_REGEXP && !code->pattern && code->searched != reader->host->look_time)
        find_pattern(reader, walk, code);
    /* An exit that has been taken returns to the next, which would pass for a planted address. */
    bool is_return = pc.is_return && walk->count != reader->deoptimiser_depth + 1;
    is_doubtful |= is_return && !jl_v8_code_may_return_to(
                                    code, walk->cpu, (uint32_t)(pc.address - code->range.start));
    give(output, code->serial, (address - code->range.start) | (is_return ? RETURN_BIT : 0),
         is_doubtful);
    if (reader->cpu->find_caller && code->kind >= JL_V8_JS_TO_WASM) {
        *ending = code->kind == JL_V8_REGEXP
                      ? jl_v8_step_over_regexp(&reader->callers, walk, &code->bytes)
                      : jl_v8_step_over_stub(&reader->callers, walk);
        return true;
    }
    if (code->kind == JL_V8_JS_TO_WASM)
        return pc.is_return && step(reader, walk, JL_V8_FRAME_LINKED, ending);
    return step(reader, walk, state_of(reader, walk, code), ending);
}

static struct builtin_site builtin_at(struct v8_reader *reader, const struct jl_walk *walk,
                                      uint64_t address)
{
    struct builtin_site *site = site_at(reader, address);
    if (!site->role) {
        site->builtin =
            jl_v8_builtin_at(&reader->builtins, &reader->heap, address,
                             register_of(walk, reader->cpu->registers.root), &site->offset);
        site->role = site->builtin ? jl_v8_role_of(site->builtin->name) : JL_V8_NO_BUILTIN;
    }
    return *site;
}

static bool returns_to_interpreter(struct v8_reader *reader, const struct jl_walk *walk,
                                   uint64_t slot)
{
    uint64_t address;
    return jl_memory_word(walk->memory, slot, &address) &&
           builtin_at(reader, walk, address).role == JL_V8_INTERPRETER;
}

/* Handlers jump from one to the next. Each runs on the interpreted frame, or on a stub's above it.
 */
static enum jl_v8_frame_state state_of_handler(struct v8_reader *reader, const struct jl_walk *walk)
{
    uint64_t sp = jl_walk_sp(walk), fp = register_of(walk, walk->cpu->fp);
    if (sp == fp || !jl_v8_is_object(slot_of(walk, JL_V8_FRAME_MARKER)))
        return returns_to_interpreter(reader, walk, fp + 8) ? JL_V8_FRAME_LINKED
                                                            : JL_V8_FRAME_UNKNOWN;
    return returns_to_interpreter(reader, walk, sp) ? JL_V8_FRAME_ABSENT : JL_V8_FRAME_UNKNOWN;
}

/* V8 walks its own stack by frame pointers, so what calls script code or its runtime has a frame.
 */
static enum jl_v8_frame_state state_of_builtin(struct v8_reader *reader, const struct jl_walk *walk,
                                               enum jl_v8_role role)
{
    if (!walk->registers.pc.is_return)
        return role == JL_V8_BYTECODE_HANDLER ? state_of_handler(reader, walk)
                                              : JL_V8_FRAME_UNKNOWN;
    bool has_frame = role == JL_V8_CALLS_FROM_A_FRAME ||
                     (walk->method == JL_BY_RUNTIME &&
                      (role == JL_V8_OTHER_BUILTIN || role == JL_V8_BYTECODE_HANDLER));
    return has_frame && register_of(walk, walk->cpu->fp) - jl_walk_sp(walk) < MAX_FRAME_SIZE
               ? JL_V8_FRAME_LINKED
               : JL_V8_FRAME_UNKNOWN;
}

static bool unwind_builtin(struct v8_reader *reader, struct jl_walk *walk,
                           struct jl_runtime_output *output, enum jl_ending *ending)
{
    struct jl_pc pc = walk->registers.pc;
    /* The deoptimiser plants return addresses at the very start of builtins. */
    struct builtin_site site = builtin_at(reader, walk, pc.address);
    bool is_done = (site.role == JL_V8_INTERPRETER_RESUME ||
                    (site.role == JL_V8_INTERPRETER && pc.is_return)) &&
                   unwind_interpreted(reader, walk, output, ending);
    if (site.role == JL_V8_BYTECODE_HANDLER && !pc.is_return) {
        reader->handler.sp = jl_walk_sp(walk);
        reader->handler.bytecode = register_of(walk, reader->cpu->registers.bytecode);
        reader->handler.offset = register_of(walk, reader->cpu->registers.bytecode_offset);
    }
    if (site.role == JL_V8_DEOPTIMISER)
        reader->deoptimiser_depth = walk->count;
    if (site.builtin && !output->hides_native)
        give(output, FIRST_BUILTIN + (uint32_t)(site.builtin - reader->builtins.sorted.items),
             site.offset - (pc.is_return && site.offset), false);
    if (!is_done && site.role && reader->cpu->find_caller) {
        /* The deoptimiser keeps no frame, and replaces its caller's. */
        *ending = site.role == JL_V8_DEOPTIMISER ? JL_END_NO_RULE
                                                 : jl_v8_step_over_stub(&reader->callers, walk);
        return true;
    }
    return is_done || step(reader, walk, state_of_builtin(reader, walk, site.role), ending);
}

/* V8 may be in a library, which is there by the time that its code runs. Bare code may be
 * another's. */
static bool is_readable(struct v8_reader *reader, struct jl_pc pc)
{
    const struct jl_runtime_host *host = reader->host;
    if (reader->has_sought_layout || !reader->cpu)
        return reader->is_readable;
    bool is_bare = site_at(reader, pc.address)->is_bare;
    if (is_bare && reader->search_count++ >= MAX_SEARCHES)
        return false;
    enum jl_v8_finding finding = jl_v8_find_layout(host, &reader->heap.layout);
    reader->has_sought_layout = finding != JL_V8_ABSENT || !is_bare;
    return reader->is_readable = finding == JL_V8_READABLE;
}

static bool unwind(void *context, struct jl_walk *walk, struct jl_runtime_output *output,
                   enum jl_ending *ending)
{
    struct v8_reader *reader = context;
    const struct jl_runtime_host *host = reader->host;
    struct jl_pc pc = walk->registers.pc;
    uint64_t address = jl_pc_for_lookup(pc);
    if (walk->count == 1)
        reader->handler.sp = reader->deoptimiser_depth = 0;
    if (!is_readable(reader, pc)) {
        if (pc.is_return && site_at(reader, address)->role == JL_V8_INTERPRETER)
            jl_v8_give_mapped_bytecode(host, walk, output);
        return false;
    }
    enum jl_wasm_step step = jl_wasm_unwind(reader->wasm, walk, output, ending);
    if (step == JL_WASM_NAMED && reader->cpu->find_caller) {
        *ending = jl_v8_step_over_stub(&reader->callers, walk);
        return true;
    }
    if (step != JL_WASM_OTHER_CODE)
        return step == JL_WASM_ENDING;
    if (host->is_generated(host->context, address)) {
        struct jl_v8_clues clues = {slot_of(walk, JL_V8_FRAME_CLOSURE),
                                    register_of(walk, reader->cpu->registers.closure),
                                    pc.is_return};
        struct jl_v8_code *code = jl_v8_machine_code_at(&reader->code, address, &clues);
        if (code)
            return unwind_machine_code(reader, walk, code, clues, output, ending);
    }
    return unwind_builtin(reader, walk, output, ending);
}

static const char *keep_text(struct v8_reader *reader, char *text)
{
    free(reader->text);
    return reader->text = text;
}

static void describe_code(struct v8_reader *reader, struct jl_v8_code *code, uint64_t position,
                          struct jl_frame_description *description)
{
    static const struct {
        enum jl_tier tier;
        const char *compiler;
    } kinds[] = {
        [JL_V8_BYTECODE] = {JL_TIER_INTERPRETED, "Ignition"},
        [JL_V8_BASELINE] = {JL_TIER_BASELINE, "Sparkplug"},
        [JL_V8_MAGLEV] = {JL_TIER_OPTIMISED, "Maglev"},
        [JL_V8_TURBOFAN] = {JL_TIER_OPTIMISED, "Turbofan"},
        [JL_V8_JS_TO_WASM] = {JL_TIER_STUB},
        [JL_V8_REGEXP] = {JL_TIER_GENERATED},
    };
    code->is_in_use = true;
    description->address = code->range.start;
    description->size = (uint32_t)(code->range.end - code->range.start);
    description->offset = (uint32_t)position;
    description->bytes = code->bytes.bytes;
    description->tier = kinds[code->kind].tier;
    if (code->kind == JL_V8_JS_TO_WASM) {
        description->places[0].function = "js-to-wasm";
        return;
    }
    if (!code->function) {
        description->places[0].function =
            code->pattern ? keep_text(reader, jl_must_format("RegExp:%s", code->pattern))
                          : "RegExp";
        return;
    }
    jl_v8_code_places(code, (uint32_t)position, position & RETURN_BIT, description);
    description->raw_name = keep_text(
        reader,
        jl_must_format("%s [%s%s]", code->function->name ? code->function->name : "(anonymous)",
                       kinds[code->kind].compiler, code->is_entered_in_a_loop ? ", OSR" : ""));
}

static bool symbolize(void *context, uint32_t object, uint64_t position,
                      struct jl_frame_description *description)
{
    struct v8_reader *reader = context;
    if (object & JL_WASM_OBJECT)
        return jl_wasm_symbolize(reader->wasm, object, position, description);
    struct jl_v8_code *code = jl_v8_code_by_serial(&reader->code, object);
    description->place_count = 1;
    description->places[0] = (struct jl_source_place){0};
    if (code) {
        describe_code(reader, code, position, description);
    } else if (object == UNKNOWN_FUNCTION) {
        description->size = 1;
        description->tier = JL_TIER_INTERPRETED;
        description->is_unnamed = true;
        description->places[0].function = "[interpreted JavaScript function]";
    } else if (object - FIRST_BUILTIN < reader->builtins.sorted.count) {
        const struct jl_v8_builtin *builtin =
            &reader->builtins.sorted.items[object - FIRST_BUILTIN];
        description->address = builtin->bytes.address;
        description->size = builtin->size;
        description->offset = (uint32_t)position;
        description->bytes = builtin->bytes.bytes;
        description->tier = jl_v8_tier_of_symbol(builtin->name);
        description->places[0].function = builtin->name;
    } else {
        return false;
    }
    return true;
}

const struct jl_runtime_ops jl_v8_ops = {
    .attach = attach,
    .detach = detach,
    .owns = owns,
    .unwind = unwind,
    .symbolize = symbolize,
    .sweep = sweep,
};
