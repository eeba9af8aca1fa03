#include "arch/x86_64/analysis/groups.h"

#include "base/rank.h"
#include "support/must.h"

enum {
    GROUP_BUDGET = 2000, /* instructions */
    GROUP_GAP = 16,      /* bytes, as are the next two */
    FURTHEST_LOOP = 4096,
    FURTHEST_SKIP = 256,

    ALIGNMENT = 16,
    LONGEST_FILLED = 128 << 10
};

void jl_groups_deinit(struct jl_groups *groups)
{
    JL_ARRAY_FREE(&groups->ranges);
}

/* The position of the first group that ends after an address. */
static size_t group_rank(const struct jl_groups *groups, uint64_t address)
{
    return JL_RANK(groups->ranges.items, groups->ranges.count, end, address);
}

bool jl_groups_find(const struct jl_groups *groups, uint64_t address, struct jl_range *group)
{
    size_t rank = group_rank(groups, address);
    if (rank == groups->ranges.count || groups->ranges.items[rank].start > address)
        return false;
    *group = groups->ranges.items[rank];
    return true;
}

/* Code with no entry: what can be reached from the pc without going far, loops included. */
static struct jl_range code_near(const struct jl_entry_finder *finder, struct jl_pc pc,
                                 const struct jl_code_facts *facts)
{
    struct jl_range range = {jl_pc_for_lookup(pc), jl_pc_for_lookup(pc) + 1};
    uint64_t furthest = pc.address;
    struct jl_x86_instruction instruction;
    for (uint64_t at = pc.address, count = 0;
         count < GROUP_BUDGET && jl_decode(finder->decoder, at, &instruction); count++) {
        range.end = at = jl_instruction_end(&instruction);
        bool is_jump = instruction.operation == JL_OP_JUMP;
        if ((is_jump || instruction.operation == JL_OP_BRANCH) &&
            instruction.source.kind == JL_OPERAND_CONSTANT) {
            uint64_t destination = (uint64_t)instruction.source.number;
            if (destination < range.start && range.start - destination < FURTHEST_LOOP &&
                destination >= facts->region.start)
                range.start = destination;
            if (destination > furthest && destination - at < FURTHEST_SKIP)
                furthest = destination;
        }
        bool stops =
            is_jump || instruction.operation == JL_OP_RETURN || instruction.operation == JL_OP_TRAP;
        if (stops && at > furthest)
            break;
    }
    return range;
}

static bool sets_frame_pointer(const unsigned char *code)
{
    return memcmp(code, "\x55\x48\x89\xe5", 4) == 0;
}

/* One trap may be an operand's last byte, or stand for what cannot be reached. */
static bool follows_fill(const unsigned char *code)
{
    return code[-1] == 0xcc && code[-2] == 0xcc && code[0] != 0xcc;
}

/* A function that ends in a return or a tail call may leave one byte of room, or none. */
static bool follows_epilogue(const unsigned char *code)
{
    code -= code[-1] == 0xcc;
    return (code[-2] == 0x5d && code[-1] == 0xc3) || (code[-6] == 0x5d && code[-5] == 0xe9);
}

/*
 * LLVM's linker fills the room between aligned functions with traps. Where they also begin by
 * setting the frame pointer, their bounds can be seen without following their flow.
 */
static bool find_filled_function(const struct jl_code_facts *facts, uint64_t address,
                                 struct jl_range *range)
{
    const struct jl_piece *text = &facts->text;
    uint64_t slot = address - address % ALIGNMENT;
    if (!jl_piece_holds(text, slot - LONGEST_FILLED, 2 * LONGEST_FILLED))
        return false;
    const unsigned char *middle = text->bytes + (slot - text->address);
    const unsigned char *start = middle, *end = middle + ALIGNMENT, *sure_end = NULL;
    while (middle - start < LONGEST_FILLED - ALIGNMENT && !sets_frame_pointer(start) &&
           !follows_fill(start) && !follows_epilogue(start))
        start -= ALIGNMENT;
    for (; end - middle < LONGEST_FILLED - ALIGNMENT && !sets_frame_pointer(end) &&
           !follows_fill(end);
         end += ALIGNMENT)
        sure_end = !sure_end && follows_epilogue(end) ? end : sure_end;
    *range = (struct jl_range){slot - (uint64_t)(middle - start),
                               slot + (uint64_t)((sure_end ? sure_end : end) - middle)};
    return sets_frame_pointer(start) &&
           (follows_fill(end) || (follows_fill(start) && sets_frame_pointer(end)));
}

struct jl_range jl_groups_add(struct jl_groups *groups, const struct jl_entry_finder *finder,
                              struct jl_pc pc)
{
    size_t rank = group_rank(groups, jl_pc_for_lookup(pc)), count = groups->ranges.count;
    struct jl_code_facts facts = jl_source_facts(finder->decoder->source, jl_pc_for_lookup(pc));
    struct jl_flow_result result;
    bool is_function =
        find_filled_function(&facts, jl_pc_for_lookup(pc), &result.extent) ||
        (jl_decoder_has_budget(finder->decoder) && jl_find_entry(finder, pc, &facts, &result));
    struct jl_range range = is_function ? result.extent : code_near(finder, pc, &facts);

    struct jl_range *ranges = groups->ranges.items;
    if (rank < count)
        range.end = JL_MIN(range.end, ranges[rank].start);
    if (rank > 0 && ranges[rank - 1].end + (is_function ? 0 : GROUP_GAP) > range.start) {
        ranges[rank - 1].end = range.end;
        return ranges[rank - 1];
    }
    JL_MUST(JL_ARRAY_RESERVE(&groups->ranges, 1));
    ranges = groups->ranges.items;
    memmove(&ranges[rank + 1], &ranges[rank], (count - rank) * sizeof *ranges);
    groups->ranges.count++;
    return ranges[rank] = range;
}
