/*
 * Two profiles side by side, with their functions matched as matching.h says. What is compared is
 * weight, such as time, so the rates need not be equal.
 */
#ifndef JL_VIEWS_COMPARISON_H
#define JL_VIEWS_COMPARISON_H

#include <stdio.h>

#include "views/likeness.h"

enum {
    JL_DEVIATIONS_OF_NOISE = 3
};

/* The weight by which a function can seem to change through the samplers' faults alone. */
struct jl_margin {
    double growth, fall;
};

struct jl_change {
    uint64_t amounts[JL_SIDE_COUNT]; /* as in struct jl_hot */
    double weights[JL_SIDE_COUNT];   /* the same on one scale */
    double percent;                  /* after minus before, as a share of all the weight before */
    bool is_noise;                   /* it is within three standard deviations of sampling error */
    bool is_unclear; /* it is not, but time that one side lost or misplaced may account for it */
    bool is_approximate;
    struct jl_margin margin;
};

static inline bool jl_change_is_real(const struct jl_change *change)
{
    return !change->is_noise && !change->is_unclear;
}

struct jl_function_change {
    const char *name;
    const char *old_name;             /* if it had another before; or NULL */
    const struct jl_profile *profile; /* the later one that has it */
    uint32_t function;
    struct jl_change self, total;
    struct jl_change as_guest; /* its self among the guest's frames alone */
};

struct jl_series_change {
    const char *name;
    bool is_time;
    const struct jl_hot *sides[JL_SIDE_COUNT];
    double scales[JL_SIDE_COUNT];  /* from amounts to weights */
    double periods[JL_SIDE_COUNT]; /* the weight of the sample that an average part of the whole is
                                      in */
    /* How much more weight before than after is missing from any self, and from any total. */
    double self_bias, total_bias;
    double drift[JL_SIDE_COUNT]; /* how much more weight may have drifted to system calls there */
    struct jl_change whole;
    JL_ARRAY(struct jl_function_change) functions;
};

struct jl_comparison {
    const char *names[JL_SIDE_COUNT]; /* clean */
    bool is_normalised;               /* before is scaled to the size of after */
    const char *remark;               /* from jl_make_alike */
    struct jl_unplaced_time unplaced[JL_SIDE_COUNT];
    bool has_only_some_stacks; /* a filter on functions has left out the rows of unplaced time */
    bool is_guest_only;
    struct jl_map old_names; /* from jl_match_functions */
    struct jl_hot_list lists[JL_SIDE_COUNT];
    JL_ARRAY(struct jl_series_change) series; /* those that both have */
};

/* Give it with all that comes before `old_names` set. Borrows the profiles, and changes them.
 */
void jl_compare(struct jl_comparison *comparison, struct jl_profile *const profiles[JL_SIDE_COUNT]);
void jl_comparison_deinit(struct jl_comparison *comparison);

/* The change in a frame of this name, with its callees. */
struct jl_change jl_total_change_of(const struct jl_series_change *series, const char *name,
                                    const uint64_t amounts[JL_SIDE_COUNT]);

/* Returns whether something grew beyond noise and by more than percent, and says what. */
bool jl_report_regression(const struct jl_comparison *comparison, double percent);

void jl_print_comparison(FILE *file, struct jl_comparison *comparison, size_t limit);
void jl_write_comparison_json(struct jl_sink *sink, struct jl_comparison *comparison, size_t limit);
void jl_write_comparison_svg(struct jl_sink *sink, const struct jl_comparison *comparison);

#endif
