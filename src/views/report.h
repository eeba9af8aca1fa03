/* The report on a profile, for people and for programs. docs/reading.md describes both. */
#ifndef JL_VIEWS_REPORT_H
#define JL_VIEWS_REPORT_H

#include <stdio.h>

#include "profile/profile.h"
#include "profile/sink.h"
#include "views/report_options.h"

void jl_print_report(FILE *file, const struct jl_profile *profile,
                     const struct jl_report_options *options);
void jl_write_json_report(struct jl_sink *sink, const struct jl_profile *profile, size_t limit);

#endif
