/* AArch64 has no code analysis yet, so a frame with no table is stepped over by its frame record.
 */
#include "arch/steps/steps.h"

enum {
    NEAR_CODE = 4096 /* stands in for the bounds of a function that has none */
};

/* Until a function has made a call, the link register holds the address that it returns to. */
static enum jl_ending step_from_top(struct jl_stepping *stepping, struct jl_walk *walk,
                                    const struct jl_rule *by_record)
{
    const struct jl_space_view *view = &stepping->view;
    const struct jl_cpu *cpu = walk->cpu;
    uint64_t pc = walk->registers.pc.address, recorded;
    uint64_t link = walk->registers.value[cpu->return_column] & cpu->code_mask;
    if (!jl_register_known(&walk->registers, cpu->return_column) ||
        !jl_view_has_code(view, link - 1) ||
        (jl_memory_word(walk->memory, walk->registers.value[cpu->fp] + 8, &recorded) &&
         (recorded & cpu->code_mask) == link))
        return jl_step_to_code(view, walk, by_record);
    struct jl_range bounds;
    bool has_bounds = jl_view_function(view, pc, &bounds);
    if (has_bounds ? jl_range_holds(bounds, link - 1) : link - (pc - NEAR_CODE) < 2 * NEAR_CODE)
        return has_bounds || stepping->keeps_frame_pointers ? jl_step_to_code(view, walk, by_record)
                                                            : JL_END_NO_RULE;
    struct jl_rule by_link;
    jl_rule_at_entry(cpu, &by_link);
    by_link.method = JL_BY_FRAME_POINTER;
    return jl_step_to_code(view, walk, &by_link);
}

static enum jl_ending step_by_frame_record(struct jl_stepping *stepping, struct jl_walk *walk)
{
    struct jl_rule rule;
    jl_rule_frame_pointer(walk->cpu, &rule);
    return walk->registers.pc.is_return ? jl_step_to_code(&stepping->view, walk, &rule)
                                        : step_from_top(stepping, walk, &rule);
}

const struct jl_cpu_steps jl_steps_aarch64 = {
    .trap_byte = -1,
    .step_by_frame_record = step_by_frame_record,
};
