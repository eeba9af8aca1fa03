/* Puts the times in a jitdump on the clock of the events, or finds that this cannot be done. */
#ifndef JL_TARGET_JITDUMP_CLOCK_H
#define JL_TARGET_JITDUMP_CLOCK_H

#include "formats/jitdump.h"
#include "target/jit_file.h"

enum jl_dump_clock_kind {
    JL_DUMP_CLOCK_UNDECIDED,
    JL_DUMP_CLOCK_SAME,
    JL_DUMP_CLOCK_TICKS,
    JL_DUMP_CLOCK_SHIFTED, /* another clock, matched roughly by when the dump was made */
    JL_DUMP_CLOCK_USELESS
};

struct jl_jitdump_clock {
    enum jl_dump_clock_kind kind;
    uint64_t process_start; /* 0 if not known */
    uint64_t mapped_at;     /* when the dump was mapped; 0 if that was before the recording */
    uint64_t seen_at;       /* when the recording first showed it */
    uint64_t shift;
};

/* Decides by the first record, and warns if the clock is not as it should be. */
void jl_jitdump_clock_decide(struct jl_jitdump_clock *clock, const struct jl_jit_file *file,
                             const struct jl_jitdump_header *header, uint64_t first_time);

/* The times between which a record was written. */
void jl_jitdump_clock_window(const struct jl_jitdump_clock *clock, const struct jl_jit_file *file,
                             uint64_t record_time, uint64_t *earliest, uint64_t *latest);

#endif
