/* record --every: a profile for each period, of which the last few are kept, and pushed if asked.
 */
#ifndef JL_CLI_CONTINUOUS_H
#define JL_CLI_CONTINUOUS_H

#include "capture/live.h"
#include "cli/command.h"
#include "session/session.h"

extern const struct jl_option jl_continuous_options[];

struct jl_continuous;

/* Returns an exit status, having said what is wrong. *continuous is NULL if it was not asked for.
 */
int jl_continuous_create(const struct jl_arguments *arguments, const char *output,
                         const struct jl_target *target, struct jl_continuous **continuous);

/* Says what was written, and finishes pushing. Accepts NULL. */
void jl_continuous_destroy(struct jl_continuous *continuous);

/* For jl_session_options.revise, with the jl_continuous as its context. */
void jl_continuous_revise(void *continuous, uint64_t sample_number, uint32_t stack, uint8_t flags);

/*
 * Call it when sampling starts, and then at the time that it returns. It saves, and closes a period
 * that is over. A service must outlive a full disk, so a failure is a warning and costs one period.
 */
uint64_t jl_continuous_step(struct jl_continuous *continuous, struct jl_session *session);

/* Saves the last period. Returns false if that failed. */
bool jl_continuous_finish(struct jl_continuous *continuous, struct jl_profile *profile);

#endif
