#include "arch/x86_64/analysis/parts.h"
#include "arch/x86_64/registers.h"

enum {
    FUNCTION_BUDGET = 60000, /* instructions */
    MAX_CREDIT = 4000000,
    MAX_RECORDS = 400000
};

struct jl_analyser *jl_analyser_create(const struct jl_code_source *source,
                                       struct jl_rule_set *rules)
{
    struct jl_analyser *analyser = jl_must_alloc(1, sizeof *analyser);
    analyser->source = *source;
    analyser->decoder.source = &analyser->source;
    analyser->rules = rules;
    analyser->work_limit = UINT64_MAX;
    analyser->certain = jl_table_create(rules, NULL);
    analyser->assumed = jl_table_create(rules, NULL);
    JL_MUST(analyser->certain && analyser->assumed);
    return analyser;
}

void jl_analyser_destroy(struct jl_analyser *analyser)
{
    if (!analyser)
        return;
    jl_memo_forget(analyser, (struct jl_range){0, UINT64_MAX});
    jl_memo_free_forgotten(analyser);
    jl_map_deinit(&analyser->memo_pages);
    jl_table_destroy(analyser->certain);
    jl_table_destroy(analyser->assumed);
    for (size_t i = 0; i < JL_SEARCH_DEPTH; i++)
        jl_search_destroy(analyser->searches[i]);
    free(analyser->trials);
    jl_flow_space_destroy(analyser->flow_space);
    for (size_t i = 0; i < analyser->jump_indexes.count; i++)
        jl_jump_index_destroy(analyser->jump_indexes.items[i]);
    JL_ARRAY_FREE(&analyser->jump_indexes);
    JL_ARRAY_FREE(&analyser->groups);
    free(analyser);
}

void jl_analyser_forget(struct jl_analyser *analyser, struct jl_range range)
{
    if (range.start >= range.end)
        return;
    analyser->decoder.window_size = 0;
    analyser->last_found = (struct jl_analysed_function){0};
    if (range.start == 0)
        analyser->groups.count = 0; /* groups outlast patches, so that their names do */
    jl_memo_forget(analyser, (struct jl_range){range.start / JL_CODE_PAGE,
                                               (range.end - 1) / JL_CODE_PAGE + 1});
}

void jl_analyser_grant(struct jl_analyser *analyser, uint64_t instructions)
{
    uint64_t most = analyser->decoder.decoded + MAX_CREDIT;
    analyser->decoder.window_size = 0;
    analyser->work_limit =
        analyser->work_limit >= most ? most : JL_MIN(most, analyser->work_limit + instructions);
    if (analyser->memo_count > MAX_RECORDS)
        jl_analyser_forget(analyser, (struct jl_range){0, UINT64_MAX});
    if (analyser->forgotten.count)
        jl_memo_free_forgotten(analyser);
}

uint64_t jl_analyser_work(const struct jl_analyser *analyser)
{
    return analyser->decoder.decoded;
}

void jl_refresh(struct jl_analyser *analyser, uint64_t address)
{
    const struct jl_code_source *source = &analyser->source;
    struct jl_range range;
    if (source->has_changed && source->has_changed(source->context, address, &range))
        jl_analyser_forget(analyser, range);
}

struct jl_code_facts jl_facts_at(const struct jl_analyser *analyser, uint64_t address)
{
    struct jl_code_facts facts = {0};
    if (analyser->source.describe)
        analyser->source.describe(analyser->source.context, address, &facts);
    else
        facts.is_generated = true;
    if (!jl_range_holds(facts.region, address))
        facts.region = (struct jl_range){0, UINT64_MAX};
    return facts;
}

const struct jl_rule *jl_keep_rule(struct jl_analyser *analyser, const struct jl_rule *rule)
{
    uint32_t number = jl_rule_intern(analyser->rules, rule);
    JL_MUST(number);
    return jl_rule_numbered(analyser->rules, number);
}

static unsigned lost_registers(const struct jl_rule *rule)
{
    unsigned count = 0;
    for (size_t i = 0; i < rule->save_count; i++)
        count += rule->saves[i].base == JL_BASE_UNKNOWN;
    return count;
}

void jl_answer_add(struct jl_answer *answer, const struct jl_rule *kept, enum jl_trust trust)
{
    if (!kept || trust == JL_TRUST_NONE)
        return;
    struct jl_candidate *candidates = answer->candidates;
    size_t at = 0;
    while (at < answer->count && !jl_rules_agree(candidates[at].rule, kept))
        at++;
    if (at == JL_MAX_CANDIDATES)
        at--;
    if (at == answer->count)
        answer->count++;
    else if (candidates[at].trust > trust ||
             (candidates[at].trust == trust &&
              lost_registers(candidates[at].rule) <= lost_registers(kept)))
        return;
    for (; at > 0 && candidates[at - 1].trust < trust; at--)
        candidates[at] = candidates[at - 1];
    candidates[at] = (struct jl_candidate){kept, trust};
}

