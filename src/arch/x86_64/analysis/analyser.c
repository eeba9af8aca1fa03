#include "arch/x86_64/analysis/analyser.h"

#include "arch/x86_64/analysis/derive.h"
#include "arch/x86_64/analysis/fragments.h"
#include "arch/x86_64/analysis/groups.h"
#include "arch/x86_64/analysis/lookahead.h"
#include "arch/x86_64/analysis/switches.h"
#include "support/must.h"

enum {
    FUNCTION_BUDGET = 60000, /* instructions */
    MOVED_STACK_BUDGET = 4000,
    MAX_RECORDS = 400000
};

/* What the flow from a function's start showed. */
struct analysed_function {
    struct jl_range bounds;
    enum jl_trust trust;
    const struct jl_rule *body_rule;
};

struct jl_analyser {
    struct jl_code_source source;
    struct jl_decoder decoder;
    struct jl_analysis_cache *cache;
    struct jl_searcher *searcher;
    struct jl_flow *flow;
    struct jl_fragments *fragments;
    struct jl_entry_finder entries;
    struct jl_call_checker calls;
    struct jl_groups groups;
    struct jl_lookahead_pool *lookaheads;
    struct analysed_function last_found; /* the last function whose entry had to be searched for */
    uint64_t last_found_generation;      /* of the cache, which holds that function's rows */
};

static const struct jl_rule *rule_in_parent(void *analyser, uint64_t jump)
{
    return jl_answer_rule(jl_analyser_answer(analyser, (struct jl_pc){jump}, NULL));
}

struct jl_analyser *jl_analyser_create(const struct jl_code_source *source,
                                       struct jl_rule_set *rules)
{
    struct jl_analyser *analyser = jl_must_alloc(1, sizeof *analyser);
    struct jl_decoder *decoder = &analyser->decoder;
    analyser->source = *source;
    *decoder = (struct jl_decoder){&analyser->source, .work_limit = UINT64_MAX};
    analyser->cache = jl_cache_create(decoder, rules);
    analyser->searcher = jl_searcher_create(decoder, analyser->cache);
    analyser->flow = jl_flow_create(decoder, analyser->searcher, rules);
    analyser->fragments = jl_fragments_create(analyser->flow, rule_in_parent, analyser);
    analyser->entries = (struct jl_entry_finder){decoder, analyser->searcher, analyser->flow};
    analyser->calls = (struct jl_call_checker){decoder, analyser->cache, analyser->flow};
    analyser->lookaheads = jl_lookahead_pool_create();
    return analyser;
}

void jl_analyser_destroy(struct jl_analyser *analyser)
{
    if (!analyser)
        return;
    jl_lookahead_pool_destroy(analyser->lookaheads);
    jl_groups_deinit(&analyser->groups);
    jl_fragments_destroy(analyser->fragments);
    jl_flow_destroy(analyser->flow);
    jl_searcher_destroy(analyser->searcher);
    jl_cache_destroy(analyser->cache);
    free(analyser);
}

void jl_analyser_forget(struct jl_analyser *analyser, struct jl_range range)
{
    if (range.start == 0 && range.end > 0) /* groups outlast patches, so that their names do */
        jl_groups_deinit(&analyser->groups);
    jl_cache_forget(analyser->cache, range);
}

void jl_analyser_grant(struct jl_analyser *analyser, uint64_t instructions)
{
    jl_decoder_grant(&analyser->decoder, instructions);
    if (jl_cache_collect(analyser->cache) > MAX_RECORDS) {
        jl_analyser_forget(analyser, (struct jl_range){0, UINT64_MAX});
        jl_cache_collect(analyser->cache);
    }
}

uint64_t jl_analyser_work(const struct jl_analyser *analyser)
{
    return analyser->decoder.decoded;
}

/*
 * A start that no return confirms may be no entry at all, but a trace or a moved piece that runs in
 * another function's frame. Its calls then find rsp misaligned, and it saves no registers.
 */
static enum jl_trust trust_in_start(const struct jl_flow_result *result, bool is_generated)
{
    if (result->is_broken)
        return JL_TRUST_NONE;
    if (result->returns)
        return result->guesses_arguments ? JL_TRUST_LIKELY : JL_TRUST_CERTAIN;
    if (result->saves_registers && !(result->has_misaligned_call && !is_generated))
        return JL_TRUST_LIKELY;
    return result->has_calls && !result->has_misaligned_call ? JL_TRUST_LIKELY : JL_TRUST_GUESS;
}

