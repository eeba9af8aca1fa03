#include "lying_runtime.h"

#include "fuzz.h"
#include "lying_process.h"
#include "support/clock.h"

enum {
    BASE = 0x100000,
    BINARY_SIZE = 0x1000,
    GENERATED = 0x2000,
    SIZE = 0x4000,
    SCRIPT = 64,
    SAMPLE_COUNT = 4,
    MAX_DEPTH = 8
};

struct scripted_sample {
    struct lie lie;
    uint64_t pc, sp, fp;
};

static bool is_generated(void *context, uint64_t address)
{
    (void)context;
    return address - BASE - GENERATED < SIZE - GENERATED;
}

static bool is_in_binary(void *context, uint64_t address)
{
    (void)context;
    return address - BASE < BINARY_SIZE;
}

static bool is_code(void *context, uint64_t address)
{
    return is_generated(context, address) || is_in_binary(context, address);
}

static const char *has_no_name(void *context, uint64_t address, struct jl_range *code)
{
    (void)context, (void)address, (void)code;
    return NULL;
}

static size_t read_code(void *context, uint64_t address, void *out, size_t size)
{
    return read_lying_memory(context, address, out, size) ? size : 0;
}

static bool own_segment(void *context, size_t index, struct jl_piece *segment)
{
    *segment = memory_of(context);
    segment->size = BINARY_SIZE;
    return index == 0;
}

static void describe_all(const struct jl_runtime_ops *ops, void *reader,
                         const struct jl_runtime_output *output)
{
    for (size_t i = 0; i < output->frames.count; i++) {
        const struct jl_raw_frame *frame = &output->frames.items[i];
        struct jl_frame_description found = {0};
        if (!ops->symbolize(reader, frame->object, frame->position, &found))
            continue;
        FUZZ_CHECK(found.place_count - 1 < JL_MAX_PLACES && found.offset <= found.size);
        fuzz_read_bytes(found.bytes, found.bytes ? found.size : 0);
        fuzz_read_text(found.raw_name);
        for (size_t level = 0; level < found.place_count; level++) {
            FUZZ_CHECK(found.places[level].function);
            fuzz_read_text(found.places[level].function);
            fuzz_read_text(found.places[level].file);
        }
    }
}

static void walk_through(const struct jl_runtime_ops *ops, void *reader, struct jl_walk *walk)
{
    struct jl_runtime_output output = {0};
    enum jl_ending ending = JL_STEPPED;
    do
        walk->frames[walk->count++] =
            (struct jl_frame){walk->registers.pc, .method = (uint8_t)walk->method};
    while (ops->owns(reader, walk->registers.pc) && ops->unwind(reader, walk, &output, &ending) &&
           ending == JL_STEPPED && walk->count < walk->capacity);
    describe_all(ops, reader, &output);
    JL_ARRAY_FREE(&output.frames);
}

void fuzz_runtime(const struct jl_runtime_ops *ops, const char *const *symbols, const uint8_t *data,
                  size_t size)
{
    struct lying_process process = {BASE, SIZE, jl_must_alloc(SIZE, 1), symbols,
                                    .look_pause = 50 * JL_MILLISECOND};
    struct scripted_sample samples[SAMPLE_COUNT];
    while (symbols[process.symbol_count])
        process.symbol_count++;
    memcpy(process.bytes, data, JL_MIN(size, SIZE));
    memcpy(samples, process.bytes + SCRIPT, sizeof samples);
    struct jl_runtime_host host = lying_host(&process);
    host.is_code = is_code;
    host.is_generated = is_generated;
    host.is_bare_code = is_in_binary;
    host.raw_name_at = has_no_name;
    host.read_code = read_code;
    host.own_segment = own_segment;
    void *reader = ops->attach(&host);
    struct jl_piece all = memory_of(&process);
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        struct jl_frame frames[MAX_DEPTH];
        struct jl_walk walk = {
            host.cpu, &(struct jl_memory){&all, 1}, {.pc = {samples[i].pc}}, frames, 0, MAX_DEPTH};
        jl_register_set(&walk.registers, host.cpu->sp, samples[i].sp);
        jl_register_set(&walk.registers, host.cpu->fp, samples[i].fp);
        tell_lie(&host, samples[i].lie, ops, reader);
        walk_through(ops, reader, &walk);
    }
    ops->detach(reader);
    free(process.bytes);
}
