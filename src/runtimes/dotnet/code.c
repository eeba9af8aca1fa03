#include "runtimes/dotnet/code.h"

#include "runtimes/dotnet/il_map.h"
#include "runtimes/dotnet/pdb.h"

enum {
    MAX_FUNCTION_SIZE = 16 << 20,
    MAX_FILES = 16, /* of one method */
};

/* It holds up to the next one. */
struct line_run {
    uint32_t offset; /* from the method's start */
    uint32_t line;
    const char *file;
};

struct copied_code {
    struct jl_clr_code code;
    uint32_t offset_in_method, first_line;
    char *name, *raw_name;
    enum jl_tier tier;
    JL_ARRAY(struct line_run) lines;
    JL_ARRAY(struct copied_path {
        uint32_t document;
        char *text;
    })
    files; /* the first is its own */
    bool can_be_freed, is_in_use;
    uint64_t checked_time;
};

struct jl_clr_codes {
    const struct jl_clr *clr;
    const struct jl_dotnet_cpu *cpu;
    struct jl_clr_sections *sections;
    struct jl_clr_modules *modules;
    struct jl_rule_set rules;
    JL_ARRAY(struct copied_code *) current; /* by address */
    struct jl_map by_serial;
    uint32_t last_serial;
    struct jl_map others; /* by address: 1 + the kind of stub, where no function is */
    uint64_t others_time;
};

/* Each kind of stub is one piece of code, whose serial is that kind. */
static const struct jl_clr_code *stub_code(enum jl_clr_stub kind)
{
    static const struct jl_clr_code stubs[] = {{0}, {JL_CLR_DISPATCH_STUB}, {JL_CLR_WRITE_BARRIER}};
    return kind == JL_CLR_NO_STUB ? NULL : &stubs[kind];
}

static const char *file_of(struct copied_code *copy, const struct jl_clr_metadata *pdb,
                           uint32_t document)
{
    for (size_t i = 0; i < copy->files.count; i++) {
        if (copy->files.items[i].document == document)
            return copy->files.items[i].text;
    }
    if (copy->files.count == MAX_FILES)
        return NULL;
    struct jl_clr_name path = {0};
    jl_pdb_append_path(&path, pdb, document);
    JL_PUSH(&copy->files, (struct copied_path){document, jl_must_strdup(path.text)});
    return copy->files.items[copy->files.count - 1].text;
}

/* The last that starts at or before the offset, or else the first. */
static const struct jl_sequence_point *point_at(const jl_sequence_points *points, uint32_t offset)
{
    size_t low = 0, high = points->count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (points->items[middle].il_offset <= offset)
            low = middle;
        else
            high = middle;
    }
    return &points->items[low];
}

/* An epilogue stays on the line before it. */
static void read_lines(const struct jl_clr *clr, const struct jl_clr_function *function,
                       const struct jl_clr_method *method, struct copied_code *copy)
{
    const struct jl_clr_metadata *pdb = &method->module->pdb;
    jl_sequence_points points = {0};
    jl_il_bounds bounds = {0};
    jl_pdb_read_points(pdb, method->row, &points);
    if (points.count) {
        file_of(copy, pdb, points.items[0].document);
        copy->first_line = points.items[0].line;
        jl_clr_read_il_map(clr, function, &bounds);
    }
    for (size_t i = 0; i < bounds.count; i++) {
        struct jl_il_bound bound = bounds.items[i];
        const struct jl_sequence_point *point =
            point_at(&points, (uint32_t)JL_MAX(bound.il_offset, 0));
        bool is_handlers_prologue = bound.il_offset == JL_IL_PROLOGUE && bound.code_offset;
        struct line_run run = {bound.code_offset, point->line, file_of(copy, pdb, point->document)};
        if (bound.il_offset == JL_IL_UNMAPPED || is_handlers_prologue || !run.file)
            run = (struct line_run){bound.code_offset, 0, copy->files.items[0].text};
        if (bound.il_offset != JL_IL_EPILOGUE)
            JL_PUSH(&copy->lines, run);
    }
    JL_ARRAY_FREE(&bounds);
    JL_ARRAY_FREE(&points);
}

