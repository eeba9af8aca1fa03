#include "arch/steps/steps.h"

enum jl_ending jl_step_to_code(const struct jl_space_view *view, struct jl_walk *walk,
                               const struct jl_rule *rule)
{
    struct jl_walk caller = *walk;
    enum jl_ending ending = jl_walk_step(&caller, rule);
    walk->missing_address = caller.missing_address;
    if (ending != JL_STEPPED)
        return ending;
    if (!jl_view_has_code(view, jl_pc_for_lookup(caller.registers.pc)))
        return JL_END_CHECK_FAILED;
    *walk = caller;
    return JL_STEPPED;
}
