/*
 * Finds the function around a pc by trying likely starts below it, nearest first. A start is taken
 * if the flow from it covers the pc and its returns agree with it.
 */
#include "arch/x86_64/analysis/parts.h"

#include "arch/x86_64/registers.h"
#include "base/rank.h"

enum {
    FURTHEST_ENTRY = 64 * 1024,
    LARGEST_FUNCTION = 256 * 1024,
    FLOW_BUDGET = 30000, /* instructions, from one start and from all of them */
    ENTRY_BUDGET = 60000,
    FURTHEST_BETTER_START = 512,
    GROUP_BUDGET = 2000,
    GROUP_GAP = 16,
    LONGEST_CLEAN_UP = 4096,
    BEFORE = 8, /* bytes looked at on each side of a start */
    AFTER = 8
};

static bool follows_other_code(const unsigned char *start)
{
    unsigned char last = start[-1];
    return last == 0xc3 || last == 0xcc || last == 0x90 || last == 0x00 || last == 0xf4 ||
           start[-2] == 0xeb || start[-3] == 0xc2 || start[-5] == 0xe9 || start[-5] == 0xe8 ||
           (start[-2] == 0x0f && last == 0x0b) || (start[-2] == 0xff && (last & 0x38) == 0x20);
}

static bool begins_like_prologue(const unsigned char *start)
{
    bool pushes = start[0] == 0x53 || start[0] == 0x55 ||
                  (start[0] == 0x41 && start[1] >= 0x54 && start[1] <= 0x57);
    bool reserves = start[0] == 0x48 && (start[1] | 2) == 0x83 && start[2] == 0xec;
    return pushes || reserves || memcmp(start, "\xf3\x0f\x1e\xfa", 4) == 0;
}

static bool is_padding(const unsigned char *start)
{
    return start[0] == 0x00 || start[0] == 0xcc || start[0] == 0x90;
}

static bool sets_frame_pointer(const unsigned char *start)
{
    return memcmp(start, "\x55\x48\x89\xe5", 4) == 0 || memcmp(start, "\x55\x48\x8b\xec", 4) == 0;
}

bool jl_is_function_next(struct jl_analyser *analyser, uint64_t address)
{
    unsigned char bytes[16 + AFTER] = {0};
    analyser->source.read(analyser->source.context, address, bytes, sizeof bytes);
    size_t at = 0;
    struct jl_x86_instruction padding;
    while ((address + at) % 16 != 0 && at < 16 &&
           (bytes[at] == 0x90 || bytes[at] == 0x66 || bytes[at] == 0x0f) &&
           jl_decode_bytes(bytes + at, sizeof bytes - at, address + at, &padding) &&
           padding.operation == JL_OP_NOP)
        at += padding.length;
    return at < 16 && (sets_frame_pointer(bytes + at) ||
                       (at > 0 && (address + at) % 16 == 0 && begins_like_prologue(bytes + at)));
}

static bool may_be_entry(const unsigned char *start, uint64_t address)
{
    if (sets_frame_pointer(start))
        return true;
    bool is_aligned = address % 16 == 0, is_prologue = begins_like_prologue(start);
    if (is_aligned && is_prologue)
        return true;
    bool follows_padding =
        start[-1] == 0xcc || (start[-1] | start[-2] | start[-3] | start[-4]) == 0;
    if (is_padding(start) || !follows_other_code(start))
        return false;
    return is_aligned || is_prologue || (follows_padding && start[-5] == start[-1]);
}

/* Reads code backwards, a piece at a time. Bytes that cannot be read are zeros. */
struct back_reader {
    const struct jl_code_source *source;
    uint64_t start;
    unsigned char bytes[BEFORE + 256 + AFTER];
};

static const unsigned char *bytes_around(struct back_reader *reader, uint64_t address)
{
    uint64_t start = address - address % 256;
    if (start != reader->start) {
        const struct jl_code_source *source = reader->source;
        reader->start = start;
        memset(reader->bytes, 0, sizeof reader->bytes);
        source->read(source->context, start - BEFORE, reader->bytes, BEFORE);
        source->read(source->context, start, reader->bytes + BEFORE, 256 + AFTER);
    }
    return reader->bytes + BEFORE + address % 256;
}

