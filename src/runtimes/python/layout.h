/* Where CPython keeps things, for one version and build. Offsets are in bytes. */
#ifndef JL_RUNTIMES_PYTHON_LAYOUT_H
#define JL_RUNTIMES_PYTHON_LAYOUT_H

#include "runtimes/ops.h"

enum {
    JL_PYTHON_MAX_FRAME_FIELD = 120, /* no offset in a frame or a code object is larger */
    JL_PYTHON_MAX_CODE_FIELD = 248,
    JL_PYTHON_STACK_REF_TAGS = 3 /* from 3.14, a frame's pointers have flags in these bits */
};

/* A member that the version lacks is 0. */
struct jl_python_layout {
    unsigned minor; /* of 3.x */
    bool is_free_threaded;
    uint32_t header; /* the size of PyObject */
    uint64_t runtime;
    uint32_t first_interpreter; /* in _PyRuntime */
    struct {
        uint32_t next, first_thread;
    } interpreter;
    struct {
        uint32_t next, id;
        uint32_t frame; /* in 3.11 and 3.12 this leads to a _PyCFrame */
    } thread;
    struct {
        uint32_t frame, previous;
    } cframe;
    struct {
        uint32_t previous, code, position, owner, copy_index, locals;
        uint32_t saved_stack, generator; /* before 3.11; they lie between code and position */
    } frame;
    struct {
        uint32_t first_line, file, name, qualified_name, line_table, bytecode, copies;
    } code;
    uint32_t shared_keys; /* in a heap type */
};

/* False if the binary holds no CPython, or one that is not known, of which it warns. */
bool jl_python_find_layout(const struct jl_runtime_host *host, struct jl_python_layout *layout);

static inline bool jl_python_has_cframes(const struct jl_python_layout *layout)
{
    return layout->cframe.previous != 0;
}

/* A str has one of two headers, and its text follows. */
static inline uint32_t jl_python_string_header(const struct jl_python_layout *layout, bool is_ascii)
{
    if (layout->minor < 12)
        return layout->header + (is_ascii ? 32 : 56);
    return layout->header + (is_ascii ? 24 : 40);
}

static inline uint32_t jl_python_bytes_header(const struct jl_python_layout *layout)
{
    return layout->header + 16;
}

#endif
