#include "target/space_view.h"

#include "target/code_details.h"

/* By the time that code runs there, the copying is over. Gives false if it has yet to be done. */
static bool settle_copy(struct jl_address_space *space, const struct jl_mapping *mapping,
                        uint64_t address)
{
    enum {
        REACH = 256
    };
    uint64_t bias;
    enum jl_text_match comparison = JL_BYTES_DIFFER;
    if (jl_binaries_open(space, mapping) &&
        jl_image_bias(mapping->binary->image, mapping->start, mapping->end - mapping->start,
                      mapping->offset, &bias))
        comparison = jl_binary_compare(mapping->binary, &space->memory, bias,
                                       address - JL_MIN(address - mapping->start, REACH),
                                       address + JL_MIN(mapping->end - address, REACH));
    if (comparison == JL_BYTES_BLANK)
        return false;
    bool is_program = mapping->binary == space->mappings.program;
    jl_mappings_settle_copy(&space->mappings, address,
                            comparison == JL_BYTES_MATCH ||
                                (comparison == JL_BYTES_UNKNOWN && is_program));
    return true;
}

struct jl_place jl_space_locate(struct jl_address_space *space, uint64_t address)
{
    const struct jl_mapping *mapping = jl_mappings_find(&space->mappings, address);
    struct jl_place place = {.kind = mapping ? JL_PLACE_GENERATED : JL_PLACE_NOWHERE,
                             .mapping = mapping};
    if (!mapping || (mapping->is_unproven_copy && !settle_copy(space, mapping, address)) ||
        !mapping->binary)
        return place;
    struct jl_binary *binary = mapping->binary;
    if (mapping->has_bias && binary->state == JL_BINARY_READY &&
        binary->checked_batch == space->host->batch)
        return (struct jl_place){JL_PLACE_BINARY, mapping, binary, address - mapping->bias};
    if (jl_binaries_open(space, mapping) && binary->checked_batch != space->host->batch)
        jl_binary_is_intact(binary, space->host);

    uint64_t bias;
    if (binary->state == JL_BINARY_MISSING)
        return (struct jl_place){JL_PLACE_MISSING_BINARY, mapping, binary,
                                 address - mapping->start + mapping->offset};
    /* A program can also generate code into its own data. */
    if (binary->state != JL_BINARY_READY ||
        !jl_image_bias(binary->image, mapping->start, mapping->end - mapping->start,
                       mapping->offset, &bias))
        return place;
    jl_mappings_note_bias(&space->mappings, address, bias);
    return (struct jl_place){JL_PLACE_BINARY, mapping, binary, address - bias};
}

static size_t copy_from_piece(const struct jl_piece *piece, uint64_t address, void *out,
                              size_t size)
{
    if (!jl_piece_holds(piece, address, 1))
        return 0;
    size = (size_t)JL_MIN(size, piece->address + piece->size - address);
    memcpy(out, piece->bytes + (address - piece->address), size);
    return size;
}

static size_t read_live_code(struct jl_live_memory *memory, uint64_t address, unsigned char *out,
                             size_t size)
{
    size_t done = 0;
    for (const struct jl_code_page *page;
         done < size && (page = jl_live_code_page(memory, address + done));) {
        struct jl_piece piece = {(address + done) / JL_CODE_PAGE_SIZE * JL_CODE_PAGE_SIZE,
                                 JL_CODE_PAGE_SIZE, page->bytes};
        done += copy_from_piece(&piece, address + done, out + done, size - done);
    }
    return done;
}

bool jl_view_is_trap_fill(const struct jl_space_view *view, const unsigned char *bytes, size_t size)
{
    return bytes[0] == view->space->host->trap_byte && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* V8 fills code with traps on deoptimising, perhaps just after a sample. */
static bool is_wiped(const struct jl_space_view *view, const struct jl_generated_code *code)
{
    unsigned char start[32]; /* longer than any padding */
    return code && code->size >= sizeof start &&
           read_live_code(&view->space->memory, code->address, start, sizeof start) ==
               sizeof start &&
           jl_view_is_trap_fill(view, start, sizeof start);
}

/* A module's pages can be unmapped and used for anything. Patches never change most bytes. */
static bool is_overwritten(const struct jl_space_view *view, struct jl_generated_code *code,
                           uint64_t address)
{
    unsigned char live[128];
    const unsigned char *dumped = code && code->size >= 32 ? jl_code_bytes(code) : NULL;
    if (!dumped)
        return false;
    size_t size = JL_MIN(code->size, sizeof live), changed = 0;
    size_t offset = (size_t)JL_MIN(address - code->address, code->size - size);
    if (read_live_code(&view->space->memory, code->address + offset, live, size) != size)
        return false;
    for (size_t i = 0; i < size; i++)
        changed += live[i] != dumped[offset + i];
    return 4 * changed > 3 * size;
}

size_t jl_view_read_code(const struct jl_space_view *view, uint64_t address, void *out, size_t size)
{
    struct jl_place place = jl_space_locate(view->space, address);
    struct jl_piece piece;
    if (place.kind == JL_PLACE_BINARY &&
        jl_image_segment_at(place.binary->image, place.linked, &piece))
        return copy_from_piece(&piece, place.linked, out, size);

    /* Live bytes come first: code is patched and relocated after it is dumped. */
    struct jl_code_match match = jl_view_generated(view, address);
    struct jl_live_memory *memory = &view->space->memory;
    bool is_gone = match.is_superseded || is_wiped(view, match.code) ||
                   is_overwritten(view, match.code, address);
    size_t done = is_gone ? 0 : read_live_code(memory, address, out, size);
    if (done || !match.code || !jl_code_bytes(match.code))
        return done;
    piece = (struct jl_piece){match.code->address, match.code->size, jl_code_bytes(match.code)};
    return copy_from_piece(&piece, address, out, size);
}

bool jl_view_has_code(const struct jl_space_view *view, uint64_t address)
{
    if (jl_mappings_find(&view->space->mappings, address))
        return true;
    /* Maps also list data, such as V8's bytecode, so only a dump can stand in for a lost mapping.
     */
    const struct jl_generated_code *code = jl_view_generated(view, address).code;
    return code && code->dump;
}

bool jl_view_function(const struct jl_space_view *view, uint64_t address, struct jl_range *bounds)
{
    struct jl_place place = jl_space_locate(view->space, address);
    if (place.kind == JL_PLACE_BINARY) {
        bool is_function =
            jl_binary_function_bounds(place.binary, place.linked, &bounds->start, &bounds->end);
        bounds->start += address - place.linked;
        bounds->end += address - place.linked;
        return is_function;
    }
    const struct jl_generated_code *code = jl_view_generated(view, address).code;
    if (code)
        *bounds = (struct jl_range){code->address, code->address + code->size};
    return code != NULL;
}
