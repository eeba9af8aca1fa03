/* Input that begins with "data:" is a URL, with "{" a whole map, and any other is mappings alone.
 */
#include "fuzz.h"
#include "source_maps/source_map.h"
#include "source_maps/urls.h"
#include "support/must.h"

enum {
    LIST_LENGTH = 40
};

static void fuzz_mappings(const char *text, size_t size)
{
    struct jl_map_segments segments = {0};
    struct jl_map_section section = {{1, 2}, 3, LIST_LENGTH, 5, LIST_LENGTH};
    jl_segments_decode(&segments, text, size, &section);
    jl_segments_sort(&segments);
    for (size_t i = 0; i < segments.list.count; i++) {
        const struct jl_map_segment *segment = &segments.list.items[i];
        const struct jl_map_segment *found = jl_segment_at(&segments, segment->generated);
        FUZZ_CHECK(found && found->generated.line == segment->generated.line &&
                   found->generated.column == segment->generated.column);
        FUZZ_CHECK(segment->source == JL_SEGMENT_NONE ||
                   segment->source - section.first_source < LIST_LENGTH);
        FUZZ_CHECK(segment->name == JL_SEGMENT_NONE ||
                   segment->name - section.first_name < LIST_LENGTH);
    }
    free(segments.list.items);
}

static void fuzz_map(const char *json)
{
    const char *fault;
    struct jl_source_map *map = jl_source_map_parse(json, "/app/dist/main.js.map", &fault);
    FUZZ_CHECK(!map != !fault);
    for (uint32_t i = 0, line; map && i < 256; i++) {
        struct jl_text_position position = {i / 32, i % 32};
        fuzz_read_text(jl_source_map_find(map, position, &line));
        fuzz_read_text(jl_source_map_name(map, position));
    }
    jl_source_map_destroy(map);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = jl_must_alloc(size + 1, 1);
    memcpy(text, data, size);
    if (jl_url_is_data(text)) {
        char *json = jl_url_data(text);
        if (json)
            fuzz_map(json);
        free(json);
    } else if (text[0] == '{') {
        fuzz_map(text);
    } else {
        fuzz_mappings((const char *)data, size);
        free(jl_url_resolve(text + size / 2, text));
    }
    free(text);
    return 0;
}
