#include "runtimes/python/objects.h"

#include <iconv.h>

#include "capture/plan_builder.h"

enum {
    MAX_BYTES = 16 << 20,
    KIND_BITS = 7,
    IS_COMPACT = 8,
    IS_ASCII = 16,
    REPLACEMENT = 0xfffd
};

bool jl_python_read(struct jl_python_memory *memory, uint64_t address, void *out, size_t size)
{
    if (memory->sample &&
        jl_memory_read_noted(memory->sample, &memory->next_note, address, out, size))
        return true;
    memory->has_read_late = true;
    return memory->host && memory->host->read(memory->host->context, address, out, size);
}

uint64_t jl_python_word(struct jl_python_memory *memory, uint64_t address)
{
    uint64_t word;
    return jl_python_read(memory, address, &word, sizeof word) ? word : 0;
}

static unsigned state_shift(const struct jl_python_layout *layout)
{
    return layout->is_free_threaded && layout->minor >= 14 ? 8 : 2;
}

/* Python writes a file name's undecodable bytes as lone surrogates, which UTF-8 cannot hold. */
static char *encode(const unsigned char *units, size_t length, size_t unit_size)
{
    uint32_t points[JL_PYTHON_MAX_STRING];
    for (size_t i = 0; i < length; i++) {
        uint32_t point = 0;
        memcpy(&point, units + i * unit_size, unit_size);
        points[i] = !point || point >> 11 == 0xd800 >> 11 || point > 0x10ffff ? REPLACEMENT : point;
    }
    size_t in_left = length * sizeof *points, out_left = in_left;
    char *text = jl_must_alloc(out_left + 1, 1), *in = (char *)points, *out = text;
    iconv_t converter = iconv_open("UTF-8", "UCS-4LE");
    JL_MUST((intptr_t)converter != -1);
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    return text;
}

char *jl_python_string(struct jl_python_memory *memory, uint64_t object)
{
    const struct jl_python_layout *layout = memory->layout;
    struct {
        uint64_t length, hash, state;
    } head;
    if (!jl_python_read(memory, object + layout->header, &head, sizeof head))
        return NULL;
    uint64_t state = head.state >> state_shift(layout);
    size_t unit_size = state & KIND_BITS;
    if ((unit_size != 1 && unit_size != 2 && unit_size != 4) || head.length > MAX_BYTES ||
        ((state & IS_ASCII) && unit_size != 1))
        return NULL;
    uint64_t text = state & IS_COMPACT
                        ? object + jl_python_string_header(layout, state & IS_ASCII)
                        : jl_python_word(memory, object + jl_python_string_header(layout, false));
    size_t length = JL_MIN(head.length, (size_t)JL_PYTHON_MAX_STRING);
    unsigned char *units = jl_must_alloc(length + 1, unit_size);
    bool is_read = !length || jl_python_read(memory, text, units, length * unit_size);
    if (is_read && (state & IS_ASCII))
        return (char *)units;
    char *encoded = is_read ? encode(units, length, unit_size) : NULL;
    free(units);
    return encoded;
}

unsigned char *jl_python_bytes(struct jl_python_memory *memory, uint64_t object, size_t *size)
{
    uint64_t count;
    if (!jl_python_read(memory, object + memory->layout->header, &count, sizeof count) ||
        count > MAX_BYTES)
        return NULL;
    unsigned char *bytes = jl_must_alloc(count + 1, 1);
    *size = count;
    if (!count ||
        jl_python_read(memory, object + jl_python_bytes_header(memory->layout), bytes, count))
        return bytes;
    free(bytes);
    return NULL;
}

/* Room for two bytes a character spares a branch on the kind. Wider text is read late. */
void jl_python_plan_string(const struct jl_python_layout *layout, struct jl_plan_builder *plan,
                           uint8_t object, uint8_t size)
{
    jl_plan_load(plan, size, object, layout->header);
    jl_plan_add(plan, size, size, 0);
    jl_plan_note_with_tail(plan, object, jl_python_string_header(layout, false), size);
}

void jl_python_plan_bytes(const struct jl_python_layout *layout, struct jl_plan_builder *plan,
                          uint8_t object, uint8_t size)
{
    jl_plan_load(plan, size, object, layout->header);
    jl_plan_note_with_tail(plan, object, jl_python_bytes_header(layout), size);
}
