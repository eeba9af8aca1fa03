#include "runtimes/process_host.h"

#include "target/code_details.h"

static const struct jl_space_view *view_of(void *context)
{
    return ((const struct jl_process_host *)context)->view;
}

static bool read_memory(void *context, uint64_t address, void *out, size_t size)
{
    JL_HOLD_TARGET(view_of(context)->space->host);
    return jl_live_memory_read(&view_of(context)->space->memory, address, out, size);
}

/* V8 maps a part of its binary a second time, from which nothing else is at the usual distance. */
static bool is_largest_of_its_binary(const struct jl_mappings *mappings,
                                     const struct jl_mapping *mapping)
{
    for (size_t i = 0; i < mappings->sorted.count; i++) {
        const struct jl_mapping *other = &mappings->sorted.items[i];
        if (other->binary == mapping->binary &&
            other->end - other->start > mapping->end - mapping->start)
            return false;
    }
    return true;
}

/* Goes through the runtime's own binaries that can be read, from the mapping at *next on. */
static struct jl_image *next_own_image(const struct jl_process_host *process, size_t *next,
                                       uint64_t *bias)
{
    struct jl_address_space *space = process->view->space;
    while (*next < space->mappings.sorted.count) {
        const struct jl_mapping *mapping = &space->mappings.sorted.items[(*next)++];
        if (!mapping->binary || !(mapping->binary->runtimes >> process->runtime & 1) ||
            !is_largest_of_its_binary(&space->mappings, mapping))
            continue;
        struct jl_place place = jl_space_locate(space, mapping->start);
        *bias = mapping->start - place.linked;
        if (place.kind == JL_PLACE_BINARY)
            return place.binary->image;
    }
    return NULL;
}

static uint64_t find_symbol(void *context, const char *name)
{
    JL_HOLD_TARGET(view_of(context)->space->host);
    struct jl_symbol symbol;
    uint64_t bias;
    size_t next = 0;
    for (struct jl_image *image; (image = next_own_image(context, &next, &bias));)
        if (jl_image_find_symbol(image, name, &symbol))
            return symbol.start + bias;
    return 0;
}

static bool read_initial(void *context, const char *name, void *out, size_t size)
{
    JL_HOLD_TARGET(view_of(context)->space->host);
    struct jl_symbol symbol;
    struct jl_piece segment;
    uint64_t bias;
    size_t next = 0;
    for (struct jl_image *image; (image = next_own_image(context, &next, &bias));)
        if (jl_image_find_symbol(image, name, &symbol) &&
            jl_image_segment_at(image, symbol.start, &segment))
            return jl_memory_read(&(struct jl_memory){&segment, 1}, symbol.start, out, size);
    return false;
}

static const char *binary_at(void *context, uint64_t address)
{
    JL_HOLD_TARGET(view_of(context)->space->host);
    const struct jl_mapping *mapping =
        jl_mappings_find(&view_of(context)->space->mappings, address);
    return mapping && mapping->binary ? mapping->binary->path : NULL;
}

static bool find_thread_local(void *context, const char *name, int32_t *offset)
{
    JL_HOLD_TARGET(view_of(context)->space->host);
    uint64_t bias;
    size_t next = 0;
    const struct jl_image *image = next_own_image(context, &next, &bias);
    return image && jl_image_thread_local(image, name, offset);
}

static bool own_segment(void *context, size_t index, struct jl_piece *segment)
{
    JL_HOLD_TARGET(view_of(context)->space->host);
    struct jl_load_segment load;
    uint64_t bias;
    size_t next = 0;
    for (struct jl_image *image; (image = next_own_image(context, &next, &bias));) {
        for (size_t i = 0; jl_image_load_segment(image, i, &load); i++) {
            if (jl_image_segment_at(image, load.address, segment) && !index--) {
                segment->address += bias;
                return true;
            }
        }
    }
    return false;
}

static bool is_bare_code(void *context, uint64_t address)
{
    JL_HOLD_TARGET(view_of(context)->space->host);
    struct jl_place place = jl_space_locate(view_of(context)->space, address);
    uint64_t start, end;
    return place.kind == JL_PLACE_BINARY &&
           !jl_binary_function_bounds(place.binary, place.linked, &start, &end);
}

