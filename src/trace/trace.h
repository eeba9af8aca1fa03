/*
 * A raw trace: what the unwinder hands to the symbolizer. It says which code each frame was in, and
 * holds no names, profile rows, registers or stack memory.
 */
#ifndef JL_TRACE_TRACE_H
#define JL_TRACE_TRACE_H

#include <stdint.h>

#include "base/terms.h"

enum jl_frame_kind {
    JL_FRAME_KERNEL,    /* position: the address */
    JL_FRAME_NATIVE,    /* object: a binary's id; position: the address as linked */
    JL_FRAME_MISSING,   /* object: the id of a binary that cannot be read; position: the offset */
    JL_FRAME_GENERATED, /* position: the address, which maps and dumps name by the sample's time */
    JL_FRAME_UNMAPPED,  /* the same, where no mapping is known */
    JL_FRAME_RUNTIME,   /* object and position: the runtime's own, and never used again */
    JL_FRAME_EXITING,   /* no frame: the root of a thread that the kernel is taking down */
    JL_FRAME_GAP,       /* no frame: some are missing here, for want of a frame pointer */
};

enum jl_frame_flag {
    JL_FRAME_DOUBTFUL = 1,   /* other code may have been there at the time of the sample */
    JL_FRAME_HAS_EXTENT = 2, /* see the trace's extents */
};

/* The position of a caller is the last byte of its call. */
struct jl_raw_frame {
    uint64_t position;
    uint32_t object;
    uint8_t kind;    /* enum jl_frame_kind */
    uint8_t runtime; /* its line in the table of runtimes */
    uint8_t method;  /* enum jl_method, or JL_METHOD_COUNT for none */
    uint8_t flags;   /* enum jl_frame_flag */
};
_Static_assert(sizeof(struct jl_raw_frame) == 16, "frames are compared as two words");

/* The positions that are shown as one piece of code, where nothing gives its bounds. */
struct jl_extent {
    uint64_t start, end;
};

/* A trace's frames above the innermost of user space, summed up so that they can be looked up. */
struct jl_callers {
    uint64_t key; /* 0 unless they mean the same at all times, given the runtimes that gave them */
    uint32_t first; /* of those frames */
    uint16_t by_method[JL_METHOD_COUNT];
};

struct jl_trace {
    const struct jl_raw_frame *frames; /* innermost first */
    const struct jl_extent *extents; /* one for each frame, and set for those that have the flag */
    uint32_t count;
    enum jl_ending ending;
    struct jl_callers callers; /* may be left out */
};

struct jl_callers jl_trace_callers(const struct jl_trace *trace);

#endif
