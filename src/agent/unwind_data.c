#include "agent/unwind_data.h"

#include <errno.h>

#include "agent/frame_record.h"
#include "base/rank.h"
#include "unwind/fde.h"

static const char *problem_with_row(const struct jl_cpu *cpu, const struct jitlens_unwind_row *row)
{
    static const uint32_t none_saved[JL_REGISTER_COUNT];
    uint32_t known_flags =
        JITLENS_ROW_FROM_FRAME_POINTER | (cpu->can_sign_returns ? JITLENS_ROW_RETURN_IS_SIGNED : 0);
    if (row->flags & ~known_flags)
        return "an unwind row has a flag that is unknown on this CPU";
    if (row->frame_size > INT32_MAX)
        return "an unwind row's frame_size is over 2 GiB";
    if (row->frame_size < (uint32_t)jl_cpu_entry_frame_size(cpu) &&
        !(row->flags & JITLENS_ROW_FROM_FRAME_POINTER))
        return "an unwind row's frame_size is under 8: it includes the return address";
    if (row->saved[cpu->sp] ||
        memcmp(row->saved + cpu->register_count, none_saved,
               (JL_REGISTER_COUNT - cpu->register_count) * sizeof(uint32_t)) != 0)
        return "an unwind row saves the stack pointer, or what is not a general register";
    return NULL;
}

static const char *put_given_rows(struct jl_buffer *out, const struct jl_cpu *cpu,
                                  const struct jitlens_function *function)
{
    const struct jitlens_unwind_row at_entry = jl_eh_row_at_entry(cpu), *before = &at_entry;
    if (function->row_count && !function->rows)
        return "it has a row_count but no rows";
    for (size_t i = 0; i < function->row_count; i++) {
        const struct jitlens_unwind_row *row = &function->rows[i];
        if (row->offset < before->offset || row->offset > function->size)
            return "its unwind rows are out of order, or past the end of the code";
        const char *problem = problem_with_row(cpu, row);
        if (problem)
            return problem;
        jl_eh_put_row(out, cpu, before, row);
        before = row;
    }
    return NULL;
}

static const char *put_entry_from_rows(struct jl_eh_writer *writer,
                                       const struct jitlens_function *function)
{
    const char *problem = NULL;
    const struct jl_cpu *cpu = jl_cpu_for(JL_ARCH_HOST);
    jl_eh_begin_rows(writer, cpu, (uintptr_t)function->code, function->size);
    if (jl_unwind_reads_code(function))
        jl_put_frame_record_rows(writer->out, cpu, function->code, (uint32_t)function->size);
    else
        problem = put_given_rows(writer->out, cpu, function);
    jl_eh_end_entry(writer);
    return problem;
}

static struct jl_cfi host_cfi(struct jl_piece section)
{
    return (struct jl_cfi){.cpu = jl_cpu_for(JL_ARCH_HOST), .frames = section};
}

/* Personality routines and handler tables are left behind: nothing here throws exceptions. */
static void copy_one_entry(struct jl_eh_writer *writer, const struct jl_cfi *cfi, size_t offset)
{
    struct jl_cfi_entry entry;
    if (!jl_cfi_read_entry(cfi, offset, &entry))
        return;
    struct jl_eh_common common = {
        .code_alignment = entry.code_alignment,
        .return_column = entry.return_column,
        .data_alignment = entry.data_alignment,
        .is_signal_frame = entry.is_signal_frame,
        .instructions = jl_cursor_here(&entry.initial_instructions),
        .instructions_size = jl_cursor_left(&entry.initial_instructions),
    };
    jl_eh_begin_entry(writer, &common, entry.start, entry.end - entry.start);
    jl_put_bytes(writer->out, jl_cursor_here(&entry.instructions),
                 jl_cursor_left(&entry.instructions));
    jl_eh_end_entry(writer);
}

void jl_unwind_copy_entries(struct jl_eh_writer *writer, const struct jl_jit_code *code)
{
    struct jl_cfi cfi = host_cfi((struct jl_piece){jl_code_unwind_address(code->function),
                                                   code->unwind.frames_size, code->unwind.bytes});
    struct jl_fde fde;
    for (size_t position = 0; cfi.frames.size && jl_cfi_next_fde(&cfi, &position, &fde);)
        copy_one_entry(writer, &cfi, fde.offset);
}

