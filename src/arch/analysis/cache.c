#include "arch/analysis/cache.h"

#include "support/must.h"
#include "unwind/table.h"

struct jl_analysis_cache {
    struct jl_decoder *decoder;
    struct jl_rule_set *rules;
    struct jl_table *rows[JL_ROWS_COUNT];
    struct jl_map pages; /* page number to a map of records; every page with rows is listed */
    size_t record_count;
    uint64_t generation;
    JL_ARRAY(void *) dropped; /* records that the sample in hand may still point to */
};

struct jl_analysis_cache *jl_cache_create(struct jl_decoder *decoder, struct jl_rule_set *rules)
{
    struct jl_analysis_cache *cache = jl_must_alloc(1, sizeof *cache);
    cache->decoder = decoder;
    cache->rules = rules;
    for (size_t i = 0; i < JL_ROWS_COUNT; i++) {
        cache->rows[i] = jl_table_create(rules, NULL);
        JL_MUST(cache->rows[i]);
    }
    return cache;
}

void jl_cache_destroy(struct jl_analysis_cache *cache)
{
    jl_cache_forget(cache, (struct jl_range){0, UINT64_MAX});
    jl_cache_collect(cache);
    jl_map_deinit(&cache->pages);
    for (size_t i = 0; i < JL_ROWS_COUNT; i++)
        jl_table_destroy(cache->rows[i]);
    free(cache);
}

struct jl_rule_set *jl_cache_rules(const struct jl_analysis_cache *cache)
{
    return cache->rules;
}

static uint64_t key_in_page(enum jl_cached kind, struct jl_pc pc)
{
    return (jl_pc_for_lookup(pc) % JL_CACHE_PAGE * JL_CACHED_COUNT + kind) * 2 + pc.is_return;
}

void *jl_cache_find(const struct jl_analysis_cache *cache, enum jl_cached kind, struct jl_pc pc)
{
    const struct jl_map *page =
        jl_map_get_pointer(&cache->pages, jl_pc_for_lookup(pc) / JL_CACHE_PAGE);
    return page ? jl_map_get_pointer(page, key_in_page(kind, pc)) : NULL;
}

static struct jl_map *page_for(struct jl_analysis_cache *cache, uint64_t address)
{
    struct jl_map *page = jl_map_get_pointer(&cache->pages, address / JL_CACHE_PAGE);
    if (!page) {
        page = jl_must_alloc(1, sizeof *page);
        JL_MUST(jl_map_put(&cache->pages, address / JL_CACHE_PAGE, (uintptr_t)page));
    }
    return page;
}

void *jl_cache_get(struct jl_analysis_cache *cache, enum jl_cached kind, struct jl_pc pc,
                   size_t size)
{
    struct jl_map *page = page_for(cache, jl_pc_for_lookup(pc));
    void *record = jl_map_get_pointer(page, key_in_page(kind, pc));
    if (!record) {
        record = jl_must_alloc(1, size);
        JL_MUST(jl_map_put(page, key_in_page(kind, pc), (uintptr_t)record));
        cache->record_count++;
    }
    return record;
}

const struct jl_rule *jl_cache_row(struct jl_analysis_cache *cache, enum jl_row_kind kind,
                                   uint64_t address)
{
    return jl_table_find(cache->rows[kind], address);
}

void jl_cache_set_rows(struct jl_analysis_cache *cache, enum jl_row_kind kind,
                       struct jl_range range, uint32_t rule_number)
{
    for (uint64_t at = range.start - range.start % JL_CACHE_PAGE; at < range.end;
         at += JL_CACHE_PAGE)
        page_for(cache, at);
    JL_MUST(jl_table_set(cache->rows[kind], range.start, range.end, rule_number));
}

static void forget_page(struct jl_analysis_cache *cache, uint64_t number)
{
    struct jl_map *page = jl_map_get_pointer(&cache->pages, number);
    if (!page)
        return;
    for (size_t i = 0; i < page->capacity; i++)
        if (page->slots[i].value)
            JL_PUSH(&cache->dropped, (void *)(uintptr_t)page->slots[i].value);
    cache->record_count -= page->count;
    jl_map_deinit(page);
    free(page);
    jl_map_remove(&cache->pages, number);
    uint64_t start = number * JL_CACHE_PAGE;
    for (size_t i = 0; i < JL_ROWS_COUNT; i++)
        JL_MUST(jl_table_set(cache->rows[i], start, start + JL_CACHE_PAGE, 0));
}

void jl_cache_forget(struct jl_analysis_cache *cache, struct jl_range range)
{
    if (range.start >= range.end)
        return;
    cache->decoder->window_size = 0;
    cache->generation++;
    struct jl_range pages = {range.start / JL_CACHE_PAGE, (range.end - 1) / JL_CACHE_PAGE + 1};
    const struct jl_map *known = &cache->pages;
    if (pages.end - pages.start <= known->count) {
        for (uint64_t number = pages.start; number < pages.end; number++)
            forget_page(cache, number);
        return;
    }
    JL_ARRAY(uint64_t) numbers = {0};
    for (size_t i = 0; i < known->capacity; i++)
        if (known->slots[i].value && jl_range_holds(pages, known->slots[i].key))
            JL_PUSH(&numbers, known->slots[i].key);
    for (size_t i = 0; i < numbers.count; i++)
        forget_page(cache, numbers.items[i]);
    JL_ARRAY_FREE(&numbers);
}

bool jl_cache_refresh(struct jl_analysis_cache *cache, uint64_t address)
{
    const struct jl_code_source *source = cache->decoder->source;
    struct jl_range range;
    if (!source->has_changed || !source->has_changed(source->context, address, &range))
        return false;
    jl_cache_forget(cache, range);
    return true;
}

uint64_t jl_cache_generation(const struct jl_analysis_cache *cache)
{
    return cache->generation;
}

size_t jl_cache_collect(struct jl_analysis_cache *cache)
{
    for (size_t i = 0; i < cache->dropped.count; i++)
        free(cache->dropped.items[i]);
    JL_ARRAY_FREE(&cache->dropped);
    return cache->record_count;
}
