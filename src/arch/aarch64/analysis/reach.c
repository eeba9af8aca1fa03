#include "arch/aarch64/analysis/reach.h"

#include "arch/aarch64/analysis/instruction.h"
#include "support/must.h"

enum {
    STEP = JL_ARM_INSTRUCTION_SIZE,
    BUDGET = 2000, /* instructions */
    TARGETS_KEPT = 4
};

struct known_call {
    uint64_t target; /* 0 for one through a register */
    bool is_call;
};

/* Of one pc. */
struct known_links {
    uint64_t targets[TARGETS_KEPT];
    uint8_t links[TARGETS_KEPT], next;
};

typedef JL_ARRAY(uint64_t) address_list;

struct reach_search {
    struct jl_decoder *decoder;
    uint64_t goal;
    struct jl_range function; /* the goal's */
    address_list waiting, after_calls;
    struct jl_map visited;
    bool is_open;
};

static bool run_reaches(struct reach_search *search, uint64_t at)
{
    for (; !jl_map_get(&search->visited, at); at += STEP) {
        uint32_t word;
        if (at == search->goal || jl_range_holds(search->function, at))
            return true;
        if (search->visited.count >= BUDGET || !jl_arm_fetch(search->decoder, at, &word)) {
            search->is_open = true;
            break;
        }
        JL_MUST(jl_map_put(&search->visited, at, true));
        struct jl_arm_instruction instruction = jl_arm_decode_word(word);
        if (instruction.operation == JL_ARM_BRANCH || instruction.operation == JL_ARM_JUMP)
            JL_PUSH(&search->waiting, jl_arm_target(instruction, at));
        if (instruction.operation == JL_ARM_CALL)
            JL_PUSH(&search->after_calls, at + STEP);
        search->is_open |= instruction.operation == JL_ARM_JUMP_AWAY;
        if (jl_arm_ends_run(instruction))
            break;
    }
    return false;
}

static enum jl_arm_link search_from(struct jl_decoder *decoder, uint64_t target, struct jl_pc pc)
{
    struct reach_search search = {decoder, pc.address - (pc.is_return ? STEP : 0),
                                  jl_source_facts(decoder->source, jl_pc_for_lookup(pc)).function};
    /* Only at its entry does a function's own code say that the link register is the caller's. */
    bool is_inner = jl_range_holds(search.function, target) && target != search.function.start;
    enum jl_arm_link link = is_inner ? JL_ARM_LEADS : JL_ARM_LEADS_UNCALLED;
    bool is_reached = run_reaches(&search, target);
    while (!is_reached && search.waiting.count + search.after_calls.count) {
        address_list *list = search.waiting.count ? &search.waiting : &search.after_calls;
        link = list == &search.waiting ? link : JL_ARM_LEADS;
        is_reached = run_reaches(&search, list->items[--list->count]);
    }
    JL_ARRAY_FREE(&search.waiting);
    JL_ARRAY_FREE(&search.after_calls);
    jl_map_deinit(&search.visited);
    return is_reached ? link : search.is_open ? JL_ARM_MAY_LEAD : JL_ARM_LEADS_ELSEWHERE;
}

enum jl_arm_link jl_arm_call_before(struct jl_decoder *decoder, struct jl_analysis_cache *cache,
                                    uint64_t return_address, uint64_t *target)
{
    struct jl_pc pc = {return_address, true};
    uint64_t address = return_address - STEP;
    *target = 0;
    if (return_address < JL_CACHE_PAGE || return_address % STEP ||
        !jl_source_may_be_code(decoder->source, address))
        return JL_ARM_NO_CALL;
    (void)jl_cache_refresh(cache, jl_pc_for_lookup(pc));
    struct known_call *call = jl_cache_find(cache, JL_CACHED_CALL_SITE, pc);
    if (!call) {
        uint32_t word;
        if (jl_source_is_lost(decoder->source, address) || !jl_arm_fetch(decoder, address, &word))
            return JL_ARM_MAY_LEAD;
        struct jl_arm_instruction instruction = jl_arm_decode_word(word);
        call = jl_cache_get(cache, JL_CACHED_CALL_SITE, pc, sizeof *call);
        *call = (struct known_call){
            instruction.base == JL_ARM_NONE ? jl_arm_target(instruction, address) : 0,
            instruction.operation == JL_ARM_CALL};
    }
    *target = call->is_call ? call->target : 0;
    return call->is_call ? JL_ARM_MAY_LEAD : JL_ARM_NO_CALL;
}

enum jl_arm_link jl_arm_link_between(struct jl_decoder *decoder, struct jl_analysis_cache *cache,
                                     uint64_t return_address, struct jl_pc pc)
{
    uint64_t target;
    enum jl_arm_link link = jl_arm_call_before(decoder, cache, return_address, &target);
    if (!target)
        return link;
    struct known_links *known = jl_cache_get(cache, JL_CACHED_REACH, pc, sizeof *known);
    for (size_t i = 0; i < TARGETS_KEPT; i++)
        if (known->targets[i] == target)
            return known->links[i];
    if (!jl_decoder_has_budget(decoder) || jl_source_is_lost(decoder->source, target))
        return link;
    link = search_from(decoder, target, pc);
    size_t place = known->next++ % TARGETS_KEPT;
    known->targets[place] = target;
    known->links[place] = (uint8_t)link;
    return link;
}
