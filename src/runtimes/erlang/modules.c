#include "runtimes/erlang/modules.h"

#include "base/rank.h"
#include "runtimes/erlang/cpu.h"

/* Positions in a header are in words. Its list of functions moves with each release. */
enum {
    HEADER_LINE_TABLE = 9,
    HEADER_FIRST_LIST = 11,
    HEADER_SIZE = 24,
    HEADER_ALIGNMENT = 64, /* bytes */
    MAX_FUNCTIONS = 1 << 16,
    MAX_PREAMBLE = 4096, /* bytes of shared code before the first function */
    MAX_MODULE_SIZE = 16 << 20,
    PAGE_SIZE = 4096,

    FUNCTION_NAME = 16, /* these two in bytes */
    FUNCTION_ENTRY = 40,
    MAX_LINES = 1 << 16,
    FILE_SHIFT = 24,
};

struct line_table {
    uint64_t files;
    uint32_t location_size, padding;
    uint64_t locations;
    uint64_t first_function; /* of a list: where each function's addresses begin */
};

struct erlang_line {
    uint64_t start;
    uint32_t line;
    char *file; /* NULL where it is the same as before */
};

struct erlang_function {
    uint32_t id;
    struct jl_range range;
    char *name;
    unsigned char *bytes;
    JL_ARRAY(struct erlang_line) lines;
    uint16_t *depths; /* NULL until a frame's size is asked for */
};

struct jl_erlang_module {
    uint64_t start, end;
    uint64_t header[HEADER_SIZE];
    uint64_t look_time;
    uint64_t doubtful_until; /* it has taken another's place at some time before this */
    bool is_used;
    size_t count;
    struct listed_function {
        uint64_t start;
        struct erlang_function *read;
    } * functions; /* with one more for the end */
};

static bool read_memory(const struct jl_erlang_modules *modules, uint64_t address, void *out,
                        size_t size)
{
    return modules->atoms.host->read(modules->atoms.host->context, address, out, size);
}

static void destroy_module(struct jl_erlang_modules *modules, struct jl_erlang_module *module)
{
    for (size_t i = 0; i < module->count; i++) {
        struct erlang_function *function = module->functions[i].read;
        if (!function)
            continue;
        jl_map_remove(&modules->functions, function->id);
        for (size_t j = 0; j < function->lines.count; j++)
            free(function->lines.items[j].file);
        JL_ARRAY_FREE(&function->lines);
        free(function->name);
        free(function->bytes);
        free(function->depths);
        free(function);
    }
    free(module->functions);
    free(module);
}

void jl_erlang_modules_sweep(struct jl_erlang_modules *modules)
{
    size_t kept = 0;
    for (size_t i = 0; i < modules->sorted.count; i++) {
        struct jl_erlang_module *module = modules->sorted.items[i];
        if (!module->is_used) {
            destroy_module(modules, module);
            continue;
        }
        module->is_used = false;
        modules->sorted.items[kept++] = module;
    }
    modules->sorted.count = kept;
}

void jl_erlang_modules_deinit(struct jl_erlang_modules *modules)
{
    for (size_t i = 0; i < modules->sorted.count; i++)
        destroy_module(modules, modules->sorted.items[i]);
    JL_ARRAY_FREE(&modules->sorted);
    jl_map_deinit(&modules->functions);
    jl_map_deinit(&modules->misses);
}

static struct jl_erlang_module *read_list(const struct jl_erlang_modules *modules,
                                          const uint64_t *header, uint64_t address, uint64_t list)
{
    size_t count = header[0];
    uint64_t *starts = jl_must_alloc(count + 2, sizeof *starts);
    bool is_sound = read_memory(modules, list, starts, (count + 2) * sizeof *starts) &&
                    starts[count + 1] - starts[count] > MAX_MODULE_SIZE && /* the list ends there */

                    starts[0] > address && starts[count] - address <= MAX_MODULE_SIZE;
    for (size_t i = 0; i < count; i++)
        is_sound &= starts[i] < starts[i + 1];
    /* A jump table can look like a header. */
    uint64_t name = 0;
    is_sound = is_sound && read_memory(modules, starts[0] + FUNCTION_NAME, &name, sizeof name) &&
               jl_erlang_is_atom(name);
    struct jl_erlang_module *module = is_sound ? jl_must_alloc(1, sizeof *module) : NULL;
    if (module) {
        *module = (struct jl_erlang_module){address, starts[count], .count = count};
        memcpy(module->header, header, sizeof module->header);
        module->functions = jl_must_alloc(count + 1, sizeof *module->functions);
        for (size_t i = 0; i <= count; i++)
            module->functions[i].start = starts[i];
    }
    free(starts);
    return module;
}

