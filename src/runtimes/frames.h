/*
 * How a runtime steps over, and names, frames that follow conventions of its own. Its reader is
 * asked first about every frame that no binary has a rule for. It does no I/O: all that it knows of
 * the process comes through the host, and none of that can be trusted.
 */
#ifndef JL_RUNTIMES_FRAMES_H
#define JL_RUNTIMES_FRAMES_H

#include "arch/x86_64/registers.h"
#include "unwind/code_source.h"
#include "unwind/walk.h"

/* One x86-64 process. Every callback is required. */
struct jl_runtime_host {
    void *context;
    /* Memory as it is now, a little after the sample. All or nothing. */
    bool (*read)(void *context, uint64_t address, void *out, size_t size);
    /* Where a symbol of the runtime's own binary is loaded, or 0. */
    uint64_t (*find_symbol)(void *context, const char *name);
    bool (*is_code)(void *context, uint64_t address);
    bool (*is_generated)(void *context, uint64_t address); /* code, and of no binary */
    /* What a map or dump, or else a binary, calls the code at an address, or NULL. */
    const char *(*spelling_at)(void *context, uint64_t address, struct jl_range *code);
    /* Copies up to size bytes of code as they were at the sample, and returns how many. */
    size_t (*read_code)(void *context, uint64_t address, void *out, size_t size);
    void (*warn)(void *context, const char *text);

    /* The host keeps these current. Both are nanoseconds on one clock. */
    uint64_t sample_time;
    uint64_t look_time; /* what has been read since then need not be read again */
};

/* A function, and the line in it that is being run. The file may be NULL, and lines 0. */
struct jl_source_place {
    const char *function, *file;
    uint32_t function_line, line;
};

enum {
    JL_MOST_PLACES = 128
};

/* What a tag stands for. All that it points to lasts until the reader's next call. */
struct jl_frame_description {
    const char *gap; /* if set, this is no frame but the reason why some are missing here */
    uint64_t address;
    uint32_t size, offset;
    const unsigned char *bytes; /* size of them, or NULL */
    const char *spelling;       /* or NULL */
    enum jl_tier tier;
    bool is_unnamed;
    bool is_approximate; /* the lines and inlined calls are those of a nearby instruction */
    size_t place_count;  /* the code's own function, then those inlined into it */
    struct jl_source_place places[JL_MOST_PLACES];
};

/* Added to a frame's tag: other code may have been there at the time of the sample. */
#define JL_TAG_DOUBTFUL (UINT64_C(1) << 63)

/* Such a tag is not the reader's to describe: its other bits are an address in a map or dump. */
#define JL_TAG_ALIAS (UINT64_C(1) << 62)

static inline void jl_name_frame_after(struct jl_frame *frame, uint64_t address)
{
    frame->tag = JL_TAG_ALIAS | (address & (JL_TAG_ALIAS - 1));
    frame->label = 0;
}

/* Any other tag always means the same. Its upper half, from 1 to below 2^30, stands for one piece
 * of code.
 */
static inline uint64_t jl_frame_tag(uint32_t code, uint32_t place)
{
    return (uint64_t)code << 32 | place;
}

/* Steps to a caller of which no other register is known. */
static inline void jl_runtime_set_caller(struct jl_walk *walk, uint64_t return_address, uint64_t sp,
                                         uint64_t fp)
{
    walk->registers.pc = (struct jl_pc){return_address, true};
    walk->registers.known = 0;
    jl_register_set(&walk->registers, JL_X86_RSP, sp);
    jl_register_set(&walk->registers, JL_X86_RBP, fp);
    walk->method = JL_BY_RUNTIME;
}

struct jl_frame_reader {
    void *(*create)(const struct jl_runtime_host *host); /* borrows the host */
    void (*destroy)(void *reader);
    /*
     * Returns false to leave the walk's newest frame to others. Otherwise it gives JL_STEPPED or
     * the ending, and may have tagged the frame, or dropped it as one that cannot be real.
     */
    bool (*step)(void *reader, struct jl_walk *walk, enum jl_ending *ending);

    /* Only for a reader that tags frames. This fails for a tag that has been forgotten. */
    bool (*describe)(void *reader, uint64_t tag, struct jl_frame_description *description);
    /* Forgets the code that was not described since the last call. */
    void (*sweep)(void *reader);

    bool has_frames_in_binaries; /* so it is asked about more than generated code */
};

#endif