const struct jl_rule *jl_answer_rule(const struct jl_answer *answer)
{
    const struct jl_candidate *best = answer->candidates;
    if (jl_answer_trust(answer) < JL_TRUST_LIKELY)
        return NULL;
    for (size_t i = 1; i < answer->count; i++)
        if (best[i].trust == best->trust && best[i].rule->cfa.base == best->rule->cfa.base)
            return NULL;
    return best->rule;
}

/*
 * A start that no return confirms may be no entry at all, but a trace or a moved piece that runs in
 * another function's frame. Its calls then find rsp misaligned, and it saves no registers.
 */
static enum jl_trust trust_in_start(const struct jl_flow *flow, bool is_generated)
{
    if (flow->is_broken)
        return JL_TRUST_NONE;
    if (flow->returns)
        return flow->guesses_arguments ? JL_TRUST_LIKELY : JL_TRUST_CERTAIN;
    if (flow->saves_registers && !(flow->has_misaligned_call && !is_generated))
        return JL_TRUST_LIKELY;
    return flow->has_calls && !flow->has_misaligned_call ? JL_TRUST_LIKELY : JL_TRUST_GUESS;
}

struct row_sink {
    struct jl_analyser *analyser;
    struct jl_table *table;
};

static void keep_row(void *context, struct jl_range range, uint32_t rule_number)
{
    struct row_sink *sink = context;
    if (rule_number)
        jl_set_rows(sink->analyser, sink->table, range, rule_number);
}

static uint64_t function_key(uint64_t start, uint64_t address)
{
    return JL_MAX(start, address - address % JL_CODE_PAGE);
}

/* Keeps the last flow that was run. */
static struct jl_analysed_function keep_function(struct jl_analyser *analyser,
                                                 struct jl_range bounds, enum jl_trust trust)
{
    struct jl_analysed_function function = {bounds, trust};
    struct row_sink sink = {analyser,
                            trust == JL_TRUST_CERTAIN ? analyser->certain : analyser->assumed};
    if (trust != JL_TRUST_NONE)
        function.body_rule = jl_flow_rows(analyser, keep_row, &sink);
    return function;
}

/* Each page of a function has a record of it, so that each can be forgotten alone. */
static struct jl_analysed_function
known_function(struct jl_analyser *analyser, const struct jl_code_facts *facts, uint64_t address)
{
    struct jl_range bounds = facts->function;
    struct jl_analysed_function *known =
        jl_memo_find(analyser, JL_MEMO_FUNCTION, function_key(bounds.start, address));
    if (known && known->bounds.start == bounds.start && known->bounds.end == bounds.end)
        return *known;
    struct jl_flow flow;
    struct jl_flow_plan plan = {bounds.start, .bounds = bounds, .is_end_known = true,
                                .is_generated = facts->is_generated, .budget = FUNCTION_BUDGET};
    jl_flow_run(analyser, &plan, &flow);
    struct jl_analysed_function function =
        keep_function(analyser, bounds, trust_in_start(&flow, facts->is_generated));
    uint64_t end = JL_MAX(flow.extent.end, address + 1);
    for (uint64_t at = bounds.start; at < end; at += JL_CODE_PAGE - at % JL_CODE_PAGE) {
        known = jl_memo_get(analyser, JL_MEMO_FUNCTION, at, sizeof *known);
        *known = function;
    }
    return function;
}

static bool answer_from_rows(struct jl_analyser *analyser, uint64_t address,
                             struct jl_answer *answer)
{
    jl_answer_add(answer, jl_table_find(analyser->certain, address), JL_TRUST_CERTAIN);
    return answer->count > 0;
}

static void answer_from_function(struct jl_analyser *analyser,
                                 const struct jl_analysed_function *function, uint64_t address,
                                 struct jl_answer *answer)
{
    enum jl_trust trust = JL_MIN(function->trust, JL_TRUST_LIKELY);
    const struct jl_rule *assumed = jl_table_find(analyser->assumed, address);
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
    struct jl_flow flow;
    if (!jl_range_holds(analyser->last_found.bounds, address)) {
        if (!jl_find_entry(analyser, pc, facts, &flow))
            return;
        enum jl_trust trust = trust_in_start(&flow, facts->is_generated);
        if (!flow.has_frame) { /* any block would pass for an entry, so nothing is kept */
            jl_answer_add(answer, jl_flow_rule_at(analyser, pc), JL_MIN(trust, JL_TRUST_LIKELY));
            return;
        }
        analyser->last_found = keep_function(analyser, flow.extent, JL_MIN(trust, JL_TRUST_LIKELY));
    }
    answer_from_function(analyser, &analyser->last_found, address, answer);
}

