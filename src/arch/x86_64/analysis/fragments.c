/*
 * A compiler moves rare paths to a far part of the binary, where many end in a call that never
 * returns. Only the jump that leads to such a fragment tells what frame it runs in.
 */
#include "arch/x86_64/analysis/parts.h"

#include "base/rank.h"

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
struct jl_jump_index {
    const unsigned char *text;
    JL_ARRAY(struct far_jump) jumps;
};

void jl_jump_index_destroy(struct jl_jump_index *index)
{
    JL_ARRAY_FREE(&index->jumps);
    free(index);
}

static int by_destination(const void *a, const void *b)
{
    const struct far_jump *left = a, *right = b;
    if (left->destination != right->destination)
        return left->destination < right->destination ? -1 : 1;
    return (left->origin > right->origin) - (left->origin < right->origin);
}

static void find_far_jumps(struct jl_jump_index *index, const struct jl_piece *text)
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

static const struct jl_jump_index *index_for(struct jl_analyser *analyser,
                                             const struct jl_piece *text)
{
    for (size_t i = 0; i < analyser->jump_indexes.count; i++)
        if (analyser->jump_indexes.items[i]->text == text->bytes)
            return analyser->jump_indexes.items[i];
    struct jl_jump_index *index = jl_must_alloc(1, sizeof *index);
    index->text = text->bytes;
    find_far_jumps(index, text);
    JL_PUSH(&analyser->jump_indexes, index);
    return index;
}

/* How many jumps lead to an offset or below it. */
static size_t jump_rank(const struct jl_jump_index *index, uint64_t offset)
{
    return JL_RANK(index->jumps.items, index->jumps.count, destination, offset);
}

/* The rule at the pc, if a jump leads there. Otherwise `body` may get the fragment's usual rule. */
static const struct jl_rule *rule_by_jump(struct jl_analyser *analyser, struct jl_pc pc,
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
    analyser->is_seeking_parent = true;
    plan.start_rule = jl_answer_rule(jl_analyser_answer(analyser, (struct jl_pc){origin}, NULL));
    analyser->is_seeking_parent = false;
    if (!plan.start_rule)
        return NULL;
    struct jl_flow flow;
    jl_flow_run(analyser, &plan, &flow);
    if (flow.is_broken)
        return NULL;
    const struct jl_rule *usual = jl_flow_rows(analyser, NULL, NULL);
    if (!*body)
        *body = usual ? usual : plan.start_rule;
    return jl_flow_rule_at(analyser, pc);
}

void jl_answer_from_parent(struct jl_analyser *analyser, struct jl_pc pc,
                           const struct jl_code_facts *facts, struct jl_answer *answer)
{
    uint64_t address = jl_pc_for_lookup(pc);
    const struct jl_piece *text = &facts->text;
    if (analyser->is_seeking_parent || !jl_piece_holds(text, address, 1) ||
        text->size > UINT32_MAX || (facts->name && !strstr(facts->name, ".cold")))
        return;
    bool has_bounds = jl_range_holds(facts->function, address);
    uint64_t lowest = has_bounds ? facts->function.start : address - FURTHEST_FRAGMENT_START;
    const struct jl_jump_index *index = index_for(analyser, text);
    const struct far_jump *jumps = index->jumps.items;
    size_t rank = jump_rank(index, address - text->address), tried = 0;
    const struct jl_rule *rule = NULL, *body = NULL;
    for (size_t at = rank; !rule && at-- > 0 && text->address + jumps[at].destination >= lowest &&
                           tried++ < MAX_JUMPS_TRIED;)
        rule = rule_by_jump(analyser, pc, facts, jumps[at], &body);
    for (size_t at = rank; !rule && at < index->jumps.count && tried++ < MAX_JUMPS_TRIED &&
                           jl_range_holds(facts->function, text->address + jumps[at].destination);
         at++)
        rule = rule_by_jump(analyser, pc, facts, jumps[at], &body);
    jl_answer_add(answer, rule ? rule : body,
                  rule || has_bounds ? JL_TRUST_LIKELY : JL_TRUST_GUESS);
}
