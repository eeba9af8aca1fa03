/* unwind_step PERF_DATA: times the unwinders on the samples that all three walk alike. */
#include <fcntl.h>
#include <stdio.h>

#include "base/text.h"
#include "capture/source.h"
#include "support/clock.h"
#include "support/must.h"
#include "unwind/walk.h"
#include "unwinders.h"

enum {
    ROUNDS = 9,
    PAGE = 4096,
    DATA_AFTER_CODE = 16 << 20, /* how far a binary's tables and data may lie past its code */
};

static JL_ARRAY(struct module *) modules;
static JL_ARRAY(struct sample) samples;

/* The one that starts nearest below, since only the mappings of code are known. */
struct module *module_at(uint64_t address)
{
    static struct module *found;
    if (found && found->start <= address && address < found->end)
        return found;
    found = NULL;
    for (size_t i = 0; i < modules.count; i++) {
        struct module *module = modules.items[i];
        if (module->start <= address && address < module->end + DATA_AFTER_CODE &&
            (!found || module->start > found->start))
            found = module;
    }
    return found;
}

static void add_module(const struct jl_mapping_event *mapping)
{
    struct jl_error error;
    int fd = mapping->is_executable ? open(mapping->path, O_RDONLY | O_CLOEXEC) : -1;
    struct module found = {
        .start = mapping->start,
        .end = mapping->start + mapping->size,
        .image = fd < 0 ? NULL : jl_image_open(fd, mapping->path, NULL, &error),
        .cfi.cpu = jl_cpu_for(JL_ARCH_X86_64),
    };
    if (!found.image ||
        !jl_image_bias(found.image, mapping->start, mapping->size, mapping->offset, &found.bias) ||
        !jl_image_eh_frame(found.image, &found.cfi.frames, &found.cfi.header)) {
        jl_image_destroy(found.image);
        return;
    }
    struct module *module = jl_must_copy(&found, sizeof found);
    module->path = jl_must_strdup(mapping->path);
    module->table = jl_table_create(&module->rules, &module->cfi);
    JL_PUSH(&modules, module);
    libdw_add_module(module);
}

static void keep_event(void *context, const struct jl_event *event)
{
    (void)context;
    if (event->kind == JL_EVENT_MAPPING) {
        add_module(&event->mapping);
    } else if (event->kind == JL_EVENT_SAMPLE && event->sample.registers.known) {
        struct jl_piece stack = *event->sample.memory.pieces;
        stack.bytes = jl_must_copy(stack.bytes, stack.size);
        JL_PUSH(&samples, (struct sample){event->sample.registers, stack});
    }
}

static bool describe(void *context, struct jl_pc pc, struct jl_site *site)
{
    (void)context;
    struct module *module = module_at(pc.address);
    if (module)
        site->rule = jl_table_find(module->table, jl_pc_for_lookup(pc) - module->bias);
    return true;
}

size_t unwind_with_jitlens(const struct sample *sample, uint64_t *addresses)
{
    static struct jl_site_cache cache;
    static const struct jl_walk_callbacks callbacks = {
        .describe = describe, .cache = &cache, .generation = 1};
    static struct jl_frame frames[MAX_FRAMES];
    struct jl_memory memory = {&sample->stack, 1};
    struct jl_walk walk = {jl_cpu_for(JL_ARCH_X86_64), &memory, sample->registers, frames,
                           .capacity = MAX_FRAMES};
    jl_walk_run(&walk, &callbacks);
    for (size_t i = 0; i < walk.count; i++)
        addresses[i] = frames[i].pc.address;
    return walk.count;
}

static const struct {
    const char *name;
    unwinder *unwind;
} unwinders[] = {
    {"jitlens", unwind_with_jitlens},
    {"libunwind", unwind_with_libunwind},
    {"libdw", unwind_with_libdw},
};

static bool is_walked_alike(const struct sample *sample)
{
    uint64_t ours[MAX_FRAMES], theirs[MAX_FRAMES];
    size_t count = unwind_with_jitlens(sample, ours);
    for (size_t i = 1; i < JL_COUNT_OF(unwinders); i++)
        if (unwinders[i].unwind(sample, theirs) != count ||
            memcmp(ours, theirs, count * sizeof *ours) != 0)
            return false;
    return true;
}

