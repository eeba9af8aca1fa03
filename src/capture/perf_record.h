/*
 * One record of the kernel's perf interface, from a live ring or from a perf.data file. A record is
 * whole and in one piece, header included, but need not be aligned. Stack bytes and names are not
 * copied, so a decoded event lasts as long as its record and until the next one is decoded.
 */
#ifndef JL_CAPTURE_PERF_RECORD_H
#define JL_CAPTURE_PERF_RECORD_H

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "capture/event.h"

enum {
    JL_PERF_MAX_RECORD = UINT16_MAX,
    JL_PERF_RECORD_DEFERRED_CHAIN = 22, /* newer than the oldest headers that we build with */
};

/* What a perf_event_attr says about the shape of its records. */
struct jl_perf_layout {
    uint64_t sample_type, read_format, branch_sample_type, user_register_mask;
    uint64_t period;                  /* the weight of a sample that does not state its own */
    uint32_t event;                   /* copied to each sample */
    bool has_trailers;                /* sample_id_all */
    bool swap;                        /* records are in the other byte order */
    const struct jl_capture_cpu *cpu; /* NULL if not known */
    bool is_precise;                  /* a hardware event with precise_ip */
};

/* Takes an attr in the host's byte order. Leaves event 0 and swap false. */
struct jl_perf_layout jl_perf_layout_of(const struct perf_event_attr *attr, enum jl_arch arch);

/* Large (64 KiB), so keep one and use it again. It needs no clearing. */
struct jl_perf_decoded {
    struct jl_event event;
    uint32_t type; /* PERF_RECORD_... */
    uint16_t misc;
    uint64_t cookie;           /* not 0: pairs a sample with a user chain that comes later */
    struct jl_cursor counters; /* a sample's READ field */
    struct jl_piece stack;     /* the valid bytes only; the event points here */
    uint64_t addresses[JL_PERF_MAX_RECORD / sizeof(uint64_t) + 2]; /* and here */
};

enum jl_perf_outcome {
    JL_PERF_EVENT,
    JL_PERF_DEFERRED_CHAIN, /* only cookie and the sample's user_chain are filled */
    JL_PERF_OTHER, /* no event; type, misc and the trailer's pid, tid and time are filled */
    JL_PERF_DAMAGED,
};

/* Both LOST and LOST_SAMPLES give a JL_EVENT_LOST; tell them apart by type. */
enum jl_perf_outcome jl_perf_decode(const struct jl_perf_layout *layout, const void *record,
                                    size_t size, struct jl_perf_decoded *decoded);

/* These read one word, and give 0 if the record has no such field. */
uint64_t jl_perf_record_time(const struct jl_perf_layout *layout, const void *record, size_t size);
uint64_t jl_perf_record_id(const struct jl_perf_layout *layout, const void *record, size_t size);

/* Reads a header and says nothing about the rest, which need not be there yet. */
static inline bool jl_take_perf_header(struct jl_cursor *cursor, struct perf_event_header *header)
{
    return jl_cursor_left(cursor) >= sizeof *header && jl_take_u32(cursor, &header->type) &&
           jl_take_u16(cursor, &header->misc) && jl_take_u16(cursor, &header->size);
}

/* A sample's counters are the members of a group that its leader sampled. */
struct jl_perf_counter {
    uint64_t id, value;
};
size_t jl_perf_counters(const struct jl_perf_layout *layout, struct jl_cursor field,
                        struct jl_perf_counter *counters, size_t capacity);

#endif
