#include "agent/frame_record.h"

#include "arch/effect.h"
#include "arch/prologue.h"
#include "formats/eh_frame.h"

struct row_stream {
    struct jl_buffer *out;
    const struct jl_cpu *cpu;
    const unsigned char *code;
    uint32_t code_size;
    struct jitlens_unwind_row latest;
};

static void stream_row(struct row_stream *stream, uint32_t offset, struct jitlens_unwind_row row)
{
    row.offset = stream->latest.offset;
    if (offset >= stream->code_size || memcmp(&row, &stream->latest, sizeof row) == 0)
        return;
    row.offset = offset;
    jl_eh_put_row(stream->out, stream->cpu, &stream->latest, &row);
    stream->latest = row;
}

static struct jitlens_unwind_row row_after(const struct jl_cpu *cpu, struct jl_prologue_step step)
{
    struct jitlens_unwind_row row = {.flags =
                                         step.is_return_signed ? JITLENS_ROW_RETURN_IS_SIGNED : 0,
                                     .frame_size = (uint32_t)step.sp_depth};
    row.saved[cpu->fp] = (uint32_t)step.record_depth;
    if (cpu->has_link_register && step.record_depth)
        row.saved[cpu->return_column] = (uint32_t)step.record_depth - 8;
    return row;
}

/* Returns the row of the function's body, whose offset is where that begins. */
static struct jitlens_unwind_row stream_prologue(struct row_stream *stream)
{
    struct jl_prologue_step last = {.sp_depth = 16, .record_depth = 16};
    struct jl_prologue prologue;
    if (jl_match_prologue(stream->cpu, stream->code, stream->code_size, &prologue)) {
        for (size_t i = 0; i + 1 < prologue.count; i++)
            stream_row(stream, prologue.steps[i].end, row_after(stream->cpu, prologue.steps[i]));
        last = prologue.steps[prologue.count - 1];
        last.sp_depth = prologue.fp_depth;
    }
    struct jitlens_unwind_row body = row_after(stream->cpu, last);
    body.offset = last.end;
    body.flags |= JITLENS_ROW_FROM_FRAME_POINTER;
    stream_row(stream, body.offset, body);
    return body;
}

/* Each of these two returns the offset after the epilogue. */
static uint32_t stream_bare_return(struct row_stream *stream, uint32_t at,
                                   const struct jitlens_unwind_row *body)
{
    stream_row(stream, at, jl_eh_row_at_entry(stream->cpu));
    stream_row(stream, at + 1, *body);
    return at + 1;
}

static uint32_t stream_linked_epilogue(struct row_stream *stream, uint32_t at,
                                       const struct jitlens_unwind_row *body)
{
    const struct jl_cpu *cpu = stream->cpu;
    uint32_t length = cpu->instruction_alignment;
    struct jitlens_unwind_row row = {.flags = body->flags & JITLENS_ROW_RETURN_IS_SIGNED};
    for (bool is_leaving = true; is_leaving && at + length <= stream->code_size; at += length) {
        struct jl_effect effect = cpu->effect_of(stream->code + at, length);
        if (effect.moves_fp && effect.moves_link && !effect.is_store)
            row.frame_size = body->saved[cpu->fp] + (uint32_t)effect.slot;
        row.frame_size -= (uint32_t)effect.sp_change;
        if (effect.authenticates_return)
            row.flags = 0;
        is_leaving = effect.kind != JL_EFFECT_RETURNS && effect.kind != JL_EFFECT_JUMPS &&
                     effect.kind != JL_EFFECT_JUMPS_AWAY && effect.kind != JL_EFFECT_CALLS &&
                     (int32_t)row.frame_size >= 0;
        stream_row(stream, at + length, is_leaving ? row : *body);
    }
    return at;
}

void jl_put_frame_record_rows(struct jl_buffer *out, const struct jl_cpu *cpu,
                              const unsigned char *code, uint32_t size)
{
    struct row_stream stream = {out, cpu, code, size, jl_eh_row_at_entry(cpu)};
    struct jitlens_unwind_row body = stream_prologue(&stream);
    for (uint32_t at = body.offset; (at = cpu->find_epilogue(code, at, size)) < size;)
        at = cpu->has_link_register ? stream_linked_epilogue(&stream, at, &body)
                                    : stream_bare_return(&stream, at, &body);
}
