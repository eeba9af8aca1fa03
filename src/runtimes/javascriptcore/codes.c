#include "runtimes/javascriptcore/codes.h"

#include "runtimes/peek.h"
#include "support/clock.h"

/* Cells are aligned, which leaves a key its low bits. */
enum {
    KEY_INTERPRETED = 1,
    KEY_CALLEE = 2,
    MAX_CODE_BYTES_KEPT = 1 << 20,
    YOUTH = 500 * JL_MILLISECOND,
};

/* A position is an offset, with this and a chain's number above it. */
#define IS_APPROXIMATE (UINT64_C(1) << 63)
#define UNREADABLE_CHAIN UINT32_MAX

static void free_function(struct jl_jsc_function *function)
{
    free(function->name);
    free(function->file);
}

static void destroy(struct jl_jsc_code *code)
{
    free_function(&code->function);
    for (size_t i = 0; i < code->inlined.count; i++)
        free_function(&code->inlined.items[i]);
    JL_ARRAY_FREE(&code->inlined);
    jl_map_deinit(&code->call_sites);
    jl_copy_free(&code->copy);
    free(code);
}

void jl_jsc_codes_deinit(struct jl_jsc_codes *codes)
{
    size_t position = 0;
    for (struct jl_jsc_code *code; (code = jl_map_next_pointer(&codes->by_id, &position));)
        destroy(code);
    jl_map_deinit(&codes->by_id);
    jl_map_deinit(&codes->by_key);
}

void jl_jsc_codes_sweep(struct jl_jsc_codes *codes)
{
    struct jl_map kept = {0};
    size_t position = 0;
    for (struct jl_jsc_code *code; (code = jl_map_next_pointer(&codes->by_id, &position));) {
        if (code->is_used) {
            code->is_used = false;
            JL_MUST(jl_map_put(&kept, code->id, (uintptr_t)code));
            continue;
        }
        if (jl_map_get_pointer(&codes->by_key, code->key) == code)
            jl_map_remove(&codes->by_key, code->key);
        destroy(code);
    }
    jl_map_deinit(&codes->by_id);
    codes->by_id = kept;
}

static struct jl_jsc_code *add(struct jl_jsc_codes *codes, uint64_t key, struct jl_jsc_block block)
{
    uint64_t now = codes->heap.host->look_time;
    struct jl_jsc_code made = {.key = key, .block = block, .known_since = now, .look_time = now};
    if (!jl_jsc_read_function(&codes->heap, block.owner, &made.function))
        return NULL;
    made.id = JL_JSC_FIRST_CODE_ID + codes->last_id++;
    struct jl_jsc_code *code = jl_must_copy(&made, sizeof made);
    JL_MUST(jl_map_put(&codes->by_id, code->id, (uintptr_t)code) &&
            jl_map_put(&codes->by_key, key, (uintptr_t)code));
    return code;
}

/* What was known of a process stays so when it has ended. */
static bool is_readable(const struct jl_jsc_codes *codes, uint64_t address)
{
    char byte;
    return codes->heap.host->read(codes->heap.host->context, address, &byte, sizeof byte);
}

/* The cells of a function that dies young can all go to the next, which has its fingerprint. */
static bool has_kept_name(const struct jl_jsc_codes *codes, const struct jl_jsc_code *code)
{
    struct jl_jsc_function now;
    if (code->look_time > code->known_since + YOUTH ||
        !jl_jsc_read_function(&codes->heap, code->block.owner, &now))
        return true;
    bool is_same = strcmp(now.name, code->function.name) == 0;
    free_function(&now);
    return is_same;
}

struct jl_jsc_code *jl_jsc_code_at(struct jl_jsc_codes *codes, uint64_t address,
                                   bool is_interpreted)
{
    uint64_t key = address | (is_interpreted ? KEY_INTERPRETED : 0);
    struct jl_jsc_code *known = address % 8 ? NULL : jl_map_get_pointer(&codes->by_key, key);
    struct jl_jsc_block block;
    if (known && known->look_time == codes->heap.host->look_time)
        return known;
    bool is_read = jl_jsc_read_block(&codes->heap, address, &block);
    if (known && !is_read && !is_readable(codes, address))
        return known;
    bool was_taken = known;
    if (known && known->is_freed)
        known = NULL;
    bool is_same = is_read && known && known->block.fingerprint == block.fingerprint &&
                   has_kept_name(codes, known);
    bool has_new_code =
        is_read && (!is_same || (block.jit_code && block.jit_code != known->block.jit_code));
    struct jl_jsc_code *code = has_new_code ? add(codes, key, block) : NULL;
    if (known) {
        known->look_time = codes->heap.host->look_time;
        known->is_freed = !is_same;
    }
    if (!code)
        return known;
    code->machine = jl_jsc_read_machine_code(&codes->heap, block.jit_code);
    /* A block that the baseline compiler has since compiled is still the one that was interpreted.
     */
    if (is_interpreted && code->machine.tier == JL_TIER_BASELINE)
        code->machine = (struct jl_jsc_machine_code){JL_TIER_INTERPRETED};
    code->predecessor = known ? known->id : 0;
    if (is_same)
        code->known_since = known->known_since;
    code->has_reused_address = is_same ? known->has_reused_address : was_taken;
    return code;
}

