#include "unwind/fde.h"

enum {
    POINTER_WORD = 0x00,
    POINTER_ULEB = 0x01,
    POINTER_U16 = 0x02,
    POINTER_U32 = 0x03,
    POINTER_U64 = 0x04,
    POINTER_SLEB = 0x09,
    POINTER_S16 = 0x0a,
    POINTER_S32 = 0x0b,
    POINTER_S64 = 0x0c,
    POINTER_FORMAT_MASK = 0x0f,
    POINTER_FROM_HERE = 0x10,
    POINTER_FROM_SECTION = 0x30,
    POINTER_BASE_MASK = 0x70
};

static bool take_encoded_number(struct jl_cursor *cursor, uint8_t encoding, uint64_t *out)
{
    uint16_t half;
    uint32_t word;
    uint8_t format = encoding & POINTER_FORMAT_MASK;
    switch (format) {
    case POINTER_WORD:
    case POINTER_U64:
    case POINTER_S64:
        return jl_take_u64(cursor, out);
    case POINTER_ULEB:
        return jl_take_uleb(cursor, out);
    case POINTER_SLEB:
        return jl_take_sleb(cursor, (int64_t *)out);
    case POINTER_U16:
    case POINTER_S16:
        if (!jl_take_u16(cursor, &half))
            return false;
        *out = format == POINTER_S16 ? (uint64_t)(int16_t)half : half;
        return true;
    case POINTER_U32:
    case POINTER_S32:
        if (!jl_take_u32(cursor, &word))
            return false;
        *out = format == POINTER_S32 ? (uint64_t)(int32_t)word : word;
        return true;
    default:
        return false;
    }
}

bool jl_cfi_take_pointer(struct jl_cursor *cursor, uint8_t encoding, uint64_t section_address,
                         uint64_t *out)
{
    uint64_t here = section_address + cursor->position;
    if (!take_encoded_number(cursor, encoding, out))
        return false;
    switch (encoding & POINTER_BASE_MASK) {
    case POINTER_FROM_HERE:
        *out += here;
        return true;
    case POINTER_FROM_SECTION:
        *out += section_address;
        return true;
    default:
        return (encoding & POINTER_BASE_MASK) == 0;
    }
}

struct cfi_record {
    struct jl_cursor body; /* after the id, up to the record's end */
    bool is_cie;
    uint64_t cie_offset;
};

/* False at the section's end or terminator, or if the length is wrong. */
static bool read_cfi_record(const struct jl_cfi *cfi, uint64_t offset, struct cfi_record *record)
{
    struct jl_cursor *body = &record->body;
    *body = jl_cursor_over(cfi->frames.bytes, cfi->frames.size);
    uint32_t short_length;
    if (!jl_cursor_seek(body, offset) || !jl_take_u32(body, &short_length))
        return false;
    bool is_long = short_length == UINT32_MAX;
    uint64_t length = short_length, id;
    if ((is_long && !jl_take_u64(body, &length)) || length > jl_cursor_left(body))
        return false;
    body->size = body->position + (size_t)length;

    size_t id_offset = body->position;
    bool has_long_id = is_long && cfi->is_debug_frame;
    if (!take_encoded_number(body, has_long_id ? POINTER_U64 : POINTER_U32, &id))
        return false;
    record->is_cie = id == (!cfi->is_debug_frame ? 0 : has_long_id ? UINT64_MAX : UINT32_MAX);
    record->cie_offset = cfi->is_debug_frame ? id : id_offset - id;
    return true;
}

static bool read_augmentation(const char *letters, struct jl_cursor data,
                              struct jl_cfi_entry *entry)
{
    for (; *letters; letters++) {
        uint8_t encoding;
        uint64_t personality;
        bool is_read = true;
        if (*letters == 'R')
            is_read = jl_take_u8(&data, &entry->pointer_encoding);
        else if (*letters == 'L')
            is_read = jl_take_u8(&data, &encoding);
        else if (*letters == 'P')
            is_read =
                jl_take_u8(&data, &encoding) && take_encoded_number(&data, encoding, &personality);
        else if (*letters == 'S')
            entry->is_signal_frame = true;
        else if (*letters != 'B' && *letters != 'G') /* AArch64's key and tagging marks */
            return false;
        if (!is_read)
            return false;
    }
    return true;
}

static bool take_cfi_block(struct jl_cursor *cursor, struct jl_cursor *block)
{
    uint64_t size;
    return jl_take_uleb(cursor, &size) && jl_take_part(cursor, size, block);
}

