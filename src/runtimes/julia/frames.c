#include "runtimes/julia/frames.h"

#include "base/hash.h"
#include "base/rank.h"
#include "runtimes/julia/names.h"
#include "runtimes/julia/registry.h"
#include "runtimes/name_parser.h"
#include "runtimes/peek.h"

enum {
    MISS_GRANULE = 256,
};

/* The code of one object. */
struct julia_section {
    uint64_t start, end;
    struct jl_jit_object *object;
    bool is_used;
};

struct site {
    uint32_t function; /* its number, or 0 between functions */
    bool has_rule;
    struct jl_rule rule;
};

/* A frame's object is a function's number, and its position an address. */
struct julia_reader {
    struct jl_julia_registry registry;
    JL_ARRAY(struct julia_section) sections; /* sorted */
    struct jl_map sites;                     /* by address */
    struct jl_map functions;                 /* numbers, by their start */
    uint32_t last_function;
    struct jl_map misses; /* code that the registry did not have at miss_time */
    uint64_t miss_time;
    char *name; /* these two are of the last description */
    struct jl_piece code;
};

static void *attach(const struct jl_runtime_host *host)
{
    return jl_must_copy(&(struct julia_reader){{host}}, sizeof(struct julia_reader));
}

static void forget_sites(struct julia_reader *reader)
{
    size_t position = 0;
    for (struct site *site; (site = jl_map_next_pointer(&reader->sites, &position));)
        free(site);
    jl_map_deinit(&reader->sites);
}

static void detach(void *state)
{
    struct julia_reader *reader = state;
    for (size_t i = 0; i < reader->sections.count; i++)
        jl_jit_object_destroy(reader->sections.items[i].object);
    JL_ARRAY_FREE(&reader->sections);
    forget_sites(reader);
    jl_map_deinit(&reader->functions);
    jl_map_deinit(&reader->misses);
    free(reader->name);
    jl_copy_free(&reader->code);
    free(reader);
}

static bool owns(void *state, struct jl_pc pc)
{
    const struct jl_runtime_host *host = ((struct julia_reader *)state)->registry.host;
    return host->is_generated(host->context, pc.address);
}

/* Code of another JIT, such as PCRE's, is sought once in a look. */
static struct jl_jit_object *read_object(struct julia_reader *reader, uint64_t address,
                                         struct jl_range *code)
{
    if (reader->miss_time != reader->registry.host->look_time)
        jl_map_deinit(&reader->misses);
    reader->miss_time = reader->registry.host->look_time;
    if (jl_map_get(&reader->misses, address / MISS_GRANULE))
        return NULL;
    struct jl_jit_object *object = jl_julia_read_object(&reader->registry, address, code);
    JL_MUST(object || jl_map_put(&reader->misses, address / MISS_GRANULE, true));
    return object;
}

static struct jl_jit_object *object_at(struct julia_reader *reader, uint64_t address)
{
    size_t count = reader->sections.count;
    size_t rank = JL_RANK(reader->sections.items, count, end, address);
    if (rank == count || reader->sections.items[rank].start > address) {
        struct jl_range code;
        struct jl_jit_object *object = read_object(reader, address, &code);
        if (!object)
            return NULL;
        JL_MUST(JL_ARRAY_RESERVE(&reader->sections, 1));
        struct julia_section *at = &reader->sections.items[rank];
        struct julia_section added = {JL_MAX(code.start, rank ? at[-1].end : 0),
                                      rank < count ? JL_MIN(code.end, at->start) : code.end,
                                      object};
        memmove(at + 1, at, (reader->sections.count++ - rank) * sizeof *at);
        *at = added;
    }
    reader->sections.items[rank].is_used = true;
    return reader->sections.items[rank].object;
}

