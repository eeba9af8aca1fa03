/* Turns each way of giving unwind data into the one form of struct jl_code_unwind. */
#ifndef JL_AGENT_UNWIND_DATA_H
#define JL_AGENT_UNWIND_DATA_H

#include "agent/code.h"
#include "formats/eh_frame.h"
#include "unwind/cfi.h"

/* Empty when zeroed. Reset it between calls, after which a caller's .eh_frame may have changed. */
struct jl_unwind_encoder {
    struct jl_buffer out;
    bool is_used;
    struct jl_piece indexed; /* the section that fdes lists, in order of address */
    JL_ARRAY(struct jl_fde) fdes;
};

/* Adds the function's data to out and gives its sizes. The caller works out where it lies. */
enum jitlens_status jl_unwind_encode(struct jl_unwind_encoder *encoder,
                                     const struct jitlens_function *function,
                                     struct jl_code_unwind *sizes);

static inline bool jl_unwind_reads_code(const struct jitlens_function *function)
{
    return function->flags & JITLENS_KEEPS_FRAME_POINTER;
}

/* Makes fdes list a section. False: no memory. */
bool jl_unwind_index(struct jl_unwind_encoder *encoder, struct jl_piece section);

/* The first of the indexed FDEs that overlap a function, and how many do. */
size_t jl_unwind_find(const struct jl_unwind_encoder *encoder,
                      const struct jitlens_function *function, const struct jl_fde **first);

/* Writes a code's entries again, into another section. */
void jl_unwind_copy_entries(struct jl_eh_writer *writer, const struct jl_jit_code *code);

void jl_unwind_encoder_reset(struct jl_unwind_encoder *encoder);
void jl_unwind_encoder_deinit(struct jl_unwind_encoder *encoder);

#endif
