#include "script_reader.h"

#include "capture/plan_builder.h"
#include "fuzz.h"

enum {
    LIE_COUNT = 3
};

size_t read_lying_code(void *context, uint64_t address, void *out, size_t size)
{
    return read_lying_memory(context, address, out, size) ? size : 0;
}

static void check_frames(const struct jl_runtime_ops *ops, void *reader,
                         const struct jl_runtime_output *output)
{
    static struct jl_frame_description description;
    for (size_t i = 0; i < output->frames.count; i++) {
        description.gap = NULL;
        description.place_count = 0;
        FUZZ_CHECK(ops->symbolize(reader, output->frames.items[i].object,
                                  output->frames.items[i].position, &description));
        fuzz_read_text(description.gap ? description.gap : description.places[0].function);
    }
}

static void take_sample(const struct jl_runtime_ops *ops, void *reader,
                        const struct jl_runtime_host *host, const struct script_sample *sample,
                        enum jl_ending ending)
{
    struct jl_piece piece = memory_of(host->context);
    struct jl_frame frames[SCRIPT_WALK_FRAMES + 1];
    struct jl_runtime_output output = {0};
    struct jl_walk walk = {host->cpu, &(struct jl_memory){&piece, 1}, .frames = frames,
                           .capacity = JL_COUNT_OF(frames), .thread_pointer = piece.address};
    for (size_t i = 0; i < SCRIPT_WALK_FRAMES; i++) {
        enum jl_ending step;
        frames[walk.count++] = sample->frames[i];
        walk.registers = sample->registers;
        walk.registers.pc = frames[i].pc;
        jl_register_set(&walk.registers, host->cpu->sp, frames[i].sp);
        if (ops->owns(reader, frames[i].pc))
            ops->unwind(reader, &walk, &output, &step);
    }
    ops->interleave(reader, &walk, walk.thread_pointer, &output, ending);
    FUZZ_CHECK(walk.count <= walk.capacity);
    for (size_t i = 0; i < walk.count; i++)
        FUZZ_CHECK(frames[i].tag >> 32 <= output.frames.count);
    check_frames(ops, reader, &output);
    JL_ARRAY_FREE(&output.frames);
}

void fuzz_script_reader(const struct jl_runtime_ops *ops, struct jl_runtime_host *host,
                        const struct script_sample *sample)
{
    const struct lying_process *process = host->context;
    struct lie lies[LIE_COUNT];
    if (!read_lying_memory(host->context, process->base + process->size - sizeof lies, lies,
                           sizeof lies))
        return;
    void *reader = ops->attach(host);
    if (!reader)
        return;
    for (size_t i = 0; i < LIE_COUNT; i++) {
        struct jl_plan_builder plan = {0};
        ops->plan_capture(reader, &plan);
        FUZZ_CHECK(jl_plan_end_part(&plan));
        tell_lie(host, lies[i], ops, reader);
        take_sample(ops, reader, host, sample, i == 1 ? JL_END_NO_RULE : JL_END_ROOT);
    }
    ops->detach(reader);
}
