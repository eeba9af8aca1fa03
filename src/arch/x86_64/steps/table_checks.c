#include "arch/x86_64/steps/table_checks.h"

#include "arch/x86_64/analysis/stepper.h"
#include "arch/x86_64/analysis/switches.h"
#include "arch/x86_64/registers.h"
#include "arch/x86_64/steps/state.h"

enum {
    MAX_THREAD_PROLOGUE = 64 /* bytes from clone's system call to the child's first call */
};

/* False for all but the x86-64 code of a compiler or an assembler. */
static bool x86_segment_at(const struct jl_place *place, struct jl_piece *segment)
{
    return place->kind == JL_PLACE_BINARY && !place->binary->is_injected &&
           jl_image_arch(place->binary->image) == JL_ARCH_X86_64 &&
           jl_image_segment_at(place->binary->image, place->linked, segment);
}

static bool function_at(struct jl_binary *binary, const struct jl_piece *segment, uint64_t linked,
                        struct jl_piece *function)
{
    uint64_t start, end;
    if (!jl_binary_function_bounds(binary, linked, &start, &end) ||
        !jl_piece_holds(segment, start, (size_t)(end - start)))
        return false;
    *function = (struct jl_piece){start, (size_t)(end - start),
                                  segment->bytes + (start - segment->address)};
    return true;
}

static bool is_frame_by_rsp(const struct jl_rule *rule)
{
    return (rule->flags & JL_RULE_PLAIN) && rule->cfa.base == JL_X86_RSP;
}

enum jl_return_kind jl_x86_classify_return(struct jl_stepping *stepping,
                                           const struct jl_place *place, uint64_t address)
{
    struct jl_piece segment, function;
    uint64_t linked = place->linked + 1;
    if (!x86_segment_at(place, &segment))
        return JL_RETURN_PUSHED;
    if (jl_is_coroutine_exit(&segment, linked))
        return JL_RETURN_AT_BOTTOM;

    /* A call that never returns can also end just where the next function starts. */
    const struct jl_rule *next = jl_binary_rule(place->binary, linked);
    if (!next || !is_frame_by_rsp(next) || next->cfa.offset[0] != sizeof(uint64_t) ||
        !function_at(place->binary, &segment, linked, &function) || function.address != linked ||
        jl_stepper_follows_call(jl_x86_analyser(stepping), address))
        return JL_RETURN_PUSHED;
    return jl_ways_out(&function, linked) ? JL_RETURN_TO_TRAMPOLINE : JL_RETURN_AT_BOTTOM;
}

bool jl_x86_contradicts_rule(struct jl_stepping *stepping, const struct jl_place *place,
                             struct jl_pc pc, const struct jl_rule *rule)
{
    struct jl_piece segment, function;
    bool is_root = rule->flags & JL_RULE_ROOT;
    if ((!is_root && !is_frame_by_rsp(rule)) || !x86_segment_at(place, &segment) ||
        !function_at(place->binary, &segment, place->linked, &function))
        return false;
    if (is_root)
        return function.address != jl_image_entry(place->binary->image) &&
               (jl_ways_out(&function, place->linked + pc.is_return) & JL_LEAVES_BY_RETURN);
    return jl_may_load_rsp(&function, place->linked) &&
           jl_is_on_moved_stack(jl_x86_analyser(stepping), pc);
}

/* Parent and child go on from the same system call, so only their registers tell them apart. */
bool jl_x86_is_new_thread(struct jl_stepping *stepping, const struct jl_registers *registers)
{
    const uint32_t needed = 1u << JL_X86_RAX | 1u << JL_X86_RCX | 1u << JL_X86_RSI;
    uint64_t after_call = registers->value[JL_X86_RCX];
    if ((registers->known & needed) != needed || registers->value[JL_X86_RAX] != 0 ||
        registers->pc.address - after_call >= MAX_THREAD_PROLOGUE)
        return false;
    JL_HOLD_TARGET(stepping->view.space->host);
    struct jl_place place = jl_space_locate(stepping->view.space, after_call);
    struct jl_piece segment;
    if (!x86_segment_at(&place, &segment))
        return false;
    enum jl_clone_call call = jl_clone_call_before(&segment, place.linked);
    /* clone3 has the stack in memory. Where the child keeps its parent's, the tables go on. */
    if (call == JL_CLONE3)
        return !jl_binary_rule(place.binary, place.linked);
    return call == JL_CLONE && registers->value[JL_X86_RSI] != 0;
}
