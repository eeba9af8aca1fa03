#include "symbolize/kernel.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"
#include "support/must.h"
#include "symbols/kernel.h"

#define KERNEL_PATH "[kernel.kallsyms]"

struct added_symbol {
    uint64_t start, size;
    char *name;
};

struct waiting_location {
    uint64_t address;
    uint32_t row;
};

struct jl_kernel {
    const struct jl_period *period;
    const struct jl_binary_options *options;

    /* From a perf.data: which kernel it was, and where one symbol lay in that boot. */
    struct jl_build_id build_id;
    char *anchor_name;
    uint64_t anchor_address, start, end;
    JL_ARRAY(struct added_symbol) added;

    struct jl_kernel_symbols *symbols;
    struct jl_map codes, locations;
    uint64_t next_code_address;
    JL_ARRAY(struct waiting_location) waiting;
};

struct jl_kernel *jl_kernel_create(const struct jl_period *period,
                                   const struct jl_binary_options *options)
{
    return jl_must_copy(&(struct jl_kernel){period, options}, sizeof(struct jl_kernel));
}

void jl_kernel_forget_rows(struct jl_kernel *kernel)
{
    jl_map_deinit(&kernel->codes);
    jl_map_deinit(&kernel->locations);
}

void jl_kernel_destroy(struct jl_kernel *kernel)
{
    jl_kernel_forget_rows(kernel);
    for (size_t i = 0; i < kernel->added.count; i++)
        free(kernel->added.items[i].name);
    free(kernel->added.items);
    free(kernel->waiting.items);
    free(kernel->anchor_name);
    jl_kernel_symbols_destroy(kernel->symbols);
    free(kernel);
}

void jl_kernel_map(struct jl_kernel *kernel, const struct jl_mapping_event *mapping)
{
    if (!jl_starts_with(mapping->path, KERNEL_PATH) || kernel->anchor_name)
        return;
    kernel->build_id = mapping->build_id;
    kernel->anchor_name = jl_must_strdup(mapping->path + strlen(KERNEL_PATH));
    kernel->anchor_address = mapping->offset;
    kernel->start = mapping->start;
    kernel->end = mapping->start + mapping->size;
}

static void forget_locations_in(struct jl_kernel *kernel, const struct added_symbol *symbol)
{
    if (symbol->size > kernel->locations.capacity) {
        jl_map_deinit(&kernel->locations);
        return;
    }
    for (uint64_t offset = 0; offset < symbol->size; offset++)
        jl_map_remove(&kernel->locations, symbol->start + offset);
}

void jl_kernel_add_symbol(struct jl_kernel *kernel, const struct jl_event *event)
{
    struct added_symbol symbol = {event->kernel_symbol.start, event->kernel_symbol.size, NULL};
    size_t kept = 0;
    for (size_t i = 0; i < kernel->added.count; i++) {
        struct added_symbol *known = &kernel->added.items[i];
        if (symbol.start - known->start < known->size ||
            known->start - symbol.start < symbol.size) {
            forget_locations_in(kernel, known);
            free(known->name);
        } else {
            kernel->added.items[kept++] = *known;
        }
    }
    kernel->added.count = kept;
    /* Code from before the recording is not among the added, and its addresses are reused too. */
    forget_locations_in(kernel, &symbol);
    if (!event->kernel_symbol.is_removed) {
        symbol.name = jl_must_strdup(event->kernel_symbol.name);
        JL_PUSH(&kernel->added, symbol);
    }
}

static bool is_running_kernel(const struct jl_kernel *kernel, const struct jl_source_facts *facts)
{
    unsigned char running[sizeof kernel->build_id.bytes];
    struct utsname machine;
    if (facts->is_live)
        return true;
    if (kernel->build_id.size && jl_running_kernel_build_id(running) == kernel->build_id.size)
        return memcmp(running, kernel->build_id.bytes, kernel->build_id.size) == 0;
    return facts->kernel_release && uname(&machine) == 0 &&
           strcmp(facts->kernel_release, machine.release) == 0;
}

static char *find_kallsyms(const struct jl_kernel *kernel)
{
    for (size_t i = 0; i < kernel->options->directory_count; i++) {
        char *path = jl_must_format("%s/kallsyms", kernel->options->directories[i]);
        if (access(path, R_OK) == 0)
            return path;
        free(path);
    }
    if (is_running_kernel(kernel, kernel->options->facts))
        return jl_must_strdup(JL_RUNNING_KALLSYMS);
    return jl_perf_cache_path(NULL, &kernel->build_id, "kallsyms");
}

