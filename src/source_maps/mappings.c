#include "source_maps/mappings.h"

#include "support/must.h"

enum field {
    COLUMN,
    SOURCE,
    ORIGINAL_LINE,
    ORIGINAL_COLUMN,
    NAME,
    FIELD_COUNT
};

enum {
    DIGIT_BITS = 5,
    CONTINUES = 1 << DIGIT_BITS,
    MAX_NUMBER_BITS = 35,
};

#define MALFORMED "its mappings are malformed"

int jl_base64_digit(char digit)
{
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    return digit == '+' ? 62 : digit == '/' ? 63 : -1;
}

/* The low bits come first, and the lowest is the sign. Each field must stay within 31 bits. */
static bool add_number(const char **at, const char *end, int64_t *field)
{
    int64_t bits = 0;
    for (unsigned shift = 0; shift < MAX_NUMBER_BITS && *at < end; shift += DIGIT_BITS) {
        int digit = jl_base64_digit(*(*at)++);
        if (digit < 0)
            return false;
        bits |= (int64_t)(digit % CONTINUES) << shift;
        if (digit < CONTINUES) {
            *field += bits & 1 ? -(bits >> 1) : bits >> 1;
            return *field >= 0 && *field <= INT32_MAX;
        }
    }
    return false;
}

static bool make_segment(const int64_t *fields, size_t count, uint64_t line,
                         const struct jl_map_section *section, struct jl_map_segment *segment)
{
    uint64_t column = (uint64_t)fields[COLUMN] + (line ? 0 : section->offset.column);
    line += section->offset.line;
    bool has_source = count > SOURCE, has_name = count > NAME;
    *segment = (struct jl_map_segment){
        {(uint32_t)line, (uint32_t)column},
        has_source ? section->first_source + (uint32_t)fields[SOURCE] : JL_SEGMENT_NONE,
        (uint32_t)fields[ORIGINAL_LINE],
        has_name ? section->first_name + (uint32_t)fields[NAME] : JL_SEGMENT_NONE};
    return line <= INT32_MAX && column <= INT32_MAX &&
           (!has_source || (count > ORIGINAL_COLUMN && fields[SOURCE] < section->source_count)) &&
           (!has_name || fields[NAME] < section->name_count);
}

const char *jl_segments_decode(struct jl_map_segments *segments, const char *text, size_t length,
                               const struct jl_map_section *section)
{
    int64_t fields[FIELD_COUNT] = {0};
    uint64_t line = 0;
    for (const char *at = text, *end = text + length; at < end;) {
        if (*at == ';' || *at == ',') {
            line += *at == ';';
            fields[COLUMN] = *at++ == ';' ? 0 : fields[COLUMN];
            continue;
        }
        size_t count = 0;
        for (; at < end && *at != ';' && *at != ','; count++) {
            if (count == FIELD_COUNT || !add_number(&at, end, &fields[count]))
                return MALFORMED;
        }
        struct jl_map_segment segment;
        if (!make_segment(fields, count, line, section, &segment))
            return MALFORMED;
        if (segments->list.count == JL_MAX_SEGMENTS)
            return "it has over 16,777,216 segments";
        JL_PUSH(&segments->list, segment);
    }
    return NULL;
}

static uint64_t rank_of(struct jl_text_position position)
{
    return (uint64_t)position.line << 32 | position.column;
}

/* Of two at one position, a search finds the last, which is to be one with a source. */
static int compare_segments(const void *first, const void *second)
{
    const struct jl_map_segment *one = first, *other = second;
    if (rank_of(one->generated) != rank_of(other->generated))
        return rank_of(one->generated) < rank_of(other->generated) ? -1 : 1;
    return (one->source != JL_SEGMENT_NONE) - (other->source != JL_SEGMENT_NONE);
}

/* Nearly every map is in order already. */
void jl_segments_sort(struct jl_map_segments *segments)
{
    struct jl_map_segment *items = segments->list.items;
    for (size_t i = 1; i < segments->list.count; i++) {
        if (compare_segments(&items[i - 1], &items[i]) > 0) {
            qsort(items, segments->list.count, sizeof *items, compare_segments);
            return;
        }
    }
}

const struct jl_map_segment *jl_segment_at(const struct jl_map_segments *segments,
                                           struct jl_text_position position)
{
    const struct jl_map_segment *items = segments->list.items;
    size_t low = 0, high = segments->list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (rank_of(items[middle].generated) <= rank_of(position))
            low = middle + 1;
        else
            high = middle;
    }
    return low && items[low - 1].generated.line == position.line ? &items[low - 1] : NULL;
}