static uint32_t popped_by_callee(struct jl_analyser *analyser, struct jl_pc pc,
                                 const struct jl_pc *callee)
{
    if (!pc.is_return)
        return 0;
    uint64_t target = jl_call_site_at(analyser, pc.address)->target;
    if (target)
        return jl_callee_at(analyser, target).popped;
    return callee && jl_facts_at(analyser, jl_pc_for_lookup(*callee)).is_generated
               ? jl_popped_from(analyser, *callee)
               : 0;
}

static void work_out(struct jl_analyser *analyser, struct jl_pc pc, const struct jl_pc *callee,
                     struct jl_answer *answer)
{
    uint64_t address = jl_pc_for_lookup(pc);
    if (answer_from_rows(analyser, address, answer))
        return;
    struct jl_code_facts facts = jl_facts_at(analyser, address);
    bool has_bounds = jl_range_holds(facts.function, address);
    struct jl_analysed_function function = {0};
    if (has_bounds) {
        function = known_function(analyser, &facts, address);
        if (answer_from_rows(analyser, address, answer))
            return;
    }
    jl_search_forward(analyser, pc, popped_by_callee(analyser, pc, callee), answer);
    if (jl_answer_trust(answer) == JL_TRUST_CERTAIN)
        return;
    if (has_bounds)
        answer_from_function(analyser, &function, address, answer);
    else
        answer_from_found_entry(analyser, pc, &facts, answer);
    if (!jl_answer_rule(answer) && function.trust < JL_TRUST_LIKELY)
        jl_answer_from_parent(analyser, pc, &facts, answer);
}

const struct jl_answer *jl_analyser_answer(struct jl_analyser *analyser, struct jl_pc pc,
                                           const struct jl_pc *callee)
{
    static const struct jl_answer no_answer;
    enum jl_memo_kind kind = pc.is_return ? JL_MEMO_RETURN_ANSWER : JL_MEMO_ANSWER;
    jl_refresh(analyser, jl_pc_for_lookup(pc));
    struct jl_answer *known = jl_memo_find(analyser, kind, jl_pc_for_lookup(pc));
    if (known)
        return known;
    struct jl_answer answer = {0};
    if (jl_has_credit(analyser))
        work_out(analyser, pc, callee, &answer);
    else if (!answer_from_rows(analyser, jl_pc_for_lookup(pc), &answer))
        return &no_answer;
    known = jl_memo_get(analyser, kind, jl_pc_for_lookup(pc), sizeof *known);
    *known = answer;
    return known;
}

static const struct jl_rule *work_out_by_rsp(struct jl_analyser *analyser, struct jl_pc pc)
{
    struct jl_code_facts facts = jl_facts_at(analyser, jl_pc_for_lookup(pc));
    struct jl_flow flow;
    struct jl_flow_plan plan = {.bounds = facts.function,
                                .is_end_known = true,
                                .prefers_rsp = true,
                                .is_generated = facts.is_generated,
                                .budget = FUNCTION_BUDGET};
    if (!jl_range_holds(plan.bounds, jl_pc_for_lookup(pc))) {
        if (!jl_find_entry(analyser, pc, &facts, &flow))
            return NULL;
        plan.bounds = flow.extent;
    }
    plan.start = plan.bounds.start;
    jl_flow_run(analyser, &plan, &flow);
    if (trust_in_start(&flow, facts.is_generated) < JL_TRUST_LIKELY)
        return NULL;
    const struct jl_rule *rule = jl_flow_rule_at(analyser, pc);
    if (!rule && pc.is_return && !jl_flow_reached(analyser, pc))
        rule = jl_flow_rows(analyser, NULL, NULL);
    return rule && rule->cfa.base == JL_X86_RSP ? rule : NULL;
}

const struct jl_rule *jl_analyser_rule_by_rsp(struct jl_analyser *analyser, struct jl_pc pc)
{
    enum jl_memo_kind kind = pc.is_return ? JL_MEMO_RETURN_RSP_RULE : JL_MEMO_RSP_RULE;
    const struct jl_rule **known = jl_memo_find(analyser, kind, pc.address);
    if (known || !jl_has_credit(analyser))
        return known ? *known : NULL;
    const struct jl_rule *rule = work_out_by_rsp(analyser, pc);
    known = jl_memo_get(analyser, kind, pc.address, sizeof *known);
    return *known = rule;
}