struct jl_jsc_code *jl_jsc_built_in_code(struct jl_jsc_codes *codes, uint64_t callee)
{
    uint64_t key = callee | KEY_CALLEE, now = codes->heap.host->look_time;
    struct jl_jsc_code *code = callee % 8 ? NULL : jl_map_get_pointer(&codes->by_key, key);
    if (!code || (code->look_time != now && is_readable(codes, callee))) {
        uint64_t executable = jl_jsc_executable_of(&codes->heap, callee);
        if (!code || code->block.owner != executable)
            code = jl_jsc_is_built_in(&codes->heap, executable)
                       ? add(codes, key, (struct jl_jsc_block){executable})
                       : NULL;
    }
    if (code) {
        code->look_time = now;
        code->machine.tier = JL_TIER_STUB;
    }
    return code;
}

static uint32_t read_chain(struct jl_jsc_codes *codes, struct jl_jsc_code *code, uint32_t call_site)
{
    uint64_t executables[JL_MAX_PLACES - 1];
    int count = jl_jsc_inlined_at(&codes->heap, code->machine.origins, call_site, executables,
                                  (int)JL_COUNT_OF(executables));
    size_t start = code->inlined.count;
    bool is_read = count >= 0;
    while (is_read && count-- > 0) {
        struct jl_jsc_function function;
        is_read = jl_jsc_read_function(&codes->heap, executables[count], &function);
        if (is_read)
            JL_PUSH(&code->inlined, function);
    }
    JL_PUSH(&code->inlined, (struct jl_jsc_function){0});
    return is_read ? (uint32_t)start + 1 : UNREADABLE_CHAIN;
}

uint64_t jl_jsc_position(struct jl_jsc_codes *codes, struct jl_jsc_code *code, uint64_t address,
                         uint32_t call_site, enum jl_jsc_place place)
{
    struct jl_range range = code->machine.range;
    uint64_t offset = jl_range_holds(range, address) ? address - range.start : 0;
    code->is_used = true;
    if (!code->machine.origins)
        return offset;
    if (place == JL_JSC_BETWEEN_CALLS)
        return offset | IS_APPROXIMATE;
    uint64_t chain = jl_map_get(&code->call_sites, call_site);
    if (!chain) {
        chain = read_chain(codes, code, call_site);
        JL_MUST(jl_map_put(&code->call_sites, call_site, chain));
    }
    if (chain == UNREADABLE_CHAIN)
        return offset | IS_APPROXIMATE;
    return offset | chain << 32 | (place == JL_JSC_AT_CALL ? 0 : IS_APPROXIMATE);
}

bool jl_jsc_describe(struct jl_jsc_codes *codes, uint32_t id, uint64_t position,
                     struct jl_frame_description *description)
{
    struct jl_jsc_code *code = jl_map_get_pointer(&codes->by_id, id);
    if (!code)
        return false;
    code->is_used = true;
    description->address = code->machine.range.start;
    description->size = (uint32_t)(code->machine.range.end - code->machine.range.start);
    if (!code->copy.bytes && description->size <= MAX_CODE_BYTES_KEPT)
        code->copy =
            jl_peek_copy(codes->heap.host, code->machine.range.start, code->machine.range.end);
    description->bytes = code->copy.bytes;
    description->offset = (uint32_t)position;
    description->tier = code->machine.tier;
    description->is_approximate = position & IS_APPROXIMATE;
    description->places[description->place_count++] =
        (struct jl_source_place){code->function.name, code->function.file};
    size_t chain = (position & ~IS_APPROXIMATE) >> 32;
    for (size_t i = chain - 1; chain && code->inlined.items[i].name; i++)
        description->places[description->place_count++] =
            (struct jl_source_place){code->inlined.items[i].name, code->inlined.items[i].file};
    return true;
}
