/*
 * V8's reader, on a process that lies. The input is that process's memory, from BASE on: the
 * version, then a script of samples, then the heap and the stack. harness/made_v8.py writes the
 * seeds.
 */
#include "fuzz.h"
#include "lying_process.h"
#include "runtimes/node/cpu.h"
#include "runtimes/node/layout.h"
#include "runtimes/runtime.h"
#include "support/clock.h"

extern const struct jl_runtime jl_node_runtime;

enum {
    BASE = 0x100000,
    SIZE = 0x2000,
    SCRIPT = 64,
    SAMPLE_COUNT = 6,
    BUILTINS = 0x5000,
    BUILTIN_SIZE = 0x100,
    BUILTIN_BYTES = BASE + 0x1400,
    MAX_DEPTH = 16
};

static const char *const symbols[] = {JL_V8_MAJOR_SYMBOL, "_ZN2v88internal7Version6minor_E",
                                      "v8dbg_type_Code__CODE_TYPE"};
static const char *const builtins[] = {"Builtins_InterpreterEntryTrampoline", "Builtins_AddHandler",
                                       "Builtins_DeoptimizationEntry_Lazy", "Builtins_CEntry"};

struct sample {
    struct lie lie;
    uint64_t pc, sp, fp;
};

static unsigned char bytes[SIZE];
static const struct jl_piece all = {BASE, SIZE, bytes};

static bool is_generated(void *context, uint64_t address)
{
    (void)context;
    return address - BASE - SIZE / 2 < SIZE / 2;
}

static bool is_code(void *context, uint64_t address)
{
    return is_generated(context, address) ||
           address - BUILTINS < JL_COUNT_OF(builtins) * BUILTIN_SIZE;
}

static bool is_bare_code(void *context, uint64_t address)
{
    (void)context;
    return address == BUILTINS - 1;
}

static const char *raw_name_at(void *context, uint64_t address, struct jl_range *code)
{
    (void)context;
    uint64_t number = (address - BUILTINS) / BUILTIN_SIZE;
    *code =
        (struct jl_range){BUILTINS + number * BUILTIN_SIZE, BUILTINS + (number + 1) * BUILTIN_SIZE};
    return number < JL_COUNT_OF(builtins) ? builtins[number] : NULL;
}

static size_t read_code(void *context, uint64_t address, void *out, size_t size)
{
    if (address < BASE)
        address += BUILTIN_BYTES - BUILTINS;
    return read_lying_memory(context, address, out, size) ? size : 0;
}

static bool own_segment(void *context, size_t index, struct jl_piece *segment)
{
    (void)context;
    *segment = all;
    return index == 0;
}

static void read_description(void *reader, const struct jl_raw_frame *frame)
{
    struct jl_frame_description description = {0};
    if (frame->kind != JL_FRAME_RUNTIME)
        return;
    FUZZ_CHECK(
        jl_node_runtime.ops->symbolize(reader, frame->object, frame->position, &description));
    FUZZ_CHECK(description.place_count - 1 < JL_MAX_PLACES &&
               description.offset < description.size);
    fuzz_read_bytes(description.bytes, description.bytes ? description.size : 0);
    fuzz_read_text(description.raw_name);
    for (size_t i = 0; i < description.place_count; i++) {
        fuzz_read_text(description.places[i].function);
        fuzz_read_text(description.places[i].file);
        fuzz_read_text(description.places[i].map_url);
    }
}

static void walk_sample(void *reader, const struct jl_cpu *cpu, const struct sample *sample)
{
    struct jl_frame frames[MAX_DEPTH];
    struct jl_memory memory = {&all, 1};
    struct jl_walk walk = {cpu, &memory, {.pc = {sample->pc}}, frames, 0, MAX_DEPTH};
    jl_register_set(&walk.registers, cpu->sp, sample->sp);
    jl_register_set(&walk.registers, cpu->fp, sample->fp);
    jl_register_set(&walk.registers, jl_v8_cpu_for(cpu->arch)->registers.root, BASE);
    if (cpu->has_link_register)
        jl_register_set(&walk.registers, cpu->return_column, BUILTINS + 4);
    struct jl_runtime_output output = {0};
    enum jl_ending ending = JL_STEPPED;
    while (ending == JL_STEPPED && walk.count < MAX_DEPTH &&
           jl_node_runtime.ops->owns(reader, walk.registers.pc)) {
        frames[walk.count++] = (struct jl_frame){walk.registers.pc, jl_walk_sp(&walk)};
        output.hides_native = false;
        if (!jl_node_runtime.ops->unwind(reader, &walk, &output, &ending))
            break;
    }
    for (size_t i = 0; i < output.frames.count; i++)
        read_description(reader, &output.frames.items[i]);
    free(output.frames.items);
}

static void fuzz_on(const struct jl_cpu *cpu, const uint8_t *data, size_t size)
{
    struct sample samples[SAMPLE_COUNT];
    memset(bytes, 0, SIZE);
    memcpy(bytes, data, JL_MIN(size, SIZE));
    memcpy(samples, bytes + SCRIPT, sizeof samples);
    struct lying_process process = {
        BASE, SIZE, bytes, symbols, JL_COUNT_OF(symbols), 250 * JL_MILLISECOND, .cpu = cpu};
    struct jl_runtime_host host = lying_host(&process);
    host.is_code = is_code;
    host.is_generated = is_generated;
    host.raw_name_at = raw_name_at;
    host.read_code = read_code;
    host.own_segment = own_segment;
    host.is_bare_code = is_bare_code;
    void *reader = jl_node_runtime.ops->attach(&host);
    for (const struct sample *sample = samples; sample < samples + SAMPLE_COUNT; sample++) {
        tell_lie(&host, sample->lie, jl_node_runtime.ops, reader);
        walk_sample(reader, host.cpu, sample);
    }
    jl_node_runtime.ops->detach(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_on(jl_cpu_for(JL_ARCH_X86_64), data, size);
    fuzz_on(jl_cpu_for(JL_ARCH_AARCH64), data, size);
    return 0;
}
