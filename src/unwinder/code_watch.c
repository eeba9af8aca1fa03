#include "unwinder/code_watch.h"

#include "runtimes/table.h"
#include "support/must.h"
#include "target/code_details.h"

enum {
    LINE_SIZE = JL_CODE_LINE_SIZE,
    NEAR_CODE = 512, /* stands in for the end of a function that has none */
    CHECKED_COUNT = 2048,
    LINES_IN_PAGE = JL_CODE_PAGE_SIZE / LINE_SIZE
};

struct jl_checked_address {
    uint64_t address, batch;
};

/* Runtimes append to pages all the time, so only a change in the lines that were read counts. */
struct watched_page {
    uint64_t version; /* of the live page whose lines were hashed, or 0 */
    uint64_t read_lines;
    uint64_t changed_by; /* the time at which a change was last seen */
    bool has_changed;
    uint32_t hashes[LINES_IN_PAGE];
};

void jl_code_watch_clear(struct jl_code_watch *watch)
{
    for (size_t i = 0; i < watch->pages.capacity; i++)
        free((void *)(uintptr_t)watch->pages.slots[i].value);
    jl_map_deinit(&watch->pages);
    jl_map_deinit(&watch->seen_codes);
    jl_map_deinit(&watch->first_reads);
    free(watch->checked);
    watch->checked = NULL;
}

static uint32_t hash_of_line(const struct jl_code_page *live, unsigned line)
{
    return (uint32_t)jl_hash_bytes(live->bytes + line * LINE_SIZE, LINE_SIZE);
}

/* The lines of an address's page that lie from there up to an end. */
static uint64_t lines_between(uint64_t address, uint64_t end)
{
    uint64_t page_start = address - address % JL_CODE_PAGE_SIZE;
    uint64_t last = (JL_MIN(end - page_start, JL_CODE_PAGE_SIZE) - 1) / LINE_SIZE;
    return (UINT64_MAX >> (LINES_IN_PAGE - 1 - last)) &
           (UINT64_MAX << (address - page_start) / LINE_SIZE);
}

static uint64_t next_page(uint64_t address)
{
    return address - address % JL_CODE_PAGE_SIZE + JL_CODE_PAGE_SIZE;
}

static const struct jl_code_page *compare_page(struct jl_code_watch *watch,
                                               struct watched_page *page, uint64_t address)
{
    const struct jl_code_page *live = jl_live_code_page(&watch->view->space->memory, address);
    if (!live || live->version == page->version)
        return live;
    for (unsigned line = 0; line < LINES_IN_PAGE && !page->has_changed; line++)
        page->has_changed =
            (page->read_lines >> line & 1) && page->hashes[line] != hash_of_line(live, line);
    if (page->has_changed)
        page->changed_by = jl_host_now(watch->view->space->host);
    page->version = live->version;
    return live;
}

static void note_read(struct jl_code_watch *watch, uint64_t address, uint64_t end)
{
    for (; address < end; address = next_page(address)) {
        struct watched_page *page = jl_map_get_pointer(&watch->pages, address / JL_CODE_PAGE_SIZE);
        if (!page) {
            page = jl_must_alloc(1, sizeof *page);
            JL_MUST(jl_map_put(&watch->pages, address / JL_CODE_PAGE_SIZE, (uintptr_t)page));
        }
        const struct jl_code_page *live = compare_page(watch, page, address);
        uint64_t added = lines_between(address, end) & ~page->read_lines;
        page->read_lines |= added;
        for (; live && added; added &= added - 1)
            page->hashes[__builtin_ctzll(added)] =
                hash_of_line(live, (unsigned)__builtin_ctzll(added));
    }
}

static size_t read_code(void *context, uint64_t address, void *out, size_t size)
{
    struct jl_code_watch *watch = context;
    size = jl_view_read_code(watch->view, address, out, size);
    /* A read that fails counts too: what follows from it does not hold for the next code there. */
    enum jl_place_kind kind = jl_space_locate(watch->view->space, address).kind;
    if (kind == JL_PLACE_GENERATED || kind == JL_PLACE_MISSING_BINARY)
        note_read(watch, address, address + JL_MAX(size, 1));
    return size;
}

