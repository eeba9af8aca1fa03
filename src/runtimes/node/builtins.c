#include "runtimes/node/builtins.h"

#include <string.h>

#include "base/rank.h"
#include "support/clock.h"

#define FIRST_NAME "DeoptimizationEntry_Eager"
#define PAUSE_BETWEEN_SEARCHES (10 * JL_MILLISECOND) /* it grows with each */

enum {
    NAME_ENTRY_SIZE = 24,
    MAX_NAME_SIZE = 128,
    MIN_BUILTINS = 1000,
    ALIGNMENT = 32,
    MAX_TOTAL_SIZE = 16 << 20,
    SIZE_OF_LAST = 256, /* nothing says where it ends */
    MAX_DISTANCE_FROM_ROOT = 128 << 10,
    MAX_DATA_SIZE = 8 << 20, /* of a segment that is searched for the list of names */
    MAX_COPIES = 256,
};

void jl_v8_builtins_deinit(struct jl_v8_builtins *builtins)
{
    for (size_t i = 0; i < builtins->sorted.count; i++) {
        free(builtins->sorted.items[i].name);
        free((void *)builtins->sorted.items[i].bytes.bytes);
    }
    JL_ARRAY_FREE(&builtins->sorted);
    JL_ARRAY_FREE(&builtins->copies);
}

static uint64_t find_pointer(struct jl_v8_heap *heap, uint64_t pointer)
{
    struct jl_piece segment;
    uint64_t address = 0;
    for (size_t i = 0; !address && heap->host->own_segment(heap->host->context, i, &segment); i++) {
        struct jl_piece loaded =
            jl_v8_copy(heap, segment.address, segment.size <= MAX_DATA_SIZE ? segment.size : 0);
        for (size_t at = -loaded.address % 8; !address && at + 8 <= loaded.size; at += 8)
            address = memcmp(loaded.bytes + at, &pointer, 8) == 0 ? loaded.address + at : 0;
        free((void *)loaded.bytes);
    }
    return address;
}

static uint64_t find_names(struct jl_v8_heap *heap)
{
    const struct jl_runtime_host *host = heap->host;
    uint64_t names =
        host->find_symbol(host->context, "_ZN2v88internal12_GLOBAL__N_1L16builtin_metadataE");
    for (uint64_t text = 0;
         !names && (text = jl_v8_find_constant(host, text, FIRST_NAME, sizeof FIRST_NAME)); text++)
        names = find_pointer(heap, text);
    return names;
}