/* A header begins with the number of functions, and the first of them comes just after their list.
 */
static struct jl_erlang_module *read_module(const struct jl_erlang_modules *modules,
                                            const uint64_t *header, uint64_t address)
{
    struct jl_erlang_module *module = NULL;
    for (size_t i = HEADER_FIRST_LIST; header[0] - 1 < MAX_FUNCTIONS && i < HEADER_SIZE && !module;
         i++) {
        if (header[i] - (address + 8 * (i + header[0] + 1)) < MAX_PREAMBLE)
            module = read_list(modules, header, address, address + 8 * i);
    }
    return module;
}

/* The nearest one at or before an address, which need not reach it. */
static struct jl_erlang_module *search_back(const struct jl_erlang_modules *modules,
                                            uint64_t address)
{
    const struct jl_runtime_host *host = modules->atoms.host;
    uint64_t words[PAGE_SIZE / 8 + HEADER_SIZE] = {0};
    uint64_t page = address - address % PAGE_SIZE;
    (void)read_memory(modules, page + PAGE_SIZE, words, 8 * HEADER_SIZE);
    for (; address - page < MAX_MODULE_SIZE && host->is_generated(host->context, page);
         page -= PAGE_SIZE) {
        memcpy(words + PAGE_SIZE / 8, words, 8 * HEADER_SIZE);
        if (!read_memory(modules, page, words, PAGE_SIZE))
            break;
        for (size_t i = JL_MIN(PAGE_SIZE - 1, address - page) / HEADER_ALIGNMENT + 1; i-- > 0;) {
            size_t at = i * HEADER_ALIGNMENT;
            struct jl_erlang_module *module = read_module(modules, words + at / 8, page + at);
            if (module)
                return module;
        }
    }
    return NULL;
}