static bool function_at(void *context, uint64_t address, struct jl_range *code)
{
    JL_HOLD_TARGET(view_of(context)->space->host);
    struct jl_place place = jl_space_locate(view_of(context)->space, address);
    uint64_t start, end, bias = address - place.linked;
    if (place.kind != JL_PLACE_BINARY ||
        !jl_binary_function_bounds(place.binary, place.linked, &start, &end))
        return false;
    *code = (struct jl_range){start + bias, end + bias};
    return true;
}

static const struct jl_rule *table_rule(void *context, uint64_t address)
{
    JL_HOLD_TARGET(view_of(context)->space->host);
    struct jl_place place = jl_space_locate(view_of(context)->space, address);
    return place.kind == JL_PLACE_BINARY ? jl_binary_rule(place.binary, place.linked) : NULL;
}

static char *read_file(void *context, const char *path, size_t *size)
{
    JL_HOLD_TARGET(view_of(context)->space->host);
    const struct jl_address_space *space = view_of(context)->space;
    return space->host->is_live ? jl_identity_read_file(jl_space_identity(space), path, size)
                                : NULL;
}

static bool is_code(void *context, uint64_t address)
{
    if (jl_mappings_find(&view_of(context)->space->mappings, address))
        return true;
    JL_HOLD_TARGET(view_of(context)->space->host);
    return jl_view_has_code(view_of(context), address);
}

static bool is_generated(void *context, uint64_t address)
{
    struct jl_address_space *space = view_of(context)->space;
    const struct jl_mapping *mapping = jl_mappings_find(&space->mappings, address);
    if (!mapping || !__atomic_load_n(&mapping->binary, __ATOMIC_RELAXED))
        return mapping;
    JL_HOLD_TARGET(space->host);
    return jl_space_locate(space, address).kind == JL_PLACE_GENERATED;
}

static const char *raw_name_at(void *context, uint64_t address, struct jl_range *range)
{
    JL_HOLD_TARGET(view_of(context)->space->host);
    const struct jl_space_view *view = view_of(context);
    struct jl_generated_code *code = jl_view_generated(view, address).code;
    if (code) {
        *range = (struct jl_range){code->address, code->address + code->size};
        return jl_code_name(code);
    }
    struct jl_place place = jl_space_locate(view->space, address);
    struct jl_symbol symbol;
    if (place.kind != JL_PLACE_BINARY ||
        !jl_image_symbol_at(place.binary->image, place.linked, &symbol))
        return NULL;
    uint64_t start = symbol.start + (address - place.linked);
    *range = (struct jl_range){start, start + symbol.size};
    return symbol.name;
}

static size_t read_code(void *context, uint64_t address, void *out, size_t size)
{
    JL_HOLD_TARGET(view_of(context)->space->host);
    return jl_view_read_code(view_of(context), address, out, size);
}

static void warn(void *context, const char *text)
{
    JL_HOLD_TARGET(view_of(context)->space->host);
    const struct jl_address_space *space = view_of(context)->space;
    jl_host_warn(space->host, "%s: %s", space->name, text);
}

void jl_process_host_init(struct jl_process_host *process, const struct jl_space_view *view,
                          uint8_t runtime, const struct jl_cpu *cpu)
{
    process->view = view;
    process->runtime = runtime;
    process->host = (struct jl_runtime_host){.context = process,
                                             .cpu = cpu,
                                             .read = read_memory,
                                             .find_symbol = find_symbol,
                                             .find_thread_local = find_thread_local,
                                             .read_file = read_file,
                                             .is_code = is_code,
                                             .is_generated = is_generated,
                                             .raw_name_at = raw_name_at,
                                             .read_code = read_code,
                                             .warn = warn,
                                             .read_initial = read_initial,
                                             .binary_at = binary_at,
                                             .own_segment = own_segment,
                                             .is_bare_code = is_bare_code,
                                             .function_at = function_at,
                                             .table_rule = table_rule};
}
