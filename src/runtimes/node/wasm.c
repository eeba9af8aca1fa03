#include "runtimes/node/wasm.h"

#include "base/hash.h"
#include "runtimes/node/wasm_cpu.h"
#include "runtimes/node/wasm_engine.h"

/* The builtin that sets up frames, where it has no symbol. Code has serials from 1. */
#define SET_UP_OBJECT JL_WASM_OBJECT

/* In a position, beside the offset. */
#define RETURN_BIT (UINT64_C(1) << 32)

enum {
    MAX_COPIED_BYTES = 256 << 20,
    MAX_FRAME_MARKER = 256
};

/* One compilation that was sampled. Its times are those of looks at the process. */
struct wasm_code {
    struct jl_wasm_header header;
    uint32_t serial;
    char *name, *raw_name;
    unsigned char *bytes;
    struct jl_wasm_inlining inlining;
    uint64_t set_up_end;     /* the return address of its call that sets up its frame, or 0 */
    uint64_t doubtful_until; /* an earlier sample may have been in other code at this address */
    uint64_t check_time;
    uint64_t gone_time; /* when it was first missed, or 0 */
    bool is_in_use;
};

struct jl_wasm {
    const struct jl_runtime_host *host;
    const struct jl_v8_layout *layout;
    const struct jl_wasm_cpu *cpu; /* without one, frames are only named */
    struct jl_wasm_engine *engine;
    struct jl_range set_up; /* the builtin, once it or a call to it has been seen */
    uint64_t entry_sp;      /* after the last step to a function that has no frame yet */
    JL_ARRAY(struct wasm_code *) sorted; /* the latest at each address */
    struct jl_map by_serial;
    uint32_t last_serial;
    size_t copied_bytes;
    bool reuses_addresses; /* V8 does only after it has freed a whole module */
};

struct jl_wasm *jl_wasm_create(const struct jl_runtime_host *host,
                               const struct jl_v8_layout *layout)
{
    const struct jl_wasm_cpu *cpu = jl_wasm_cpu_for(host->cpu->arch);
    struct jl_wasm wasm = {host, layout, cpu && cpu->frame_at ? cpu : NULL,
                           jl_wasm_engine_create(host)};
    return jl_must_copy(&wasm, sizeof wasm);
}

static uint32_t size_of(const struct wasm_code *code)
{
    return (uint32_t)(code->header.range.end - code->header.range.start);
}

static void drop_bytes(struct jl_wasm *wasm, struct wasm_code *code)
{
    wasm->copied_bytes -= code->bytes ? size_of(code) : 0;
    free(code->bytes);
    code->bytes = NULL;
}

static void deinit_code(struct jl_wasm *wasm, struct wasm_code *code)
{
    drop_bytes(wasm, code);
    jl_wasm_inlining_deinit(&code->inlining);
    free(code->name);
    free(code->raw_name);
}

void jl_wasm_sweep(struct jl_wasm *wasm)
{
    size_t kept = 0, position = 0;
    for (size_t i = 0; i < wasm->sorted.count; i++) {
        if (wasm->sorted.items[i]->is_in_use)
            wasm->sorted.items[kept++] = wasm->sorted.items[i];
    }
    wasm->sorted.count = kept;
    struct jl_map all = wasm->by_serial;
    wasm->by_serial = (struct jl_map){0};
    for (struct wasm_code *code; (code = jl_map_next_pointer(&all, &position));) {
        if (code->is_in_use) {
            code->is_in_use = false;
            JL_MUST(jl_map_put(&wasm->by_serial, code->serial, (uintptr_t)code));
            continue;
        }
        deinit_code(wasm, code);
        free(code);
    }
    jl_map_deinit(&all);
}

void jl_wasm_destroy(struct jl_wasm *wasm)
{
    /* The first sweep leaves nothing marked as in use. */
    jl_wasm_sweep(wasm);
    jl_wasm_sweep(wasm);
    free(wasm->sorted.items);
    jl_wasm_engine_destroy(wasm->engine);
    free(wasm);
}

