/* What the user can choose about a report. */
#ifndef JL_VIEWS_REPORT_OPTIONS_H
#define JL_VIEWS_REPORT_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

struct jl_report_options {
    size_t limit;       /* rows in a table */
    double min_percent; /* of a node in the call tree; negative: whatever keeps the tree short */
    bool split_tiers;
    bool is_guest_only;
    bool is_inverted; /* the tree goes from innermost frames to their callers */
};

#endif
