#include "arch/aarch64/analysis/forward.h"

#include "arch/aarch64/analysis/derive.h"
#include "support/must.h"

enum {
    BUDGET = 6000, /* instructions */
    BUDGET_AFTER_FIRST_RETURN = 200,
    MAX_WAITING_PATHS = 512
};

struct forward_path {
    uint64_t address;
    bool has_guessed_jump;
    struct jl_arm_state state;
};

typedef JL_ARRAY(struct forward_path) path_list;

struct forward_search {
    struct jl_decoder *decoder;
    struct jl_rule_set *rules;
    struct jl_code_facts facts;
    path_list waiting;
    path_list less_sure;  /* they cross one more call, or a jump through a register */
    struct jl_map visits; /* for each address, a hash of sp there */
    unsigned left;
    enum jl_trust trust; /* in the paths in hand */
    bool has_pushing_loop;
    struct jl_answer found;
};

static void put_off(path_list *paths, const struct forward_path *path, uint64_t address)
{
    if (paths->count == MAX_WAITING_PATHS)
        return;
    JL_PUSH(paths, *path);
    paths->items[paths->count - 1].address = address;
}

static void add_return(struct forward_search *search, const struct forward_path *path,
                       unsigned link, enum jl_trust trust)
{
    struct jl_rule rule;
    if (!jl_arm_rule_from_return(&path->state, link, &rule))
        return;
    /* Any function that happens to follow the jump gives this rule. */
    if (path->has_guessed_jump && jl_arm_is_first_value(rule.cfa, JL_ARM_SP))
        trust = JL_TRUST_GUESS;
    /* A way out through an argument is a switch to some other stack. */
    if (rule.cfa.loads && rule.cfa.base != JL_ARM_SP && rule.cfa.base != JL_ARM_FP)
        return;
    jl_answer_add(&search->found, jl_rule_keep(search->rules, &rule), JL_MIN(trust, search->trust));
    search->left = JL_MIN(search->left, (unsigned)BUDGET_AFTER_FIRST_RETURN);
}

static bool has_popped_link(const struct jl_arm_state *state)
{
    struct jl_formula link = state->values[JL_ARM_LR], sp = state->values[JL_ARM_SP];
    return link.loads == 1 && jl_arm_is_sum(sp, link.base) && link.offset[0] < sp.offset[0];
}

static bool is_first_visit(struct forward_search *search, const struct forward_path *path,
                           bool is_loop)
{
    const struct jl_formula *sp = &path->state.values[JL_ARM_SP];
    uint64_t depth = jl_hash_pair(sp->base, (uint64_t)sp->offset[0]) << 8 | 0x80 | sp->base;
    uint64_t earlier = jl_map_get(&search->visits, path->address);
    if (!earlier)
        JL_MUST(jl_map_put(&search->visits, path->address, depth));
    else if (is_loop && earlier != depth && (uint8_t)earlier == (uint8_t)depth)
        search->has_pushing_loop = true;
    return !earlier;
}

/* Compilers jump through these two only to another function. */
static bool is_native_tail_call(const struct forward_search *search, unsigned number)
{
    return !search->facts.is_generated && (number == 16 || number == 17);
}

/* Moves on to the path's next instruction. False if there is none without a call. */
static bool go_on(struct forward_search *search, struct forward_path *path,
                  struct jl_arm_instruction instruction)
{
    uint64_t next = path->address + JL_ARM_INSTRUCTION_SIZE;
    uint64_t target = jl_arm_target(instruction, path->address);
    switch (instruction.operation) {
    case JL_ARM_RETURN: /* through any other register it may be a mere jump */
        add_return(search, path, instruction.base,
                   instruction.base == JL_ARM_LR ? JL_TRUST_CERTAIN : JL_TRUST_LIKELY);
        return false;
    case JL_ARM_JUMP_AWAY:
        if (instruction.base == JL_ARM_LR || has_popped_link(&path->state) ||
            is_native_tail_call(search, instruction.base))
            add_return(search, path, JL_ARM_LR, JL_TRUST_LIKELY);
        else if (next != search->facts.function.end) /* a switch's first case follows its jump */
            put_off(&search->less_sure, &(struct forward_path){next, true, path->state}, next);
        return false;
    case JL_ARM_CALL:
        if (next != search->facts.function.end)
            put_off(&search->less_sure, path, next);
        return false;
    case JL_ARM_JUMP:
        if (has_popped_link(&path->state))
            add_return(search, path, JL_ARM_LR, JL_TRUST_LIKELY);
        path->address = target;
        return true;
    case JL_ARM_BRANCH: /* a loop is followed first, to see what it does to sp */
        put_off(&search->waiting, path, instruction.amount > 0 ? target : next);
        path->address = instruction.amount > 0 ? next : target;
        return true;
    default:
        path->address = next;
        return instruction.operation != JL_ARM_STOP;
    }
}

static void follow(struct forward_search *search, struct forward_path *path)
{
    for (bool is_loop = false; search->left && is_first_visit(search, path, is_loop);) {
        search->left--;
        struct jl_arm_instruction instruction = jl_arm_decode(search->decoder, path->address);
        /* Only the start of another function saves a link register that has no use. */
        if (jl_arm_copies_link(instruction) &&
            path->state.values[JL_ARM_LR].base == JL_ARM_BASE_STALE)
            return;
        jl_arm_execute(&path->state, instruction);
        is_loop = instruction.operation == JL_ARM_BRANCH && instruction.amount <= 0;
        if (!go_on(search, path, instruction))
            return;
    }
}

void jl_arm_search_forward(struct jl_decoder *decoder, struct jl_rule_set *rules, struct jl_pc pc,
                           bool may_cross_calls, struct jl_answer *answer)
{
    struct forward_search search = {
        decoder, rules, jl_source_facts(decoder->source, jl_pc_for_lookup(pc)), .left = BUDGET,
        .trust = pc.is_return ? JL_TRUST_LIKELY : JL_TRUST_CERTAIN};
    struct forward_path path = {0};
    jl_arm_state_init(&path.state, false);
    if (pc.is_return)
        jl_arm_execute(&path.state, (struct jl_arm_instruction){JL_ARM_CALL});
    if (!pc.is_return || pc.address != search.facts.function.end)
        put_off(&search.waiting, &path, pc.address);
    while (search.waiting.count && search.left) {
        path = search.waiting.items[--search.waiting.count];
        follow(&search, &path);
        if (search.waiting.count || search.found.count || !may_cross_calls)
            continue;
        while (search.less_sure.count)
            JL_PUSH(&search.waiting, search.less_sure.items[--search.less_sure.count]);
        search.trust = JL_TRUST_LIKELY;
    }
    for (size_t i = 0; i < search.found.count; i++) {
        struct jl_candidate found = search.found.candidates[i];
        if (!search.has_pushing_loop || found.rule->cfa.base != JL_ARM_SP)
            jl_answer_add(answer, found.rule, found.trust);
    }
    JL_ARRAY_FREE(&search.waiting);
    JL_ARRAY_FREE(&search.less_sure);
    jl_map_deinit(&search.visits);
}
