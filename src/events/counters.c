#include "events/counters.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "capture/live.h"
#include "capture/perf_ring.h"

#define SOFTWARE(counter) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##counter
#define HARDWARE(counter) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##counter
#define CACHE(cache, operation, result)                                                         \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
                            PERF_COUNT_HW_CACHE_RESULT_##result << 16
/* clang-format off */
#define CACHE_COUNTERS(name, cache)                      \
    {name "-loads", CACHE(cache, READ, ACCESS)},         \
    {name "-load-misses", CACHE(cache, READ, MISS)},     \
    {name "-stores", CACHE(cache, WRITE, ACCESS)},       \
    {name "-store-misses", CACHE(cache, WRITE, MISS)}
/* clang-format on */

static const struct named_counter {
    const char *name;
    uint32_t type, config;
    const char *alias;
    bool needs_kernel;
} counters[] = {
    {"page-faults", SOFTWARE(PAGE_FAULTS), "faults"},
    {"minor-faults", SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", SOFTWARE(PAGE_FAULTS_MAJ)},
    {"alignment-faults", SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", SOFTWARE(EMULATION_FAULTS)},
    {"context-switches", SOFTWARE(CONTEXT_SWITCHES), "cs", true},
    {"cpu-migrations", SOFTWARE(CPU_MIGRATIONS), "migrations", true},
    {"cycles", HARDWARE(CPU_CYCLES), "cpu-cycles"},
    {"ref-cycles", HARDWARE(REF_CPU_CYCLES)},
    {"bus-cycles", HARDWARE(BUS_CYCLES)},
    {"instructions", HARDWARE(INSTRUCTIONS)},
    {"branches", HARDWARE(BRANCH_INSTRUCTIONS), "branch-instructions"},
    {"branch-misses", HARDWARE(BRANCH_MISSES)},
    {"cache-references", HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", HARDWARE(CACHE_MISSES)},
    {"stalled-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND)},
    CACHE_COUNTERS("L1-dcache", L1D),
    CACHE_COUNTERS("L1-icache", L1I),
    CACHE_COUNTERS("LLC", LL),
    CACHE_COUNTERS("dTLB", DTLB),
    CACHE_COUNTERS("iTLB", ITLB),
    CACHE_COUNTERS("branch", BPU),
    CACHE_COUNTERS("node", NODE),
};

/* "r" and the CPU's own code for an event, in hexadecimal. */
static bool is_raw(const char *name)
{
    size_t digits = name[0] == 'r' ? strspn(name + 1, "0123456789abcdefABCDEF") : 0;
    return digits && digits <= 2 * sizeof(uint64_t) && !name[1 + digits];
}

bool jl_find_counter(const char *name, struct jl_sampled_event *event)
{
    if (!strcmp(name, jl_timer_event.name) || !strcmp(name, "task-clock")) {
        *event = jl_timer_event;
        return true;
    }
    *event = (struct jl_sampled_event){.trigger = JL_TRIGGER_COUNTER};
    for (const struct named_counter *at = counters; at < counters + JL_COUNT_OF(counters); at++) {
        if (strcmp(name, at->name) != 0 && !(at->alias && !strcmp(name, at->alias)))
            continue;
        event->type = at->type;
        event->config = at->config;
        event->needs_kernel = at->needs_kernel;
        return true;
    }
    if (!is_raw(name))
        return false;
    event->type = PERF_TYPE_RAW;
    event->config = strtoull(name + 1, NULL, 16);
    return true;
}

static bool is_present(const struct named_counter *counter)
{
    struct perf_event_attr attr = jl_perf_idle_attr();
    attr.type = counter->type;
    attr.config = counter->config;
    int descriptor = jl_perf_open(&attr, 0, -1, 0);
    if (descriptor >= 0)
        close(descriptor);
    return descriptor >= 0;
}

void jl_print_counters(FILE *file)
{
    fprintf(file, "%s\n", jl_timer_event.name);
    for (size_t i = 0; i < JL_COUNT_OF(counters); i++)
        if (is_present(&counters[i]))
            fprintf(file, "%s\n", counters[i].name);
}
