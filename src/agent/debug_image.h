/* An object file that describes code to a debugger: symbols, lines, inlining and unwind data. */
#ifndef JL_AGENT_DEBUG_IMAGE_H
#define JL_AGENT_DEBUG_IMAGE_H

#include "agent/code.h"

/* The buffer must be empty. It holds no code: its addresses are those of the running process. */
void jl_put_debug_image(struct jl_buffer *out, struct jl_jit_code *const *codes, size_t count,
                        uint32_t option_flags);

/* The DWARF within it, which has a compilation unit for each function with lines or inlining. */
struct jl_dwarf_sections {
    struct jl_buffer info, line;
};

void jl_put_dwarf_abbreviations(struct jl_buffer *out);
void jl_put_dwarf_unit(struct jl_dwarf_sections *sections, const struct jl_jit_code *code);

#endif