static int compare_offsets(const void *left, const void *right)
{
    const struct jl_v8_builtin *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* The addresses are a long run of aligned words, none below the first, and objects follow them. */
static uint32_t find_addresses(struct jl_v8_builtins *builtins, struct jl_v8_heap *heap,
                               uint64_t root)
{
    uint64_t first = 0, word;
    uint32_t count = 0;
    for (uint64_t at = 0;
         at < MAX_DISTANCE_FROM_ROOT && jl_v8_read(heap, root + at, &word, sizeof word); at += 8) {
        if (count >= MIN_BUILTINS && count <= JL_V8_MAX_BUILTINS && jl_v8_is_object(word) &&
            heap->host->is_code(heap->host->context, first)) {
            builtins->addresses = at - count * sizeof word;
            return count;
        }
        if (count && word % ALIGNMENT == 0 && word - first - 1 < MAX_TOTAL_SIZE) {
            count++;
        } else {
            first = word;
            count = word && word % ALIGNMENT == 0;
        }
    }
    return 0;
}

/* C++ calls into the builtins where they lie in the binary, even if the isolate has a copy. */
static void find_original(struct jl_v8_builtins *builtins, struct jl_v8_heap *heap, uint64_t copy)
{
    unsigned char start[SIZE_OF_LAST];
    uint64_t original = jl_v8_read(heap, copy, start, sizeof start)
                            ? jl_v8_find_constant(heap->host, 0, start, sizeof start)
                            : 0;
    if (original)
        JL_PUSH(&builtins->copies, original);
}

static void learn(struct jl_v8_builtins *builtins, struct jl_v8_heap *heap, uint64_t root)
{
    uint32_t count = find_addresses(builtins, heap, root);
    builtins->next_search_time =
        heap->host->look_time + builtins->search_count++ * PAUSE_BETWEEN_SEARCHES;
    if (!count)
        return;
    builtins->next_search_time = UINT64_MAX;
    builtins->names = find_names(heap);
    uint64_t table = root + builtins->addresses, first = jl_v8_word(heap, table);
    for (uint32_t i = 0; builtins->names && i < count; i++)
        JL_PUSH(&builtins->sorted,
                (struct jl_v8_builtin){(uint32_t)(jl_v8_word(heap, table + i * 8ull) - first),
                                       SIZE_OF_LAST, i});
    if (!builtins->names)
        return;
    find_original(builtins, heap, first);
    struct jl_v8_builtin *items = builtins->sorted.items;
    qsort(items, count, sizeof *items, compare_offsets);
    for (uint32_t i = 0; i + 1 < count; i++)
        items[i].size = items[i + 1].offset - items[i].offset;
}

static uint64_t total_size(const struct jl_v8_builtins *builtins)
{
    return builtins->sorted.items[builtins->sorted.count - 1].offset + (uint64_t)SIZE_OF_LAST;
}

/* An isolate's own word comes first, since a copy's place is reused after its worker has ended. */
static uint64_t copy_around(struct jl_v8_builtins *builtins, struct jl_v8_heap *heap,
                            uint64_t address, uint64_t root)
{
    uint64_t size = total_size(builtins);
    uint64_t first = root ? jl_v8_word(heap, root + builtins->addresses) : 0;
    const struct jl_v8_builtin *last = &builtins->sorted.items[builtins->sorted.count - 1];
    bool is_from_root =
        first && address - first < size &&
        jl_v8_word(heap, root + builtins->addresses + last->number * 8ull) == first + last->offset;
    for (size_t i = 0; i < builtins->copies.count; i++) {
        uint64_t *copy = &builtins->copies.items[i];
        if (address - *copy < size)
            return *copy = is_from_root ? first : *copy;
    }
    if (!is_from_root)
        return 0;
    if (builtins->copies.count == MAX_COPIES)
        builtins->copies.count = 1;
    JL_PUSH(&builtins->copies, first);
    return first;
}

static void read_builtin(const struct jl_v8_builtins *builtins, struct jl_v8_heap *heap,
                         uint64_t copy, struct jl_v8_builtin *builtin)
{
    char name[MAX_NAME_SIZE + 1] = "";
    uint64_t text = jl_v8_word(heap, builtins->names + builtin->number * (uint64_t)NAME_ENTRY_SIZE);
    if (!jl_v8_read(heap, text, name, MAX_NAME_SIZE))
        return;
    builtin->name = jl_must_format("Builtins_%s", name);
    builtin->bytes = jl_v8_copy(heap, copy + builtin->offset, builtin->size);
}

const struct jl_v8_builtin *jl_v8_builtin_at(struct jl_v8_builtins *builtins,
                                             struct jl_v8_heap *heap, uint64_t address,
                                             uint64_t root, uint32_t *offset)
{
    if (root && root % 8 == 0 && heap->host->look_time >= builtins->next_search_time)
        learn(builtins, heap, root);
    uint64_t copy = builtins->sorted.count ? copy_around(builtins, heap, address, root) : 0;
    if (!copy)
        return NULL;
    size_t begun = JL_RANK(builtins->sorted.items, builtins->sorted.count, offset, address - copy);
    struct jl_v8_builtin *builtin = &builtins->sorted.items[begun ? begun - 1 : 0];
    if (!builtin->name)
        read_builtin(builtins, heap, copy, builtin);
    *offset = (uint32_t)(address - copy - builtin->offset);
    return builtin->name ? builtin : NULL;
}