static bool was_read(const struct jl_code_watch *watch, struct jl_range range)
{
    for (uint64_t at = range.start; at < range.end; at = next_page(at)) {
        const struct watched_page *page = jl_map_get_pointer(&watch->pages, at / JL_CODE_PAGE_SIZE);
        if (page && (page->read_lines & lines_between(at, range.end)))
            return true;
    }
    return false;
}

/* A dump or map tells of new code even where the process's memory cannot be watched. */
static bool has_new_code(struct jl_code_watch *watch, const struct jl_generated_code *code,
                         struct jl_range *range)
{
    uint64_t earlier = jl_map_get(&watch->seen_codes, code->address);
    if (earlier == code->serial)
        return false;
    JL_MUST(jl_map_put(&watch->seen_codes, code->address, code->serial));
    *range = (struct jl_range){code->address, code->address + code->size};
    return was_read(watch, *range);
}

static struct jl_checked_address *check_of(struct jl_code_watch *watch, uint64_t address)
{
    if (!watch->checked)
        watch->checked = jl_must_alloc(CHECKED_COUNT, sizeof *watch->checked);
    return &watch->checked[jl_hash_word(address) % CHECKED_COUNT];
}

bool jl_code_watch_is_steady(struct jl_code_watch *watch, uint64_t address)
{
    const struct jl_checked_address *checked = check_of(watch, address);
    return checked->address == address && checked->batch == watch->view->space->host->batch;
}

static bool has_changed(void *context, uint64_t address, struct jl_range *range)
{
    struct jl_code_watch *watch = context;
    if (jl_code_watch_is_steady(watch, address))
        return false;
    struct jl_code_match match = {0};
    if (jl_space_locate(watch->view->space, address).kind == JL_PLACE_GENERATED)
        match = jl_view_generated(watch->view, address);
    if (!match.is_superseded)
        *check_of(watch, address) =
            (struct jl_checked_address){address, watch->view->space->host->batch};

    bool is_new = match.code && has_new_code(watch, match.code, range);
    struct watched_page *page = jl_map_get_pointer(&watch->pages, address / JL_CODE_PAGE_SIZE);
    if (page)
        compare_page(watch, page, address);
    if (!page || (!page->has_changed && !is_new))
        return is_new;
    if (!is_new)
        *range = (struct jl_range){address, address + 1};
    *page = (struct watched_page){page->version, .changed_by = page->changed_by};
    return true;
}

static bool may_be_newer(void *context, uint64_t address)
{
    const struct jl_code_watch *watch = context;
    const struct watched_page *page =
        jl_map_get_pointer(&watch->pages, address / JL_CODE_PAGE_SIZE);
    return page && watch->view->space->host->is_changing &&
           (watch->view->time < page->changed_by ||
            jl_view_generated(watch->view, address).is_doubtful);
}

static bool is_replaced(const struct jl_code_page *page, const struct jl_generated_code *code,
                        uint64_t address, uint64_t time)
{
    if (time >= page->any_replaced_until)
        return false;
    /* Another frame shows in the way out. What lies before a pc may be its generator's scratch. */
    uint64_t start = code ? code->address : address;
    uint64_t lines = lines_between(JL_MAX(start, address - address % JL_CODE_PAGE_SIZE),
                                   code ? code->address + code->size : address + NEAR_CODE);
    for (; lines; lines &= lines - 1)
        if (time < page->replaced_until[__builtin_ctzll(lines)])
            return true;
    return false;
}

/* Whether the bytes that are read for dumped code are those that were dumped. */
static bool reads_as_dumped(const struct jl_space_view *view, struct jl_generated_code *code)
{
    const unsigned char *dumped = jl_code_bytes(code);
    unsigned char bytes[JL_CODE_PAGE_SIZE];
    size_t size = JL_MIN(code->size, sizeof bytes);
    return dumped && jl_view_read_code(view, code->address, bytes, size) == size &&
           memcmp(bytes, dumped, size) == 0;
}

/*
 * Any library may have taken the place of a missing one since the sample. But a mapping that was
 * made before a read shows in the events, and resets the watch, before any sample after that read.
 */
