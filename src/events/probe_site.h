/* Where in a binary's file a uprobe goes. */
#ifndef JL_EVENTS_PROBE_SITE_H
#define JL_EVENTS_PROBE_SITE_H

#include <stdint.h>

#include "support/message.h"

/*
 * The offset of a function's first instruction, by its linker name. No other place can be named: a
 * breakpoint inside an instruction would crash the target.
 */
bool jl_find_probe_site(const char *path, const char *function, uint64_t *offset,
                        struct jl_error *error);

#endif
