/*
 * Writes .eh_frame and .eh_frame_hdr. A section is a run of entries, each a CIE and then its one
 * FDE, in order of address. Begin an entry, put its instructions in the buffer, and end it.
 */
#ifndef JL_FORMATS_EH_FRAME_H
#define JL_FORMATS_EH_FRAME_H

#include "base/buffer.h"
#include "base/terms.h"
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

/* For entries made from rows: the CIE, and the row that it stands for. */
const struct jl_eh_common *jl_eh_common_for_rows(enum jl_arch arch);
const struct jitlens_unwind_row *jl_eh_row_at_entry(enum jl_arch arch);

/* Puts the instructions that turn one row into the next. */
void jl_eh_put_row(struct jl_buffer *out, enum jl_arch arch,
                   const struct jitlens_unwind_row *before, const struct jitlens_unwind_row *row);

#endif
