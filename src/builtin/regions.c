#include "builtin/regions.h"

#include "agent/registry.h"

#if JL_HAS_PROFILER

/* The first region that ends above an address. Fills in, at each level, the one before that. */
static struct jl_region *search_regions(struct jl_regions *regions, uintptr_t address,
                                        struct jl_region *before[JL_REGION_LEVELS])
{
    struct jl_region *at = &regions->head, *next = NULL;
    for (unsigned level = JL_REGION_LEVELS; level-- > 0;) {
        while ((next = atomic_load(&at->next[level])) && next->end <= address)
            at = next;
        before[level] = at;
    }
    return next;
}

struct jl_region *jl_regions_find(struct jl_regions *regions, uintptr_t address)
{
    struct jl_region *before[JL_REGION_LEVELS], *found = search_regions(regions, address, before);
    return found && found->start <= address ? found : NULL;
}

/* A retired region keeps its links, so a reader that stands on it carries on. */
void jl_regions_retire(struct jl_regions *regions, uintptr_t start, uintptr_t end)
{
    struct jl_region *before[JL_REGION_LEVELS], *region;
    while ((region = search_regions(regions, start, before)) && region->start < end) {
        for (unsigned level = JL_REGION_LEVELS; level-- > 0;) {
            if (atomic_load(&before[level]->next[level]) == region)
                atomic_store(&before[level]->next[level], atomic_load(&region->next[level]));
        }
        region->next_retired = atomic_load(&regions->retired);
        while (!atomic_compare_exchange_weak(&regions->retired, &region->next_retired, region))
            continue;
    }
}

void jl_regions_insert(struct jl_regions *regions, struct jl_region *region)
{
    struct jl_region *before[JL_REGION_LEVELS];
    jl_regions_retire(regions, region->start, region->end);
    search_regions(regions, region->start, before);
    region->serial = ++regions->head.serial;

    uint64_t dice = jl_hash_word(region->serial);
    for (unsigned level = 0; level < JL_REGION_LEVELS; level++, dice >>= 2) {
        atomic_store(&region->next[level], atomic_load(&before[level]->next[level]));
        atomic_store(&before[level]->next[level], region);
        if (dice & 3)
            break;
    }
}

struct jl_region *jl_regions_take_retired(struct jl_regions *regions)
{
    return atomic_exchange(&regions->retired, NULL);
}

static struct jl_region *region_of_code(const struct jl_jit_code *code)
{
    struct jl_region *region = calloc(1, sizeof *region);
    struct jl_jit_code *copy = region ? jl_registry_copy(code) : NULL;
    if (!copy) {
        free(region);
        return NULL;
    }
    region->start = jl_code_start(copy);
    region->end = jl_code_end(copy);
    region->registered = copy;
    struct jl_code_unwind unwind = copy->unwind;
    uintptr_t address = jl_code_unwind_address(copy->function);
    if (unwind.frames_size)
        region->cfi = (struct jl_cfi){.cpu = jl_cpu_for(JL_ARCH_HOST),
                                      .frames = {address, unwind.frames_size, unwind.bytes},
                                      .header = {address + unwind.frames_size, unwind.header_size,
                                                 unwind.bytes + unwind.frames_size},
                                      .method = JL_BY_JIT_TABLE};
    return region;
}

bool jl_regions_add_code(struct jl_regions *regions, struct jl_jit_code *code, uint64_t time,
                         uint32_t thread)
{
    struct jl_region *region = region_of_code(code);
    if (!region)
        return false;
    region->registered_at = time;
    region->registered_by = thread;
    jl_regions_insert(regions, region);
    code->notes[JL_SLOT_PROFILER] = region->serial;
    return true;
}

void jl_regions_retire_code(struct jl_regions *regions, const struct jl_jit_code *code)
{
    const struct jl_region *region = jl_regions_find(regions, jl_code_start(code));
    if (region && region->serial == code->notes[JL_SLOT_PROFILER])
        jl_regions_retire(regions, region->start, region->end);
}

#endif
