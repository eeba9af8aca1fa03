#include "arch/x86_64/steps/frame_records.h"

#include "arch/x86_64/analysis/stepper.h"
#include "arch/x86_64/registers.h"
#include "arch/x86_64/steps/state.h"

enum {
    MAX_FRAME_SIZE = 1 << 20,
    PROLOGUE_LENGTH = 4, /* push rbp; mov rbp, rsp */
};

/*
 * A return address below the frame record means that the record may be an ancestor's. Where the
 * runtime promises a record in every body, only a prologue or an epilogue can be without one.
 */
static bool passes_over_caller(struct jl_stepping *stepping, const struct jl_walk *walk)
{
    uint64_t sp = jl_walk_sp(walk), end = walk->registers.value[walk->cpu->fp], word;
    if (stepping->keeps_frame_pointers) {
        if (walk->registers.pc.is_return)
            return false;
        bool has_pushed_rbp = jl_memory_word(walk->memory, sp, &word) && word == end;
        end = JL_MIN(end, sp + (has_pushed_rbp ? 16 : 8));
    }
    for (; sp < end && jl_memory_word(walk->memory, sp, &word); sp += 8)
        if (jl_stepper_may_return_to(jl_x86_analyser(stepping), walk->registers.pc, word))
            return true;
    return false;
}

/* The first two instructions of a function whose runtime promises a frame record. */
static bool rule_in_prologue(struct jl_stepping *stepping, const struct jl_walk *walk,
                             struct jl_rule *rule)
{
    struct jl_pc pc = walk->registers.pc;
    struct jl_range bounds;
    uint64_t top;
    if (pc.is_return || !stepping->keeps_frame_pointers ||
        !jl_view_function(&stepping->view, pc.address, &bounds) ||
        !jl_memory_word(walk->memory, jl_walk_sp(walk), &top))
        return false;
    bool has_pushed_rbp =
        pc.address - bounds.start < PROLOGUE_LENGTH && top == walk->registers.value[JL_X86_RBP];
    jl_rule_at_entry(walk->cpu, rule);
    rule->method = JL_BY_FRAME_POINTER;
    rule->cfa.offset[0] += has_pushed_rbp ? 8 : 0;
    return has_pushed_rbp || pc.address == bounds.start;
}

enum jl_ending jl_x86_step_by_frame_record(struct jl_stepping *stepping, struct jl_walk *walk)
{
    struct jl_rule rule;
    if (!rule_in_prologue(stepping, walk, &rule)) {
        if (walk->registers.value[JL_X86_RBP] - jl_walk_sp(walk) > MAX_FRAME_SIZE ||
            passes_over_caller(stepping, walk))
            return JL_END_NO_RULE;
        jl_rule_frame_pointer(walk->cpu, &rule);
    }
    return jl_step_to_code(&stepping->view, walk, &rule);
}
