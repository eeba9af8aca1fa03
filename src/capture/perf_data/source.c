/* A perf.data as a source of events: streams give records, which are ordered and delivered. */
#include <inttypes.h>

#include "capture/perf_data/container.h"
#include "capture/perf_data/delivery.h"
#include "support/must.h"

enum {
    BATCH = 1024, /* records read, or delivered, in one go */
};

struct stream_state {
    uint64_t time; /* of its last record */
    bool has_ended;
};

struct perf_data {
    struct jl_source source;
    struct jl_perf_container container;
    struct stream_state *states;
    size_t current; /* the stream being read */
    bool has_read_all, is_settled, has_trace;
    uint64_t delivered_count;
    uint64_t damaged_count; /* records that were passed over */
    struct jl_perf_order order;
    struct jl_perf_delivery delivery;
    unsigned char compacted[JL_PERF_MAX_RECORD];
};

/* A pipe describes its events before the first record that belongs to one. */
static void settle(struct perf_data *data)
{
    if (!data->is_settled)
        jl_perf_header_settle(&data->container.header, &data->source.facts);
    data->is_settled = true;
}

static const struct jl_perf_attr *attr_of(const struct jl_perf_header *header,
                                          const struct jl_perf_raw_record *record)
{
    const struct jl_perf_attr *first = header->attrs.items;
    if (header->attrs.count <= 1)
        return first;
    uint64_t id = jl_perf_record_id(&first->layout, record->bytes.data, record->bytes.size);
    const struct jl_perf_attr *attr = jl_perf_header_attr(header, id);
    return attr || (id && record->header.type == PERF_RECORD_SAMPLE) ? attr : first;
}

/* Cuts a sample's stack copy down to its valid bytes, as it is about to be copied. */
static void compact(struct perf_data *data, const struct jl_perf_layout *layout,
                    struct jl_perf_queued *record)
{
    struct jl_perf_decoded *decoded = &data->delivery.decoded;
    if (!(layout->sample_type & PERF_SAMPLE_STACK_USER) || layout->swap ||
        jl_perf_decode(layout, record->bytes, record->size, decoded) != JL_PERF_EVENT ||
        !decoded->stack.size)
        return;
    uint64_t valid = decoded->stack.size;
    size_t start = (size_t)(decoded->stack.bytes - record->bytes), end = start + valid;
    memcpy(data->compacted, record->bytes, end);
    memcpy(data->compacted + start - sizeof valid, &valid, sizeof valid);
    memcpy(data->compacted + end, &valid, sizeof valid);
    record->bytes = data->compacted;
    record->size = (uint16_t)(end + sizeof valid);
}

static bool enqueue(struct perf_data *data, const struct jl_perf_raw_record *record,
                    struct jl_error *error)
{
    settle(data);
    const struct jl_perf_attr *attr = attr_of(&data->container.header, record);
    if (!attr) {
        data->damaged_count++;
        return true;
    }
    struct jl_perf_queued queued = {
        .time = jl_perf_record_time(&attr->layout, record->bytes.data, record->bytes.size),
        .bytes = record->bytes.data,
        .size = record->header.size,
        .attr = (uint16_t)(attr - data->container.header.attrs.items),
        .stream = (uint16_t)data->current,
        .storage = record->is_lasting ? JL_PERF_IN_FILE : JL_PERF_ON_HEAP,
    };
    if (queued.time == UINT64_MAX)
        queued.time = 0;
    if (!queued.time && !attr->layout.has_trailers)
        queued.time = data->order.latest; /* it stays where it is among the samples */
    /* With two listeners many kernels give this record the wrong size, and so a wild time. */
    if (record->header.type == PERF_RECORD_KSYMBOL)
        queued.time = JL_MIN(queued.time, data->order.latest);
    data->states[data->current].time = queued.time;
    if (!record->is_lasting)
        compact(data, &attr->layout, &queued);
    return jl_perf_order_add(&data->order, queued, error);
}

static void take_own_record(struct perf_data *data, const struct jl_perf_raw_record *record)
{
    struct jl_perf_header *header = &data->container.header;
    uint32_t type = record->header.type;
    data->has_trace |= type == JL_PERF_RECORD_AUXTRACE;
    if (type == JL_PERF_RECORD_FINISHED_ROUND && data->container.streams.count == 1)
        jl_perf_order_mark_round(&data->order);
    else if ((type == JL_PERF_RECORD_ATTR && data->is_settled) ||
             !jl_perf_header_read_record(header, *record))
        data->damaged_count++;
    data->source.facts.tsc = header->tsc;
}

/* Reading whichever file is furthest behind keeps the queue's earlier half in order. */
static bool choose_stream(struct perf_data *data)
{
    const struct stream_state *chosen = NULL;
    for (size_t i = 0; i < data->container.streams.count; i++)
        if (!data->states[i].has_ended && (!chosen || data->states[i].time < chosen->time))
            chosen = &data->states[i];
    if (chosen)
        data->current = (size_t)(chosen - data->states);
    return chosen;
}

