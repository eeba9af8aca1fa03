#include "capture/ptrace/pace.h"

#include "base/array.h"
#include "support/clock.h"

#define MAX_SPACING (10 * JL_MILLISECOND)
#define MAX_USUAL_PAUSE JL_MILLISECOND /* a longer one was for reading a library, or for a CPU */

enum {
    RUNNING_PER_PAUSE = 32, /* waking up and cold caches cost the thread about as much again */
    PAUSES_AVERAGED = 16,
    SHARE_OF_LIFE = 32 /* what a thread runs after its last stop is not sampled */
};

void jl_pace_note_pause(struct jl_pace *pace, uint64_t pause)
{
    pace->usual_pause =
        (pace->usual_pause * (PAUSES_AVERAGED - 1) + JL_MIN(pause, MAX_USUAL_PAUSE)) /
        PAUSES_AVERAGED;
}

uint64_t jl_pace_spacing(const struct jl_pace *pace, uint64_t running)
{
    return JL_MIN(JL_MIN(pace->usual_pause * RUNNING_PER_PAUSE, MAX_SPACING),
                  running / SHARE_OF_LIFE);
}