struct row_sink {
    struct jl_analysis_cache *cache;
    enum jl_row_kind kind;
};

static void keep_row(void *context, struct jl_range range, uint32_t rule_number)
{
    struct row_sink *sink = context;
    if (rule_number)
        jl_cache_set_rows(sink->cache, sink->kind, range, rule_number);
}

/* Caches the rows of the flow's last run. */
static struct analysed_function keep_function(struct jl_analyser *analyser, struct jl_range bounds,
                                              enum jl_trust trust)
{
    struct analysed_function function = {bounds, trust};
    struct row_sink sink = {analyser->cache,
                            trust == JL_TRUST_CERTAIN ? JL_ROWS_CERTAIN : JL_ROWS_ASSUMED};
    if (trust != JL_TRUST_NONE)
        function.body_rule = jl_flow_rows(analyser->flow, keep_row, &sink);
    return function;
}

/* Each page of a function has a record of it, so that each can be forgotten alone. */
static struct analysed_function known_function(struct jl_analyser *analyser,
                                               const struct jl_code_facts *facts, uint64_t address)
{
    struct jl_range bounds = facts->function;
    struct jl_pc key = {JL_MAX(bounds.start, address - address % JL_CACHE_PAGE)};
    struct analysed_function *known = jl_cache_find(analyser->cache, JL_CACHED_FUNCTION, key);
    if (known && known->bounds.start == bounds.start && known->bounds.end == bounds.end)
        return *known;
    struct jl_flow_plan plan = {bounds.start, .bounds = bounds, .is_end_known = true,
                                .is_generated = facts->is_generated, .budget = FUNCTION_BUDGET};
    struct jl_flow_result result = jl_flow_run(analyser->flow, &plan);
    struct analysed_function function =
        keep_function(analyser, bounds, trust_in_start(&result, facts->is_generated));
    uint64_t end = JL_MAX(result.extent.end, address + 1);
    for (uint64_t at = bounds.start; at < end; at += JL_CACHE_PAGE - at % JL_CACHE_PAGE) {
        known =
            jl_cache_get(analyser->cache, JL_CACHED_FUNCTION, (struct jl_pc){at}, sizeof *known);
        *known = function;
    }
    return function;
}

static bool answer_from_rows(struct jl_analyser *analyser, uint64_t address,
                             struct jl_answer *answer)
{
    jl_answer_add(answer, jl_cache_row(analyser->cache, JL_ROWS_CERTAIN, address),
                  JL_TRUST_CERTAIN);
    return answer->count > 0;
}

static void answer_from_function(struct jl_analyser *analyser,
                                 const struct analysed_function *function, uint64_t address,
                                 struct jl_answer *answer)
{
    enum jl_trust trust = JL_MIN(function->trust, JL_TRUST_LIKELY);
    const struct jl_rule *assumed = jl_cache_row(analyser->cache, JL_ROWS_ASSUMED, address);
    if (assumed)
        jl_answer_add(answer, assumed, trust);
    else /* a landing pad or the case of a switch, unless the code itself says otherwise */
        jl_answer_add(answer, function->body_rule,
                      jl_answer_trust(answer) < JL_TRUST_LIKELY ? trust : JL_TRUST_GUESS);
}

static void answer_from_found_entry(struct jl_analyser *analyser, struct jl_pc pc,
                                    const struct jl_code_facts *facts, struct jl_answer *answer)
{
    uint64_t address = jl_pc_for_lookup(pc);
    struct jl_flow_result result;
    if (analyser->last_found_generation != jl_cache_generation(analyser->cache) ||
        !jl_range_holds(analyser->last_found.bounds, address)) {
        if (!jl_find_entry(&analyser->entries, pc, facts, &result))
            return;
        enum jl_trust trust = trust_in_start(&result, facts->is_generated);
        if (!result.has_frame) { /* any block would pass for an entry, so nothing is kept */
            jl_answer_add(answer, jl_flow_rule_at(analyser->flow, pc),
                          JL_MIN(trust, JL_TRUST_LIKELY));
            return;
        }
        analyser->last_found =
            keep_function(analyser, result.extent, JL_MIN(trust, JL_TRUST_LIKELY));
        analyser->last_found_generation = jl_cache_generation(analyser->cache);
    }
    answer_from_function(analyser, &analyser->last_found, address, answer);
}

