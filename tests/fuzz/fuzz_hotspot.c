/*
 * HotSpot's reader, on a process that lies. The input is that process's memory, from BASE on: the
 * exported variables, the CPU, a script of samples, then all that those point to. The stack is in
 * there too. harness/made_jvm.py and made_arm_jvm.py write the seeds.
 */
#include "arch/aarch64/registers.h"
#include "arch/x86_64/registers.h"
#include "fuzz.h"
#include "lying_stack.h"
#include "runtimes/ops.h"
#include "runtimes/runtime.h"
#include "support/clock.h"
#include "support/must.h"

extern const struct jl_runtime jl_hotspot_runtime;

enum {
    BASE = 0x100000,
    IS_AARCH64 = 96,
    SCRIPT = 128,
    SAMPLE_COUNT = 12,
    NATIVE_CODE = 0x5000
};

static const char *const symbols[] = {
    "gHotSpotVMStructs",
    "gHotSpotVMStructEntryArrayStride",
    "gHotSpotVMStructEntryTypeNameOffset",
    "gHotSpotVMStructEntryFieldNameOffset",
    "gHotSpotVMStructEntryOffsetOffset",
    "gHotSpotVMStructEntryAddressOffset",
    "gHotSpotVMTypes",
    "gHotSpotVMTypeEntryArrayStride",
    "gHotSpotVMTypeEntryTypeNameOffset",
    "gHotSpotVMTypeEntrySizeOffset",
    "_ZN12StubCodeDesc5_listE",
    "_ZN17ContinuationEntry10_return_pcE",
};

struct sample {
    struct lie lie;
    uint64_t pc, sp, fp, return_address, method, caller_sp;
};

/* Each value goes in all the registers in which the JVM passes it. */
static struct jl_registers registers_of(const struct jl_cpu *cpu, const struct sample *sample)
{
    bool is_arm = cpu->arch == JL_ARCH_AARCH64;
    struct jl_registers registers = {{sample->pc}};
    jl_register_set(&registers, cpu->sp, sample->sp);
    jl_register_set(&registers, cpu->fp, sample->fp);
    jl_register_set(&registers, is_arm ? JL_ARM_LR : JL_X86_RAX, sample->return_address);
    jl_register_set(&registers, is_arm ? 12 : JL_X86_RBX, sample->method);
    jl_register_set(&registers, is_arm ? 13 : JL_X86_R13, sample->caller_sp);
    if (is_arm) {
        jl_register_set(&registers, 19, sample->caller_sp);
        jl_register_set(&registers, 20, sample->caller_sp);
        jl_register_set(&registers, 9, sample->pc + 4); /* as in a computed jump */
    }
    return registers;
}

static bool is_code(void *context, uint64_t address)
{
    return address == NATIVE_CODE || is_lying_memory(context, address);
}

static void read_description(void *reader, const struct jl_raw_frame *frame)
{
    static struct jl_frame_description description;
    description = (struct jl_frame_description){0};
    FUZZ_CHECK(
        jl_hotspot_runtime.ops->symbolize(reader, frame->object, frame->position, &description));
    if (description.gap)
        return;
    FUZZ_CHECK(description.offset < description.size && description.place_count >= 1 &&
               description.place_count <= JL_MAX_PLACES);
    if (description.bytes)
        fuzz_read_bytes(description.bytes, description.size);
    fuzz_read_text(description.raw_name);
    for (size_t i = 0; i < description.place_count; i++) {
        FUZZ_CHECK(description.places[i].function);
        fuzz_read_text(description.places[i].function);
        fuzz_read_text(description.places[i].file);
    }
}

static void walk_sample(void *reader, const struct lying_process *process,
                        const struct sample *sample)
{
    struct jl_registers registers = registers_of(cpu_of(process), sample);
    struct jl_runtime_output output =
        walk_lying_stack(process, jl_hotspot_runtime.ops, reader, registers, 0);
    for (size_t i = 0; i < output.frames.count; i++)
        read_description(reader, &output.frames.items[i]);
    free(output.frames.items);
    char *name = output.thread.object
                     ? jl_hotspot_runtime.ops->name_thread(reader, output.thread.object)
                     : NULL;
    fuzz_read_text(name);
    free(name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct sample samples[SAMPLE_COUNT];
    if (size < SCRIPT + sizeof samples)
        return 0;
    memcpy(samples, data + SCRIPT, sizeof samples);
    unsigned char *bytes = jl_must_copy(data, size);
    struct lying_process process = {
        BASE, size, bytes, symbols, JL_COUNT_OF(symbols), 150 * JL_MILLISECOND};
    process.cpu = jl_cpu_for(data[IS_AARCH64] ? JL_ARCH_AARCH64 : JL_ARCH_X86_64);
    struct jl_runtime_host host = lying_host(&process);
    host.is_code = is_code;
    host.is_generated = is_lying_memory;
    void *reader = jl_hotspot_runtime.ops->attach(&host);
    for (const struct sample *sample = samples; sample < samples + SAMPLE_COUNT; sample++) {
        tell_lie(&host, sample->lie, jl_hotspot_runtime.ops, reader);
        walk_sample(reader, &process, sample);
    }
    jl_hotspot_runtime.ops->detach(reader);
    free(bytes);
    return 0;
}
