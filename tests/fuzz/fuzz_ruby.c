/*
 * CRuby's reader, on a process that lies. The input is a header and then that process's memory:
 * the start of libruby's file, which is also its code; the heap; generated code; and the stack.
 */
#include "capture/plan_builder.h"
#include "fuzz.h"
#include "lying_process.h"
#include "runtimes/ruby/cpu.h"
#include "runtimes/ruby/reader.h"

enum {
    BASE = 0x10000,
    DATA = BASE + 0x400,
    GENERATED = BASE + 0x1800,
    STACK = BASE + 0x1c00,
    FUNCTION_SIZE = 0x40,
    FRAME_SIZE = 0x40,
    NATIVE_FRAMES = 8,
    ONLY_NOTES = 0x100, /* among the actions of a lie */
    NOTED_FRAMES = 3,
    MAX_NOTES = 1 + 3 * NOTED_FRAMES
};

struct header {
    char version[8];
    uint64_t thread_pointer, context, frame;
    uint16_t pcs[NATIVE_FRAMES]; /* from the base */
    struct lie lies[3];
};

struct ruby_process {
    struct lying_process process;
    struct header header;
};

static bool read_initial(void *context, const char *name, void *out, size_t size)
{
    (void)name;
    return memcpy(out, ((const struct ruby_process *)context)->header.version, size);
}

static bool own_segment(void *context, size_t index, struct jl_piece *segment)
{
    static const uint64_t symbol_table[3] = {240};
    *segment = index
                   ? (struct jl_piece){DATA, sizeof symbol_table, (const void *)symbol_table}
                   : (struct jl_piece){BASE, DATA - BASE, ((struct lying_process *)context)->bytes};
    return index < 2;
}

static bool function_at(void *context, uint64_t address, struct jl_range *code)
{
    (void)context;
    code->start = address / FUNCTION_SIZE * FUNCTION_SIZE;
    code->end = code->start + FUNCTION_SIZE;
    return address >= BASE && address < DATA;
}

static const char *raw_name_at(void *context, uint64_t address, struct jl_range *code)
{
    (void)context, (void)address, (void)code;
    return NULL;
}

static bool is_generated(void *context, uint64_t address)
{
    (void)context;
    return address >= GENERATED && address < STACK;
}

static size_t read_code(void *context, uint64_t address, void *out, size_t size)
{
    return read_lying_memory(context, address, out, size) ? size : 0;
}

static void symbolize_all(void *reader, const struct jl_runtime_output *output)
{
    for (size_t i = 0; i < output->frames.count; i++) {
        static struct jl_frame_description description;
        description.gap = NULL;
        description.place_count = 0;
        FUZZ_CHECK(jl_ruby_ops.symbolize(reader, output->frames.items[i].object,
                                         output->frames.items[i].position, &description));
        fuzz_read_text(description.gap ? description.gap : description.places[0].function);
    }
}

static uint64_t word_at(void *process, uint64_t address)
{
    uint64_t word = 0;
    read_lying_memory(process, address, &word, sizeof word);
    return word;
}

/* As a plan takes them for old code: the context, and each frame with its environment and iseq. */
static size_t take_notes(struct ruby_process *ruby, struct jl_piece *notes)
{
    struct jl_piece memory = memory_of(&ruby->process);
    uint32_t size = ruby->header.version[2] < '3' ? 64 : 56;
    size_t count = 0;
    notes[0] = (struct jl_piece){ruby->header.context, 200};
    for (size_t i = 0; i < NOTED_FRAMES; i++) {
        uint64_t frame = ruby->header.frame + i * size;
        notes[3 * i + 1] = (struct jl_piece){frame, size};
        notes[3 * i + 2] = (struct jl_piece){word_at(ruby, frame + 32) - 16, 24};
        notes[3 * i + 3] = (struct jl_piece){word_at(ruby, frame + 16), 40};
    }
    for (size_t i = 0; i < MAX_NOTES; i++)
        if (jl_piece_holds(&memory, notes[i].address, notes[i].size))
            notes[count++] = (struct jl_piece){notes[i].address, notes[i].size,
                                               memory.bytes + (notes[i].address - BASE)};
    return count;
}

