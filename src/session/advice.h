/* Tells the user why generated code has no names, and which switch would give some. */
#ifndef JL_SESSION_ADVICE_H
#define JL_SESSION_ADVICE_H

#include "symbolize/late_names.h"

/* `runtimes` is the set of those in the space. */
void jl_advise_on_names(struct jl_address_space *space, uint32_t runtimes,
                        struct jl_name_counts counts);

#endif
