/* Unwind rows for a function that keeps a frame pointer, from its prologue and epilogues. */
#ifndef JL_AGENT_FRAME_RECORD_H
#define JL_AGENT_FRAME_RECORD_H

#include "base/buffer.h"
#include "base/terms.h"

/* Puts CFI instructions. With no usual prologue, the record is taken to be there from the start. */
void jl_put_frame_record_rows(struct jl_buffer *out, enum jl_arch arch, const unsigned char *code,
                              uint32_t size);

#endif