static size_t rank_of(const struct jl_erlang_modules *modules, uint64_t address)
{
    size_t low = 0, high = modules->sorted.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (modules->sorted.items[middle]->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* It takes the place of those that were purged. */
static void insert(struct jl_erlang_modules *modules, struct jl_erlang_module *module)
{
    size_t first = rank_of(modules, module->start), last = first;
    for (; last < modules->sorted.count && modules->sorted.items[last]->start < module->end;
         last++) {
        module->doubtful_until = modules->atoms.host->look_time;
        destroy_module(modules, modules->sorted.items[last]);
    }
    JL_MUST(JL_ARRAY_RESERVE(&modules->sorted, 1));
    struct jl_erlang_module **items = modules->sorted.items;
    memmove(items + first + 1, items + last,
            (modules->sorted.count - last) * sizeof(struct jl_erlang_module *));
    modules->sorted.count += 1 - (last - first);
    items[first] = module;
}

/* What was known of a process stays so when it has ended. */
static bool is_still_there(const struct jl_erlang_modules *modules, struct jl_erlang_module *module)
{
    uint64_t header[HEADER_FIRST_LIST], now = modules->atoms.host->look_time;
    if (module->look_time != now && read_memory(modules, module->start, header, sizeof header) &&
        memcmp(header, module->header, sizeof header) != 0)
        return false;
    module->look_time = now;
    return true;
}

static struct jl_erlang_module *module_at(struct jl_erlang_modules *modules, uint64_t address)
{
    size_t rank = rank_of(modules, address);
    struct jl_erlang_module *module =
        rank < modules->sorted.count ? modules->sorted.items[rank] : NULL;
    if (module && module->start <= address && is_still_there(modules, module))
        return module;
    if (modules->miss_time != modules->atoms.host->look_time)
        jl_map_deinit(&modules->misses);
    modules->miss_time = modules->atoms.host->look_time;
    if (jl_map_get(&modules->misses, address))
        return NULL;
    module = search_back(modules, address);
    if (module && address < module->end) {
        module->look_time = modules->atoms.host->look_time;
        insert(modules, module);
        return module;
    }
    if (module)
        destroy_module(modules, module);
    JL_MUST(jl_map_put(&modules->misses, address, true));
    return NULL;
}

static void read_lines(const struct jl_erlang_modules *modules,
                       const struct jl_erlang_module *module, size_t number,
                       struct erlang_function *function)
{
    uint64_t address = module->header[HEADER_LINE_TABLE], bounds[2], last_file = UINT64_MAX;
    struct line_table table;
    if (!read_memory(modules, address, &table, sizeof table) ||
        !read_memory(modules, address + offsetof(struct line_table, first_function) + 8 * number,
                     bounds, sizeof bounds) ||
        bounds[1] - bounds[0] > 8 * MAX_LINES || table.location_size > sizeof(uint32_t))
        return;
    for (uint64_t i = 0; i < (bounds[1] - bounds[0]) / 8; i++) {
        uint64_t at = bounds[0] + 8 * i, start, file;
        uint32_t location = 0;
        if (!read_memory(modules, at, &start, sizeof start) ||
            !read_memory(modules,
                         table.locations + (at - table.first_function) / 8 * table.location_size,
                         &location, table.location_size))
            return;
        struct erlang_line line = {start, location % (1 << FILE_SHIFT)};
        if (location && location >> FILE_SHIFT != last_file) {
            last_file = location >> FILE_SHIFT;
            if (read_memory(modules, table.files + 8 * last_file, &file, sizeof file))
                line.file = jl_erlang_string(modules->atoms.host, file);
        }
        JL_PUSH(&function->lines, line);
    }
}

static struct erlang_function *read_function(struct jl_erlang_modules *modules,
                                             const struct jl_erlang_module *module, size_t number)
{
    struct jl_range range = {module->functions[number].start, module->functions[number + 1].start};
    size_t size = range.end - range.start;
    uint64_t mfa[3] = {0};
    unsigned char *bytes = jl_must_alloc(size, 1);
    if (size >= FUNCTION_NAME + sizeof mfa && read_memory(modules, range.start, bytes, size))
        memcpy(mfa, bytes + FUNCTION_NAME, sizeof mfa);
    char *outer = jl_erlang_atom(&modules->atoms, mfa[0]);
    char *inner = jl_erlang_atom(&modules->atoms, mfa[1]);
    struct erlang_function *function = outer && inner ? jl_must_alloc(1, sizeof *function) : NULL;
    if (function) {
        *function = (struct erlang_function){
            ++modules->last_id, range, jl_must_format("%s:%s/%u", outer, inner, (uint8_t)mfa[2]),
            bytes};
        read_lines(modules, module, number, function);
        JL_MUST(jl_map_put(&modules->functions, function->id, (uintptr_t)function));
    } else {
        free(bytes);
    }
    free(outer);
    free(inner);
    return function;
}

struct jl_erlang_place jl_erlang_place_at(struct jl_erlang_modules *modules, uint64_t address)
{
    struct jl_erlang_module *module = module_at(modules, address);
    size_t after = module ? JL_RANK(module->functions, module->count, start, address) : 0;
    if (!after)
        return (struct jl_erlang_place){0};
    module->is_used = true;
    struct listed_function *listed = &module->functions[after - 1];
    if (!listed->read)
        listed->read = read_function(modules, module, after - 1);
    if (!listed->read)
        return (struct jl_erlang_place){0};
    return (struct jl_erlang_place){listed->read->id, listed->read->name,
                                    modules->atoms.host->sample_time < module->doubtful_until};
}

bool jl_erlang_frame_size(struct jl_erlang_modules *modules, uint32_t function, uint64_t pc,
                          uint64_t *size)
{
    struct erlang_function *found = jl_map_get_pointer(&modules->functions, function);
    if (!found || !jl_range_holds(found->range, pc))
        return false;
    if (!found->depths) {
        struct jl_piece code = {0, found->range.end - found->range.start, found->bytes};
        found->depths = jl_must_alloc(code.size, sizeof *found->depths);
        jl_erlang_cpu_for(modules->atoms.host->cpu->arch)
            ->measure_frames(&code, FUNCTION_ENTRY, found->depths);
    }
    uint16_t depth = found->depths[pc - found->range.start];
    *size = UINT64_C(8) * depth - 8;
    return depth;
}

bool jl_erlang_describe(struct jl_erlang_modules *modules, uint32_t function, uint64_t address,
                        struct jl_frame_description *description)
{
    const struct erlang_function *found = jl_map_get_pointer(&modules->functions, function);
    if (!found)
        return false;
    description->address = found->range.start;
    description->size = (uint32_t)(found->range.end - found->range.start);
    description->offset = (uint32_t)(address - found->range.start);
    description->bytes = found->bytes;
    description->tier = JL_TIER_BASELINE;
    struct jl_source_place place = {found->name};
    /* A function's first entry is its head. */
    for (size_t i = 0; i < found->lines.count && (!i || found->lines.items[i].start <= address);
         i++) {
        const struct erlang_line *line = &found->lines.items[i];
        place.function_line = i ? place.function_line : line->line;
        place.file = line->file ? line->file : place.file;
        place.line = line->line;
    }
    description->places[description->place_count++] = place;
    return true;
}
