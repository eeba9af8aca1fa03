/* The parts that the full report and the short one are made of. */
#ifndef JL_VIEWS_SECTIONS_H
#define JL_VIEWS_SECTIONS_H

#include "views/blocked.h"
#include "views/hot.h"
#include "views/quality.h"
#include "views/report_options.h"
#include "views/terminal.h"

enum {
    JL_PARTS_TEXT_BYTES = 256
};

/* "optimised 91.0%, interpreted 9.0%", the largest first. Returns text. */
const char *jl_describe_parts(const uint64_t *parts, unsigned count,
                              const char *(*name_of)(unsigned part), uint64_t total,
                              bool always_shares, char text[JL_PARTS_TEXT_BYTES]);

/* "cpu-clock: 1,234 samples, 1.23 s", and time by tier unless it is waiting. */
void jl_print_series(const struct jl_terminal *out, const struct jl_hot *hot, bool is_heading);

void jl_print_by_self(const struct jl_terminal *out, const struct jl_hot *hot,
                      const struct jl_report_options *options);
void jl_print_by_total(const struct jl_terminal *out, const struct jl_hot *hot,
                       const struct jl_report_options *options);
void jl_print_guests(const struct jl_terminal *out, const struct jl_hot *hot, size_t limit);
void jl_print_lines(const struct jl_terminal *out, const struct jl_hot *hot, size_t limit);
void jl_print_waits(const struct jl_terminal *out, const struct jl_hot *hot,
                    const struct jl_blocked *blocked, size_t limit);
void jl_print_interpreted(const struct jl_terminal *out, const struct jl_hot *hot, size_t limit);
void jl_print_call_tree(const struct jl_terminal *out, const struct jl_hot *hot,
                        const struct jl_report_options *options);

#endif
