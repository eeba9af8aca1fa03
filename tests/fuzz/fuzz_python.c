/*
 * CPython's reader, on a process that lies. The input is that process's memory, which begins with
 * _PyRuntime and ends with the stack. Its first byte is also the minor version, and the next few
 * say which native frames are evaluators.
 */
#include "capture/plan_builder.h"
#include "fuzz.h"
#include "runtimes/python/reader.h"

enum {
    BASE = 0x10000,
    STACK = BASE + 3072,
    EVALUATOR = 0x5000,
    EVALUATOR_SIZE = 0x80,
    NATIVE_FRAMES = 6,
    FRAME_SIZE = 128
};

static bool read_memory(void *context, uint64_t address, void *out, size_t size)
{
    return jl_memory_read(&(struct jl_memory){context, 1}, address, out, size);
}

static unsigned minor_of(const struct jl_piece *memory)
{
    return memory->bytes[0] % 16;
}

static uint64_t find_symbol(void *context, const char *name)
{
    if (strcmp(name, "PyIter_Send") == 0)
        return minor_of(context) == 10;
    return strcmp(name, "_PyEval_EvalFrameDefault") == 0 ? EVALUATOR : BASE;
}

static bool read_initial(void *context, const char *name, void *out, size_t size)
{
    uint32_t version = 0x030000f0 | minor_of(context) << 16;
    if (strcmp(name, "Py_Version") == 0)
        return memcpy(out, &version, sizeof version) && minor_of(context) > 10;
    return read_memory(context, BASE, out, size) && memcpy(out, "xdebugpy", sizeof(uint64_t));
}

static const char *raw_name_at(void *context, uint64_t address, struct jl_range *code)
{
    (void)context;
    *code = (struct jl_range){EVALUATOR, EVALUATOR + EVALUATOR_SIZE};
    return jl_range_holds(*code, address) ? "_PyEval_EvalFrameDefault" : NULL;
}

static const char *binary_at(void *context, uint64_t address)
{
    (void)context;
    return address % 8 == 7 ? "/_greenlet.so" : "/python3";
}

static bool is_generated(void *context, uint64_t address)
{
    (void)context;
    return address % 8 == 6;
}

static void warn(void *context, const char *text)
{
    (void)context;
    fuzz_read_text(text);
}

static void take_sample(void *reader, const struct jl_runtime_host *host, uint64_t thread_pointer)
{
    struct jl_piece *memory = host->context;
    struct jl_frame frames[NATIVE_FRAMES + 1];
    for (size_t i = 0; i < NATIVE_FRAMES; i++)
        frames[i] = (struct jl_frame){{EVALUATOR + 1 + memory->bytes[1 + i], i > 0},
                                      STACK + i * FRAME_SIZE};
    struct jl_walk walk = {host->cpu, &(struct jl_memory){NULL, 0, read_memory, memory},
                           .frames = frames, NATIVE_FRAMES, NATIVE_FRAMES + 1};
    struct jl_runtime_output output = {0};
    jl_python_ops.interleave(reader, &walk, thread_pointer, &output, JL_END_ROOT);
    FUZZ_CHECK(walk.count <= walk.capacity);
    for (size_t i = 0; i < output.frames.count; i++) {
        static struct jl_frame_description description;
        description.gap = NULL;
        description.place_count = 0;
        FUZZ_CHECK(jl_python_ops.symbolize(reader, output.frames.items[i].object,
                                           output.frames.items[i].position, &description));
        fuzz_read_text(description.gap ? description.gap : description.places[0].function);
    }
    JL_ARRAY_FREE(&output.frames);
    free(jl_python_ops.name_thread(reader, output.thread.object));
}

static void fuzz_on(const struct jl_cpu *cpu, const uint8_t *data, size_t size)
{
    struct jl_piece memory = {BASE, size, data};
    struct jl_runtime_host host = {&memory,
                                   cpu,
                                   read_memory,
                                   find_symbol,
                                   .is_generated = is_generated,
                                   .raw_name_at = raw_name_at,
                                   .warn = warn,
                                   .read_initial = read_initial,
                                   .binary_at = binary_at};
    void *reader = size > NATIVE_FRAMES ? jl_python_ops.attach(&host) : NULL;
    if (!reader)
        return;
    struct jl_plan_builder plan = {0};
    jl_python_ops.plan_capture(reader, &plan);
    FUZZ_CHECK(jl_plan_end_part(&plan));
    take_sample(reader, &host, cpu->has_link_register ? BASE + 0x740 : BASE);
    jl_python_ops.sweep(reader);
    take_sample(reader, &host, 0);
    jl_python_ops.detach(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_on(jl_cpu_for(JL_ARCH_X86_64), data, size);
    fuzz_on(jl_cpu_for(JL_ARCH_AARCH64), data, size);
    return 0;
}
