/*
 * LuaJIT's reader, on a process that lies. The input is that process's memory, which begins with
 * the interpreter's code. Its first bytes also say what each native frame is.
 */
#include "arch/x86_64/registers.h"
#include "fuzz.h"
#include "runtimes/luajit/reader.h"
#include "script_reader.h"
#include "support/clock.h"

enum {
    BASE = 0x1000000,
    CODE_SIZE = 128,
    DISPATCH = BASE + 512,
    LUA_BASE = BASE + 848,
    CFRAME = BASE + 3072,
    CFRAME_SIZE = 80,
    COMPILED = BASE + 3840,
    BYTECODE = BASE + 9328
};

static bool own_segment(void *context, size_t index, struct jl_piece *segment)
{
    *segment = memory_of(context);
    segment->size = CODE_SIZE;
    return index == 0;
}

static bool is_generated(void *context, uint64_t address)
{
    (void)context;
    return address >= COMPILED;
}

static const struct jl_rule *table_rule(void *context, uint64_t address)
{
    static struct jl_rule rule;
    (void)context, (void)address;
    jl_rule_at_entry(jl_cpu_for(JL_ARCH_X86_64), &rule);
    rule.cfa.offset[0] = CFRAME_SIZE;
    return &rule;
}

static char *read_file(void *context, const char *path, size_t *size)
{
    (void)context;
    *size = strlen(path);
    return jl_must_strdup(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < CODE_SIZE)
        return 0;
    struct lying_process process = {BASE, size, jl_must_copy(data, size), .look_pause = JL_SECOND};
    struct jl_runtime_host host = lying_host(&process);
    host.own_segment = own_segment;
    host.is_generated = is_generated;
    host.table_rule = table_rule;
    host.read_file = read_file;
    struct script_sample sample = {0};
    jl_register_set(&sample.registers, JL_X86_R14, DISPATCH);
    jl_register_set(&sample.registers, JL_X86_RDX, LUA_BASE);
    jl_register_set(&sample.registers, JL_X86_RBP, LUA_BASE);
    jl_register_set(&sample.registers, JL_X86_RBX,
                    data[SCRIPT_WALK_FRAMES] ? data[SCRIPT_WALK_FRAMES] : BYTECODE);
    for (size_t i = 0; i < SCRIPT_WALK_FRAMES; i++) {
        static const uint64_t places[] = {COMPILED, BASE, BASE - CODE_SIZE};
        uint64_t pc = places[(data[i] + i) % JL_COUNT_OF(places)] + CODE_SIZE / 2;
        sample.frames[i] = (struct jl_frame){{pc, i > 0}, CFRAME + i * CFRAME_SIZE};
    }
    fuzz_script_reader(&jl_luajit_ops, &host, &sample);
    free(process.bytes);
    return 0;
}
