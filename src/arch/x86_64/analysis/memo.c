#include "arch/x86_64/analysis/parts.h"

static uint64_t key_in_page(enum jl_memo_kind kind, uint64_t address)
{
    return address % JL_CODE_PAGE * JL_MEMO_KIND_COUNT + kind;
}

void *jl_memo_find(const struct jl_analyser *analyser, enum jl_memo_kind kind, uint64_t address)
{
    const struct jl_map *page = jl_map_get_pointer(&analyser->memo_pages, address / JL_CODE_PAGE);
    return page ? jl_map_get_pointer(page, key_in_page(kind, address)) : NULL;
}

void *jl_memo_get(struct jl_analyser *analyser, enum jl_memo_kind kind, uint64_t address,
                  size_t size)
{
    struct jl_map *page = jl_map_get_pointer(&analyser->memo_pages, address / JL_CODE_PAGE);
    if (!page) {
        page = jl_must_alloc(1, sizeof *page);
        JL_MUST(jl_map_put(&analyser->memo_pages, address / JL_CODE_PAGE, (uintptr_t)page));
    }
    void *record = jl_map_get_pointer(page, key_in_page(kind, address));
    if (!record) {
        record = jl_must_alloc(1, size);
        JL_MUST(jl_map_put(page, key_in_page(kind, address), (uintptr_t)record));
        analyser->memo_count++;
    }
    return record;
}

static void forget_page(struct jl_analyser *analyser, uint64_t number)
{
    struct jl_map *page = jl_map_get_pointer(&analyser->memo_pages, number);
    if (!page)
        return;
    for (size_t i = 0; i < page->capacity; i++)
        if (page->slots[i].value)
            JL_PUSH(&analyser->forgotten, (void *)(uintptr_t)page->slots[i].value);
    analyser->memo_count -= page->count;
    jl_map_deinit(page);
    free(page);
    jl_map_remove(&analyser->memo_pages, number);
    uint64_t start = number * JL_CODE_PAGE;
    JL_MUST(jl_table_set(analyser->certain, start, start + JL_CODE_PAGE, 0));
    JL_MUST(jl_table_set(analyser->assumed, start, start + JL_CODE_PAGE, 0));
}

void jl_memo_forget(struct jl_analyser *analyser, struct jl_range pages)
{
    const struct jl_map *known = &analyser->memo_pages;
    if (pages.end - pages.start <= known->count) {
        for (uint64_t number = pages.start; number < pages.end; number++)
            forget_page(analyser, number);
        return;
    }
    JL_ARRAY(uint64_t) numbers = {0};
    for (size_t i = 0; i < known->capacity; i++)
        if (known->slots[i].value && jl_range_holds(pages, known->slots[i].key))
            JL_PUSH(&numbers, known->slots[i].key);
    for (size_t i = 0; i < numbers.count; i++)
        forget_page(analyser, numbers.items[i]);
    JL_ARRAY_FREE(&numbers);
}

void jl_memo_free_forgotten(struct jl_analyser *analyser)
{
    for (size_t i = 0; i < analyser->forgotten.count; i++)
        free(analyser->forgotten.items[i]);
    JL_ARRAY_FREE(&analyser->forgotten);
}

void jl_set_rows(struct jl_analyser *analyser, struct jl_table *table, struct jl_range range,
                 uint32_t rule_number)
{
    /* Pages are forgotten by way of their records, so each page with rows has one. */
    for (uint64_t at = range.start - range.start % JL_CODE_PAGE; at < range.end; at += JL_CODE_PAGE)
        jl_memo_get(analyser, JL_MEMO_HAS_ROWS, at, 1);
    JL_MUST(jl_table_set(table, range.start, range.end, rule_number));
}
