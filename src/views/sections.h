/* The parts that the full report and the short one are made of. */
#ifndef JL_VIEWS_SECTIONS_H
#define JL_VIEWS_SECTIONS_H

#include "views/hot.h"
#include "views/quality.h"
#include "views/report_options.h"
#include "views/terminal.h"

/* "cpu-clock: 1,234 samples, 1.23 s", and time by tier. */
void jl_print_series(const struct jl_terminal *out, const struct jl_hot *hot, bool is_heading);

void jl_print_by_self(const struct jl_terminal *out, const struct jl_hot *hot,
                      const struct jl_report_options *options);
void jl_print_by_total(const struct jl_terminal *out, const struct jl_hot *hot,
                       const struct jl_report_options *options);
void jl_print_guests(const struct jl_terminal *out, const struct jl_hot *hot, size_t limit);
void jl_print_interpreted(const struct jl_terminal *out, const struct jl_hot *hot, size_t limit);
void jl_print_call_tree(const struct jl_terminal *out, const struct jl_hot *hot,
                        const struct jl_report_options *options);

#endif