static bool read_cie(struct jl_cursor body, struct jl_cfi_entry *entry)
{
    uint8_t version, column;
    const char *augmentation;
    if (!jl_take_u8(&body, &version) || !jl_take_string(&body, &augmentation))
        return false;
    if (version != 1 && version != 3 && !(version == 4 && jl_cursor_skip(&body, 2)))
        return false;
    if (!jl_take_uleb(&body, &entry->code_alignment) ||
        !jl_take_sleb(&body, &entry->data_alignment))
        return false;
    if (version == 1 && jl_take_u8(&body, &column))
        entry->return_column = column;
    else if (!jl_take_uleb(&body, &entry->return_column))
        return false;

    struct jl_cursor data = {0};
    entry->has_augmentation_data = augmentation[0] == 'z';
    if (entry->has_augmentation_data && !take_cfi_block(&body, &data))
        return false;
    entry->initial_instructions = body;
    return read_augmentation(augmentation + entry->has_augmentation_data, data, entry);
}

bool jl_cfi_read_entry(const struct jl_cfi *cfi, size_t offset, struct jl_cfi_entry *entry)
{
    struct cfi_record fde, cie;
    *entry = (struct jl_cfi_entry){0};
    if (!read_cfi_record(cfi, offset, &fde) || fde.is_cie ||
        !read_cfi_record(cfi, fde.cie_offset, &cie) || !cie.is_cie || !read_cie(cie.body, entry))
        return false;
    uint64_t size;
    struct jl_cursor data;
    if (!jl_cfi_take_pointer(&fde.body, entry->pointer_encoding, cfi->frames.address,
                             &entry->start) ||
        !take_encoded_number(&fde.body, entry->pointer_encoding, &size) ||
        (entry->has_augmentation_data && !take_cfi_block(&fde.body, &data)))
        return false;
    entry->end = entry->start + size;
    entry->instructions = fde.body;
    return entry->end > entry->start;
}

/* Reads the FDE at an offset. False if what lies there is something else, or is damaged. */
static bool read_fde_at(const struct jl_cfi *cfi, size_t offset, struct jl_fde *fde)
{
    struct jl_cfi_entry entry;
    if (!jl_cfi_read_entry(cfi, offset, &entry))
        return false;
    *fde = (struct jl_fde){entry.start, entry.end, offset};
    return true;
}

bool jl_cfi_next_fde(const struct jl_cfi *cfi, size_t *position, struct jl_fde *fde)
{
    for (struct cfi_record record; read_cfi_record(cfi, *position, &record);) {
        size_t offset = *position;
        *position = record.body.size;
        /* A linker leaves the FDEs of discarded functions in .debug_frame, at address 0. */
        if (read_fde_at(cfi, offset, fde) && (fde->start != 0 || !cfi->is_debug_frame))
            return true;
    }
    return false;
}

static bool read_header_start(const struct jl_piece *header, struct jl_cursor *cursor,
                              uint8_t encodings[4], uint64_t *frames_address)
{
    *cursor = jl_cursor_over(header->bytes, header->size);
    return jl_take_bytes(cursor, encodings, 4) && encodings[0] == 1 &&
           jl_cfi_take_pointer(cursor, encodings[1], header->address, frames_address);
}

bool jl_cfi_frames_address(const struct jl_piece *header, uint64_t *address)
{
    struct jl_cursor cursor;
    uint8_t encodings[4];
    return read_header_start(header, &cursor, encodings, address);
}

/* Each entry is two 32-bit distances from the header: to the code, and to its FDE. */
struct header_table {
    const unsigned char *entries;
    size_t count;
};

static struct header_table read_header_table(const struct jl_cfi *cfi)
{
    struct jl_cursor cursor;
    uint8_t encodings[4];
    uint64_t frames_address, count;
    if (!read_header_start(&cfi->header, &cursor, encodings, &frames_address) ||
        encodings[3] != (POINTER_FROM_SECTION | POINTER_S32) ||
        !take_encoded_number(&cursor, encodings[2], &count) || count > jl_cursor_left(&cursor) / 8)
        return (struct header_table){0};
    return (struct header_table){jl_cursor_here(&cursor), (size_t)count};
}

static uint64_t header_address(const struct jl_cfi *cfi, const unsigned char *field)
{
    int32_t distance;
    memcpy(&distance, field, sizeof distance);
    return cfi->header.address + (uint64_t)distance;
}

size_t jl_cfi_header_count(const struct jl_cfi *cfi)
{
    return read_header_table(cfi).count;
}

size_t jl_cfi_header_rank(const struct jl_cfi *cfi, uint64_t address)
{
    struct header_table table = read_header_table(cfi);
    size_t low = 0, high = table.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (header_address(cfi, table.entries + 8 * middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool jl_cfi_header_fde(const struct jl_cfi *cfi, size_t entry, struct jl_fde *fde)
{
    struct header_table table = read_header_table(cfi);
    if (entry >= table.count)
        return false;
    uint64_t offset = header_address(cfi, table.entries + 8 * entry + 4) - cfi->frames.address;
    return offset < cfi->frames.size && read_fde_at(cfi, (size_t)offset, fde);
}