static uint32_t popped_by_callee(struct jl_analyser *analyser, struct jl_pc pc,
                                 const struct jl_pc *callee)
{
    if (!pc.is_return)
        return 0;
    uint64_t target = jl_call_site_at(&analyser->decoder, analyser->cache, pc.address)->target;
    if (target)
        return jl_search_callee(analyser->searcher, target).popped;
    return callee && jl_source_facts(&analyser->source, jl_pc_for_lookup(*callee)).is_generated
               ? jl_search_popped(analyser->searcher, *callee)
               : 0;
}

static void analyse_pc(struct jl_analyser *analyser, struct jl_pc pc, const struct jl_pc *callee,
                       struct jl_answer *answer)
{
    uint64_t address = jl_pc_for_lookup(pc);
    if (answer_from_rows(analyser, address, answer))
        return;
    struct jl_code_facts facts = jl_source_facts(&analyser->source, address);
    bool has_bounds = jl_range_holds(facts.function, address);
    struct analysed_function function = {0};
    if (has_bounds) {
        function = known_function(analyser, &facts, address);
        if (answer_from_rows(analyser, address, answer))
            return;
    }
    jl_search_forward(analyser->searcher, pc, popped_by_callee(analyser, pc, callee), answer);
    if (jl_answer_trust(answer) == JL_TRUST_CERTAIN)
        return;
    if (has_bounds)
        answer_from_function(analyser, &function, address, answer);
    else
        answer_from_found_entry(analyser, pc, &facts, answer);
    if (!jl_answer_rule(answer) && function.trust < JL_TRUST_LIKELY)
        jl_fragments_answer(analyser->fragments, pc, &facts, answer);
}

const struct jl_answer *jl_analyser_answer(struct jl_analyser *analyser, struct jl_pc pc,
                                           const struct jl_pc *callee)
{
    static const struct jl_answer no_answer;
    jl_cache_refresh(analyser->cache, jl_pc_for_lookup(pc));
    struct jl_answer *known = jl_cache_find(analyser->cache, JL_CACHED_ANSWER, pc);
    if (known)
        return known;
    struct jl_answer answer = {0};
    if (jl_decoder_has_budget(&analyser->decoder))
        analyse_pc(analyser, pc, callee, &answer);
    else if (!answer_from_rows(analyser, jl_pc_for_lookup(pc), &answer))
        return &no_answer;
    known = jl_cache_get(analyser->cache, JL_CACHED_ANSWER, pc, sizeof *known);
    *known = answer;
    return known;
}

/* Plans a flow that counts from rsp through the function around a pc. False if none is found. */
static bool plan_by_rsp(struct jl_analyser *analyser, struct jl_pc pc,
                        const struct jl_code_facts *facts, uint32_t budget,
                        struct jl_flow_plan *plan)
{
    struct jl_flow_result found = {.extent = facts->function};
    if (!jl_range_holds(found.extent, jl_pc_for_lookup(pc)) &&
        !jl_find_entry(&analyser->entries, pc, facts, &found))
        return false;
    *plan = (struct jl_flow_plan){found.extent.start,
                                  .bounds = found.extent,
                                  .is_end_known = true,
                                  .prefers_rsp = true,
                                  .is_generated = facts->is_generated,
                                  .budget = budget};
    return true;
}

static const struct jl_rule *analyse_by_rsp(struct jl_analyser *analyser, struct jl_pc pc)
{
    struct jl_code_facts facts = jl_source_facts(&analyser->source, jl_pc_for_lookup(pc));
    struct jl_flow_plan plan;
    if (!plan_by_rsp(analyser, pc, &facts, FUNCTION_BUDGET, &plan))
        return NULL;
    struct jl_flow_result result = jl_flow_run(analyser->flow, &plan);
    if (trust_in_start(&result, facts.is_generated) < JL_TRUST_LIKELY)
        return NULL;
    const struct jl_rule *rule = jl_flow_rule_at(analyser->flow, pc);
    if (!rule && pc.is_return && !jl_flow_reached(analyser->flow, pc))
        rule = jl_flow_rows(analyser->flow, NULL, NULL);
    return rule && rule->cfa.base == JL_X86_RSP ? rule : NULL;
}

