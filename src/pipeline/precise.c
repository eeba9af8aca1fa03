#include "pipeline/precise.h"

#include "arch/x86_64/analysis/instruction.h"
#include "arch/x86_64/analysis/stepper.h"
#include "arch/x86_64/registers.h"
#include "pipeline/guide.h"
#include "pipeline/inference.h"

/* Makes pc and registers agree. False after a return, whose target is below the stack's copy. */
static bool reconcile(const struct jl_moment *moment, struct jl_walk *walk)
{
    struct jl_registers *registers = &walk->registers;
    unsigned char bytes[JL_LONGEST_INSTRUCTION];
    size_t size = jl_moment_read_code(moment, registers->pc.address, bytes, sizeof bytes);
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

/* The registers can be many instructions late, and then belong to a callee or to a caller. */
static bool has_fitting_caller(struct jl_moment *moment, const struct jl_walk *walk)
{
    const struct jl_frame *frames = walk->frames;
    return walk->count < 2 || !frames[1].pc.is_return || frames[1].method == JL_BY_RUNTIME ||
           jl_stepper_may_return_to(jl_inference_analyser(moment), frames[0].pc,
                                    frames[1].pc.address);
}

enum jl_ending jl_walk_precise_sample(struct jl_moment *moment, struct jl_walk *walk,
                                      const struct jl_walk_callbacks *guide,
                                      enum jl_pc_timing timing)
{
    struct jl_frame sampled = {walk->registers.pc, jl_walk_sp(walk), .method = JL_BY_REGISTERS};
    if (timing == JL_PC_EARLIER || reconcile(moment, walk)) {
        enum jl_ending ending = jl_infer_walk(moment, walk, guide);
        if (has_fitting_caller(moment, walk)) {
            if (walk->frames[0].pc.address != sampled.pc.address && !walk->frames[0].tag)
                walk->frames[0] = sampled;
            return ending;
        }
    }
    walk->frames[0] = sampled;
    walk->count = 1;
    return JL_END_CHECK_FAILED;
}
