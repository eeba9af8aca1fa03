/*
 * Likely starts below the pc are tried, nearest first. A start is taken
 * if the flow from it covers the pc and its returns agree with it.
 */
#include "arch/x86_64/analysis/entries.h"

#include "arch/x86_64/analysis/boundaries.h"

enum {
    FURTHEST_ENTRY = 64 * 1024,
    LARGEST_FUNCTION = 256 * 1024,
    FLOW_BUDGET = 30000, /* instructions, from one start and from all of them */
    ENTRY_BUDGET = 60000,
    FURTHEST_BETTER_START = 512,
    LONGEST_CLEAN_UP = 4096
};

/* A landing pad takes the exception from rax, which no entry would read, or jumps back to do so. */
static bool is_landing_pad(const struct jl_entry_finder *finder, uint64_t address)
{
    struct jl_x86_instruction first;
    if (!jl_decode(finder->decoder, address, &first))
        return false;
    bool is_marker = first.operation <= JL_OP_NOP && first.length == 4 && !first.writes;
    if (is_marker && !jl_decode(finder->decoder, address + first.length, &first))
        return false;
    if (first.operation == JL_OP_JUMP)
        return address % 16 != 0 && first.source.kind == JL_OPERAND_CONSTANT &&
               (uint64_t)first.source.number < address;
    return first.operation == JL_OP_MOVE && first.source.kind == JL_OPERAND_REGISTER &&
           first.source.base == JL_X86_RAX;
}

/* Landing pads and their clean-up code follow a function's last block, up to the next function. */
static uint64_t past_landing_pads(const struct jl_entry_finder *finder, uint64_t end)
{
    if (!is_landing_pad(finder, end))
        return end;
    struct jl_x86_instruction instruction;
    uint64_t furthest = end, limit = end + LONGEST_CLEAN_UP;
    for (uint64_t at = end; at < limit && jl_decode(finder->decoder, at, &instruction) &&
                            instruction.operation != JL_OP_PUSH;) {
        at += instruction.length;
        uint64_t destination = (uint64_t)instruction.source.number;
        bool is_call = instruction.operation == JL_OP_CALL;
        if (instruction.operation < JL_OP_CALL)
            continue;
        if (!is_call && instruction.source.kind == JL_OPERAND_CONSTANT && destination < limit)
            furthest = JL_MAX(furthest, destination);
        end = at;
        if (at <= furthest || instruction.operation == JL_OP_BRANCH || is_landing_pad(finder, at))
            continue;
        if (!is_call || jl_is_function_next(finder->decoder->source, at) ||
            (instruction.source.kind == JL_OPERAND_CONSTANT &&
             jl_search_callee(finder->searcher, destination).kind == JL_CALLEE_NEVER_RETURNS))
            break;
    }
    return end;
}

static bool is_after_fill(const struct jl_code_source *source, uint64_t address)
{
    unsigned char last = 0;
    return address % 16 == 0 && source->read(source->context, address - 1, &last, 1) &&
           last == 0xcc;
}

static void flow_from(const struct jl_entry_finder *finder, uint64_t start,
                      const struct jl_code_facts *facts, uint32_t budget,
                      struct jl_flow_result *result)
{
    struct jl_range bounds = {start, JL_MIN(facts->region.end, start + LARGEST_FUNCTION)};
    struct jl_flow_plan plan = {start,
                                .bounds = bounds,
                                .is_guess = true,
                                .is_after_fill = is_after_fill(finder->decoder->source, start),
                                .is_generated = facts->is_generated,
                                .budget = budget};
    *result = jl_flow_run(finder->flow, &plan);
    if (!facts->is_generated && !result->is_broken && result->has_calls)
        result->extent.end = past_landing_pads(finder, result->extent.end);
}

enum fit {
    FIT_NONE,
    FIT_OPEN,      /* builds a frame and reaches the pc, but never returns */
    FIT_FRAMELESS, /* returns, as any block of a function with no frame does */
    FIT_FRAMED,
    FIT_EARLIER, /* a whole function that ends before the pc */
};

static enum fit fit_of(const struct jl_entry_finder *finder, const struct jl_flow_result *result,
                       struct jl_pc pc)
{
    if (result->is_broken)
        return FIT_NONE;
    bool is_reached = jl_flow_reached(finder->flow, pc);
    if (!result->returns)
        return is_reached && result->has_frame ? FIT_OPEN : FIT_NONE;
    if (!result->has_frame)
        return is_reached ? FIT_FRAMELESS : FIT_NONE;
    return jl_range_holds(result->extent, jl_pc_for_lookup(pc)) ? FIT_FRAMED : FIT_EARLIER;
}

bool jl_find_entry(const struct jl_entry_finder *finder, struct jl_pc pc,
                   const struct jl_code_facts *facts, struct jl_flow_result *result)
{
    uint64_t address = jl_pc_for_lookup(pc), best = 0;
    uint64_t lowest =
        JL_MAX(facts->region.start, address - JL_MIN(address - JL_ENTRY_CHUNK, FURTHEST_ENTRY));
    uint64_t work_limit = finder->decoder->decoded + ENTRY_BUDGET;
    struct jl_entry_scan scan = {finder->decoder->source, facts->region.start};
    enum fit best_fit = FIT_NONE;
    for (uint64_t start = address; (start = jl_likely_entry(&scan, start, lowest)); start--) {
        flow_from(finder, start, facts, FLOW_BUDGET, result);
        enum fit fit = fit_of(finder, result, pc);
        if (fit == FIT_FRAMED || (fit == FIT_FRAMELESS && best_fit == FIT_FRAMELESS &&
                                  is_after_fill(finder->decoder->source, start)))
            return true;
        if (fit == FIT_EARLIER || finder->decoder->decoded > work_limit)
            break;
        /* Of starts that fit alike, the earlier one is the entry only if it adds a prologue. */
        if (fit > best_fit ||
            (fit == FIT_OPEN && best_fit == FIT_OPEN && result->saves_registers)) {
            best = start;
            best_fit = fit;
            lowest = JL_MAX(lowest, start - JL_MIN(start, FURTHEST_BETTER_START));
        }
    }
    if (best)
        flow_from(finder, best, facts, FLOW_BUDGET, result);
    return best != 0;
}
