/*
 * .NET's reader, on a process that lies. The input is that process's memory, from BASE on: the head
 * of its descriptor, the place of the one file that it can open, and a script of samples. The
 * assembly and the stack are in there too. harness/made_clr.py writes the seeds.
 */
#include "fuzz.h"
#include "lying_stack.h"
#include "runtimes/peek.h"
#include "runtimes/runtime.h"
#include "support/clock.h"

extern const struct jl_runtime jl_dotnet_runtime;

enum {
    BASE = 0x100000,
    FILE_PLACE = 40,
    SCRIPT = 64,
    SAMPLE_COUNT = 8
};

struct clr_sample {
    struct lie lie;
    uint64_t pc, sp;
};

static char *read_file(void *context, const char *path, size_t *size)
{
    struct jl_runtime_host host = lying_host(context);
    uint64_t start = jl_peek_word(&host, BASE + FILE_PLACE);
    struct jl_piece file =
        jl_peek_copy(&host, start, start + jl_peek_word(&host, BASE + FILE_PLACE + 8));
    fuzz_read_text(path);
    *size = file.size;
    return (char *)file.bytes;
}

static const struct jl_rule *no_rule(void *context, uint64_t address)
{
    (void)context, (void)address;
    return NULL;
}

static const char *no_name(void *context, uint64_t address, struct jl_range *code)
{
    (void)context, (void)address, (void)code;
    return NULL;
}

static void check_description(void *reader, const struct jl_raw_frame *frame)
{
    static struct jl_frame_description found;
    found = (struct jl_frame_description){0};
    FUZZ_CHECK(jl_dotnet_runtime.ops->symbolize(reader, frame->object, frame->position, &found));
    FUZZ_CHECK(found.offset < found.size && found.place_count == 1 && found.places[0].function);
    if (found.bytes)
        fuzz_read_bytes(found.bytes, found.size);
    fuzz_read_text(found.raw_name);
    fuzz_read_text(found.places[0].function);
    fuzz_read_text(found.places[0].file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const symbols[] = {"DotNetRuntimeContractDescriptor"};
    const struct jl_runtime_ops *ops = jl_dotnet_runtime.ops;
    struct clr_sample samples[SAMPLE_COUNT];
    if (size < SCRIPT + sizeof samples)
        return 0;
    memcpy(samples, data + SCRIPT, sizeof samples);
    struct lying_process process = {BASE,    size, jl_must_copy(data, size),
                                    symbols, 1,    JL_MILLISECOND};
    struct jl_runtime_host host = lying_host(&process);
    host.is_generated = is_lying_memory;
    host.read_code = read_lying_code;
    host.read_file = read_file;
    host.table_rule = no_rule;
    host.raw_name_at = no_name;
    void *reader = ops->attach(&host);
    for (const struct clr_sample *sample = samples; sample < samples + SAMPLE_COUNT; sample++) {
        tell_lie(&host, sample->lie, ops, reader);
        struct jl_registers registers = {{sample->pc}};
        jl_register_set(&registers, host.cpu->sp, sample->sp);
        struct jl_runtime_output output = walk_lying_stack(&process, ops, reader, registers, 0);
        for (size_t i = 0; i < output.frames.count; i++)
            check_description(reader, &output.frames.items[i]);
        free(output.frames.items);
    }
    ops->detach(reader);
    free(process.bytes);
    return 0;
}
