#include "target/jitdump_clock.h"

#include "support/clock.h"

/* A writer stamps its header and maps its file within about this time of each other. */
#define SHIFT_UNCERTAINTY (10 * JL_MILLISECOND)
#define LONGEST_WAIT_FOR_FIRST_CODE (3600 * JL_SECOND)

static bool is_plausible(const struct jl_jitdump_clock *clock, const struct jl_host *host,
                         uint64_t time)
{
    uint64_t lowest = clock->process_start ? clock->process_start : clock->mapped_at;
    uint64_t highest =
        host->is_changing ? jl_host_now(host) : clock->seen_at + LONGEST_WAIT_FOR_FIRST_CODE;
    return time != 0 && time + JL_SECOND >= lowest && time <= highest;
}

void jl_jitdump_clock_decide(struct jl_jitdump_clock *clock, const struct jl_jit_file *file,
                             const struct jl_jitdump_header *header, uint64_t first_time)
{
    struct jl_host *host = file->host;
    bool claims_ticks = header->flags & JL_JITDUMP_FLAG_TSC;
    if (claims_ticks && first_time &&
        is_plausible(clock, host, host->time_of_ticks(host->ticks_context, first_time))) {
        clock->kind = JL_DUMP_CLOCK_TICKS;
        return;
    }
    if (host->is_monotonic && is_plausible(clock, host, first_time)) {
        clock->kind = JL_DUMP_CLOCK_SAME;
        if (claims_ticks)
            jl_host_warn(host,
                         "%s says that its clock counts TSC ticks, but its times are nanoseconds; "
                         "they are used as such",
                         file->path);
        return;
    }
    bool can_shift = !claims_ticks && clock->mapped_at && header->time &&
                     first_time - header->time - 1 < LONGEST_WAIT_FOR_FIRST_CODE;
    /* Only a clock that the recording lacks is known to count nanoseconds. */
    clock->kind = can_shift && !host->is_monotonic ? JL_DUMP_CLOCK_SHIFTED : JL_DUMP_CLOCK_USELESS;
    clock->shift = clock->mapped_at - header->time;
    jl_host_warn(
        host,
        "%s: %s, so code at a reused address is named only where one function alone can be meant",
        file->path,
        !host->is_monotonic && !claims_ticks
            ? "the recording is on another clock (record with 'perf record -k mono')"
            : "its times are not on the recording's clock");
}

void jl_jitdump_clock_window(const struct jl_jitdump_clock *clock, const struct jl_jit_file *file,
                             uint64_t record_time, uint64_t *earliest, uint64_t *latest)
{
    const struct jl_host *host = file->host;
    if (clock->kind == JL_DUMP_CLOCK_USELESS || record_time == 0) {
        *earliest = file->earliest;
        *latest = file->latest;
    } else if (clock->kind == JL_DUMP_CLOCK_SHIFTED) {
        uint64_t time = JL_MAX(record_time + clock->shift, SHIFT_UNCERTAINTY);
        *earliest = time - SHIFT_UNCERTAINTY;
        *latest = time + SHIFT_UNCERTAINTY;
    } else {
        *earliest = *latest = clock->kind == JL_DUMP_CLOCK_TICKS
                                  ? host->time_of_ticks(host->ticks_context, record_time)
                                  : record_time;
    }
}
