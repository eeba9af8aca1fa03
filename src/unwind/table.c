#include "unwind/table.h"

#include "base/rank.h"

enum {
    TABLE_PAGE_BITS = 12,
    TABLE_PAGE_SIZE = 1 << TABLE_PAGE_BITS,
    TABLE_RULE_BITS = 20
};
enum {
    NOT_YET_COMPILED = (1 << TABLE_RULE_BITS) - 1
};

/* A row is an offset in the page above a rule's number. It holds until the next row. */
struct table_page {
    uint32_t count;
    uint32_t rows[];
};

struct jl_table {
    struct jl_rule_set *rules;
    struct jl_cfi cfi;
    size_t header_count;
    bool is_indexed;
    JL_ARRAY(struct jl_fde) sorted_fdes; /* only when there is no header to search */
    struct jl_map pages;
    size_t page_bytes;
    struct jl_fde last_found; /* a new address is asked about for its rule, then for its bounds */
};

struct page_builder {
    struct jl_rule_set *rules;
    uint64_t address;
    uint32_t rule_of_new_page;
    uint32_t filled; /* the offset up to which rows were given */
    uint32_t count;
    uint32_t rows[TABLE_PAGE_SIZE];
};

static uint32_t row_offset(uint32_t row)
{
    return row >> TABLE_RULE_BITS;
}

static uint32_t row_rule(uint32_t row)
{
    return row & ((UINT32_C(1) << TABLE_RULE_BITS) - 1);
}

static uint32_t storable(uint32_t rule_number)
{
    return rule_number < NOT_YET_COMPILED ? rule_number : 0;
}

static uint32_t rule_of_new_page(const struct jl_table *table)
{
    return table->cfi.cpu ? NOT_YET_COMPILED : 0;
}

struct jl_table *jl_table_create(struct jl_rule_set *rules, const struct jl_cfi *cfi)
{
    struct jl_table *table = calloc(1, sizeof *table);
    if (!table)
        return NULL;
    table->rules = rules;
    if (cfi) {
        table->cfi = *cfi;
        table->header_count = jl_cfi_header_count(cfi);
    }
    table->is_indexed = !cfi || table->header_count;
    return table;
}

void jl_table_destroy(struct jl_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->pages.capacity; i++)
        free((void *)(uintptr_t)table->pages.slots[i].value);
    jl_map_deinit(&table->pages);
    free(table->sorted_fdes.items);
    free(table);
}