static bool was_read_before_sample(struct jl_code_watch *watch, const struct jl_code_page *page,
                                   uint64_t address)
{
    uint64_t first = jl_map_get(&watch->first_reads, address / JL_CODE_PAGE_SIZE);
    if (!first && page->read_time > watch->view->time)
        JL_MUST(jl_map_put(&watch->first_reads, address / JL_CODE_PAGE_SIZE, page->read_time));
    return first && first < watch->view->time;
}

bool jl_code_watch_is_lost(struct jl_code_watch *watch, uint64_t address)
{
    const struct jl_space_view *view = watch->view;
    if (!view->space->host->is_changing || view->is_stopped)
        return false;
    enum jl_place_kind kind = jl_space_locate(view->space, address).kind;
    if (kind != JL_PLACE_GENERATED && kind != JL_PLACE_MISSING_BINARY)
        return false;
    const struct jl_code_page *page = jl_live_code_page(&view->space->memory, address);
    if (kind == JL_PLACE_MISSING_BINARY)
        return !page || !was_read_before_sample(watch, page, address) ||
               is_replaced(page, NULL, address, view->time);
    if (!page)
        return false;

    struct jl_code_match match = jl_view_generated(view, address);
    if (match.code && match.code->dump)
        return is_replaced(page, match.code, address, view->time) &&
               !reads_as_dumped(view, match.code);
    size_t offset = JL_MIN(address % JL_CODE_PAGE_SIZE, JL_CODE_PAGE_SIZE - 4);
    bool is_wiped = jl_view_is_trap_fill(view, page->bytes + offset, 4);
    return is_wiped || match.is_superseded || is_replaced(page, match.code, address, view->time);
}

static bool is_lost(void *context, uint64_t address)
{
    return jl_code_watch_is_lost(context, address);
}

static bool is_code(void *context, uint64_t address)
{
    return jl_view_has_code(((struct jl_code_watch *)context)->view, address);
}

static void describe_binary(const struct jl_place *place, uint64_t bias,
                            struct jl_code_facts *facts)
{
    struct jl_image *image = place->binary->image;
    struct jl_symbol symbol;
    struct jl_range bounds;
    bool is_function =
        jl_binary_function_bounds(place->binary, place->linked, &bounds.start, &bounds.end);
    if (is_function)
        facts->function = (struct jl_range){bounds.start + bias, bounds.end + bias};
    else
        facts->region = (struct jl_range){JL_MAX(facts->region.start, bounds.start + bias),
                                          JL_MIN(facts->region.end, bounds.end + bias)};
    if (is_function && jl_image_symbol_at(image, place->linked, &symbol))
        facts->name = symbol.name;
    facts->is_generated = place->binary->is_injected ||
                          (facts->name && jl_tier_of_symbol(facts->name) != JL_TIER_NATIVE);
    if (!facts->is_generated && jl_image_segment_at(image, place->linked, &facts->text))
        facts->text.address += bias;
    if (!facts->is_generated && (!is_function || bounds.start == jl_image_entry(image)))
        facts->program_entry = jl_image_entry(image) + bias;
}

static void describe(void *context, uint64_t address, struct jl_code_facts *facts)
{
    const struct jl_space_view *view = ((struct jl_code_watch *)context)->view;
    struct jl_place place = jl_space_locate(view->space, address);
    if (place.mapping)
        facts->region = (struct jl_range){place.mapping->start, place.mapping->end};
    if (place.kind == JL_PLACE_BINARY) {
        describe_binary(&place, address - place.linked, facts);
        return;
    }
    facts->is_generated = place.kind != JL_PLACE_MISSING_BINARY;
    const struct jl_generated_code *code = jl_view_generated(view, address).code;
    if (code)
        facts->function = (struct jl_range){code->address, code->address + code->size};
}

static const struct jl_rule *table_rule(void *context, uint64_t address)
{
    const struct jl_space_view *view = ((struct jl_code_watch *)context)->view;
    struct jl_place place = jl_space_locate(view->space, address);
    if (place.kind != JL_PLACE_BINARY || place.binary->is_injected)
        return NULL;
    return jl_binary_rule(place.binary, place.linked);
}

struct jl_code_source jl_code_source_over(struct jl_code_watch *watch)
{
    return (struct jl_code_source){watch,      read_code,   is_code,      describe,
                                   table_rule, has_changed, may_be_newer, is_lost};
}
