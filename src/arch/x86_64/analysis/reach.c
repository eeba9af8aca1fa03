#include "arch/x86_64/analysis/reach.h"

#include "arch/x86_64/analysis/state.h"

enum {
    REACH_BUDGET = 3000, /* instructions */
    LARGEST_FUNCTION = 64 * 1024
};

/* Where control can get from the target of a call without making another call. */
struct reach {
    struct jl_range ranges[6];
    uint32_t range_count;
    bool is_open;
    const struct jl_rule *host;
};

static void add_to_reach(void *context, struct jl_range range, uint32_t rule_number)
{
    (void)rule_number;
    struct reach *reach = context;
    for (size_t i = 0; i < reach->range_count; i++) {
        struct jl_range *known = &reach->ranges[i];
        if (range.start <= known->end && known->start <= range.end) {
            *known =
                (struct jl_range){JL_MIN(known->start, range.start), JL_MAX(known->end, range.end)};
            return;
        }
    }
    if (reach->range_count < JL_COUNT_OF(reach->ranges))
        reach->ranges[reach->range_count++] = range;
    else
        reach->is_open = true;
}

/* Steps through PLT slots and other stubs that only jump, so that the real bounds are used. */
static uint64_t past_stubs(const struct jl_call_checker *checker, uint64_t address,
                           struct reach *reach)
{
    struct jl_state state;
    struct jl_x86_instruction instruction;
    jl_state_begin(&state, false);
    for (uint64_t at = address, count = 0;
         count < 8 && jl_decode(checker->decoder, at, &instruction); count++) {
        at += instruction.length;
        if (instruction.operation == JL_OP_OTHER && !instruction.writes)
            continue;
        uint64_t next = instruction.operation != JL_OP_JUMP
                            ? 0
                            : jl_value_destination(jl_state_read(&state, &instruction.source),
                                                   checker->decoder->source);
        if (!next)
            break;
        add_to_reach(reach, (struct jl_range){address, at}, 0);
        address = at = next;
    }
    return address;
}

static struct jl_flow_plan flow_from_target(const struct jl_call_checker *checker, uint64_t target,
                                            struct reach *reach, struct jl_flow_result *result)
{
    uint64_t entry = past_stubs(checker, target, reach);
    struct jl_code_facts facts = jl_source_facts(checker->decoder->source, entry);
    bool has_bounds = jl_range_holds(facts.function, entry);
    struct jl_flow_plan plan = {
        entry,
        .bounds = has_bounds ? facts.function : (struct jl_range){entry, entry + LARGEST_FUNCTION},
        .is_end_known = has_bounds,
        .follows_exits = true,
        .is_generated = facts.is_generated,
        .budget = REACH_BUDGET};
    *result = jl_flow_run(checker->flow, &plan);
    return plan;
}

const struct jl_rule *jl_rule_by_target(const struct jl_call_checker *checker, uint64_t target,
                                        struct jl_pc pc)
{
    struct jl_flow_result result;
    if (!jl_decoder_has_budget(checker->decoder))
        return NULL;
    flow_from_target(checker, target, &(struct reach){0}, &result);
    return result.is_broken ? NULL : jl_flow_rule_at(checker->flow, pc);
}

static const struct reach *reach_from(const struct jl_call_checker *checker, uint64_t target)
{
    static const struct reach anywhere = {.is_open = true};
    jl_cache_refresh(checker->cache, target);
    struct reach *known = jl_cache_find(checker->cache, JL_CACHED_REACH, (struct jl_pc){target});
    if (known || !jl_decoder_has_budget(checker->decoder))
        return known ? known : &anywhere;
    struct reach reach = {0};
    struct jl_flow_result result;
    struct jl_flow_plan plan = flow_from_target(checker, target, &reach, &result);
    add_to_reach(&reach, plan.is_end_known ? plan.bounds : result.extent, 0);
    jl_flow_rows(checker->flow, add_to_reach, &reach);
    reach.is_open |=
        result.has_open_jump || result.is_cut || result.is_broken || result.has_loose_switch;
    reach.host = result.open_rule;
    known = jl_cache_get(checker->cache, JL_CACHED_REACH, (struct jl_pc){target}, sizeof *known);
    *known = reach;
    return known;
}

enum jl_link jl_link_between(const struct jl_call_checker *checker, const struct jl_call_site *site,
                             struct jl_pc callee, const struct jl_rule **host)
{
    *host = NULL;
    if (site->kind == JL_SITE_NO_CALL)
        return JL_LINK_REFUTED;
    if (!site->target || jl_source_is_lost(checker->decoder->source, site->target))
        return JL_LINK_POSSIBLE;
    struct jl_range function =
        jl_source_facts(checker->decoder->source, jl_pc_for_lookup(callee)).function;
    if (jl_range_holds(function, site->target))
        return JL_LINK_REACHES;
    const struct reach *reach = reach_from(checker, site->target);
    *host = reach->host;
    for (size_t i = 0; i < reach->range_count; i++)
        if (jl_range_holds(reach->ranges[i], jl_pc_for_lookup(callee)) ||
            jl_range_holds(reach->ranges[i], function.start))
            return JL_LINK_REACHES;
    return reach->is_open ? JL_LINK_POSSIBLE : JL_LINK_REFUTED;
}

bool jl_may_return_to(const struct jl_call_checker *checker, struct jl_pc pc, uint64_t word)
{
    const struct jl_call_site *site = jl_call_site_at(checker->decoder, checker->cache, word);
    const struct jl_rule *host;
    return jl_link_between(checker, site, pc, &host) != JL_LINK_REFUTED;
}
