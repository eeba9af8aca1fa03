/* The report on a profile, for people and for programs. docs/reading.md describes both. */
#ifndef JL_VIEWS_REPORT_H
#define JL_VIEWS_REPORT_H

#include <stdio.h>

#include "profile/sink.h"
#include "views/blocked.h"
#include "views/hot.h"
#include "views/quality.h"
#include "views/report_options.h"

struct jl_report {
    const struct jl_profile *profile;
    struct jl_quality quality;
    struct jl_blocked blocked;
    struct jl_hot_list list;
};

/* Borrows the profile. With is_guest_only it also applies jl_keep_guest_frames to it. */
void jl_report_init(struct jl_report *report, struct jl_profile *profile, bool is_guest_only);
void jl_report_deinit(struct jl_report *report);

void jl_print_report(FILE *file, const struct jl_report *report,
                     const struct jl_report_options *options);
void jl_write_json_report(struct jl_sink *sink, const struct jl_report *report, size_t limit);

#endif
