#include "unwinder/chains.h"

/* Whether the frame pointer, from which the chain's next entry was read, is this frame's own. */
static bool keeps_frame_record(const struct jl_cpu *cpu, const struct jl_rule *rule)
{
    if (rule->cfa.base == cpu->fp)
        return true;
    for (size_t i = 0; cpu->has_link_register && i < rule->save_count; i++) {
        if (rule->saves[i].target == cpu->fp &&
            rule->saves[i].offset[0] + 8 == rule->return_address.offset[0])
            return true;
    }
    return false;
}

static bool holds_only_return_address(const struct jl_cpu *cpu, const struct jl_rule *rule)
{
    return !cpu->has_link_register && rule->cfa.base == cpu->sp && !rule->cfa.loads &&
           rule->cfa.offset[0] == jl_cpu_entry_frame_size(cpu);
}

static bool chain_skips_caller(struct jl_tables *tables, struct jl_stepping *stepping,
                               const struct jl_frame *frame, const struct jl_rule *rule)
{
    const struct jl_cpu *cpu = tables->cpu;
    if (rule && keeps_frame_record(cpu, rule))
        return false;
    struct jl_place place = jl_space_locate(stepping->view.space, jl_pc_for_lookup(frame->pc));
    if (!rule && tables->steps->compat_lacks_frame_record &&
        tables->steps->compat_lacks_frame_record(stepping, frame->pc))
        return true;
    if (!rule) /* a binary's rule is withheld where the code changes stacks */
        return place.kind == JL_PLACE_BINARY && !place.binary->is_injected &&
               jl_native_rule(tables, &place, frame->pc);
    /* Go keeps a frame pointer in every frame that it builds, but its .debug_frame omits them. */
    return place.binary->eh_table || holds_only_return_address(cpu, rule);
}

enum jl_ending jl_follow_chain(struct jl_tables *tables, struct jl_stepping *stepping,
                               const struct jl_walk_callbacks *callbacks,
                               const struct jl_chain *chain, struct jl_walk *walk)
{
    bool skips = false;
    for (size_t i = 0; i < chain->count; i++) {
        struct jl_pc pc = {chain->addresses[i], i > 0 && !chain->holds_calls};
        if (pc.is_return && walk->cpu)
            pc.address = jl_walk_code_address(walk, pc.address);
        struct jl_site site = jl_walk_site(callbacks, pc);
        if (i > 0 && site.is_not_code)
            break;
        if (walk->count + 2 > walk->capacity)
            return JL_END_TOO_DEEP;
        if (skips)
            jl_walk_add_gap(walk);
        pc.is_return &= !site.is_planted;
        struct jl_frame *frame = &walk->frames[walk->count++];
        *frame = (struct jl_frame){
            .pc = pc, .label = site.label, .method = i ? JL_BY_CHAIN : JL_BY_REGISTERS};
        if (site.rule && (site.rule->flags & JL_RULE_ROOT))
            return walk->has_gap ? JL_END_ROOT_AFTER_GAP : JL_END_ROOT;
        skips = !chain->holds_calls && chain_skips_caller(tables, stepping, frame, site.rule);
    }
    return chain->count > 1 ? JL_END_CHAIN_ENDED : JL_END_NO_STACK;
}