/* A stack is either in the CPU's caches, as one just copied is, or is read from main memory. */
struct timing {
    unwinder *unwind;
    bool is_stack_cached;
    uint64_t *best; /* for each sample, over the rounds */
    double per_step;
};

static void time_round(struct timing *timing)
{
    static unsigned char copy[UINT16_MAX];
    uint64_t addresses[MAX_FRAMES], steps = 0, total = 0;
    for (size_t i = 0; i < samples.count; i++) {
        struct sample sample = samples.items[i];
        if (timing->is_stack_cached)
            sample.stack.bytes = memcpy(copy, sample.stack.bytes, sample.stack.size);
        uint64_t start = jl_now();
        steps += timing->unwind(&sample, addresses);
        uint64_t spent = jl_now() - start;
        if (!timing->best[i] || spent < timing->best[i])
            timing->best[i] = spent;
        total += timing->best[i];
    }
    timing->per_step = (double)total / (double)steps;
}

static void compare_steps(void)
{
    size_t recorded = samples.count;
    samples.count = 0;
    for (size_t i = 0; i < recorded; i++)
        if (is_walked_alike(&samples.items[i]))
            samples.items[samples.count++] = samples.items[i];
    printf("one step with warm rules, on the %zu of %zu samples that all three walk alike\n"
           "  %-12s%26s%26s\n",
           samples.count, recorded, "", "stack just copied", "stack in a large file");
    struct timing timings[2 * JL_COUNT_OF(unwinders)];
    for (size_t i = 0; i < JL_COUNT_OF(timings); i++)
        timings[i] = (struct timing){unwinders[i / 2].unwind, i % 2 == 0,
                                     jl_must_alloc(samples.count, sizeof(uint64_t))};
    for (size_t i = 0; i < ROUNDS * JL_COUNT_OF(timings); i++)
        time_round(&timings[i % JL_COUNT_OF(timings)]);
    for (size_t i = 0; i < JL_COUNT_OF(timings); i++) {
        if (i % 2 == 0)
            printf("  %-12s", unwinders[i / 2].name);
        printf("%11.1f ns %5.1f times%s", timings[i].per_step,
               timings[i].per_step / timings[i % 2].per_step, i % 2 ? "\n" : "");
        free(timings[i].best);
    }
}

static size_t bytes_of(const struct module *module)
{
    const struct jl_rule_set *set = &module->rules;
    return jl_table_bytes(module->table) + set->arena.total - set->arena.left +
           set->index.capacity * sizeof *set->index.slots +
           set->rules.capacity * sizeof *set->rules.items;
}

static void compare_sizes(void)
{
    printf("tables, with their rules and indexes, as a share of .eh_frame\n"
           "  %-28s%12s%16s%12s\n",
           "", ".eh_frame", "sampled pages", "all pages");
    size_t frames = 0, sampled = 0, all = 0;
    for (size_t i = 0; i < modules.count; i++) {
        struct module *module = modules.items[i];
        size_t size = module->cfi.frames.size, before = bytes_of(module);
        struct jl_fde fde;
        for (size_t position = 0; jl_cfi_next_fde(&module->cfi, &position, &fde);)
            for (uint64_t page = fde.start / PAGE; page * PAGE < fde.end; page++)
                jl_table_find(module->table, page * PAGE);
        printf("  %-28s%9zu kB%15.0f%%%11.0f%%\n", jl_base_name(module->path), size / 1000,
               100.0 * (double)before / (double)size,
               100.0 * (double)bytes_of(module) / (double)size);
        frames += size;
        sampled += before;
        all += bytes_of(module);
    }
    printf("  %-28s%9zu kB%15.0f%%%11.0f%%\n", "in all", frames / 1000,
           100.0 * (double)sampled / (double)frames, 100.0 * (double)all / (double)frames);
}

int main(int count, char **arguments)
{
    struct jl_error error = {"usage: unwind_step PERF_DATA"};
    struct jl_source *source = count == 2 ? jl_perf_data_open(arguments[1], &error) : NULL;
    enum jl_pump state = source ? JL_PUMP_MORE : JL_PUMP_FAILED;
    while (state == JL_PUMP_MORE)
        state = source->operations->pump(source, &(struct jl_event_sink){.deliver = keep_event},
                                         &error);
    if (state == JL_PUMP_FAILED) {
        jl_say("%s", error.text);
        return 1;
    }
    source->operations->destroy(source);
    compare_steps();
    compare_sizes();
    return 0;
}
