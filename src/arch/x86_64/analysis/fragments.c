#include "arch/x86_64/analysis/fragments.h"

#include "base/rank.h"
#include "support/must.h"

enum {
    SHORTEST_FAR_JUMP = 4096,
    FURTHEST_FRAGMENT_START = 2048,
    MAX_JUMPS_TRIED = 12,
    FRAGMENT_BUDGET = 4000
};

struct far_jump {
    uint32_t destination, origin; /* offsets in the text */
};

/* Whatever looks like a far jump in one binary, by destination. Some are no instructions. */
struct jump_index {
    const unsigned char *text;
    JL_ARRAY(struct far_jump) jumps;
};

struct jl_fragments {
    struct jl_flow *flow;
    jl_parent_rule *parent_rule;
    void *context;
    bool is_seeking_parent;
    JL_ARRAY(struct jump_index) indexes;
};

struct jl_fragments *jl_fragments_create(struct jl_flow *flow, jl_parent_rule *parent_rule,
                                         void *context)
{
    struct jl_fragments fragments = {flow, parent_rule, context};
    return jl_must_copy(&fragments, sizeof fragments);
}

void jl_fragments_destroy(struct jl_fragments *fragments)
{
    for (size_t i = 0; i < fragments->indexes.count; i++)
        JL_ARRAY_FREE(&fragments->indexes.items[i].jumps);
    JL_ARRAY_FREE(&fragments->indexes);
    free(fragments);
}

static int by_destination(const void *a, const void *b)
{
    const struct far_jump *left = a, *right = b;
    if (left->destination != right->destination)
        return left->destination < right->destination ? -1 : 1;
    return (left->origin > right->origin) - (left->origin < right->origin);
}

static void find_far_jumps(struct jump_index *index, const struct jl_piece *text)
{
    int64_t shortest = (int64_t)JL_MIN(SHORTEST_FAR_JUMP, text->size / 256);
    for (size_t at = 1; at + 5 <= text->size; at++) {
        bool is_branch = text->bytes[at - 1] == 0x0f && (text->bytes[at] & 0xf0) == 0x80;
        if (text->bytes[at] != 0xe9 && !is_branch)
            continue;
        int32_t distance;
        memcpy(&distance, text->bytes + at + 1, sizeof distance);
        uint64_t destination = at + 5 + (uint64_t)(int64_t)distance;
        if (destination < text->size && (distance >= shortest || distance <= -shortest))
            JL_PUSH(&index->jumps,
                    (struct far_jump){(uint32_t)destination, (uint32_t)(at - is_branch)});
    }
    if (index->jumps.count)
        qsort(index->jumps.items, index->jumps.count, sizeof *index->jumps.items, by_destination);
}

static const struct jump_index *index_for(struct jl_fragments *fragments,
                                          const struct jl_piece *text)
{
    for (size_t i = 0; i < fragments->indexes.count; i++)
        if (fragments->indexes.items[i].text == text->bytes)
            return &fragments->indexes.items[i];
    struct jump_index index = {text->bytes};
    find_far_jumps(&index, text);
    JL_PUSH(&fragments->indexes, index);
    return &fragments->indexes.items[fragments->indexes.count - 1];
}

/* How many jumps lead to an offset or below it. */
static size_t jump_rank(const struct jump_index *index, uint64_t offset)
{
    return JL_RANK(index->jumps.items, index->jumps.count, destination, offset);
}

/* The rule at the pc, if a jump leads there. Otherwise `body` may get the fragment's usual rule. */
static const struct jl_rule *rule_by_jump(struct jl_fragments *fragments, struct jl_pc pc,
                                          const struct jl_code_facts *facts, struct far_jump jump,
                                          const struct jl_rule **body)
{
    uint64_t origin = facts->text.address + jump.origin;
    struct jl_flow_plan plan = {facts->text.address + jump.destination, .bounds = facts->function,
                                .is_end_known = true, .budget = FRAGMENT_BUDGET};
    if (!jl_range_holds(plan.bounds, plan.start))
        plan.bounds = (struct jl_range){plan.start, pc.address + JL_LONGEST_INSTRUCTION};
    if (jl_range_holds(plan.bounds, origin))
        return NULL;
    fragments->is_seeking_parent = true;
    plan.start_rule = fragments->parent_rule(fragments->context, origin);
    fragments->is_seeking_parent = false;
    if (!plan.start_rule || jl_flow_run(fragments->flow, &plan).is_broken)
        return NULL;
    const struct jl_rule *usual = jl_flow_rows(fragments->flow, NULL, NULL);
    if (!*body)
        *body = usual ? usual : plan.start_rule;
    return jl_flow_rule_at(fragments->flow, pc);
}

void jl_fragments_answer(struct jl_fragments *fragments, struct jl_pc pc,
                         const struct jl_code_facts *facts, struct jl_answer *answer)
{
    uint64_t address = jl_pc_for_lookup(pc);
    const struct jl_piece *text = &facts->text;
    if (fragments->is_seeking_parent || !jl_piece_holds(text, address, 1) ||
        text->size > UINT32_MAX || (facts->name && !strstr(facts->name, ".cold")))
        return;
    bool has_bounds = jl_range_holds(facts->function, address);
    uint64_t lowest = has_bounds ? facts->function.start : address - FURTHEST_FRAGMENT_START;
    const struct jump_index *index = index_for(fragments, text);
    const struct far_jump *jumps = index->jumps.items;
    size_t rank = jump_rank(index, address - text->address), tried = 0;
    const struct jl_rule *rule = NULL, *body = NULL;
    for (size_t at = rank; !rule && at-- > 0 && text->address + jumps[at].destination >= lowest &&
                           tried++ < MAX_JUMPS_TRIED;)
        rule = rule_by_jump(fragments, pc, facts, jumps[at], &body);
    for (size_t at = rank; !rule && at < index->jumps.count && tried++ < MAX_JUMPS_TRIED &&
                           jl_range_holds(facts->function, text->address + jumps[at].destination);
         at++)
        rule = rule_by_jump(fragments, pc, facts, jumps[at], &body);
    jl_answer_add(answer, rule ? rule : body,
                  rule || has_bounds ? JL_TRUST_LIKELY : JL_TRUST_GUESS);
}
