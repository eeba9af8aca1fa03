#include "arch/aarch64/analysis/analyser.h"

#include "arch/aarch64/analysis/entries.h"
#include "arch/aarch64/analysis/flow.h"
#include "arch/aarch64/analysis/forward.h"
#include "arch/aarch64/analysis/instruction.h"

enum {
    STEP = JL_ARM_INSTRUCTION_SIZE,
    MAX_RECORDS = 400000,
    MAX_LEAF_SIZE = 4096
};

struct followed_function {
    uint64_t ends[JL_ARM_WITH_ANY + 1]; /* for each extent */
    uint64_t generation; /* of the cache; in a later one, some of its rows may be gone */
};

void jl_arm_analyser_init(struct jl_arm_analyser *analyser, const struct jl_code_source *source,
                          struct jl_rule_set *rules)
{
    analyser->source = *source;
    analyser->decoder = (struct jl_decoder){&analyser->source, .work_limit = UINT64_MAX};
    analyser->cache = jl_cache_create(&analyser->decoder, rules);
}

void jl_arm_analyser_deinit(struct jl_arm_analyser *analyser)
{
    jl_cache_destroy(analyser->cache);
}

void jl_arm_analyser_grant(struct jl_arm_analyser *analyser, uint64_t instructions)
{
    jl_decoder_grant(&analyser->decoder, instructions);
    if (jl_cache_collect(analyser->cache) > MAX_RECORDS)
        jl_cache_forget(analyser->cache, (struct jl_range){0, UINT64_MAX});
}

bool jl_arm_has_code(struct jl_arm_analyser *analyser, struct jl_pc pc)
{
    uint32_t word;
    (void)jl_cache_refresh(analyser->cache, jl_pc_for_lookup(pc));
    return jl_cache_find(analyser->cache, JL_CACHED_ANSWER, pc) ||
           jl_arm_fetch(&analyser->decoder, pc.address - (pc.is_return ? STEP : 0), &word);
}

static void follow_once(struct jl_arm_analyser *analyser, struct jl_arm_function function)
{
    uint64_t generation = jl_cache_generation(analyser->cache);
    struct followed_function *known = jl_cache_get(
        analyser->cache, JL_CACHED_FUNCTION, (struct jl_pc){function.bounds.start}, sizeof *known);
    if (known->ends[function.extent] >= function.bounds.end && known->generation == generation)
        return;
    if (known->generation != generation)
        *known = (struct followed_function){.generation = generation};
    known->ends[function.extent] = function.bounds.end;
    jl_arm_follow_function(&analyser->decoder, analyser->cache, function);
}

static struct jl_range limits_of(const struct jl_code_facts *facts)
{
    return facts->function.end ? facts->function : facts->region;
}

/* Bounds may hold several functions, so prologues are looked for within them too. */
static void add_row(struct jl_arm_analyser *analyser, uint64_t address,
                    const struct jl_code_facts *facts, struct jl_answer *answer)
{
    struct jl_analysis_cache *cache = analyser->cache;
    struct jl_range found;
    if (!jl_cache_row(cache, JL_ROWS_CERTAIN, address) && facts->function.end)
        follow_once(analyser,
                    (struct jl_arm_function){facts->function, JL_ARM_ALONE, facts->is_generated});
    if (!jl_cache_row(cache, JL_ROWS_CERTAIN, address) &&
        jl_arm_find_function(&analyser->decoder, address, limits_of(facts), &found))
        follow_once(analyser,
                    (struct jl_arm_function){found, JL_ARM_WITH_LEAVES, facts->is_generated});
    jl_answer_add(answer, jl_cache_row(cache, JL_ROWS_CERTAIN, address), JL_TRUST_LIKELY);
    if (facts->function.end)
        jl_answer_add(answer, jl_cache_row(cache, JL_ROWS_ASSUMED, address), JL_TRUST_GUESS);
}

const struct jl_answer *jl_arm_answer(struct jl_arm_analyser *analyser, struct jl_pc pc)
{
    static const struct jl_answer none;
    uint64_t address = jl_pc_for_lookup(pc);
    (void)jl_cache_refresh(analyser->cache, address);
    struct jl_answer *answer = jl_cache_find(analyser->cache, JL_CACHED_ANSWER, pc);
    if (answer || !jl_decoder_has_budget(&analyser->decoder))
        return answer ? answer : &none;
    answer = jl_cache_get(analyser->cache, JL_CACHED_ANSWER, pc, sizeof *answer);
    struct jl_rule_set *rules = jl_cache_rules(analyser->cache);
    struct jl_code_facts facts = jl_source_facts(&analyser->source, address);
    if (!pc.is_return)
        jl_arm_search_forward(&analyser->decoder, rules, pc, false, answer);
    if (jl_answer_trust(answer) == JL_TRUST_CERTAIN)
        return answer;
    add_row(analyser, address, &facts, answer);
    /* An entry that had to be searched for gets a second opinion. */
    if (jl_answer_trust(answer) < JL_TRUST_LIKELY || !facts.function.end)
        jl_arm_search_forward(&analyser->decoder, rules, pc, true, answer);
    return answer;
}

const struct jl_rule *jl_arm_rule_if_entered_at(struct jl_arm_analyser *analyser, uint64_t entry,
                                                uint64_t address)
{
    if (address - entry >= MAX_LEAF_SIZE || !jl_decoder_has_budget(&analyser->decoder))
        return NULL;
    follow_once(analyser,
                (struct jl_arm_function){{entry, entry + MAX_LEAF_SIZE}, JL_ARM_WITH_ANY, true});
    const struct jl_rule *rule = jl_cache_row(analyser->cache, JL_ROWS_CERTAIN, address);
    return rule ? rule : jl_cache_row(analyser->cache, JL_ROWS_ASSUMED, address);
}

static bool has_row(struct jl_arm_analyser *analyser, uint64_t address)
{
    return jl_cache_row(analyser->cache, JL_ROWS_CERTAIN, address);
}

void jl_arm_group(struct jl_arm_analyser *analyser, uint64_t address, struct jl_range *group)
{
    struct jl_code_facts facts = jl_source_facts(&analyser->source, address);
    struct jl_range found;
    (void)jl_cache_refresh(analyser->cache, address);
    if (!jl_arm_find_function(&analyser->decoder, address, limits_of(&facts), &found))
        return;
    follow_once(analyser, (struct jl_arm_function){found, JL_ARM_WITH_LEAVES, facts.is_generated});
    /* What follows the function's last instruction is code that needs no frame. */
    uint64_t end = found.end;
    while (end > found.start && !has_row(analyser, end - STEP))
        end -= STEP;
    *group =
        address < end ? (struct jl_range){found.start, end} : (struct jl_range){end, found.end};
}