static int compare_indexed_fdes(const void *left, const void *right)
{
    const struct jl_fde *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

bool jl_unwind_index(struct jl_unwind_encoder *encoder, struct jl_piece section)
{
    if (section.bytes == encoder->indexed.bytes && section.size == encoder->indexed.size &&
        section.address == encoder->indexed.address)
        return true;
    struct jl_cfi cfi = host_cfi(section);
    struct jl_fde fde;
    encoder->indexed = (struct jl_piece){0};
    encoder->fdes.count = 0;
    for (size_t position = 0; jl_cfi_next_fde(&cfi, &position, &fde);) {
        if (!JL_ARRAY_PUSH(&encoder->fdes, fde))
            return false;
    }
    if (encoder->fdes.count)
        qsort(encoder->fdes.items, encoder->fdes.count, sizeof fde, compare_indexed_fdes);
    encoder->indexed = section;
    return true;
}

size_t jl_unwind_find(const struct jl_unwind_encoder *encoder,
                      const struct jitlens_function *function, const struct jl_fde **first)
{
    const struct jl_fde *fdes = encoder->fdes.items;
    uint64_t start = (uintptr_t)function->code;
    size_t low = JL_RANK(fdes, encoder->fdes.count, end, start), high = low;
    while (high < encoder->fdes.count && fdes[high].start < start + function->size)
        high++;
    *first = high > low ? &fdes[low] : NULL;
    return high - low;
}

static const char *put_ready_entries(struct jl_unwind_encoder *encoder, struct jl_eh_writer *writer,
                                     const struct jitlens_function *function)
{
    enum {
        LONGEST_FDE_RANGE = 1 << 30 /* so that 32-bit distances reach its start */
    };
    const struct jl_fde *fdes;
    size_t count = jl_unwind_find(encoder, function, &fdes);
    if (!fdes)
        return "no entry in its eh_frame covers it: check eh_frame_address";
    struct jl_cfi cfi = host_cfi(encoder->indexed);
    for (size_t i = 0; i < count; i++) {
        if (fdes[i].end - fdes[i].start > LONGEST_FDE_RANGE)
            return "an entry in its eh_frame covers over 1 GiB";
        copy_one_entry(writer, &cfi, fdes[i].offset);
    }
    return NULL;
}

static struct jl_piece ready_section(const struct jitlens_function *function)
{
    const void *address = function->eh_frame_address;
    return (struct jl_piece){(uintptr_t)(address ? address : function->eh_frame),
                             function->eh_frame ? function->eh_frame_size : 0, function->eh_frame};
}

enum jitlens_status jl_unwind_encode(struct jl_unwind_encoder *encoder,
                                     const struct jitlens_function *function,
                                     struct jl_code_unwind *sizes)
{
    bool is_ready = function->eh_frame || function->eh_frame_size;
    int ways = is_ready + (function->row_count != 0) + jl_unwind_reads_code(function) +
               !!(function->flags & JITLENS_FRAMELESS);
    if (ways > 1)
        return jl_function_refuse(function, JITLENS_INVALID, "it has two kinds of unwind data");
    if (!ways || !JL_HOST_HAS_FOLDER)
        return JITLENS_OK;

    struct jl_buffer *out = &encoder->out;
    struct jl_eh_writer writer = {out, out->size, jl_code_unwind_address(function)};
    encoder->is_used = true;
    if (is_ready && !jl_unwind_index(encoder, ready_section(function)))
        return jl_refuse_for_memory();
    const char *problem = is_ready ? put_ready_entries(encoder, &writer, function)
                                   : put_entry_from_rows(&writer, function);
    if (problem)
        return jl_function_refuse(function, JITLENS_INVALID, problem);
    jl_eh_end_section(&writer);
    size_t header = out->size;
    jl_eh_put_header(&writer);
    if (out->has_failed)
        return jl_refuse_for_memory();
    sizes->frames_size = (uint32_t)(header - writer.start);
    sizes->header_size = (uint32_t)(out->size - header);
    return JITLENS_OK;
}

void jl_unwind_encoder_reset(struct jl_unwind_encoder *encoder)
{
    jl_buffer_reset(&encoder->out);
    JL_ARRAY_FREE(&encoder->fdes);
    encoder->indexed = (struct jl_piece){0};
    encoder->is_used = false;
}

void jl_unwind_encoder_deinit(struct jl_unwind_encoder *encoder)
{
    jl_unwind_encoder_reset(encoder);
    jl_buffer_deinit(&encoder->out);
}

static enum jitlens_status measure_unwind_room(struct jitlens_function *function, size_t *room)
{
    if (!function->name)
        function->name = "?";
    if (!function->code && !jl_unwind_reads_code(function))
        function->code = function; /* any address gives rows the same size */
    enum jitlens_status status = jl_function_check(function);
    if (!status && jl_unwind_reads_code(function))
        status = jl_function_check_readable(function);

    struct jl_unwind_encoder encoder = {0};
    struct jl_code_unwind sizes = {0};
    if (!status)
        status = jl_unwind_encode(&encoder, function, &sizes);
    if (!status)
        *room = jl_code_room_needed(function, encoder.out.size);
    jl_unwind_encoder_deinit(&encoder);
    return status;
}

enum jitlens_status jitlens_unwind_room(const struct jitlens_function *function, size_t *room)
{
    if (!function || !room)
        return jl_refuse(JITLENS_INVALID, "jitlens_unwind_room was given NULL");
    int saved_errno = errno;
    struct jitlens_function ours;
    enum jitlens_status status = jl_function_take(&ours, function);
    if (!status)
        status = measure_unwind_room(&ours, room);
    errno = saved_errno;
    return status;
}
