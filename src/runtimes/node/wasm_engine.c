#include "runtimes/node/wasm_engine.h"

#include "runtimes/node/wasm_cpu.h"
#include "runtimes/node/wasm_names.h"

#define ENGINE_GLOBAL "_ZN2v88internal4wasm12_GLOBAL__N_117global_wasm_stateE"
#define MANAGER_GETTER "_ZN2v88internal4wasm18GetWasmCodeManagerEv"

enum {
    MAX_BSS_SIZE = 2 << 20,
    MAX_CANDIDATES = 1024,
    COMPARED_WORDS = 16,
    MAX_MODULES = 256,
    MAX_KNOWN_RANGES = 32,
    MAX_UNSORTED_CODES = 1 << 21,
    FAILURES_BEFORE_WARNING = 20, /* a module that is being set up or freed also fails */
};

/* A WasmCode that V8 has not yet moved into its module's tree. */
struct unsorted_code {
    uint64_t address;
    struct jl_range range;
};

/* The times are those of the looks in which each part was last read. */
struct module {
    uint64_t address, use_time;
    struct jl_range bytes; /* empty until the names are read */
    struct jl_wasm_names names;
    uint64_t names_time;
    JL_ARRAY(struct unsorted_code) unsorted;
    uint64_t unsorted_time;
};

/* The code space of a module, a wrapper that has no module, or else room that holds neither. */
struct known_range {
    struct jl_range range;
    uint64_t module;
    bool is_wrapper;
};

/* An object that may be the code manager, in a binary that has no symbol for it. */
struct candidate {
    uint64_t address;
    uint64_t hash; /* of its start, when it was last seen to have no code space */
};

struct jl_wasm_engine {
    const struct jl_runtime_host *host;
    uint64_t global, manager;
    JL_ARRAY(struct candidate) candidates;
    uint64_t search_time;
    struct jl_cpp_tree spaces, wrappers;
    struct jl_wasm_layout layout;
    unsigned failures;
    uint64_t failure_time;
    JL_ARRAY(struct module *) modules;

    uint64_t look_time; /* of what follows */
    struct known_range ranges[MAX_KNOWN_RANGES];
    size_t range_count; /* the oldest are overwritten */
};

struct jl_wasm_engine *jl_wasm_engine_create(const struct jl_runtime_host *host)
{
    return jl_must_copy(&(struct jl_wasm_engine){host}, sizeof(struct jl_wasm_engine));
}

static void destroy_module(struct module *module)
{
    jl_wasm_names_deinit(&module->names);
    free(module->unsorted.items);
    free(module);
}

void jl_wasm_engine_destroy(struct jl_wasm_engine *engine)
{
    for (size_t i = 0; i < engine->modules.count; i++)
        destroy_module(engine->modules.items[i]);
    free(engine->modules.items);
    free(engine->candidates.items);
    free(engine);
}

static struct module *module_at(struct jl_wasm_engine *engine, uint64_t address)
{
    struct module **modules = engine->modules.items;
    size_t oldest = 0;
    for (size_t i = 0; i < engine->modules.count; i++) {
        if (modules[i]->address == address) {
            modules[i]->use_time = engine->host->look_time;
            return modules[i];
        }
        oldest = modules[i]->use_time < modules[oldest]->use_time ? i : oldest;
    }
    if (engine->modules.count == MAX_MODULES) {
        destroy_module(modules[oldest]);
        modules[oldest] = modules[--engine->modules.count];
    }
    struct module *module =
        jl_must_copy(&(struct module){address, engine->host->look_time}, sizeof *module);
    JL_PUSH(&engine->modules, module);
    return module;
}

static bool learn_layout(struct jl_wasm_engine *engine, uint64_t module)
{
    const struct jl_runtime_host *host = engine->host;
    if (engine->layout.is_known || engine->failure_time == host->look_time)
        return engine->layout.is_known;
    if (jl_wasm_layout_learn(&engine->layout, host, module, engine->spaces.is_libcxx))
        return true;
    engine->failure_time = host->look_time;
    if (++engine->failures == FAILURES_BEFORE_WARNING)
        host->warn(host->context, "this version of V8 keeps WebAssembly code in a way that is not "
                                  "known; for its names, start it with --perf-basic-prof");
    return false;
}

