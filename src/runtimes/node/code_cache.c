#include "runtimes/node/code_cache.h"

#include <string.h>

#include "base/rank.h"
#include "support/clock.h"

enum {
    MAX_COPIED_BYTES = 256 << 20,
};

/* To be mistaken within this time, code and its closure must both be replaced in their places. */
#define TRUST_TIME (200 * JL_MILLISECOND)

/*
 * Where a program makes scripts and soon drops them, a closure and its code may well both take the
 * places of earlier ones. Then only a look before and a look after a sample confirm a young one,
 * and its frame's closure must agree. That comes of making the like again and again, so scripts
 * from eval cast no doubt on those from files.
 */
#define YOUTH JL_SECOND
#define RESTLESS_TIME (3 * JL_SECOND)

static const struct jl_runtime_host *host_of(const struct jl_v8_code_cache *cache)
{
    return cache->reader.heap->host;
}

/* A young closure soon moves. What it leaves behind keeps its fields until the place is reused. */
static uint64_t shared_of(const struct jl_v8_code_cache *cache, uint64_t closure)
{
    return jl_v8_field(cache->reader.heap, closure, cache->reader.heap->layout.closure_shared);
}

static struct jl_v8_suspects suspects_of(const struct jl_v8_clues *clues)
{
    return (struct jl_v8_suspects){{clues->closure, clues->entering_closure}};
}

static size_t size_of(const struct jl_v8_code *code)
{
    return sizeof *code + code->bytes.size +
           code->positions.rows.count * sizeof *code->positions.rows.items;
}

static bool is_young(const struct jl_v8_code_cache *cache, const struct jl_v8_code *code)
{
    return code->function &&
           host_of(cache)->sample_time < code->function->script->first_seen + YOUTH;
}

/* Code that may have gone by the sample is no safer for being old: closures share places too. */
static bool may_be_mistaken(const struct jl_v8_code_cache *cache, const struct jl_v8_code *code)
{
    uint64_t time = host_of(cache)->sample_time;
    bool had_gone = code->function && code->lost && time > code->confirmed;
    return (had_gone || is_young(cache, code)) &&
           time < cache->restless_until[code->function->script->is_made];
}

static bool needs_reading(struct jl_v8_code_cache *cache, struct jl_v8_code *code,
                          const struct jl_v8_clues *clues)
{
    const struct jl_runtime_host *host = host_of(cache);
    if (code->checked == host->look_time ||
        (clues->is_caller && !code->lost && !is_young(cache, code) &&
         code->closure == clues->closure && host->sample_time < code->confirmed + TRUST_TIME))
        return false;
    code->checked = host->look_time;
    if (!jl_v8_code_is_still_there(cache->reader.heap, code)) {
        code->lost = code->lost ? code->lost : host->look_time;
        return true;
    }
    code->confirmed = host->look_time;
    code->lost = 0;
    return false;
}

void jl_v8_code_renew(struct jl_v8_code_cache *cache, struct jl_v8_code *code)
{
    jl_map_remove(&cache->by_serial, code->serial);
    code->serial = JL_V8_FIRST_SERIAL + cache->serial_count++;
    JL_MUST(jl_map_put(&cache->by_serial, code->serial, (uintptr_t)code));
}

/* Files that were loaded together also take each other's places, as they are compiled anew. */
static bool shows_scripts_dropped(const struct jl_v8_code *predecessor,
                                  const struct jl_v8_code *code)
{
    const struct jl_v8_script *script = code->function->script;
    const struct jl_v8_script *earlier = predecessor->function->script;
    return earlier != script &&
           (script->is_made || (!earlier->is_made && predecessor->range.end == code->range.end &&
                                script->first_seen > predecessor->confirmed));
}

static void adopt(struct jl_v8_code_cache *cache, struct jl_v8_code *code,
                  const struct jl_v8_code *predecessor)
{
    code->first_seen = code->checked = code->confirmed = host_of(cache)->look_time;
    /* When only what describes the code has moved, it is still the same code. */
    if (predecessor &&
        (predecessor->function != code->function || predecessor->kind != code->kind ||
         memcmp(&predecessor->range, &code->range, sizeof code->range) != 0))
        code->predecessor = predecessor->serial;
    if (predecessor && is_young(cache, predecessor) && is_young(cache, code) &&
        shows_scripts_dropped(predecessor, code))
        cache->restless_until[code->function->script->is_made] = code->first_seen + RESTLESS_TIME;
    cache->copied_bytes += size_of(code);
    jl_v8_code_renew(cache, code);
}

/* The index of the first that ends above an address. */
static size_t first_above(const struct jl_v8_code_cache *cache, uint64_t address)
{
    return JL_RANK(cache->machine_code.items, cache->machine_code.count, end, address);
}

static void place_machine_code(struct jl_v8_code_cache *cache, struct jl_v8_code *code)
{
    size_t first = first_above(cache, code->range.start), end = first;
    JL_MUST(JL_ARRAY_RESERVE(&cache->machine_code, 1));
    struct jl_v8_placed_code *items = cache->machine_code.items;
    while (end < cache->machine_code.count && items[end].code->range.start < code->range.end)
        end++;
    memmove(items + first + 1, items + end, (cache->machine_code.count - end) * sizeof *items);
    items[first] = (struct jl_v8_placed_code){code->range.end, code};
    cache->machine_code.count = cache->machine_code.count + 1 - (end - first);
}

/* Runs once in a look, when nothing holds on to code. */
static void tidy(struct jl_v8_code_cache *cache)
{
    uint64_t now = host_of(cache)->look_time;
    if (cache->misses_look_time == now)
        return;
    cache->misses_look_time = now;
    jl_map_deinit(&cache->misses);
    if (cache->copied_bytes <= MAX_COPIED_BYTES)
        return;
    size_t at = 0;
    for (struct jl_v8_code *code; (code = jl_map_next_pointer(&cache->by_serial, &at));)
        code->is_in_use = false;
    jl_v8_code_cache_sweep(cache);
}

