/* Checks the records that come before a load, once the load has shown which code they are for. */
#ifndef JL_CHECK_DUMP_TABLES_H
#define JL_CHECK_DUMP_TABLES_H

#include "check/findings.h"
#include "formats/jitdump.h"

/* Both take the record's body, and report at findings->offset. */
void jl_check_dump_lines(struct jl_findings *findings, struct jl_cursor body,
                         const struct jl_jitdump_load *load, const char *name);

/* Returns how many bytes after the code's end perf will map. */
uint64_t jl_check_dump_unwinding(struct jl_findings *findings, struct jl_cursor body,
                                 const struct jl_jitdump_load *load, const char *name);

#endif
