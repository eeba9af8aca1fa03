/*
 * What is known of a process's code objects. One can be freed at any time, and another made in its
 * place, so it is known by its stamp: some of its bytes, copied at each sample. Its names and line
 * table are copied at the first sample that has that stamp, or else read late and checked.
 */
#ifndef JL_RUNTIMES_PYTHON_CODE_H
#define JL_RUNTIMES_PYTHON_CODE_H

#include "base/hash.h"
#include "runtimes/python/lines.h"
#include "runtimes/python/objects.h"

/* Code objects with the same name and place are one function. Its id is never 0 or used again. */
struct jl_python_function {
    uint32_t id, line;
    char *name, *file;
    bool was_symbolized; /* since the last sweep */
};

struct jl_python_code {
    uint64_t address;
    struct jl_python_function *function; /* NULL for the interpreter's own glue */
    struct jl_python_lines lines;
    JL_ARRAY(uint64_t) copies; /* free-threaded: where threads have their own bytecode */
};

/* Empty when zeroed. */
struct jl_python_codes {
    struct jl_map by_stamp, functions_by_text, functions_by_id;
    uint32_t last_id;
};

void jl_python_codes_deinit(struct jl_python_codes *codes);

/* Frees the functions that were not symbolized. Pointers to code end with this, or with a trim. */
void jl_python_codes_sweep(struct jl_python_codes *codes);
void jl_python_codes_trim(struct jl_python_codes *codes);

/* Finds the code of one sample's frames in turn. They often share their code or file. */
struct jl_python_code_finder {
    struct jl_python_codes *codes;
    struct jl_python_memory *sample;
    const struct jl_runtime_host *host;
    struct jl_python_code *recent[64]; /* by a hash of their address */
    uint64_t last_file, last_file_stamp;
};

/* NULL if the code that was there at the sample cannot be confirmed. */
struct jl_python_code *jl_python_find_code(struct jl_python_code_finder *finder, uint64_t address);

/* The line of a frame's saved position, or 0 for none. False if that is not in the code. */
bool jl_python_find_line(struct jl_python_code_finder *finder, struct jl_python_code *code,
                         uint64_t position, uint32_t copy_index, uint32_t *line);

/* The same in a plan. Begin once, before the loop over frames. */
struct jl_python_code_plan {
    uint8_t last_file, last_file_stamp;
};

struct jl_python_code_plan jl_python_begin_code_plan(struct jl_plan_builder *plan);
void jl_python_plan_code(const struct jl_python_layout *layout, struct jl_plan_builder *plan,
                         struct jl_python_code_plan state, uint8_t address, uint8_t copy_index);

#endif