const struct jl_rule *jl_analyser_rule_by_rsp(struct jl_analyser *analyser, struct jl_pc pc)
{
    const struct jl_rule **known = jl_cache_find(analyser->cache, JL_CACHED_RSP_RULE, pc);
    if (known || !jl_decoder_has_budget(&analyser->decoder))
        return known ? *known : NULL;
    const struct jl_rule *rule = analyse_by_rsp(analyser, pc);
    known = jl_cache_get(analyser->cache, JL_CACHED_RSP_RULE, pc, sizeof *known);
    return *known = rule;
}

static bool flow_shows_moved_stack(struct jl_analyser *analyser, struct jl_pc pc)
{
    uint64_t address = jl_pc_for_lookup(pc);
    struct jl_code_facts facts = jl_source_facts(&analyser->source, address);
    struct jl_range bounds =
        jl_range_holds(facts.function, address) ? facts.function : facts.region;
    struct jl_flow_plan plan;
    uint64_t load = jl_next_rsp_load_nearby(&analyser->source, bounds, address, 0);
    if (!load || !plan_by_rsp(analyser, pc, &facts, MOVED_STACK_BUDGET, &plan))
        return false;
    /* A cold part begins inside its parent's frame. */
    const struct jl_rule *first = jl_source_table_rule(&analyser->source, plan.start);
    if (first && !(first->flags & JL_RULE_ROOT) && jl_rule_frame_size(first) != sizeof(uint64_t))
        plan.start_rule = first;
    if (jl_flow_run(analyser->flow, &plan).is_broken || !jl_flow_reached(analyser->flow, pc))
        return false;
    /* Bytes that look like a load may be part of another instruction, or of a neighbour. */
    while (load && !jl_flow_reached(analyser->flow, (struct jl_pc){load}))
        load = jl_next_rsp_load_nearby(&analyser->source, bounds, address, load + 1);
    const struct jl_rule *rule = jl_flow_rule_at(analyser->flow, pc);
    return load && (!rule || rule->cfa.base != JL_X86_RSP || rule->cfa.loads);
}

bool jl_is_on_moved_stack(struct jl_analyser *analyser, struct jl_pc pc)
{
    bool *known = jl_cache_find(analyser->cache, JL_CACHED_MOVED_STACK, pc);
    if (known)
        return *known;
    bool is_moved = flow_shows_moved_stack(analyser, pc);
    known = jl_cache_get(analyser->cache, JL_CACHED_MOVED_STACK, pc, sizeof *known);
    return *known = is_moved;
}

static bool is_readable(const struct jl_analyser *analyser, uint64_t address)
{
    unsigned char byte;
    return analyser->source.read(analyser->source.context, address, &byte, 1) == 1;
}

bool jl_analyser_group(struct jl_analyser *analyser, uint64_t address, struct jl_range *group)
{
    if (jl_groups_find(&analyser->groups, address, group))
        return true;
    if (!is_readable(analyser, address))
        return false;
    bool is_return =
        jl_call_site_at(&analyser->decoder, analyser->cache, address + 1)->kind == JL_SITE_CALL;
    *group = jl_groups_add(&analyser->groups, &analyser->entries,
                           (struct jl_pc){address + is_return, is_return});
    return true;
}

bool jl_analyser_has_code(struct jl_analyser *analyser, struct jl_pc pc)
{
    const struct jl_answer *known = jl_cache_find(analyser->cache, JL_CACHED_ANSWER, pc);
    if (known && known->count)
        return true;
    jl_cache_refresh(analyser->cache, jl_pc_for_lookup(pc));
    return is_readable(analyser, jl_pc_for_lookup(pc));
}

bool jl_analyser_saw_adoption(const struct jl_analyser *analyser)
{
    return jl_searcher_saw_adoption(analyser->searcher);
}

const struct jl_call_checker *jl_analyser_calls(const struct jl_analyser *analyser)
{
    return &analyser->calls;
}

struct jl_lookahead_pool *jl_analyser_lookaheads(const struct jl_analyser *analyser)
{
    return analyser->lookaheads;
}
