#include "views/fingerprints.h"

#include <math.h>

#include "support/must.h"
#include "views/guest.h"

struct trait_counter {
    struct jl_fingerprints *prints;
    const struct jl_profile *profile;
    const uint64_t *keys;
    const bool *is_wanted;
    struct jl_map positions; /* plus 1 */
};

static void count_trait(struct trait_counter *self, struct jl_trait trait)
{
    if (!self->is_wanted[trait.function] || trait.share == 0)
        return;
    struct jl_fingerprints *prints = self->prints;
    uint64_t key = jl_hash_pair((uint64_t)trait.function << 8 | trait.kind, trait.key);
    size_t position = (size_t)jl_map_get(&self->positions, key);
    if (position && prints->traits.items) {
        prints->traits.items[position - 1].share += trait.share;
        return;
    }
    JL_PUSH(&prints->traits, trait);
    JL_MUST(jl_map_put(&self->positions, key, prints->traits.count));
}

/* The innermost functions of a stack. What lies between two guest frames varies with their tiers.
 */
struct stack_ends {
    uint32_t any, guest;
    double self, total;
};

static void count_call(struct trait_counter *self, struct stack_ends *ends, struct jl_call call)
{
    bool is_guest = jl_is_guest(self->profile, call.function, call.tier);
    uint32_t caller = is_guest ? ends->guest : ends->any;
    uint32_t first_line = self->profile->functions.items[call.function].line;
    count_trait(self,
                (struct jl_trait){call.function, JL_TRAIT_CALLER, self->keys[caller], ends->total});
    if (is_guest || caller != ends->guest)
        count_trait(self, (struct jl_trait){caller, JL_TRAIT_CALLEE, self->keys[call.function],
                                            ends->total});
    if (call.line && first_line)
        count_trait(self, (struct jl_trait){call.function, JL_TRAIT_LINE, call.line - first_line,
                                            ends->total});
    ends->any = call.function;
    ends->guest = is_guest ? call.function : ends->guest;
}

static void count_stacks(struct trait_counter *self)
{
    const struct jl_profile *profile = self->profile;
    struct stack_ends *all = jl_must_alloc(profile->stacks.count, sizeof *all);
    double samples = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        samples += profile->samples.items[i].count;
    self->prints->samples = samples;
    for (size_t i = 0; i < profile->samples.count; i++)
        all[profile->samples.items[i].stack].self += profile->samples.items[i].count / samples;
    for (size_t stack = profile->stacks.count; stack-- > 1;) {
        all[stack].total += all[stack].self;
        all[profile->stacks.items[stack].caller].total += all[stack].total;
    }
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        struct stack_ends *ends = &all[stack];
        const struct jl_location *location = jl_stack_location(profile, stack);
        ends->any = all[profile->stacks.items[stack].caller].any;
        ends->guest = all[profile->stacks.items[stack].caller].guest;
        for (uint32_t level = 0; level <= location->inline_count; level++)
            count_call(self, ends, jl_call_at(profile, location, level));
        count_trait(self, (struct jl_trait){ends->any, JL_TRAIT_CALLEE, 0, ends->self});
        if (ends->guest != ends->any)
            count_trait(self, (struct jl_trait){ends->guest, JL_TRAIT_CALLEE, 0, ends->self});
    }
    free(all);
}

static int compare_kinds_and_keys(const struct jl_trait *a, const struct jl_trait *b)
{
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    return (a->key > b->key) - (a->key < b->key);
}

static int compare_traits(const void *left, const void *right)
{
    const struct jl_trait *a = left, *b = right;
    if (a->function != b->function)
        return a->function < b->function ? -1 : 1;
    return compare_kinds_and_keys(a, b);
}

void jl_fingerprints_init(struct jl_fingerprints *prints, const struct jl_profile *profile,
                          const uint64_t *keys, const bool *is_wanted)
{
    *prints = (struct jl_fingerprints){
        jl_must_alloc(profile->functions.count, sizeof *prints->of_function)};
    struct trait_counter counter = {prints, profile, keys, is_wanted};
    count_stacks(&counter);
    jl_map_deinit(&counter.positions);
    if (prints->traits.count)
        qsort(prints->traits.items, prints->traits.count, sizeof *prints->traits.items,
              compare_traits);
    for (size_t i = prints->traits.count; i-- > 0;) {
        const struct jl_trait *trait = &prints->traits.items[i];
        struct jl_fingerprint *print = &prints->of_function[trait->function];
        print->traits = trait;
        print->count++;
        print->shares[trait->kind] += trait->share;
    }
}

void jl_fingerprints_deinit(struct jl_fingerprints *prints)
{
    free(prints->of_function);
    free(prints->traits.items);
}

double jl_similarity(const struct jl_fingerprint *a, const struct jl_fingerprint *b)
{
    const double weight_of_size = 0.5;
    double sum = 0;
    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        const struct jl_trait *ours = &a->traits[i], *theirs = &b->traits[j];
        int order = compare_kinds_and_keys(ours, theirs);
        if (order == 0)
            sum += fmin(ours->share / a->shares[ours->kind], theirs->share / b->shares[ours->kind]);
        i += order <= 0;
        j += order >= 0;
    }
    double kinds = 0;
    for (enum jl_trait_kind kind = 0; kind < JL_TRAIT_KIND_COUNT; kind++)
        kinds += a->shares[kind] > 0 && b->shares[kind] > 0;
    double ours = a->shares[JL_TRAIT_CALLER], theirs = b->shares[JL_TRAIT_CALLER];
    if (ours > 0 && theirs > 0)
        sum += weight_of_size * fmin(ours, theirs) / fmax(ours, theirs);
    return sum / (kinds + weight_of_size);
}

static bool has_trait(const struct jl_fingerprint *print, struct jl_trait trait)
{
    trait.function = print->count ? print->traits->function : 0;
    return print->count &&
           bsearch(&trait, print->traits, print->count, sizeof trait, compare_traits);
}

bool jl_completes_callers(const struct jl_fingerprint *part, const struct jl_fingerprint *rest,
                          const struct jl_fingerprint *whole)
{
    const double most = 0.75;
    double share = 0;
    for (size_t i = 0; i < part->count && part->traits[i].kind == JL_TRAIT_CALLER; i++)
        if (has_trait(whole, part->traits[i]) && !has_trait(rest, part->traits[i]))
            share += part->traits[i].share;
    return share > most * part->shares[JL_TRAIT_CALLER];
}
