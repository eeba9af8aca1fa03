#include "runtimes/python/objects.h"

#include "capture/plan_builder.h"
#include "runtimes/code_points.h"

enum {
    MAX_BYTES = 16 << 20,
    KIND_BITS = 7,
    IS_COMPACT = 8,
    IS_ASCII = 16
};

static unsigned state_shift(const struct jl_python_layout *layout)
{
    return layout->is_free_threaded && layout->minor >= 14 ? 8 : 2;
}

static char *encode(const unsigned char *units, size_t length, size_t unit_size)
{
    uint32_t points[JL_PYTHON_MAX_STRING];
    for (size_t i = 0; i < length; i++) {
        points[i] = 0;
        memcpy(&points[i], units + i * unit_size, unit_size);
    }
    return jl_text_of_code_points(points, length);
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
