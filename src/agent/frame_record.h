/* Unwind rows for a function that keeps a frame pointer, from its prologue and epilogues. */
#ifndef JL_AGENT_FRAME_RECORD_H
#define JL_AGENT_FRAME_RECORD_H

#include "arch/cpu.h"
#include "base/buffer.h"

/* Puts CFI instructions. With no usual prologue, the record is taken to be there from the start. */
void jl_put_frame_record_rows(struct jl_buffer *out, const struct jl_cpu *cpu,
                              const unsigned char *code, uint32_t size);

#endif
