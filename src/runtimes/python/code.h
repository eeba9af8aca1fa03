/*
 * What is known of a process's code objects. One can be freed at any time, and another made in its
 * place, so it is known by its stamp: some of its bytes, copied at each sample. Its names and line
 * table are copied at the first sample that has that stamp, or else read late and checked.
 */
#ifndef JL_RUNTIMES_PYTHON_CODE_H
#define JL_RUNTIMES_PYTHON_CODE_H

#include "runtimes/python/lines.h"
#include "runtimes/python/objects.h"
#include "runtimes/script_cache.h"

struct jl_python_code {
    struct jl_script_code base; /* it has no function if it is the interpreter's own glue */
    uint64_t address;
    struct jl_python_lines lines;
    JL_ARRAY(uint64_t) copies; /* free-threaded: where threads have their own bytecode */
};

void jl_python_destroy_code(struct jl_script_code *base);

/* Finds the code of one sample's frames in turn. They often share their code or file. */
struct jl_python_code_finder {
    struct jl_script_cache *codes;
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