static uint64_t find_global(const struct jl_runtime_host *host)
{
    uint64_t global = host->find_symbol(host->context, ENGINE_GLOBAL);
    const struct jl_wasm_cpu *cpu = jl_wasm_cpu_for(host->cpu->arch);
    uint64_t getter = global || !cpu ? 0 : host->find_symbol(host->context, MANAGER_GETTER);
    return getter ? cpu->global_of_getter(host, getter) : global;
}

/* The trees can be found only once they have entries, which in most programs they never do. */
static void begin_look(struct jl_wasm_engine *engine)
{
    const struct jl_runtime_host *host = engine->host;
    struct jl_cpp_entry root;
    if (engine->look_time == host->look_time)
        return;
    if (!engine->look_time) /* generated code has run, so all of V8 is loaded */
        engine->global = find_global(host);
    engine->look_time = host->look_time;
    engine->range_count = 0;
    if (!engine->manager && engine->global &&
        !host->read(host->context, engine->global, &engine->manager, sizeof engine->manager))
        engine->manager = 0;
    /* A wrapper may be the first code that is sampled, so the layout is learned from any module. */
    if (!engine->layout.is_known &&
        jl_wasm_find_space_tree(host, engine->manager, &engine->spaces, &root))
        jl_wasm_layout_learn(&engine->layout, host, root.value[1], engine->spaces.is_libcxx);
    if (engine->spaces.root_slot && !engine->wrappers.root_slot)
        jl_wasm_find_wrapper_tree(host, engine->manager, &engine->wrappers);
}

/* The global is among the zeroed ones, which follow the last of the data that the binary holds. */
static void find_candidates(struct jl_wasm_engine *engine)
{
    const struct jl_runtime_host *host = engine->host;
    struct jl_piece first = {0}, last = {0}, segment;
    for (size_t i = 0; host->own_segment(host->context, i, &segment); i++) {
        first = i ? first : segment;
        last = segment;
    }
    uint64_t words[512], start = (last.address + last.size) / sizeof words * sizeof words;
    for (uint64_t at = start;
         at < start + MAX_BSS_SIZE && host->read(host->context, at, words, sizeof words);
         at += sizeof words) {
        for (size_t i = 0; i < JL_COUNT_OF(words) && engine->candidates.count < MAX_CANDIDATES;
             i++) {
            bool is_in_binary = words[i] >= first.address && words[i] < start;
            if (!is_in_binary && jl_wasm_may_be_manager(host, words[i]))
                JL_PUSH(&engine->candidates, (struct candidate){words[i]});
        }
    }
}

static bool try_candidate(struct jl_wasm_engine *engine, struct candidate *candidate)
{
    const struct jl_runtime_host *host = engine->host;
    uint64_t words[COMPARED_WORDS];
    struct jl_cpp_tree tree;
    struct jl_cpp_entry root;
    if (!host->read(host->context, candidate->address, words, sizeof words) ||
        candidate->hash == jl_hash_bytes(words, sizeof words))
        return false;
    if (!jl_wasm_find_space_tree(host, candidate->address, &tree, &root)) {
        candidate->hash = jl_hash_bytes(words, sizeof words);
        return false;
    }
    if (!jl_wasm_layout_learn(&engine->layout, host, root.value[1], tree.is_libcxx))
        return false;
    engine->manager = candidate->address;
    engine->spaces = tree;
    jl_wasm_find_wrapper_tree(host, engine->manager, &engine->wrappers);
    return true;
}

void jl_wasm_engine_expect_code(struct jl_wasm_engine *engine)
{
    const struct jl_runtime_host *host = engine->host;
    begin_look(engine);
    if (engine->global || engine->manager || engine->search_time == host->look_time)
        return;
    if (!engine->search_time)
        find_candidates(engine);
    engine->search_time = host->look_time;
    for (size_t i = 0; i < engine->candidates.count; i++) {
        if (try_candidate(engine, &engine->candidates.items[i]))
            return;
    }
}

static bool read_header(const struct jl_wasm_engine *engine, uint64_t address, uint64_t module,
                        struct jl_wasm_header *code)
{
    return jl_wasm_read_header(&engine->layout, engine->host, address, code) &&
           code->module == module;
}

