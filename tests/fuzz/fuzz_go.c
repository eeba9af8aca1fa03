/*
 * Go's reader, on a process that lies. The input is that process's memory, from BASE on: the code
 * of the routines below, then a script of samples, then the thread and its stacks.
 * harness/made_go.py writes the seeds.
 */
#include "capture/plan_builder.h"
#include "fuzz.h"
#include "lying_stack.h"
#include "runtimes/runtime.h"

extern const struct jl_runtime jl_go_runtime;

static const char *const routines[] = {"runtime.systemstack",
                                       "runtime.asmcgocall",
                                       "runtime.cgocallback",
                                       "runtime.morestack",
                                       "runtime.mcall",
                                       "gogo",
                                       "time.now",
                                       "crosscall2",
                                       "runtime.sigreturn",
                                       "runtime.sigpanic",
                                       "runtime.goexit",
                                       "runtime.schedule"};

enum {
    BASE = 0x100000,
    ROUTINE_SIZE = 64,
    SCRIPT = ROUTINE_SIZE * JL_COUNT_OF(routines),
    SAMPLE_COUNT = 12
};

struct go_sample {
    struct lie lie;
    uint64_t pc, sp, other_registers, thread_pointer;
};

static uint64_t find_routine(void *context, const char *name)
{
    (void)context;
    for (size_t i = 0; i < JL_COUNT_OF(routines); i++) {
        if (strcmp(routines[i], name) == 0)
            return BASE + ROUTINE_SIZE * i;
    }
    return 0;
}

static const char *routine_at(void *context, uint64_t address, struct jl_range *code)
{
    (void)context;
    uint64_t start = address - address % ROUTINE_SIZE;
    *code = (struct jl_range){start, start + ROUTINE_SIZE};
    return address - BASE < SCRIPT ? routines[(address - BASE) / ROUTINE_SIZE] : NULL;
}

static const char *binary_at(void *context, uint64_t address)
{
    return is_lying_memory(context, address) ? routines[0] : NULL;
}

/* The last byte of a routine is the size of its frame. */
static const struct jl_rule *table_rule(void *context, uint64_t address)
{
    static struct jl_rule rule;
    uint8_t size;
    if (!read_lying_memory(context, address | (ROUTINE_SIZE - 1), &size, 1))
        return NULL;
    jl_rule_at_entry(jl_cpu_for(JL_ARCH_X86_64), &rule);
    rule.cfa.offset[0] += size;
    return &rule;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct jl_runtime_ops *ops = jl_go_runtime.ops;
    struct go_sample samples[SAMPLE_COUNT];
    if (size < SCRIPT + sizeof samples)
        return 0;
    memcpy(samples, data + SCRIPT, sizeof samples);
    struct lying_process process = {BASE, size, jl_must_copy(data, size)};
    struct jl_runtime_host host = lying_host(&process);
    host.find_symbol = find_routine;
    host.raw_name_at = routine_at;
    host.binary_at = binary_at;
    host.read_code = read_lying_code;
    host.table_rule = table_rule;
    void *reader = ops->attach(&host);
    for (const struct go_sample *sample = samples; reader && sample < samples + SAMPLE_COUNT;
         sample++) {
        tell_lie(&host, (struct lie){0, sample->lie.changed_address, sample->lie.changed_value},
                 ops, reader);
        struct jl_registers registers = {{sample->pc}};
        for (unsigned i = 0; i < host.cpu->register_count; i++)
            jl_register_set(&registers, i,
                            i == host.cpu->sp ? sample->sp : sample->other_registers);
        FUZZ_CHECK(!walk_lying_stack(&process, ops, reader, registers, sample->thread_pointer)
                        .frames.count);
    }
    if (reader) {
        struct jl_plan_builder plan = {0};
        ops->plan_capture(reader, &plan);
        FUZZ_CHECK(jl_plan_end_part(&plan));
        ops->detach(reader);
    }
    free(process.bytes);
    return 0;
}