static void destroy_code(struct copied_code *copy)
{
    for (size_t i = 0; i < copy->files.count; i++)
        free(copy->files.items[i].text);
    JL_ARRAY_FREE(&copy->files);
    JL_ARRAY_FREE(&copy->lines);
    jl_copy_free(&copy->code.bytes);
    jl_copy_free(&copy->code.unwind_data);
    free(copy->name);
    free(copy->raw_name);
    free(copy);
}

static struct copied_code *copy_code(struct jl_clr_codes *codes,
                                     const struct jl_clr_function *function,
                                     const struct jl_clr_method *method)
{
    const struct jl_runtime_host *host = codes->clr->host;
    struct jl_piece bytes = function->code.end - function->code.start <= MAX_FUNCTION_SIZE
                                ? jl_peek_copy(host, function->code.start, function->code.end)
                                : (struct jl_piece){0};
    if (!bytes.size)
        return NULL;
    struct jl_clr_tier tier =
        function->is_precompiled
            ? (struct jl_clr_tier){"precompiled", JL_TIER_BASELINE}
            : jl_clr_read_tier(codes->clr, function->method, method, function->method_start);
    struct copied_code *copy = jl_must_alloc(1, sizeof *copy);
    *copy = (struct copied_code){
        .code = {++codes->last_serial, bytes,
                 codes->cpu->copy_unwind_data(host, function->unwind_data)},
        .offset_in_method = (uint32_t)(function->code.start - function->method_start),
        .name = jl_must_strdup(method->name.text),
        .tier = tier.tier,
        .can_be_freed = function->is_collectible || !method->row};
    copy->raw_name = jl_must_format("%s [%s%s]", copy->name, tier.name,
                                    copy->offset_in_method ? ", handler" : "");
    struct jl_rule rule;
    if (codes->cpu->rule_from_unwind_data(&copy->code.unwind_data, UINT32_MAX, &rule))
        copy->code.body_rule =
            jl_rule_numbered(&codes->rules, jl_rule_intern(&codes->rules, &rule));
    if (method->row)
        read_lines(codes->clr, function, method, copy);
    JL_MUST(jl_map_put(&codes->by_serial, copy->code.serial, (uintptr_t)copy));
    return copy;
}

static struct jl_range range_of(const struct copied_code *copy)
{
    const struct jl_piece *bytes = &copy->code.bytes;
    return (struct jl_range){bytes->address, bytes->address + bytes->size};
}

