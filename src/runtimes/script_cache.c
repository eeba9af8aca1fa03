#include "runtimes/script_cache.h"

/* An object is a function's id and a tier. A position is a line, and whether it is approximate. */
enum {
    MAX_ID = UINT32_MAX / JL_TIER_COUNT,
    MAX_CODES = 1 << 15,
    APPROXIMATE_SHIFT = 32
};

static uint64_t text_key(const char *name, const char *file, uint32_t line)
{
    return jl_hash_pair(jl_hash_pair(jl_hash_bytes(name, strlen(name)),
                                     file ? jl_hash_bytes(file, strlen(file)) : 0),
                        line);
}

/* Ids come round again only after days of new code, long after their frames were symbolized. */
static uint32_t new_id(struct jl_script_cache *cache)
{
    do
        cache->last_id = cache->last_id % MAX_ID + 1;
    while (jl_map_get(&cache->functions_by_id, cache->last_id));
    return cache->last_id;
}

struct jl_script_function *jl_script_cache_function(struct jl_script_cache *cache, const char *name,
                                                    const char *file, uint32_t line)
{
    uint64_t key = text_key(name, file, line);
    struct jl_script_function *function = jl_map_get_pointer(&cache->functions_by_text, key);
    if (function)
        return function;
    function = jl_must_alloc(1, sizeof *function);
    *function = (struct jl_script_function){new_id(cache), line, jl_must_strdup(name),
                                            file ? jl_must_strdup(file) : NULL};
    JL_MUST(jl_map_put(&cache->functions_by_text, key, (uintptr_t)function) &&
            jl_map_put(&cache->functions_by_id, function->id, (uintptr_t)function));
    return function;
}

void jl_script_cache_put_code(struct jl_script_cache *cache, uint64_t stamp,
                              struct jl_script_code *code)
{
    struct jl_script_code *earlier = jl_script_cache_code(cache, stamp);
    if (earlier)
        cache->destroy_code(earlier);
    JL_MUST(jl_map_put(&cache->codes, stamp, (uintptr_t)code));
}

static void keep_codes_in_use(struct jl_script_cache *cache, bool keeps_any)
{
    struct jl_map kept = {0};
    for (size_t i = 0; i < cache->codes.capacity; i++) {
        struct jl_map_slot slot = cache->codes.slots[i];
        struct jl_script_code *code = (struct jl_script_code *)(uintptr_t)slot.value;
        if (code && keeps_any && (!code->function || code->function->was_symbolized))
            JL_MUST(jl_map_put(&kept, slot.key, slot.value));
        else if (code)
            cache->destroy_code(code);
    }
    jl_map_deinit(&cache->codes);
    cache->codes = kept;
}

static void keep_in_use(struct jl_script_cache *cache, bool keeps_any)
{
    keep_codes_in_use(cache, keeps_any);
    struct jl_map kept = {0};
    size_t position = 0;
    for (struct jl_script_function *function;
         (function = jl_map_next_pointer(&cache->functions_by_id, &position));) {
        if (keeps_any && function->was_symbolized) {
            function->was_symbolized = false;
            JL_MUST(jl_map_put(&kept, function->id, (uintptr_t)function));
            continue;
        }
        jl_map_remove(&cache->functions_by_text,
                      text_key(function->name, function->file, function->line));
        free(function->name);
        free(function->file);
        free(function);
    }
    jl_map_deinit(&cache->functions_by_id);
    cache->functions_by_id = kept;
}

void jl_script_cache_sweep(struct jl_script_cache *cache)
{
    keep_in_use(cache, true);
}

void jl_script_cache_trim(struct jl_script_cache *cache)
{
    if (cache->codes.count > MAX_CODES)
        keep_codes_in_use(cache, false);
}

void jl_script_cache_deinit(struct jl_script_cache *cache)
{
    keep_in_use(cache, false);
    jl_map_deinit(&cache->functions_by_text);
}

void jl_give_script_gap(struct jl_walk *walk, struct jl_runtime_output *output,
                        enum jl_script_gap gap)
{
    jl_give_frame(output, 0, gap, 0);
    walk->has_gap = true;
}

void jl_give_script_frame(struct jl_walk *walk, struct jl_runtime_output *output,
                          const struct jl_script_frame *frame)
{
    if (frame->function)
        jl_give_frame(output, frame->function->id * JL_TIER_COUNT + frame->tier,
                      (uint64_t)frame->is_approximate << APPROXIMATE_SHIFT | frame->line, 0);
    else
        jl_give_script_gap(walk, output,
                           frame->is_several ? JL_GAP_SCRIPT_FRAMES : JL_GAP_SCRIPT_FUNCTION);
}

bool jl_script_cache_symbolize(struct jl_script_cache *cache, const char *const *gap_names,
                               uint32_t object, uint64_t position,
                               struct jl_frame_description *description)
{
    if (!object) {
        description->gap = gap_names[position];
        return true;
    }
    struct jl_script_function *function =
        jl_map_get_pointer(&cache->functions_by_id, object / JL_TIER_COUNT);
    if (!function)
        return false;
    function->was_symbolized = true;
    description->tier = object % JL_TIER_COUNT;
    description->is_approximate = position >> APPROXIMATE_SHIFT;
    description->places[description->place_count++] = (struct jl_source_place){
        function->name, function->file, function->line, (uint32_t)position};
    return true;
}
