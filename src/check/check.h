/* Checks files by the rules of perf and samply, which are stricter than our own readers'. */
#ifndef JL_CHECK_CHECK_H
#define JL_CHECK_CHECK_H

#include "check/findings.h"

/* Each concludes the findings. */
void jl_check_perf_map(struct jl_findings *findings, struct jl_cursor file);
void jl_check_jitdump(struct jl_findings *findings, struct jl_cursor file);

#endif
