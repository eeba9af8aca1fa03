/*
 * Writes .eh_frame and .eh_frame_hdr. A section is a run of entries, each a CIE and then its one
 * FDE, in order of address. Begin an entry, put its instructions in the buffer, and end it.
 */
#ifndef JL_FORMATS_EH_FRAME_H
#define JL_FORMATS_EH_FRAME_H

#include "arch/cpu.h"
#include "base/buffer.h"
#include "jitlens.h"

struct jl_eh_writer {
    struct jl_buffer *out;
    size_t start;     /* of the section in out */
    uint64_t address; /* where the section will lie; 0 for one with absolute pointers */
    size_t open_fde;
};

/* What a CIE says. */
struct jl_eh_common {
    uint64_t code_alignment, return_column;
    int64_t data_alignment;
    bool is_signal_frame;
    const unsigned char *instructions;
    size_t instructions_size;
};

void jl_eh_begin_entry(struct jl_eh_writer *writer, const struct jl_eh_common *common,
                       uint64_t code_start, uint64_t code_size);
void jl_eh_end_entry(struct jl_eh_writer *writer);
void jl_eh_end_section(struct jl_eh_writer *writer);

/* Puts the header right after an ended section that has relative pointers. */
void jl_eh_put_header(const struct jl_eh_writer *writer);

/* Begins an entry that is to be made from rows. Its CIE stands for the row at entry. */
void jl_eh_begin_rows(struct jl_eh_writer *writer, const struct jl_cpu *cpu, uint64_t code_start,
                      uint64_t code_size);

static inline struct jitlens_unwind_row jl_eh_row_at_entry(const struct jl_cpu *cpu)
{
    return (struct jitlens_unwind_row){.frame_size = (uint32_t)jl_cpu_entry_frame_size(cpu)};
}

/* Puts the instructions that turn one row into the next. */
void jl_eh_put_row(struct jl_buffer *out, const struct jl_cpu *cpu,
                   const struct jitlens_unwind_row *before, const struct jitlens_unwind_row *row);

#endif
