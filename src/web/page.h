/*
 * The viewer and a profile as one HTML page. All that comes from the profile is in base 64, so no
 * name can end an element.
 */
#ifndef JL_WEB_PAGE_H
#define JL_WEB_PAGE_H

#include "profile/export.h"
#include "views/comparison.h"

/* A page that needs nothing else: it carries disassembly, and the sources that the options give. */
jl_exporter jl_export_html;

/* A page that asks its server for those. */
void jl_write_served_page(const struct jl_profile *profile, struct jl_sink *sink);

/* A page that needs nothing else, for a comparison with at least one series. It shows no code. */
void jl_write_comparison_page(struct jl_sink *sink, const struct jl_comparison *comparison);

#endif
