#include "arch/x86_64/analysis/instruction.h"
#include "arch/x86_64/analysis/stepper.h"
#include "arch/x86_64/registers.h"
#include "arch/x86_64/steps/frame_records.h"
#include "arch/x86_64/steps/i386_walk.h"
#include "arch/x86_64/steps/state.h"
#include "arch/x86_64/steps/table_checks.h"

static bool has_code(struct jl_stepping *stepping, struct jl_pc pc)
{
    return jl_stepper_has_code(jl_x86_analyser(stepping), pc);
}

static enum jl_ending step(struct jl_stepping *stepping, struct jl_walk *walk,
                           const struct jl_walk_callbacks *callbacks, const struct jl_rule *offered)
{
    return jl_stepper_step(jl_x86_analyser(stepping), walk, callbacks, offered);
}

static enum jl_ending step_past_root(struct jl_stepping *stepping, struct jl_walk *walk,
                                     const struct jl_walk_callbacks *callbacks)
{
    return jl_stepper_step_past_root(jl_x86_analyser(stepping), walk, callbacks);
}

static const struct jl_rule *settled_rule(struct jl_stepping *stepping)
{
    return jl_stepper_settled_rule(jl_x86_analyser(stepping));
}

static bool may_return_to(struct jl_stepping *stepping, struct jl_pc pc, uint64_t word)
{
    return jl_stepper_may_return_to(jl_x86_analyser(stepping), pc, word);
}

static void group(struct jl_stepping *stepping, uint64_t address, struct jl_range *range)
{
    jl_analyser_group(jl_x86_analyser(stepping), address, range);
}

/* A return's target is below the copy of the stack, so after one nothing can be done. */
static bool reconcile(struct jl_stepping *stepping, struct jl_walk *walk)
{
    struct jl_registers *registers = &walk->registers;
    unsigned char bytes[JL_LONGEST_INSTRUCTION];
    size_t size = jl_view_read_code(&stepping->view, registers->pc.address, bytes, sizeof bytes);
    struct jl_x86_instruction executed;
    if (!jl_decode_bytes(bytes, size, registers->pc.address, &executed))
        return true;
    uint64_t next = jl_instruction_end(&executed), top;
    if (executed.operation == JL_OP_CALL) {
        if (jl_memory_word(walk->memory, jl_walk_sp(walk), &top) && top == next)
            registers->value[JL_X86_RSP] += sizeof top;
    } else if (executed.operation < JL_OP_CALL &&
               (executed.writes & (1u << JL_X86_RSP | 1u << JL_X86_RBP))) {
        registers->pc.address = next;
    }
    return executed.operation != JL_OP_RETURN;
}

const struct jl_cpu_steps jl_steps_x86_64 = {
    .trap_byte = 0xcc, /* int3 */
    .signal_return_length = 9,
    .forget = jl_x86_forget,
    .destroy = jl_x86_destroy,
    .step_by_frame_record = jl_x86_step_by_frame_record,
    .analysis = &(const struct jl_analysis_steps){has_code, step, step_past_root, settled_rule,
                                                  may_return_to, group},
    .classify_return = jl_x86_classify_return,
    .contradicts_rule = jl_x86_contradicts_rule,
    .is_new_thread = jl_x86_is_new_thread,
    .reconcile = reconcile,
    .walk_compat = jl_walk_i386,
    .compat_lacks_frame_record = jl_i386_lacks_frame_record,
};