static int compare_fde_starts(const void *left, const void *right)
{
    const struct jl_fde *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void index_fdes(struct jl_table *table)
{
    table->is_indexed = true;
    struct jl_fde fde;
    for (size_t position = 0; jl_cfi_next_fde(&table->cfi, &position, &fde);) {
        if (!JL_ARRAY_PUSH(&table->sorted_fdes, fde))
            break;
    }
    if (table->sorted_fdes.count)
        qsort(table->sorted_fdes.items, table->sorted_fdes.count, sizeof fde, compare_fde_starts);
}

/* How many FDEs start at or below an address. */
static size_t fde_rank(struct jl_table *table, uint64_t address)
{
    if (table->header_count)
        return jl_cfi_header_rank(&table->cfi, address);
    if (!table->is_indexed)
        index_fdes(table);
    return JL_RANK(table->sorted_fdes.items, table->sorted_fdes.count, start, address);
}

static bool fde_by_rank(const struct jl_table *table, size_t rank, struct jl_fde *fde)
{
    if (table->header_count)
        return jl_cfi_header_fde(&table->cfi, rank, fde);
    if (rank >= table->sorted_fdes.count)
        return false;
    *fde = table->sorted_fdes.items[rank];
    return true;
}

/* Gives a rule to everything from where the rows end up to an offset. */
static void fill_page_to(struct page_builder *builder, uint32_t offset, uint32_t rule)
{
    if (offset <= builder->filled)
        return;

    if (rule != (builder->count ? row_rule(builder->rows[builder->count - 1]) : 0))
        builder->rows[builder->count++] = builder->filled << TABLE_RULE_BITS | rule;
    builder->filled = offset;
}

static uint32_t offset_in_page(const struct page_builder *builder, uint64_t address)
{
    if (address < builder->address)
        return 0;
    return (uint32_t)JL_MIN(address - builder->address, (uint64_t)TABLE_PAGE_SIZE);
}

static void add_cfi_row(void *context, uint64_t start, uint64_t end, const struct jl_rule *rule)
{
    struct page_builder *builder = context;
    fill_page_to(builder, offset_in_page(builder, start), 0);
    fill_page_to(builder, offset_in_page(builder, end),
                 storable(jl_rule_intern(builder->rules, rule)));
}

static void begin_page(struct page_builder *builder, const struct jl_table *table, uint64_t number)
{
    builder->rules = table->rules;
    builder->rule_of_new_page = rule_of_new_page(table);
    builder->address = number << TABLE_PAGE_BITS;
    builder->filled = builder->count = 0;
}

static size_t page_size_for(uint32_t row_count)
{
    return sizeof(struct table_page) + row_count * sizeof(uint32_t);
}

static bool finish_page(struct jl_table *table, struct page_builder *builder)
{
    fill_page_to(builder, TABLE_PAGE_SIZE, 0);
    uint64_t number = builder->address >> TABLE_PAGE_BITS;
    struct table_page *old = jl_map_get_pointer(&table->pages, number);
    struct table_page *page = malloc(page_size_for(builder->count));
    if (!page || !jl_map_put(&table->pages, number, (uintptr_t)page)) {
        free(page);
        return false;
    }
    page->count = builder->count;
    memcpy(page->rows, builder->rows, builder->count * sizeof page->rows[0]);
    table->page_bytes += page_size_for(page->count) - (old ? page_size_for(old->count) : 0);
    free(old);
    return true;
}

static void copy_rows_to(struct page_builder *builder, const struct table_page *page,
                         uint32_t limit)
{
    uint32_t rule = page ? 0 : builder->rule_of_new_page;
    for (uint32_t i = 0; page && i < page->count && row_offset(page->rows[i]) < limit; i++) {
        fill_page_to(builder, row_offset(page->rows[i]), rule);
        rule = row_rule(page->rows[i]);
    }
    fill_page_to(builder, limit, rule);
}

static uint32_t rule_number_at(const struct jl_table *table, uint64_t address)
{
    const struct table_page *page = jl_map_get_pointer(&table->pages, address >> TABLE_PAGE_BITS);
    if (!page)
        return rule_of_new_page(table);
    uint32_t offset = address & (TABLE_PAGE_SIZE - 1), low = 0, high = page->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (row_offset(page->rows[middle]) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? row_rule(page->rows[low - 1]) : 0;
}

/* Within one page, gives [start, end) the rows of an FDE if there is one, and elsewhere a rule. */
static bool rewrite_page(struct jl_table *table, uint64_t number, uint64_t start, uint64_t end,
                         const struct jl_fde *fde, uint32_t rule)
{
    const struct table_page *page = jl_map_get_pointer(&table->pages, number);
    struct page_builder builder;
    begin_page(&builder, table, number);
    copy_rows_to(&builder, page, offset_in_page(&builder, start));
    if (fde)
        jl_cfi_rows(&table->cfi, fde, builder.address, builder.address + TABLE_PAGE_SIZE,
                    add_cfi_row, &builder);
    fill_page_to(&builder, offset_in_page(&builder, end), rule);
    copy_rows_to(&builder, page, TABLE_PAGE_SIZE);
    return finish_page(table, &builder);
}

/* The FDE that covers an address or, with a false result, the hole around it. */
static bool fde_around(struct jl_table *table, uint64_t address, struct jl_fde *around)
{
    *around = table->last_found;
    if (address >= around->start && address < around->end)
        return true;
    size_t rank = fde_rank(table, address);
    struct jl_fde below = {0}, above = {.start = UINT64_MAX};
    if (rank > 0 && fde_by_rank(table, rank - 1, &below) && address >= below.start &&
        address < below.end) {
        *around = table->last_found = below;
        return true;
    }
    fde_by_rank(table, rank, &above);
    *around = (struct jl_fde){JL_MIN(below.end, address),
                              above.start > address ? above.start : address + 1};
    return false;
}

const struct jl_rule *jl_table_find(struct jl_table *table, uint64_t address)
{
    uint32_t number = rule_number_at(table, address);
    if (number == NOT_YET_COMPILED) {
        struct jl_fde fde;
        bool is_covered = fde_around(table, address, &fde);
        rewrite_page(table, address >> TABLE_PAGE_BITS, fde.start, fde.end,
                     is_covered ? &fde : NULL, 0);
        number = rule_number_at(table, address);
    }
    return number == NOT_YET_COMPILED ? NULL : jl_rule_numbered(table->rules, number);
}

bool jl_table_set(struct jl_table *table, uint64_t start, uint64_t end, uint32_t rule_number)
{
    if (start >= end)
        return true;
    for (uint64_t number = start >> TABLE_PAGE_BITS; number <= (end - 1) >> TABLE_PAGE_BITS;
         number++) {
        bool changes_nothing = rule_number == 0 && !jl_map_get(&table->pages, number);
        if (!changes_nothing &&
            !rewrite_page(table, number, start, end, NULL, storable(rule_number)))
            return false;
    }
    return true;
}

bool jl_table_bounds(struct jl_table *table, uint64_t address, uint64_t *start, uint64_t *end)
{
    struct jl_fde around;
    bool is_covered = fde_around(table, address, &around);
    *start = around.start;
    *end = around.end;
    return is_covered;
}

size_t jl_table_bytes(const struct jl_table *table)
{
    return sizeof *table + table->page_bytes + table->pages.capacity * sizeof *table->pages.slots +
           table->sorted_fdes.capacity * sizeof *table->sorted_fdes.items;
}
