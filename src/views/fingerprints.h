/* How a function behaves in one profile, in terms that an edit elsewhere does not change. */
#ifndef JL_VIEWS_FINGERPRINTS_H
#define JL_VIEWS_FINGERPRINTS_H

#include "profile/profile.h"

enum jl_trait_kind {
    JL_TRAIT_CALLER,
    JL_TRAIT_CALLEE,
    JL_TRAIT_LINE, /* counted from the function's first */
    JL_TRAIT_KIND_COUNT
};

struct jl_trait {
    uint32_t function;
    enum jl_trait_kind kind;
    uint64_t key;
    double share; /* of all the samples */
};

struct jl_fingerprint {
    const struct jl_trait *traits; /* by kind, then by key */
    size_t count;
    double shares[JL_TRAIT_KIND_COUNT]; /* their sums */
};

struct jl_fingerprints {
    struct jl_fingerprint *of_function;
    JL_ARRAY(struct jl_trait) traits;
    double samples; /* what shares are of */
};

/* For each function, `keys` has what to know it by as a caller or callee, which is not 0. */
void jl_fingerprints_init(struct jl_fingerprints *prints, const struct jl_profile *profile,
                          const uint64_t *keys, const bool *is_wanted);
void jl_fingerprints_deinit(struct jl_fingerprints *prints);

/* From 0 to 1. Size counts for least, since a change in that is what a comparison looks for. */
double jl_similarity(const struct jl_fingerprint *a, const struct jl_fingerprint *b);

/* Whether most of part's time comes from callers that `whole` has and `rest` lacks. */
bool jl_completes_callers(const struct jl_fingerprint *part, const struct jl_fingerprint *rest,
                          const struct jl_fingerprint *whole);

#endif