/* Narrows the room between two modules' code spaces to a wrapper, or to a part that has none. */
static void narrow_to_wrappers(struct jl_wasm_engine *engine, uint64_t address,
                               struct known_range *room)
{
    struct jl_cpp_neighbours found;
    struct jl_wasm_header code;
    if (!engine->wrappers.root_slot || !engine->layout.is_known ||
        !jl_cpp_tree_search(engine->host, engine->wrappers, address, &found))
        return;
    room->range.end = JL_MIN(room->range.end, found.next_key);
    if (!read_header(engine, found.below.value[0], 0, &code))
        return;
    if (jl_range_holds(code.range, address))
        *room = (struct known_range){code.range, .is_wrapper = true};
    else if (code.range.end <= address)
        room->range.start = JL_MAX(room->range.start, code.range.end);
}

static struct known_range range_around(struct jl_wasm_engine *engine, uint64_t address)
{
    struct known_range known = {{0, UINT64_MAX}};
    struct jl_cpp_neighbours found;
    begin_look(engine);
    if (!engine->spaces.root_slot)
        return known;
    for (size_t i = 0; i < JL_MIN(engine->range_count, MAX_KNOWN_RANGES); i++) {
        if (jl_range_holds(engine->ranges[i].range, address))
            return engine->ranges[i];
    }
    if (!jl_cpp_tree_search(engine->host, engine->spaces, address, &found))
        return known;
    uint64_t end = found.below.value[0];
    if (address < end) {
        known = (struct known_range){{found.below.key, end}, found.below.value[1]};
    } else {
        known.range = (struct jl_range){end, found.next_key};
        narrow_to_wrappers(engine, address, &known);
    }
    return engine->ranges[engine->range_count++ % MAX_KNOWN_RANGES] = known;
}

static bool find_in_tree(const struct jl_wasm_engine *engine, struct jl_cpp_tree tree,
                         uint64_t module, uint64_t address, struct jl_wasm_header *code)
{
    struct jl_cpp_neighbours found;
    return jl_cpp_tree_search(engine->host, tree, address, &found) &&
           read_header(engine, found.below.value[0], module, code) &&
           code->range.start == found.below.key && jl_range_holds(code->range, address);
}

/* A freed WasmCode can have a successor at its address and its place, so none may be trusted. */
static void read_unsorted(const struct jl_wasm_engine *engine, struct module *module,
                          bool trusts_known)
{
    const struct jl_runtime_host *host = engine->host;
    uint64_t vector[2],
        start = jl_cpp_tree_end(jl_wasm_code_tree(&engine->layout, module->address));
    size_t known = trusts_known ? module->unsorted.count : 0;
    module->unsorted.count = 0;
    if (!host->read(host->context, start, vector, sizeof vector) || vector[0] >= vector[1] ||
        (vector[1] - vector[0]) / 8 > MAX_UNSORTED_CODES)
        return;
    size_t count = (size_t)(vector[1] - vector[0]) / 8;
    uint64_t *addresses = jl_must_alloc(count + 1, sizeof *addresses);
    JL_MUST(JL_ARRAY_RESERVE(&module->unsorted, count));
    if (host->read(host->context, vector[0], addresses, count * sizeof *addresses))
        module->unsorted.count = count;
    for (size_t i = 0; i < module->unsorted.count; i++) {
        struct unsorted_code *item = &module->unsorted.items[i];
        struct jl_wasm_header code;
        if (i < known && item->address == addresses[i])
            continue;
        *item = (struct unsorted_code){0};
        if (read_header(engine, addresses[i], module->address, &code))
            *item = (struct unsorted_code){addresses[i], code.range};
    }
    free(addresses);
}

static bool find_in_unsorted(const struct jl_wasm_engine *engine, const struct module *module,
                             uint64_t address, struct jl_wasm_header *code)
{
    for (size_t i = module->unsorted.count; i-- > 0;) {
        const struct unsorted_code *item = &module->unsorted.items[i];
        if (jl_range_holds(item->range, address))
            return read_header(engine, item->address, module->address, code) &&
                   jl_range_holds(code->range, address);
    }
    return false;
}