struct jl_v8_code *jl_v8_machine_code_at(struct jl_v8_code_cache *cache, uint64_t address,
                                         const struct jl_v8_clues *clues)
{
    tidy(cache);
    size_t at = first_above(cache, address);
    struct jl_v8_code *known =
        at < cache->machine_code.count ? cache->machine_code.items[at].code : NULL;
    known = known && jl_range_holds(known->range, address) ? known : NULL;
    if (known && !needs_reading(cache, known, clues) && !known->lost)
        return known;
    uint64_t page = address / JL_V8_PAGE_SIZE, empty_end = jl_map_get(&cache->misses, page);
    uint64_t header = jl_v8_find_header(cache->reader.heap, address, &empty_end);
    if (empty_end)
        JL_MUST(jl_map_put(&cache->misses, page, empty_end));
    struct jl_v8_code *code =
        header ? jl_v8_read_machine_code(&cache->reader, header, suspects_of(clues)) : NULL;
    if (!code || !jl_range_holds(code->range, address)) {
        if (code)
            jl_v8_code_destroy(code);
        return known;
    }
    adopt(cache, code, known);
    place_machine_code(cache, code);
    return code;
}

struct jl_v8_code *jl_v8_bytecode_at(struct jl_v8_code_cache *cache, uint64_t bytecode,
                                     const struct jl_v8_clues *clues)
{
    tidy(cache);
    struct jl_v8_code *known = jl_map_get_pointer(&cache->bytecode, bytecode);
    if (known && !needs_reading(cache, known, clues) && !known->lost)
        return known;
    struct jl_v8_code *code = jl_v8_read_bytecode(&cache->reader, bytecode, suspects_of(clues));
    if (!code)
        return known;
    adopt(cache, code, known);
    JL_MUST(jl_map_put(&cache->bytecode, bytecode, (uintptr_t)code));
    return code;
}

struct jl_v8_code *jl_v8_code_at_sample(struct jl_v8_code_cache *cache, struct jl_v8_code *code,
                                        uint64_t address, const struct jl_v8_clues *clues,
                                        bool *is_doubtful)
{
    uint64_t time = host_of(cache)->sample_time;
    bool is_same_closure = clues->closure && clues->closure == code->closure;
    *is_doubtful = may_be_mistaken(cache, code) &&
                   (code->lost || time < code->first_seen ||
                    (clues->closure && shared_of(cache, clues->closure) != code->shared));
    if (code->lost) {
        if (time >= code->lost && !is_same_closure)
            return NULL;
        *is_doubtful |= !is_same_closure && time > code->confirmed + TRUST_TIME;
        return code;
    }
    if (time < code->first_seen && !is_same_closure) {
        uint64_t shared = code->function ? shared_of(cache, clues->closure) : 0;
        struct jl_v8_code *earlier = jl_v8_code_by_serial(cache, code->predecessor);
        if (earlier && jl_range_holds(earlier->range, address) && clues->closure &&
            (clues->closure == earlier->closure || (shared && shared == earlier->shared))) {
            *is_doubtful |= shared == code->shared;
            return earlier;
        }
        if (!shared || shared != code->shared) {
            *is_doubtful |= code->predecessor || jl_v8_is_shared(cache->reader.heap, shared);
            return code;
        }
    }
    if (code->checked == host_of(cache)->look_time)
        code->closure = clues->closure;
    return code;
}

struct jl_v8_code *jl_v8_code_by_serial(const struct jl_v8_code_cache *cache, uint32_t serial)
{
    return jl_map_get_pointer(&cache->by_serial, serial);
}

static void keep(struct jl_v8_code_cache *cache, struct jl_v8_code *code)
{
    code->is_in_use = false;
    if (code->function)
        code->function->is_in_use = true;
    for (size_t i = 0; i < code->inlined.count; i++) {
        if (code->inlined.items[i].function)
            code->inlined.items[i].function->is_in_use = true;
    }
    JL_MUST(jl_map_put(&cache->by_serial, code->serial, (uintptr_t)code));
}

void jl_v8_code_cache_sweep(struct jl_v8_code_cache *cache)
{
    size_t kept = 0, at = 0;
    for (size_t i = 0; i < cache->machine_code.count; i++) {
        if (cache->machine_code.items[i].code->is_in_use)
            cache->machine_code.items[kept++] = cache->machine_code.items[i];
    }
    cache->machine_code.count = kept;
    struct jl_map all = cache->by_serial;
    cache->by_serial = (struct jl_map){0};
    for (struct jl_v8_code *code; (code = jl_map_next_pointer(&all, &at));) {
        if (code->is_in_use) {
            keep(cache, code);
            continue;
        }
        if (jl_map_get_pointer(&cache->bytecode, code->object) == code)
            jl_map_remove(&cache->bytecode, code->object);
        cache->copied_bytes -= size_of(code);
        jl_v8_code_destroy(code);
    }
    jl_map_deinit(&all);
    jl_v8_functions_sweep(&cache->reader.functions);
}

void jl_v8_code_cache_deinit(struct jl_v8_code_cache *cache)
{
    /* The first sweep leaves nothing marked as in use. */
    jl_v8_code_cache_sweep(cache);
    jl_v8_code_cache_sweep(cache);
    jl_v8_functions_deinit(&cache->reader.functions);
    free(cache->machine_code.items);
    jl_map_deinit(&cache->bytecode);
    jl_map_deinit(&cache->misses);
}
