/*
 * PHP's reader, on a process that lies. The input is that process's memory, which begins with
 * executor_globals and ends with compiled code. Its first bytes also say what each native frame is.
 */
#include "fuzz.h"
#include "runtimes/php/reader.h"
#include "script_reader.h"
#include "support/clock.h"

enum {
    BASE = 0x1000000,
    HEAD_SIZE = 64, /* which is all that the binary's file holds */
    FIRST_FRAME = BASE + 640,
    STACK = BASE + 3072,
    COMPILED = BASE + 3840,
    FUNCTIONS = 0x5000,
    FUNCTION_SIZE = 0x100
};

static uint64_t find_symbol(void *context, const char *name)
{
    (void)context;
    if (strcmp(name, "executor_globals") == 0)
        return BASE;
    return strcmp(name, "execute_ex") == 0 ? FUNCTIONS : FUNCTIONS + FUNCTION_SIZE;
}

static const char *raw_name_at(void *context, uint64_t address, struct jl_range *code)
{
    (void)context;
    *code = (struct jl_range){address, address + FUNCTION_SIZE};
    return "function";
}

static bool own_segment(void *context, size_t index, struct jl_piece *segment)
{
    *segment = memory_of(context);
    segment->size = HEAD_SIZE;
    return index == 0;
}

static bool is_generated(void *context, uint64_t address)
{
    (void)context;
    return address >= COMPILED;
}

static const char *binary_at(void *context, uint64_t address)
{
    return is_generated(context, address) ? NULL : "/php";
}

static const struct jl_rule *table_rule(void *context, uint64_t address)
{
    static struct jl_rule rule;
    const struct jl_cpu *cpu = cpu_of(context);
    (void)address;
    jl_rule_frame_pointer(cpu, &rule);
    rule.cfa.base = cpu->sp;
    return &rule;
}

static void fuzz_on(const struct jl_cpu *cpu, const uint8_t *data, size_t size)
{
    if (size < HEAD_SIZE)
        return;
    struct lying_process process = {BASE, size, jl_must_copy(data, size),
                                    .look_pause = 6 * JL_SECOND, .cpu = cpu};
    struct jl_runtime_host host = lying_host(&process);
    host.find_symbol = find_symbol;
    host.raw_name_at = raw_name_at;
    host.own_segment = own_segment;
    host.is_generated = is_generated;
    host.binary_at = binary_at;
    host.table_rule = table_rule;
    host.read_code = read_lying_code;
    struct script_sample sample = {0};
    for (unsigned number = 0; number < JL_REGISTER_COUNT; number++)
        jl_register_set(&sample.registers, number, FIRST_FRAME);
    for (size_t i = 0; i < SCRIPT_WALK_FRAMES; i++) {
        static const uint64_t places[] = {COMPILED, FUNCTIONS + FUNCTION_SIZE, FUNCTIONS,
                                          FUNCTIONS + FUNCTION_SIZE, FUNCTIONS - FUNCTION_SIZE};
        uint64_t pc = places[(data[i] + i) % JL_COUNT_OF(places)] + FUNCTION_SIZE / 2;
        sample.frames[i] = (struct jl_frame){{pc, i > 0}, STACK + i * 64};
    }
    fuzz_script_reader(&jl_php_ops, &host, &sample);
    free(process.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_on(jl_cpu_for(JL_ARCH_X86_64), data, size);
    fuzz_on(jl_cpu_for(JL_ARCH_AARCH64), data, size);
    return 0;
}