/* From the cheapest search to the dearest. V8 may move the vector into the tree meanwhile. */
static bool find_in_module(struct jl_wasm_engine *engine, struct module *module, uint64_t address,
                           struct jl_wasm_header *code)
{
    struct jl_cpp_tree tree = jl_wasm_code_tree(&engine->layout, module->address);
    if (find_in_tree(engine, tree, module->address, address, code) ||
        find_in_unsorted(engine, module, address, code))
        return true;
    if (module->unsorted_time == engine->host->look_time)
        return false;
    read_unsorted(engine, module, true);
    if (find_in_unsorted(engine, module, address, code) ||
        find_in_tree(engine, tree, module->address, address, code))
        return true;
    module->unsorted_time = engine->host->look_time;
    read_unsorted(engine, module, false);
    return find_in_unsorted(engine, module, address, code);
}

bool jl_wasm_engine_find(struct jl_wasm_engine *engine, uint64_t address,
                         struct jl_wasm_header *code)
{
    struct known_range around = range_around(engine, address);
    if (around.is_wrapper)
        return find_in_tree(engine, engine->wrappers, 0, address, code);
    return around.module && learn_layout(engine, around.module) &&
           find_in_module(engine, module_at(engine, around.module), address, code) &&
           code->range.start >= around.range.start && code->range.end <= around.range.end;
}

/* Another module can take the address of a freed one, and its bytes that of the old bytes. */
static bool refresh_names(const struct jl_wasm_engine *engine, struct module *module)
{
    const struct jl_runtime_host *host = engine->host;
    struct jl_range bytes;
    if (module->names_time == host->look_time)
        return true;
    if (!jl_wasm_find_bytes(&engine->layout, host, module->address, &bytes))
        return false;
    if (bytes.start != module->bytes.start || bytes.end != module->bytes.end ||
        !jl_wasm_names_are_current(&module->names, host)) {
        jl_wasm_names_deinit(&module->names);
        module->bytes = (struct jl_range){0};
        if (!jl_wasm_names_read(&module->names, host, bytes))
            return false;
        module->bytes = bytes;
    }
    module->names_time = host->look_time;
    return true;
}

char *jl_wasm_engine_name(struct jl_wasm_engine *engine, const struct jl_wasm_header *code)
{
    static const char *const stubs[] = {[JL_WASM_TO_C] = "wasm-to-capi",
                                        [JL_WASM_TO_JS] = "wasm-to-js",
                                        [JL_WASM_STACK_ENTRY] = "wasm-stack-entry",
                                        [JL_WASM_JUMP_TABLE] = "wasm-jump-table"};
    if (stubs[code->kind])
        return jl_must_strdup(stubs[code->kind]);
    struct module *module = module_at(engine, code->module);
    return refresh_names(engine, module) ? jl_wasm_function_name(&module->names, code->index)
                                         : NULL;
}

void jl_wasm_engine_read_inlining(struct jl_wasm_engine *engine, const struct jl_v8_layout *layout,
                                  const struct jl_wasm_header *code,
                                  struct jl_wasm_inlining *inlining)
{
    const struct jl_runtime_host *host = engine->host;
    struct jl_range positions, calls;
    struct module *module = module_at(engine, code->module);
    if (!jl_wasm_find_inlining(&engine->layout, host, code->address, &positions, &calls) ||
        !refresh_names(engine, module))
        return;
    size_t size = (size_t)(calls.end - positions.start),
           middle = (size_t)(calls.start - positions.start);
    unsigned char *bytes = jl_must_alloc(size, 1);
    if (host->read(host->context, positions.start, bytes, size))
        jl_wasm_inlining_decode(inlining, layout, (struct jl_piece){positions.start, middle, bytes},
                                (struct jl_piece){calls.start, size - middle, bytes + middle},
                                (uint32_t)(code->range.end - code->range.start));
    free(bytes);
    for (size_t i = 0; i < inlining->calls.count; i++) {
        struct jl_wasm_inlined_call *call = &inlining->calls.items[i];
        call->name = jl_wasm_function_name(&module->names, call->index);
    }
}

bool jl_wasm_engine_still_has(struct jl_wasm_engine *engine, const struct jl_wasm_header *code,
                              const char *name)
{
    struct jl_wasm_header now;
    struct known_range around = range_around(engine, code->range.start);
    if (around.module != code->module || !(around.module || around.is_wrapper) ||
        !read_header(engine, code->address, code->module, &now) ||
        memcmp(&now, code, sizeof now) != 0)
        return false;
    char *name_now = jl_wasm_engine_name(engine, code);
    bool is_same = name_now && strcmp(name_now, name) == 0;
    free(name_now);
    return is_same;
}