/* The place of the first code that ends above an address. */
static size_t place_of(const struct jl_wasm *wasm, uint64_t address)
{
    size_t low = 0, high = wasm->sorted.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (wasm->sorted.items[middle]->header.range.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Puts code in the place of all that it overlaps. */
static void insert(struct jl_wasm *wasm, struct wasm_code *code)
{
    JL_MUST(JL_ARRAY_RESERVE(&wasm->sorted, 1));
    struct wasm_code **items = wasm->sorted.items;
    size_t first = place_of(wasm, code->header.range.start), end = first;
    for (; end < wasm->sorted.count && items[end]->header.range.start < code->header.range.end;
         end++) {
        drop_bytes(wasm, items[end]);
        wasm->reuses_addresses = true;
    }
    memmove(items + first + 1, items + end, (wasm->sorted.count - end) * sizeof(void *));
    wasm->sorted.count = wasm->sorted.count + 1 - (end - first);
    items[first] = code;
}

static void copy_bytes(struct jl_wasm *wasm, struct wasm_code *code)
{
    if (wasm->copied_bytes + size_of(code) > MAX_COPIED_BYTES)
        return;
    code->bytes = jl_must_alloc(size_of(code), 1);
    wasm->copied_bytes += size_of(code);
    if (!wasm->host->read(wasm->host->context, code->header.range.start, code->bytes,
                          size_of(code)))
        drop_bytes(wasm, code);
}

static bool is_function(const struct wasm_code *code)
{
    return code->header.kind == JL_WASM_LIFTOFF || code->header.kind == JL_WASM_TURBOFAN;
}

/* The code that is at an address now, or NULL. It is the known one if a check had failed in vain.
 */
static struct wasm_code *read_code(struct jl_wasm *wasm, uint64_t address, struct wasm_code *known)
{
    struct wasm_code found = {.check_time = wasm->host->look_time};
    if (wasm->last_serial == JL_WASM_OBJECT - 1 ||
        !jl_wasm_engine_find(wasm->engine, address, &found.header))
        return NULL;
    found.name = jl_wasm_engine_name(wasm->engine, &found.header);
    if (!found.name)
        return NULL;
    if (known && memcmp(&known->header, &found.header, sizeof found.header) == 0 &&
        strcmp(known->name, found.name) == 0) {
        free(found.name);
        return known;
    }
    copy_bytes(wasm, &found);
    if (found.header.kind == JL_WASM_TURBOFAN)
        jl_wasm_engine_read_inlining(wasm->engine, wasm->layout, &found.header, &found.inlining);
    if (!jl_wasm_engine_still_has(wasm->engine, &found.header, found.name)) {
        deinit_code(wasm, &found);
        return NULL;
    }
    if (is_function(&found))
        found.raw_name =
            jl_must_format("%s-%u-%s", found.name, found.header.index,
                           found.header.kind == JL_WASM_LIFTOFF ? "liftoff" : "turbofan");
    if (found.header.kind == JL_WASM_LIFTOFF && wasm->cpu)
        found.set_up_end =
            wasm->cpu->find_set_up(wasm->host, found.header.range.start, &wasm->set_up);
    found.serial = ++wasm->last_serial;
    struct wasm_code *code = jl_must_copy(&found, sizeof found);
    JL_MUST(jl_map_put(&wasm->by_serial, code->serial, (uintptr_t)code));
    insert(wasm, code);
    code->doubtful_until = wasm->reuses_addresses ? wasm->host->look_time : 0;
    return code;
}

static struct wasm_code *code_at_sample(struct jl_wasm *wasm, uint64_t address)
{
    const struct jl_runtime_host *host = wasm->host;
    size_t place = place_of(wasm, address);
    struct wasm_code *known = place < wasm->sorted.count ? wasm->sorted.items[place] : NULL;
    if (!known || !jl_range_holds(known->header.range, address))
        return read_code(wasm, address, NULL);
    if (host->sample_time <= known->check_time || known->check_time == host->look_time)
        return known;
    if (known->gone_time != host->look_time &&
        jl_wasm_engine_still_has(wasm->engine, &known->header, known->name)) {
        known->check_time = host->look_time;
        known->gone_time = 0;
        return known;
    }
    /* It was freed, or its process has ended. Unless other code has come, it did so afterwards. */
    known->gone_time = known->gone_time ? known->gone_time : host->look_time;
    struct wasm_code *successor = read_code(wasm, address, known);
    if (successor)
        return successor;
    if (wasm->reuses_addresses)
        known->doubtful_until = UINT64_MAX;
    return host->sample_time <= known->gone_time ? known : NULL;
}

static enum jl_wasm_frame frame_at(const struct jl_wasm *wasm, const struct wasm_code *code,
                                   struct jl_pc pc)
{
    if (code->header.kind == JL_WASM_JUMP_TABLE)
        return pc.is_return ? JL_WASM_MAY_HAVE_FRAME : JL_WASM_HAS_NO_FRAME;
    if (jl_pc_for_lookup(pc) < code->set_up_end)
        return JL_WASM_HAS_NO_FRAME;
    if (!code->bytes || code->header.kind == JL_WASM_STACK_ENTRY)
        return JL_WASM_MAY_HAVE_FRAME;
    struct jl_piece piece = {code->header.range.start, size_of(code), code->bytes};
    return wasm->cpu->frame_at(piece, pc, code->set_up_end != 0);
}

/* Analysis gives up on large functions, and on calls whose slot in the jump table has changed. */
static enum jl_wasm_step step(struct jl_wasm *wasm, const struct wasm_code *code,
                              struct jl_walk *walk, enum jl_ending *ending)
{
    struct jl_pc pc = walk->registers.pc;
    enum jl_wasm_frame frame = frame_at(wasm, code, pc);
    if (frame == JL_WASM_MAY_HAVE_FRAME || !jl_register_known(&walk->registers, walk->cpu->fp))
        return JL_WASM_NAMED;
    if (frame == JL_WASM_HAS_FRAME) {
        *ending = wasm->cpu->step_by_frame_pointer(walk);
        return JL_WASM_ENDING;
    }
    /* A caller with no frame is in its set-up, and as on entry only if the last step was ours. */
    bool is_at_entry =
        !pc.is_return || (walk->method == JL_BY_RUNTIME && wasm->entry_sp == jl_walk_sp(walk));
    *ending = is_at_entry ? wasm->cpu->step_from_entry(walk) : JL_END_CHECK_FAILED;
    wasm->entry_sp = jl_walk_sp(walk);
    return JL_WASM_ENDING;
}

/* Where a script's frame has its context, WebAssembly's has a small even number. */
static bool has_frame_marker(const struct jl_walk *walk)
{
    uint64_t marker;
    return jl_register_known(&walk->registers, walk->cpu->fp) &&
           jl_memory_word(walk->memory, walk->registers.value[walk->cpu->fp] - JL_V8_FRAME_MARKER,
                          &marker) &&
           marker && marker % 2 == 0 && marker <= MAX_FRAME_MARKER;
}

enum jl_wasm_step jl_wasm_unwind(struct jl_wasm *wasm, struct jl_walk *walk,
                                 struct jl_runtime_output *output, enum jl_ending *ending)
{
    const struct jl_runtime_host *host = wasm->host;
    uint64_t address = jl_pc_for_lookup(walk->registers.pc);
    bool is_generated = host->is_generated(host->context, address);
    if (wasm->cpu && !is_generated && !walk->registers.pc.is_return && !wasm->set_up.start)
        wasm->cpu->recognise_set_up(host, address, &wasm->set_up);
    if (wasm->cpu && jl_range_holds(wasm->set_up, address)) {
        struct jl_range symbol;
        output->hides_native = !host->raw_name_at(host->context, address, &symbol);
        if (output->hides_native)
            jl_give_frame(output, SET_UP_OBJECT, address - wasm->set_up.start, 0);
        *ending = wasm->cpu->step_out_of_set_up(host, walk, wasm->set_up.start);
        wasm->entry_sp = jl_walk_sp(walk);
        return JL_WASM_ENDING;
    }
    if (!is_generated)
        return JL_WASM_OTHER_CODE;
    if (has_frame_marker(walk))
        jl_wasm_engine_expect_code(wasm->engine);
    const struct wasm_code *code = code_at_sample(wasm, address);
    if (!code)
        return JL_WASM_OTHER_CODE;
    jl_give_frame(output, JL_WASM_OBJECT | code->serial,
                  (address - code->header.range.start) |
                      (walk->registers.pc.is_return ? RETURN_BIT : 0),
                  host->sample_time < code->doubtful_until ? JL_FRAME_DOUBTFUL : 0);
    output->hides_native = true;
    return wasm->cpu ? step(wasm, code, walk, ending) : JL_WASM_NAMED;
}

bool jl_wasm_symbolize(struct jl_wasm *wasm, uint32_t object, uint64_t position,
                       struct jl_frame_description *description)
{
    struct wasm_code *code = jl_map_get_pointer(&wasm->by_serial, object & ~JL_WASM_OBJECT);
    description->offset = (uint32_t)position;
    description->place_count = 1;
    if (object == SET_UP_OBJECT) {
        description->address = wasm->set_up.start;
        description->size = (uint32_t)(wasm->set_up.end - wasm->set_up.start);
        description->tier = JL_TIER_STUB;
        description->places[0] = (struct jl_source_place){"Builtins_WasmLiftoffFrameSetup"};
        return true;
    }
    if (!code)
        return false;
    code->is_in_use = true;
    description->address = code->header.range.start;
    description->size = size_of(code);
    description->bytes = code->bytes;
    description->raw_name = code->raw_name;
    description->tier = !is_function(code)                     ? JL_TIER_STUB
                        : code->header.kind == JL_WASM_LIFTOFF ? JL_TIER_BASELINE
                                                               : JL_TIER_OPTIMISED;
    description->places[0] = (struct jl_source_place){.function = code->name};
    if (position & RETURN_BIT)
        jl_wasm_add_inlined_places(&code->inlining, (uint32_t)position, description);
    else /* the instruction may be of a function that was inlined */
        description->is_approximate = code->inlining.calls.count > 0;
    return true;
}
