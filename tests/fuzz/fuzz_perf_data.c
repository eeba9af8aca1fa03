#include "capture/source.h"
#include "fuzz.h"

static void read_sample(const struct jl_source *source, const struct jl_sample_event *sample)
{
    FUZZ_CHECK(sample->event < source->facts.event_count);
    fuzz_read_text(source->facts.events[sample->event].name);
    fuzz_read_bytes(sample->kernel_chain.addresses, sample->kernel_chain.count * sizeof(uint64_t));
    fuzz_read_bytes(sample->user_chain.addresses, sample->user_chain.count * sizeof(uint64_t));
    if (sample->registers.known)
        fuzz_read_bytes(sample->memory.pieces->bytes, sample->memory.pieces->size);
}

static void read_event(void *source, const struct jl_event *event)
{
    if (event->kind == JL_EVENT_SAMPLE) {
        read_sample(source, &event->sample);
    } else if (event->kind == JL_EVENT_MAPPING) {
        FUZZ_CHECK(event->mapping.build_id.size <= sizeof event->mapping.build_id.bytes);
        fuzz_read_text(event->mapping.path);
    } else if (event->kind == JL_EVENT_NAME) {
        fuzz_read_text(event->name.text);
    } else if (event->kind == JL_EVENT_KERNEL_SYMBOL) {
        fuzz_read_text(event->kernel_symbol.name);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jl_error error;
    struct jl_source *source = jl_perf_data_open(fuzz_file("perf.data", data, size), &error);
    if (!source)
        return 0;
    struct jl_event_sink sink = {.context = source, .deliver = read_event};
    while (source->operations->pump(source, &sink, &error) == JL_PUMP_MORE)
        FUZZ_CHECK(source->progress <= 1);
    fuzz_read_text(source->facts.command);
    source->operations->destroy(source);
    return 0;
}