/* It takes the exception from rax, which no function's entry would read, or jumps back for that. */
static bool is_landing_pad(struct jl_analyser *analyser, uint64_t address)
{
    struct jl_x86_instruction first;
    if (!jl_decode(&analyser->decoder, address, &first))
        return false;
    bool is_marker = first.operation <= JL_OP_NOP && first.length == 4 && !first.writes;
    if (is_marker && !jl_decode(&analyser->decoder, address + first.length, &first))
        return false;
    if (first.operation == JL_OP_JUMP)
        return address % 16 != 0 && first.source.kind == JL_OPERAND_CONSTANT &&
               (uint64_t)first.source.number < address;
    return first.operation == JL_OP_MOVE && first.source.kind == JL_OPERAND_REGISTER &&
           first.source.base == JL_X86_RAX;
}

/* Landing pads and their clean-up code follow a function's last block, up to the next function. */
static uint64_t past_landing_pads(struct jl_analyser *analyser, uint64_t end)
{
    if (!is_landing_pad(analyser, end))
        return end;
    struct jl_x86_instruction instruction;
    uint64_t furthest = end, limit = end + LONGEST_CLEAN_UP;
    for (uint64_t at = end; at < limit && jl_decode(&analyser->decoder, at, &instruction) &&
                            instruction.operation != JL_OP_PUSH;) {
        at += instruction.length;
        uint64_t destination = (uint64_t)instruction.source.number;
        bool is_call = instruction.operation == JL_OP_CALL;
        if (instruction.operation < JL_OP_CALL)
            continue;
        if (!is_call && instruction.source.kind == JL_OPERAND_CONSTANT && destination < limit)
            furthest = JL_MAX(furthest, destination);
        end = at;
        if (at <= furthest || instruction.operation == JL_OP_BRANCH || is_landing_pad(analyser, at))
            continue;
        if (!is_call || jl_is_function_next(analyser, at) ||
            (instruction.source.kind == JL_OPERAND_CONSTANT &&
             jl_callee_at(analyser, destination).kind == JL_CALLEE_NEVER_RETURNS))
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

static void flow_from(struct jl_analyser *analyser, uint64_t start,
                      const struct jl_code_facts *facts, uint32_t budget, struct jl_flow *flow)
{
    struct jl_range bounds = {start, JL_MIN(facts->region.end, start + LARGEST_FUNCTION)};
    struct jl_flow_plan plan = {start,
                                .bounds = bounds,
                                .is_guess = true,
                                .is_after_fill = is_after_fill(&analyser->source, start),
                                .is_generated = facts->is_generated,
                                .budget = budget};
    jl_flow_run(analyser, &plan, flow);
    if (!facts->is_generated && !flow->is_broken && flow->has_calls)
        flow->extent.end = past_landing_pads(analyser, flow->extent.end);
}

enum fit {
    FIT_NONE,
    FIT_OPEN,      /* builds a frame and reaches the pc, but never returns */
    FIT_FRAMELESS, /* returns, as any block of a function with no frame does */
    FIT_FRAMED,
    FIT_EARLIER, /* a whole function that ends before the pc */
};

static enum fit fit_of(const struct jl_analyser *analyser, const struct jl_flow *flow,
                       struct jl_pc pc)
{
    if (flow->is_broken)
        return FIT_NONE;
    bool is_reached = jl_flow_reached(analyser, pc);
    if (!flow->returns)
        return is_reached && flow->has_frame ? FIT_OPEN : FIT_NONE;
    if (!flow->has_frame)
        return is_reached ? FIT_FRAMELESS : FIT_NONE;
    return jl_range_holds(flow->extent, jl_pc_for_lookup(pc)) ? FIT_FRAMED : FIT_EARLIER;
}

bool jl_find_entry(struct jl_analyser *analyser, struct jl_pc pc, const struct jl_code_facts *facts,
                   struct jl_flow *flow)
{
    uint64_t address = jl_pc_for_lookup(pc), best = 0;
    uint64_t lowest = JL_MAX(facts->region.start, address - JL_MIN(address - 256, FURTHEST_ENTRY));
    uint64_t work_limit = analyser->decoder.decoded + ENTRY_BUDGET;
    struct back_reader reader = {&analyser->source, UINT64_MAX};
    enum fit best_fit = FIT_NONE;
    for (uint64_t start = address; start >= lowest && start > 256; start--) {
        if (!may_be_entry(bytes_around(&reader, start), start) && start != facts->region.start)
            continue;
        flow_from(analyser, start, facts, FLOW_BUDGET, flow);
        enum fit fit = fit_of(analyser, flow, pc);
        if (fit == FIT_FRAMED || (fit == FIT_FRAMELESS && best_fit == FIT_FRAMELESS &&
                                  is_after_fill(&analyser->source, start)))
            return true;
        if (fit == FIT_EARLIER || analyser->decoder.decoded > work_limit)
            break;
        /* Of starts that fit alike, the earlier one is the entry only if it adds a prologue. */
        if (fit > best_fit || (fit == FIT_OPEN && best_fit == FIT_OPEN && flow->saves_registers)) {
            best = start;
            best_fit = fit;
            lowest = JL_MAX(lowest, start - JL_MIN(start, FURTHEST_BETTER_START));
        }
    }
    if (best)
        flow_from(analyser, best, facts, FLOW_BUDGET, flow);
    return best != 0;
}

/* The position of the first group that ends after an address. */
static size_t group_rank(const struct jl_analyser *analyser, uint64_t address)
{
    return JL_RANK(analyser->groups.items, analyser->groups.count, end, address);
}

/* Code with no entry: what can be reached from the pc without going far, loops included. */
static struct jl_range code_near(struct jl_analyser *analyser, struct jl_pc pc,
                                 const struct jl_code_facts *facts)
{
    struct jl_range range = {jl_pc_for_lookup(pc), jl_pc_for_lookup(pc) + 1};
    uint64_t furthest = pc.address;
    struct jl_x86_instruction instruction;
    for (uint64_t at = pc.address, count = 0;
         count < GROUP_BUDGET && jl_decode(&analyser->decoder, at, &instruction); count++) {
        range.end = at = jl_instruction_end(&instruction);
        bool is_jump = instruction.operation == JL_OP_JUMP;
        if ((is_jump || instruction.operation == JL_OP_BRANCH) &&
            instruction.source.kind == JL_OPERAND_CONSTANT) {
            uint64_t destination = (uint64_t)instruction.source.number;
            if (destination < range.start && range.start - destination < JL_CODE_PAGE &&
                destination >= facts->region.start)
                range.start = destination;
            if (destination > furthest && destination - at < 256)
                furthest = destination;
        }
        bool stops =
            is_jump || instruction.operation == JL_OP_RETURN || instruction.operation == JL_OP_TRAP;
        if (stops && at > furthest)
            break;
    }
    return range;
}

static struct jl_range add_group(struct jl_analyser *analyser, struct jl_pc pc, size_t rank)
{
    size_t count = analyser->groups.count;
    struct jl_code_facts facts = jl_facts_at(analyser, jl_pc_for_lookup(pc));
    struct jl_flow flow;
    bool is_function = jl_has_credit(analyser) && jl_find_entry(analyser, pc, &facts, &flow);
    struct jl_range range = is_function ? flow.extent : code_near(analyser, pc, &facts);

    /* A group keeps its start, which is its name, once it has been given out. */
    struct jl_range *groups = analyser->groups.items;
    if (rank < count)
        range.end = JL_MIN(range.end, groups[rank].start);
    if (rank > 0 && groups[rank - 1].end + (is_function ? 0 : GROUP_GAP) > range.start) {
        groups[rank - 1].end = range.end;
        return groups[rank - 1];
    }
    JL_MUST(JL_ARRAY_RESERVE(&analyser->groups, 1));
    groups = analyser->groups.items;
    memmove(&groups[rank + 1], &groups[rank], (count - rank) * sizeof *groups);
    analyser->groups.count++;
    return groups[rank] = range;
}

bool jl_analyser_group(struct jl_analyser *analyser, uint64_t address, struct jl_range *group)
{
    size_t rank = group_rank(analyser, address);
    if (rank < analyser->groups.count && analyser->groups.items[rank].start <= address) {
        *group = analyser->groups.items[rank];
        return true;
    }
    unsigned char byte;
    if (!analyser->source.read(analyser->source.context, address, &byte, 1))
        return false;
    bool is_return = jl_call_site_at(analyser, address + 1)->kind == JL_SITE_CALL;
    *group = add_group(analyser, (struct jl_pc){address + is_return, is_return}, rank);
    return true;
}