static const struct site *site_at(struct julia_reader *reader, uint64_t address)
{
    struct site *site = jl_map_get_pointer(&reader->sites, address);
    struct jl_jit_object *object = site ? NULL : object_at(reader, address);
    struct jl_symbol function;
    if (!object)
        return site;
    site = jl_must_alloc(1, sizeof *site);
    JL_MUST(jl_map_put(&reader->sites, address, (uintptr_t)site));
    site->has_rule = jl_jit_object_rule(object, reader->registry.host->cpu, address, &site->rule);
    if (jl_jit_object_function(object, address, &function) &&
        !(site->function = (uint32_t)jl_map_get(&reader->functions, function.start))) {
        site->function = ++reader->last_function;
        JL_MUST(jl_map_put(&reader->functions, function.start, site->function));
    }
    return site;
}

static bool unwind(void *state, struct jl_walk *walk, struct jl_runtime_output *output,
                   enum jl_ending *ending)
{
    struct julia_reader *reader = state;
    const struct jl_runtime_host *host = reader->registry.host;
    uint64_t address = jl_pc_for_lookup(walk->registers.pc);
    const struct site *site = site_at(reader, address);
    if (!site || !site->function)
        return false;
    jl_give_frame(output, site->function, address, 0);
    output->hides_native = true;
    /* A task switch or a throw changes stacks with no word in the table. */
    struct jl_walk caller = *walk;
    if (!site->has_rule || jl_walk_step(&caller, &site->rule) != JL_STEPPED ||
        !host->is_code(host->context, caller.registers.pc.address))
        return false;
    *walk = caller;
    *ending = JL_STEPPED;
    return true;
}

static const unsigned char *bytes_of(struct julia_reader *reader, const struct jl_symbol *function)
{
    if (reader->code.address != function->start) {
        jl_copy_free(&reader->code);
        reader->code =
            jl_peek_copy(reader->registry.host, function->start, function->start + function->size);
    }
    return reader->code.size == function->size ? reader->code.bytes : NULL;
}

static bool symbolize(void *state, uint32_t number, uint64_t address,
                      struct jl_frame_description *description)
{
    struct julia_reader *reader = state;
    struct jl_jit_object *object = object_at(reader, address);
    struct jl_symbol function;
    (void)number;
    if (!object || !jl_jit_object_function(object, address, &function))
        return false;
    struct jl_code_name name = {jl_span_of(function.name)};
    if (!jl_julia_parse_name(function.name, &name))
        name = (struct jl_code_name){jl_span_of(function.name), .tier = JL_TIER_STUB};
    free(reader->name);
    reader->name = jl_must_format("%.*s", (int)name.function.length, name.function.text);
    description->address = function.start;
    description->size = (uint32_t)function.size;
    description->offset = (uint32_t)(address - function.start);
    description->bytes = bytes_of(reader, &function);
    description->raw_name = function.name;
    description->tier = name.tier;

    struct jl_source_frame frames[JL_MAX_PLACES];
    size_t count = jl_jit_object_source_at(object, address, frames, JL_MAX_PLACES);
    description->places[0] = (struct jl_source_place){reader->name};
    description->place_count = JL_MAX(count, 1);
    for (size_t i = 0; i < count; i++) {
        const char *fallback = i ? "[inlined]" : reader->name;
        description->places[i] =
            (struct jl_source_place){frames[i].function ? frames[i].function : fallback,
                                     frames[i].file ? frames[i].file : frames[i].function_file,
                                     frames[i].function_line, frames[i].line};
    }
    return true;
}

static void sweep(void *state)
{
    struct julia_reader *reader = state;
    size_t kept = 0;
    for (size_t i = 0; i < reader->sections.count; i++) {
        struct julia_section section = reader->sections.items[i];
        if (section.is_used)
            reader->sections.items[kept++] =
                (struct julia_section){section.start, section.end, section.object};
        else
            jl_jit_object_destroy(section.object);
    }
    reader->sections.count = kept;
    forget_sites(reader);
}

const struct jl_runtime_ops jl_julia_ops = {
    attach, detach, .owns = owns, .unwind = unwind, .symbolize = symbolize, .sweep = sweep};