static bool read_batch(struct perf_data *data, struct jl_error *error)
{
    if (!choose_stream(data)) {
        data->has_read_all = true;
        jl_perf_order_release_all(&data->order);
        return true;
    }
    struct jl_perf_stream *stream = &data->container.streams.items[data->current];
    for (int i = 0; i < BATCH && !jl_perf_order_ready(&data->order); i++) {
        struct jl_perf_raw_record record;
        enum jl_perf_read result = jl_perf_stream_next(stream, &record);
        data->states[data->current].has_ended = result == JL_PERF_READ_END;
        if (result != JL_PERF_READ_RECORD)
            break;
        if (record.header.type >= JL_PERF_FIRST_OWN_RECORD)
            take_own_record(data, &record);
        else if (jl_perf_delivery_wants(record.header.type) && !enqueue(data, &record, error))
            return false;
    }
    return true;
}

static bool deliver_batch(struct perf_data *data, const struct jl_event_sink *sink,
                          struct jl_error *error)
{
    size_t count = JL_MIN(jl_perf_order_ready(&data->order), BATCH);
    if (count && sink->prepare)
        sink->prepare(sink->context, jl_perf_order_time(&data->order, count - 1));
    for (size_t i = 0; i < count; i++) {
        struct jl_perf_queued record;
        if (!jl_perf_order_take(&data->order, &record, error))
            return false;
        struct jl_pager *pager = data->container.streams.items[record.stream].pager;
        if (pager && record.storage == JL_PERF_IN_FILE)
            jl_pager_touch(pager, record.bytes, record.size);
        data->damaged_count += !jl_perf_deliver(&data->delivery, &record, sink);
    }
    data->delivered_count += count;
    return true;
}

/* The share that was read, times the share of that which was delivered. */
static double progress_of(const struct perf_data *data)
{
    double read = 0, total = 0;
    for (size_t i = 0; i < data->container.streams.count; i++) {
        const struct jl_perf_stream *stream = &data->container.streams.items[i];
        if (stream->pipe >= 0)
            return -1;
        read += (double)stream->input.unread.position;
        total += (double)stream->input.unread.size;
    }
    return data->delivered_count
               ? read / total * (double)data->delivered_count / (double)data->order.sequence
               : 0;
}

/* One line, about the fault that cost the most. */
static void warn_of_faults(const struct perf_data *data)
{
    const struct jl_perf_container *container = &data->container;
    const char *path = container->streams.items[0].path;
    struct jl_perf_fault fault = container->fault;
    for (size_t i = container->streams.count; i--;) {
        const struct jl_perf_stream *stream = &container->streams.items[i];
        if (stream->fault) {
            fault = (struct jl_perf_fault){stream->fault, stream->offset};
            path = stream->path;
        }
    }
    if (fault.cause)
        jl_warn("%s: at offset %" PRIu64 ": %s; the whole records before that are used", path,
                fault.offset, fault.cause);
    else if (data->damaged_count)
        jl_warn("%s: left out %" PRIu64 " damaged record%s", path, data->damaged_count,
                data->damaged_count == 1 ? "" : "s");
    else if (data->has_trace)
        jl_warn("%s: its hardware trace is not decoded; 'perf inject --itrace' makes samples of it",
                path);
}

static enum jl_pump pump(struct jl_source *source, const struct jl_event_sink *sink,
                         struct jl_error *error)
{
    struct perf_data *data = (struct perf_data *)source;
    if ((!jl_perf_order_ready(&data->order) && !read_batch(data, error)) ||
        !deliver_batch(data, sink, error))
        return JL_PUMP_FAILED;
    source->progress = progress_of(data);
    if (!data->has_read_all || jl_perf_order_ready(&data->order))
        return JL_PUMP_MORE;
    jl_perf_delivery_finish(&data->delivery, sink);
    warn_of_faults(data);
    return JL_PUMP_DONE;
}

static void destroy(struct jl_source *source)
{
    struct perf_data *data = (struct perf_data *)source;
    jl_perf_delivery_deinit(&data->delivery);
    jl_perf_order_deinit(&data->order);
    jl_perf_container_deinit(&data->container);
    free(data->states);
    free(data);
}

static bool read_description(struct perf_data *data, struct jl_error *error)
{
    data->states = jl_must_alloc(data->container.streams.count, sizeof *data->states);
    for (size_t i = 0; i < data->container.streams.count; i++) {
        struct jl_perf_stream *stream = &data->container.streams.items[i];
        if (stream->file.is_mapped)
            stream->pager = jl_pager_create(stream->file, data->container.streams.count == 1);
    }
    while (!data->is_settled && !data->has_read_all)
        if (!read_batch(data, error))
            return false;
    settle(data);
    const char *path = data->container.streams.items[0].path;
    if (!data->container.header.attrs.count)
        return JL_FAIL(error, "%s: the perf.data header is cut short or damaged", path);
    return data->source.facts.event_count ||
           JL_FAIL(error, "%s: it only tracks processes, and samples no event", path);
}

struct jl_source *jl_perf_data_open(const char *path, struct jl_error *error)
{
    static const struct jl_source_operations operations = {.pump = pump, .destroy = destroy};
    struct perf_data *data = jl_must_alloc(1, sizeof *data);
    data->source.operations = &operations;
    data->source.facts.sampler = "perf.data";
    data->delivery.header = &data->container.header;
    if (!jl_perf_container_open(&data->container, path, error) || !read_description(data, error)) {
        destroy(&data->source);
        return NULL;
    }
    data->source.facts.file_unix_time = data->container.unix_time;
    return &data->source;
}