static size_t first_ending_after(const struct jl_clr_codes *codes, uint64_t address)
{
    size_t low = 0, high = codes->current.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (range_of(codes->current.items[middle]).end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Whatever it overlaps has been freed. That keeps its serial, for frames that are already given. */
static void make_current(struct jl_clr_codes *codes, struct copied_code *copy)
{
    struct jl_range range = range_of(copy);
    size_t first = first_ending_after(codes, range.start), end = first,
           count = codes->current.count;
    while (end < count && range_of(codes->current.items[end]).start < range.end)
        end++;
    if (end > first)
        copy->code.doubtful_until = codes->clr->host->look_time;
    JL_PUSH(&codes->current, copy);
    struct copied_code **items = codes->current.items;
    memmove(items + first + 1, items + end, (count - end) * sizeof(struct copied_code *));
    items[first] = copy;
    codes->current.count -= end - first;
}

static bool is_same_code(const struct copied_code *copy, const struct jl_clr_function *function,
                         const struct jl_clr_method *method)
{
    return range_of(copy).start == function->code.start &&
           range_of(copy).end == function->code.end && strcmp(copy->name, method->name.text) == 0;
}

/* If nothing is there now, what was known may have been freed since the sample. */
static const struct jl_clr_code *look_up(struct jl_clr_codes *codes, uint64_t address,
                                         struct copied_code *known)
{
    struct jl_clr_function function;
    struct jl_clr_method method;
    struct copied_code *copy = NULL;
    enum jl_clr_finding finding = jl_clr_find_function(codes->sections, address, &function);
    if (finding == JL_CLR_FUNCTION &&
        jl_clr_read_method(codes->clr, codes->modules, function.method, &method) &&
        !(known && is_same_code(known, &function, &method)))
        copy = copy_code(codes, &function, &method);
    if (copy)
        make_current(codes, copy);
    else
        copy = known;
    if (!copy) {
        enum jl_clr_stub kind = finding == JL_CLR_STUB
                                    ? JL_CLR_DISPATCH_STUB
                                    : codes->cpu->recognise_stub(codes->clr->host, address);
        JL_MUST(jl_map_put(&codes->others, address, 1 + kind));
        return stub_code(kind);
    }
    copy->checked_time = codes->clr->host->look_time;
    return &copy->code;
}

const struct jl_clr_code *jl_clr_code_at(struct jl_clr_codes *codes, uint64_t address)
{
    uint64_t now = codes->clr->host->look_time;
    size_t index = first_ending_after(codes, address);
    struct copied_code *known = index < codes->current.count ? codes->current.items[index] : NULL;
    if (known && jl_range_holds(range_of(known), address))
        return known->can_be_freed && known->checked_time != now ? look_up(codes, address, known)
                                                                 : &known->code;
    if (codes->others_time != now)
        jl_map_deinit(&codes->others);
    codes->others_time = now;
    uint64_t other = jl_map_get(&codes->others, address);
    return other ? stub_code((enum jl_clr_stub)(other - 1)) : look_up(codes, address, NULL);
}

static struct jl_source_place place_at(const struct copied_code *copy, uint64_t offset)
{
    struct jl_source_place place = {
        copy->name, copy->files.count ? copy->files.items[0].text : NULL, copy->first_line};
    /* A place has one file, so lines that #line puts in another are left out. */
    for (size_t i = 0; i < copy->lines.count && copy->lines.items[i].offset <= offset; i++)
        place.line = copy->lines.items[i].file == place.file ? copy->lines.items[i].line : 0;
    return place;
}

bool jl_clr_describe(struct jl_clr_codes *codes, uint32_t serial, uint64_t offset,
                     struct jl_frame_description *description)
{
    description->place_count = 1;
    if (serial < JL_CLR_STUB_COUNT) {
        description->size = 1;
        description->tier = JL_TIER_STUB;
        description->places[0] = (struct jl_source_place){
            .function = serial == JL_CLR_WRITE_BARRIER ? "write barrier" : "dispatch stub"};
        return true;
    }
    struct copied_code *copy = jl_map_get_pointer(&codes->by_serial, serial);
    if (!copy)
        return false;
    copy->is_in_use = true;
    description->address = copy->code.bytes.address;
    description->size = (uint32_t)copy->code.bytes.size;
    description->offset = (uint32_t)offset;
    description->bytes = copy->code.bytes.bytes;
    description->raw_name = copy->raw_name;
    description->tier = copy->tier;
    description->places[0] = place_at(copy, copy->offset_in_method + offset);
    return true;
}

void jl_clr_codes_sweep(struct jl_clr_codes *codes)
{
    size_t kept = 0, position = 0;
    for (size_t i = 0; i < codes->current.count; i++) {
        if (codes->current.items[i]->is_in_use)
            codes->current.items[kept++] = codes->current.items[i];
    }
    codes->current.count = kept;
    struct jl_map all = codes->by_serial;
    codes->by_serial = (struct jl_map){0};
    for (struct copied_code *copy; (copy = jl_map_next_pointer(&all, &position));) {
        if (copy->is_in_use) {
            copy->is_in_use = false;
            JL_MUST(jl_map_put(&codes->by_serial, copy->code.serial, (uintptr_t)copy));
        } else {
            destroy_code(copy);
        }
    }
    jl_map_deinit(&all);
    jl_clr_modules_sweep(codes->modules);
}

struct jl_clr_codes *jl_clr_codes_create(const struct jl_clr *clr, const struct jl_dotnet_cpu *cpu)
{
    struct jl_clr_codes codes = {clr, cpu, jl_clr_sections_create(clr), jl_clr_modules_create(clr),
                                 .last_serial = JL_CLR_STUB_COUNT};
    return jl_must_copy(&codes, sizeof codes);
}

void jl_clr_codes_destroy(struct jl_clr_codes *codes)
{
    size_t position = 0;
    for (struct copied_code *copy; (copy = jl_map_next_pointer(&codes->by_serial, &position));)
        destroy_code(copy);
    jl_map_deinit(&codes->by_serial);
    jl_map_deinit(&codes->others);
    JL_ARRAY_FREE(&codes->current);
    jl_rule_set_deinit(&codes->rules);
    jl_clr_modules_destroy(codes->modules);
    jl_clr_sections_destroy(codes->sections);
    free(codes);
}
