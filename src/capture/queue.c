#include "capture/queue.h"

#include "support/must.h"

/* Blocks are used again, as fresh pages from malloc would cost more than the copying does. */
enum {
    BLOCK_SIZE = 1 << 20,
    MAX_SPARES = 4
};

struct jl_queue_block {
    struct jl_queue_block *next;
    size_t size, used, holders;
    unsigned char bytes[];
};

static size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static void retire(struct jl_queue *queue, struct jl_queue_block *block)
{
    queue->bytes -= block->size;
    if (queue->spare_count == MAX_SPARES || block->size != BLOCK_SIZE) {
        free(block);
        return;
    }
    block->next = queue->spares;
    queue->spares = block;
    queue->spare_count++;
}

static bool start_block(struct jl_queue *queue, size_t least, size_t byte_limit)
{
    size_t size = JL_MAX(least, (size_t)BLOCK_SIZE);
    if (queue->bytes + size > byte_limit)
        return false;
    struct jl_queue_block *block = queue->spares;
    if (block && size == BLOCK_SIZE) {
        queue->spares = block->next;
        queue->spare_count--;
    } else if (!(block = malloc(sizeof *block + size))) {
        return false;
    }
    *block = (struct jl_queue_block){.size = size};
    if (queue->current && !queue->current->holders)
        retire(queue, queue->current);
    queue->current = block;
    queue->bytes += size;
    return true;
}

static void *append(struct jl_queue_block *block, const void *bytes, size_t size)
{
    void *copy = block->bytes + block->used;
    if (size)
        memcpy(copy, bytes, size);
    block->used += padded(size);
    return copy;
}

static const char **text_of(struct jl_event *event)
{
    switch (event->kind) {
    case JL_EVENT_MAPPING:
        return &event->mapping.path;
    case JL_EVENT_NAME:
        return &event->name.text;
    case JL_EVENT_KERNEL_SYMBOL:
        return &event->kernel_symbol.name;
    default:
        return NULL;
    }
}

static size_t size_of_pieces(const struct jl_piece *pieces, size_t count, size_t lent)
{
    size_t size = count * sizeof *pieces;
    for (size_t i = lent; i < count; i++)
        size += padded(pieces[i].size);
    return size;
}

static size_t size_of_sample_parts(const struct jl_sample_event *sample, size_t lent)
{
    return (sample->kernel_chain.count + sample->user_chain.count) * sizeof(uint64_t) +
           size_of_pieces(sample->memory.pieces, sample->memory.piece_count, lent) +
           size_of_pieces(sample->memory.notes, sample->memory.note_count, 0);
}

static const struct jl_piece *copy_pieces(struct jl_queue_block *block, const struct jl_piece *from,
                                          size_t count, size_t lent)
{
    struct jl_piece *pieces = append(block, from, count * sizeof *pieces);
    for (size_t i = lent; i < count; i++)
        pieces[i].bytes = append(block, pieces[i].bytes, pieces[i].size);
    return pieces;
}

static void copy_chain(struct jl_queue_block *block, struct jl_chain *chain)
{
    chain->addresses = append(block, chain->addresses, chain->count * sizeof(uint64_t));
}

static void copy_sample_parts(struct jl_queue_block *block, struct jl_sample_event *sample,
                              size_t lent)
{
    struct jl_memory *memory = &sample->memory;
    memory->pieces = copy_pieces(block, memory->pieces, memory->piece_count, lent);
    memory->notes = copy_pieces(block, memory->notes, memory->note_count, 0);
    copy_chain(block, &sample->kernel_chain);
    copy_chain(block, &sample->user_chain);
}

