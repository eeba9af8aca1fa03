/* The parts of a piece of generated code that are only needed once it is sampled. */
#ifndef JL_TARGET_CODE_DETAILS_H
#define JL_TARGET_CODE_DETAILS_H

#include "formats/jitdump_reader.h"
#include "target/code_map.h"
#include "target/jit_file.h"

/* The jitdump in which a piece of code has its records. */
struct jl_dump_origin {
    const struct jl_jit_file *file;
    struct jl_jitdump_header header;
    bool swap;
};

/* Each is one allocation, which the code that holds it frees. */
struct jl_code_details *jl_code_details_of_name(const char *name, size_t length);
struct jl_code_details *jl_code_details_copy(const struct jl_generated_code *code); /* or NULL */
const char *jl_code_details_name(const struct jl_code_details *details);

/* Reads them from the dump now, if they have not been. The others do this themselves. */
void jl_code_fetch_details(struct jl_generated_code *code);

/* What these return lasts as long as the code. Each gives NULL or false if there is none. */
const char *jl_code_name(struct jl_generated_code *code);
const unsigned char *jl_code_bytes(struct jl_generated_code *code); /* all its size */

/* Its .eh_frame, and the address for which that is encoded. */
bool jl_code_frames(struct jl_generated_code *code, struct jl_cursor *frames, uint64_t *address);

/* The file can be NULL although the line is known. */
bool jl_code_line_at(struct jl_generated_code *code, uint32_t offset, const char **file,
                     uint32_t *line);

/* Only libjitlens gives a module, or inlined calls. */
const char *jl_code_module(struct jl_generated_code *code);

struct jl_inlined_call {
    const char *callee, *file; /* the file and line of the call */
    uint32_t line;
};

/* Gives the calls that were inlined at an offset, outermost first, and returns their number. */
size_t jl_code_inlined_at(struct jl_generated_code *code, uint32_t offset,
                          struct jl_inlined_call *calls, size_t capacity);

#endif
