/* What to watch and how, for the subcommands that look at running programs. */
#ifndef JL_CLI_TARGET_OPTIONS_H
#define JL_CLI_TARGET_OPTIONS_H

#include "capture/request.h"
#include "cli/command.h"
#include "runtimes/attachment.h"
#include "runtimes/setup.h"

/* Returns an exit status. The choices follow "give" in a usage error. The caller frees the pids. */
int jl_read_target(const struct jl_arguments *arguments, const char *choices,
                   struct jl_target *target);
char *jl_describe_target(const struct jl_target *target); /* in the user's words; to be freed */

/* A bad value gets a usage message and false. The duration is 0 for no limit. */
bool jl_read_sampling(const struct jl_arguments *arguments, unsigned default_frequency,
                      struct jl_live_options *options, uint64_t *duration);

/* Has runtimes name their code. It sets whichever of the two the target needs. */
void jl_switch_runtimes_on(struct jl_target *target, struct jl_setup **setup,
                           struct jl_attachment **attachment);

#endif
