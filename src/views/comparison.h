/*
 * Two profiles side by side. Functions are matched by name alone, since paths and lines change
 * between builds. What is compared is weight, such as time, so the rates need not be equal.
 */
#ifndef JL_VIEWS_COMPARISON_H
#define JL_VIEWS_COMPARISON_H

#include <stdio.h>

#include "views/flame.h"

struct jl_change {
    uint64_t samples[JL_SIDE_COUNT];
    double weights[JL_SIDE_COUNT];
    double percent; /* after minus before, as a share of all the weight before */
    bool is_noise;  /* it is within three standard deviations of sampling error */
};

struct jl_function_change {
    const char *name;
    struct jl_change self, total;
};

struct jl_series_change {
    const char *name;
    bool is_time;
    const struct jl_hot *sides[JL_SIDE_COUNT];
    double sample_weights[JL_SIDE_COUNT]; /* of an average sample */
    struct jl_change whole;
    JL_ARRAY(struct jl_function_change) functions;
};

struct jl_comparison {
    const char *names[JL_SIDE_COUNT]; /* clean */
    bool is_normalised;               /* before is scaled to the size of after */
    struct jl_hot_list lists[JL_SIDE_COUNT];
    JL_ARRAY(struct jl_series_change) series; /* those that both have */
};

/* Give it with its names and is_normalised set. Borrows the profiles, and merges their functions.
 */
void jl_compare(struct jl_comparison *comparison, struct jl_profile *const profiles[JL_SIDE_COUNT]);
void jl_comparison_deinit(struct jl_comparison *comparison);

struct jl_change jl_change_of(const struct jl_series_change *series,
                              const uint64_t samples[JL_SIDE_COUNT]);

/* Returns whether something grew beyond noise and by more than percent, and says what. */
bool jl_report_regression(const struct jl_comparison *comparison, double percent);

void jl_print_comparison(FILE *file, struct jl_comparison *comparison, size_t limit);
void jl_write_comparison_json(struct jl_sink *sink, struct jl_comparison *comparison, size_t limit);
void jl_write_comparison_svg(struct jl_sink *sink, const struct jl_comparison *comparison);

#endif