static void add(struct jl_queue *queue, const struct jl_event *event, struct jl_origin origin,
                struct jl_loan loan)
{
    struct jl_queued head = {*event, origin, loan, queue->sequence++, NULL};
    const char **text = text_of(&head.event);
    bool is_sample = event->kind == JL_EVENT_SAMPLE;
    size_t size = sizeof head + (text ? padded(strlen(*text) + 1) : 0) +
                  (is_sample ? size_of_sample_parts(&event->sample, loan.holds_first_piece) : 0);
    /* A lost mapping spoils many samples, so samples give way first. */
    size_t byte_limit = is_sample ? queue->byte_limit : queue->byte_limit + queue->byte_limit / 2;
    if ((!queue->current || queue->current->size - queue->current->used < size) &&
        !start_block(queue, size, byte_limit)) {
        queue->dropped += event->kind == JL_EVENT_LOST ? event->lost.count : 1;
        return;
    }
    head.block = queue->current;
    head.block->holders++;
    if (text)
        *text = append(head.block, *text, strlen(*text) + 1);
    if (is_sample)
        copy_sample_parts(head.block, &head.event.sample, loan.holds_first_piece);
    struct jl_queued *queued = append(head.block, &head, sizeof head);
    JL_PUSH(&queue->waiting, queued);
    queue->newest_time = JL_MAX(queue->newest_time, event->time);
}

void jl_queue_add(struct jl_queue *queue, const struct jl_event *event, struct jl_origin origin)
{
    add(queue, event, origin, (struct jl_loan){0});
}

void jl_queue_add_lent(struct jl_queue *queue, const struct jl_event *sample, struct jl_loan loan)
{
    add(queue, sample, (struct jl_origin){0}, loan);
}

static int compare_queued(const void *left, const void *right)
{
    const struct jl_queued *a = *(struct jl_queued *const *)left;
    const struct jl_queued *b = *(struct jl_queued *const *)right;
    if (a->event.time != b->event.time)
        return a->event.time < b->event.time ? -1 : 1;
    return a->sequence < b->sequence ? -1 : 1;
}

static bool is_sorted(const struct jl_queue_batch *batch)
{
    for (size_t i = 1; i < batch->count; i++)
        if (batch->items[i]->event.time < batch->items[i - 1]->event.time)
            return false;
    return true;
}

void jl_queue_take(struct jl_queue *queue, uint64_t time, struct jl_queue_batch *batch)
{
    size_t kept = 0;
    batch->count = 0;
    for (size_t i = 0; i < queue->waiting.count; i++) {
        struct jl_queued *queued = queue->waiting.items[i];
        if (queued->event.time <= time)
            JL_PUSH(batch, queued);
        else
            queue->waiting.items[kept++] = queued;
    }
    queue->waiting.count = kept;
    if (!is_sorted(batch))
        qsort(batch->items, batch->count, sizeof *batch->items, compare_queued);
}

void jl_queue_release(struct jl_queue *queue, struct jl_queued *queued)
{
    struct jl_queue_block *block = queued->block;
    if (--block->holders)
        return;
    if (block == queue->current)
        block->used = 0;
    else
        retire(queue, block);
}

size_t jl_queue_preview(struct jl_queued *const *events, size_t count,
                        const struct jl_event_sink *sink)
{
    const struct jl_event *samples[JL_MAX_PREVIEW];
    size_t found = 0,
           most = JL_MIN(count, (size_t)(sink->preview ? JL_MAX_PREVIEW : JL_MIN_PREVIEW));
    for (; found < most && events[found]->event.kind == JL_EVENT_SAMPLE; found++)
        samples[found] = &events[found]->event;
    if (sink->preview && found >= JL_MIN_PREVIEW)
        sink->preview(sink->context, samples, found);
    return found;
}

void jl_queue_deinit(struct jl_queue *queue)
{
    for (size_t i = 0; i < queue->waiting.count; i++)
        jl_queue_release(queue, queue->waiting.items[i]);
    JL_ARRAY_FREE(&queue->waiting);
    free(queue->current);
    while (queue->spares) {
        struct jl_queue_block *block = queue->spares;
        queue->spares = block->next;
        free(block);
    }
}
