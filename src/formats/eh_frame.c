#include "formats/eh_frame.h"

#include "base/array.h"

enum {
    EH_POINTER_ABSOLUTE_U64 = 0x04,
    EH_POINTER_U32 = 0x03,
    EH_POINTER_FROM_HERE_S32 = 0x1b,
    EH_POINTER_FROM_HEADER_S32 = 0x3b
};

enum {
    EH_ADVANCE_U8 = 0x02,
    EH_ADVANCE_U32 = 0x04,
    EH_SAME_VALUE = 0x08,
    EH_DEFINE_CFA = 0x0c,
    EH_DEFINE_CFA_OFFSET = 0x0e,
    EH_TOGGLE_SIGNED_RETURN = 0x2d,
    EH_ADVANCE_SHORT = 0x40,
    EH_SAVED_AT = 0x80
};

static void end_eh_record(struct jl_buffer *out, size_t record)
{
    jl_put_padding(out, record, 4);
    jl_patch_u32(out, record, (uint32_t)(out->size - record - 4));
}

static void put_cie(const struct jl_eh_writer *writer, const struct jl_eh_common *common)
{
    struct jl_buffer *out = writer->out;
    size_t record = out->size;
    jl_put_u64(out, 0); /* the length, and the id of a CIE */
    if (common->is_signal_frame)
        jl_put_bytes(out, "\1zRS", 5);
    else
        jl_put_bytes(out, "\1zR", 4);
    jl_put_uleb(out, common->code_alignment);
    jl_put_sleb(out, common->data_alignment);
    jl_put_u8(out, (unsigned)common->return_column);
    jl_put_u8(out, 1);
    jl_put_u8(out, writer->address ? EH_POINTER_FROM_HERE_S32 : EH_POINTER_ABSOLUTE_U64);
    jl_put_bytes(out, common->instructions, common->instructions_size);
    end_eh_record(out, record);
}

void jl_eh_begin_entry(struct jl_eh_writer *writer, const struct jl_eh_common *common,
                       uint64_t code_start, uint64_t code_size)
{
    struct jl_buffer *out = writer->out;
    size_t cie = out->size;
    put_cie(writer, common);
    writer->open_fde = out->size;
    jl_put_u32(out, 0);
    jl_put_u32(out, (uint32_t)(out->size - cie));
    if (writer->address) {
        jl_put_u32(out, (uint32_t)(code_start - (writer->address + out->size - writer->start)));
        jl_put_u32(out, (uint32_t)code_size);
    } else {
        jl_put_u64(out, code_start);
        jl_put_u64(out, code_size);
    }
    jl_put_u8(out, 0); /* no augmentation data */
}

void jl_eh_end_entry(struct jl_eh_writer *writer)
{
    end_eh_record(writer->out, writer->open_fde);
}

void jl_eh_end_section(struct jl_eh_writer *writer)
{
    jl_put_u32(writer->out, 0);
}

static uint32_t written_u32(const struct jl_buffer *out, size_t offset)
{
    uint32_t value = 0;
    if (!out->has_failed)
        memcpy(&value, out->bytes + offset, sizeof value);
    return value;
}

void jl_eh_put_header(const struct jl_eh_writer *writer)
{
    static const unsigned char start[] = {1, EH_POINTER_FROM_HERE_S32, EH_POINTER_U32,
                                          EH_POINTER_FROM_HEADER_S32};
    struct jl_buffer *out = writer->out;
    size_t header = out->size;
    uint32_t count = 0;
    jl_put_bytes(out, start, sizeof start);
    jl_put_u32(out, (uint32_t)(writer->start - out->size));
    jl_put_u32(out, 0);
    for (size_t cie = writer->start; written_u32(out, cie); count++) {
        size_t fde = cie + 4 + written_u32(out, cie), code_field = fde + 8;
        jl_put_u32(out, written_u32(out, code_field) + (uint32_t)(code_field - header));
        jl_put_u32(out, (uint32_t)(fde - header));
        cie = fde + 4 + written_u32(out, fde);
    }
    jl_patch_u32(out, header + 8, count);
}

/* Alignments of one byte put no limit on where an author saves a register. */
void jl_eh_begin_rows(struct jl_eh_writer *writer, const struct jl_cpu *cpu, uint64_t code_start,
                      uint64_t code_size)
{
    unsigned char pushed = (unsigned char)jl_cpu_entry_frame_size(cpu);
    const unsigned char at_entry[] = {EH_DEFINE_CFA, cpu->sp, pushed,
                                      EH_SAVED_AT | cpu->return_column, pushed};
    struct jl_eh_common common = {.code_alignment = 1,
                                  .return_column = cpu->return_column,
                                  .data_alignment = -1,
                                  .instructions = at_entry,
                                  .instructions_size = sizeof at_entry - (pushed ? 0 : 2)};
    jl_eh_begin_entry(writer, &common, code_start, code_size);
}

static void put_eh_advance(struct jl_buffer *out, uint32_t distance)
{
    if (distance > UINT8_MAX) {
        jl_put_u8(out, EH_ADVANCE_U32);
        jl_put_u32(out, distance);
    } else if (distance >= EH_ADVANCE_SHORT) {
        jl_put_u8(out, EH_ADVANCE_U8);
        jl_put_u8(out, distance);
    } else if (distance) {
        jl_put_u8(out, EH_ADVANCE_SHORT | distance);
    }
}

static void put_eh_save(struct jl_buffer *out, unsigned number, uint32_t depth)
{
    if (depth) {
        jl_put_u8(out, EH_SAVED_AT | number);
        jl_put_uleb(out, depth);
    } else {
        jl_put_u8(out, EH_SAME_VALUE);
        jl_put_u8(out, number);
    }
}

/* Few registers change at a time, so they are compared in fours first. */
static void put_eh_saves(struct jl_buffer *out, const struct jitlens_unwind_row *before,
                         const struct jitlens_unwind_row *row)
{
    for (unsigned group = 0; group < JL_COUNT_OF(row->saved); group += 4) {
        if (memcmp(&row->saved[group], &before->saved[group], 4 * sizeof *row->saved) == 0)
            continue;
        for (unsigned number = group; number < group + 4; number++) {
            if (row->saved[number] != before->saved[number])
                put_eh_save(out, number, row->saved[number]);
        }
    }
}

void jl_eh_put_row(struct jl_buffer *out, const struct jl_cpu *cpu,
                   const struct jitlens_unwind_row *before, const struct jitlens_unwind_row *row)
{
    uint32_t changed_flags = before->flags ^ row->flags;
    put_eh_advance(out, row->offset - before->offset);
    if (changed_flags & JITLENS_ROW_FROM_FRAME_POINTER) {
        jl_put_u8(out, EH_DEFINE_CFA);
        jl_put_u8(out, row->flags & JITLENS_ROW_FROM_FRAME_POINTER ? cpu->fp : cpu->sp);
        jl_put_uleb(out, row->frame_size);
    } else if (row->frame_size != before->frame_size) {
        jl_put_u8(out, EH_DEFINE_CFA_OFFSET);
        jl_put_uleb(out, row->frame_size);
    }
    if (changed_flags & JITLENS_ROW_RETURN_IS_SIGNED)
        jl_put_u8(out, EH_TOGGLE_SIGNED_RETURN);
    put_eh_saves(out, before, row);
}
