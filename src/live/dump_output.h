/* A thread dump for people, and for programs. */
#ifndef JL_LIVE_DUMP_OUTPUT_H
#define JL_LIVE_DUMP_OUTPUT_H

#include <stdio.h>

#include "live/dump.h"
#include "profile/sink.h"

/* Threads that have the same stack are listed together, above one copy of it. Idle ones come last.
 */
void jl_print_dump(FILE *file, const struct jl_dump *dump);
void jl_write_json_dump(struct jl_sink *sink, const struct jl_dump *dump);

#endif
