/* One function as the outputs see it: checked, and with its unwind data in a single form. */
#ifndef JL_AGENT_CODE_H
#define JL_AGENT_CODE_H

#include "agent/status.h"
#include "base/buffer.h"
#include "base/os.h"

/* An output's slot is the number of its jitlens_output bit. */
enum jl_slot {
    JL_SLOT_PERFMAP,
    JL_SLOT_JITDUMP,
    JL_SLOT_VTUNE,
    JL_SLOT_GDB,
    JL_PUBLIC_SLOTS,
    JL_SLOT_PROFILER = JL_PUBLIC_SLOTS,
    JL_SLOT_COUNT
};

/*
 * An .eh_frame and then its .eh_frame_hdr, encoded as if they lay at jl_code_unwind_address(). They
 * hold no absolute address, so they move with the code. Both sizes are 0 if there is no data.
 */
struct jl_code_unwind {
    const unsigned char *bytes;
    uint32_t frames_size, header_size;
};

struct jl_jit_code {
    /* Its text is as it was given. Use `unwind`, and never its rows or eh_frame. */
    const struct jitlens_function *function;
    struct jl_code_unwind unwind;
    uintptr_t notes[JL_SLOT_COUNT]; /* each output's own; 0 at first, and after the output closes */
};

static inline uintptr_t jl_code_start(const struct jl_jit_code *code)
{
    return (uintptr_t)code->function->code;
}

static inline uintptr_t jl_code_end(const struct jl_jit_code *code)
{
    return jl_code_start(code) + code->function->size;
}

/* Where perf takes unwind data to lie. */
static inline uintptr_t jl_code_unwind_address(const struct jitlens_function *function)
{
    return (uintptr_t)function->code + ((function->size + 7) & ~(size_t)7);
}

/* The bytes after the code's end that perf maps for unwind data of this size. */
static inline size_t jl_code_room_needed(const struct jitlens_function *function, size_t size)
{
    return size ? (-function->size & 7) + size : 0;
}

/* A line's or a call's file, which may be left to the function. Never NULL. */
static inline const char *jl_code_file(const struct jl_jit_code *code, const char *file)
{
    if (!file)
        file = code->function->file;
    return file && *file ? file : "?";
}

/* Of several lines at one offset, the last counts. */
static inline bool jl_line_covers_code(const struct jitlens_function *function, size_t i)
{
    size_t end = i + 1 < function->line_count ? function->lines[i + 1].offset : function->size;
    return function->lines[i].offset < end;
}

/* Copies a caller's struct, which may be from another version of the header. */
enum jitlens_status jl_function_take(struct jitlens_function *ours, const void *theirs);

/* Checks all that the header asks of a function, but for its unwind data. */
enum jitlens_status jl_function_check(const struct jitlens_function *function);

/* Sets the error line to "function 'NAME': PROBLEM". */
void jl_function_complain(const struct jitlens_function *function, const char *problem);
#define jl_function_refuse(function, status, problem) \
    (jl_function_complain(function, problem), (status))

JL_AROUND_SYSTEM_CALL enum jitlens_status
jl_function_check_readable(const struct jitlens_function *function)
{
    if (jl_os_is_readable((uintptr_t)function->code, function->size))
        return JITLENS_OK;
    return jl_function_refuse(function, JITLENS_UNREADABLE, "its code cannot be read");
}

/* Puts the clean name, with its tier's mark unless the option flags forbid that, and no NUL. */
void jl_put_code_name(struct jl_buffer *buffer, const struct jl_jit_code *code,
                      uint32_t option_flags);

/* Puts clean text and a NUL. */
void jl_put_code_text(struct jl_buffer *buffer, const char *text);

#endif