static void take_sample(void *reader, const struct jl_runtime_host *host,
                        const struct jl_memory *memory, uint64_t thread_pointer)
{
    const struct header *header = &((const struct ruby_process *)host->context)->header;
    struct jl_frame frames[NATIVE_FRAMES + 1];
    for (size_t i = 0; i < NATIVE_FRAMES; i++)
        frames[i] = (struct jl_frame){{BASE + header->pcs[i], i > 0 || !thread_pointer},
                                      STACK + i * FRAME_SIZE};
    struct jl_walk walk = {host->cpu, memory,        {frames[0].pc},
                           frames,    NATIVE_FRAMES, NATIVE_FRAMES + 1};
    struct jl_runtime_output output = {0};
    enum jl_ending ending;
    const struct jl_ruby_cpu *cpu = jl_ruby_cpu_for(host->cpu->arch);
    jl_register_set(&walk.registers, host->cpu->sp, STACK);
    jl_register_set(&walk.registers, host->cpu->fp, header->lies[0].changed_value);
    jl_register_set(&walk.registers, cpu->context_register, header->context);
    jl_register_set(&walk.registers, cpu->frame_register, header->frame);
    if (jl_ruby_ops.owns(reader, frames[0].pc) &&
        jl_ruby_ops.unwind(reader, &walk, &output, &ending))
        FUZZ_CHECK(jl_walk_sp(&walk) > STACK);
    jl_ruby_ops.interleave(reader, &walk, thread_pointer, &output, JL_END_ROOT);
    FUZZ_CHECK(walk.count <= walk.capacity);
    symbolize_all(reader, &output);
    JL_ARRAY_FREE(&output.frames);
    free(jl_ruby_ops.name_thread(reader, output.thread.object));
}

static void fuzz_on(const struct jl_cpu *cpu, const uint8_t *data, size_t size)
{
    static const char *const symbols[] = {"ruby_init", "ruby_current_vm_ptr"};
    struct ruby_process ruby;
    if (size < sizeof ruby.header + DATA - BASE)
        return;
    memcpy(&ruby.header, data, sizeof ruby.header);
    size -= sizeof ruby.header;
    ruby.process = (struct lying_process){BASE,
                                          size,
                                          jl_must_copy(data + sizeof ruby.header, size),
                                          symbols,
                                          JL_COUNT_OF(symbols),
                                          50000000,
                                          .cpu = cpu};
    struct jl_runtime_host host = lying_host(&ruby.process);
    host.read_initial = read_initial;
    host.own_segment = own_segment;
    host.function_at = function_at;
    host.raw_name_at = raw_name_at;
    host.is_generated = is_generated;
    host.read_code = read_code;
    void *reader = jl_ruby_ops.attach(&host);
    if (reader) {
        struct jl_plan_builder plan = {0};
        jl_ruby_ops.plan_capture(reader, &plan);
        FUZZ_CHECK(jl_plan_end_part(&plan));
        for (size_t i = 0; i < JL_COUNT_OF(ruby.header.lies); i++) {
            struct jl_piece notes[MAX_NOTES];
            struct jl_memory memory = {.read = read_lying_memory, .context = &ruby};
            if (ruby.header.lies[i].actions & ONLY_NOTES)
                memory = (struct jl_memory){.notes = notes, .note_count = take_notes(&ruby, notes)};
            take_sample(reader, &host, &memory, i == 1 ? 0 : ruby.header.thread_pointer);
            tell_lie(&host, ruby.header.lies[i], &jl_ruby_ops, reader);
        }
        jl_ruby_ops.detach(reader);
    }
    free(ruby.process.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_on(jl_cpu_for(JL_ARCH_X86_64), data, size);
    fuzz_on(jl_cpu_for(JL_ARCH_AARCH64), data, size);
    return 0;
}
