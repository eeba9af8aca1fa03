/*
 * A comparison as the page reads it: one profile that holds both sides, and JSON with what is
 * needed to judge a change, which viewer/changes.js describes. The profile has a thread for each
 * side, an event for each series, and one function for each that the comparison has.
 */
#ifndef JL_WEB_COMPARISON_DATA_H
#define JL_WEB_COMPARISON_DATA_H

#include "views/comparison.h"

/* Writes the JSON, and returns the profile, which the caller destroys. */
struct jl_profile *jl_write_comparison_data(const struct jl_comparison *comparison,
                                            struct jl_sink *sink);

#endif