static void open_symbols(struct jl_kernel *kernel)
{
    struct jl_kernel_placement placement = {kernel->anchor_name, kernel->anchor_address,
                                            kernel->start, kernel->end};
    char *path = find_kallsyms(kernel);
    kernel->symbols = jl_kernel_symbols_open(path, &placement);
    free(path);
}

static bool find_added_symbol(const struct jl_kernel *kernel, uint64_t address,
                              struct jl_symbol *symbol)
{
    for (size_t i = 0; i < kernel->added.count; i++) {
        const struct added_symbol *added = &kernel->added.items[i];
        if (address - added->start < added->size) {
            *symbol = (struct jl_symbol){added->start, added->size, added->name};
            return true;
        }
    }
    return false;
}

/* Offsets from the symbol are all that is kept: a profile must not give away the kernel's layout.
 */
static struct jl_location location_in(struct jl_kernel *kernel, const struct jl_symbol *found,
                                      uint64_t address)
{
    struct jl_profile *profile = kernel->period->profile;
    bool is_named = found;
    struct jl_symbol symbol = is_named ? *found : (struct jl_symbol){0, 1, "[kernel]"};
    uint64_t key = jl_hash_pair(symbol.start, jl_hash_bytes(symbol.name, strlen(symbol.name)));
    struct jl_location location = {.code = (uint32_t)jl_map_get(&kernel->codes, key),
                                   .offset = is_named ? (uint32_t)(address - symbol.start) : 0};
    if (!location.code) {
        struct jl_code code = {.size = (uint32_t)JL_MIN(symbol.size, UINT32_MAX),
                               .tier = JL_TIER_KERNEL,
                               .flags = is_named ? 0 : JL_CODE_UNNAMED};
        code.address = kernel->next_code_address;
        kernel->next_code_address += code.size;
        code.module =
            jl_profile_module(profile, (struct jl_module){jl_profile_string(profile, "[kernel]"), 0,
                                                          JL_MODULE_KERNEL});
        code.function = jl_profile_function(
            profile, (struct jl_function){.name = jl_profile_string(profile, symbol.name),
                                          .module = code.module});
        location.code = jl_profile_add_code(profile, code);
        JL_MUST(location.code && jl_map_put(&kernel->codes, key, location.code));
    }
    return location;
}

uint32_t jl_kernel_location(struct jl_kernel *kernel, uint64_t address)
{
    uint32_t row = (uint32_t)jl_map_get(&kernel->locations, address);
    if (row)
        return row;
    struct jl_symbol symbol;
    bool is_added = find_added_symbol(kernel, address, &symbol);
    struct jl_location location =
        is_added ? location_in(kernel, &symbol, address) : (struct jl_location){0};
    row = jl_profile_add_location(kernel->period->profile, location, NULL);
    JL_MUST(row && jl_map_put(&kernel->locations, address, row));
    if (!is_added)
        JL_PUSH(&kernel->waiting, (struct waiting_location){address, row});
    if (!is_added && !kernel->symbols)
        open_symbols(kernel);
    return row;
}

bool jl_kernel_is_loading(const struct jl_kernel *kernel)
{
    return jl_kernel_symbols_are_loading(kernel->symbols);
}

void jl_kernel_name_locations(struct jl_kernel *kernel)
{
    for (size_t i = 0; i < kernel->waiting.count; i++) {
        struct waiting_location waiting = kernel->waiting.items[i];
        struct jl_symbol symbol;
        bool is_named = jl_kernel_symbol_at(kernel->symbols, waiting.address, &symbol);
        /* What lies there now may have come after the sample. */
        struct jl_symbol later;
        is_named &= !find_added_symbol(kernel, waiting.address, &later);
        struct jl_location location =
            location_in(kernel, is_named ? &symbol : NULL, waiting.address);
        kernel->period->profile->locations.items[waiting.row] = location;
        /* A live recording is not told when another BPF program takes this one's place. */
        if (is_named && kernel->options->host->is_live && jl_starts_with(symbol.name, "bpf_prog_"))
            jl_map_remove(&kernel->locations, waiting.address);
    }
    kernel->waiting.count = 0;
}
