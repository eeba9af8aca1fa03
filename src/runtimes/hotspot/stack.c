#include "runtimes/hotspot/stack.h"

enum {
    CALLERS_CHECKED = 3,
    MAX_STEP_BYTES = 2 << 20,
    /* What the interpreter may have on the stack besides its operands. */
    SPARE_WHEN_INTERRUPTED = 64,
    SPARE_IN_CALL = 1024
};

uint64_t jl_java_stack_word(struct jl_java_stack *stack, uint64_t address)
{
    uint64_t word;
    if (jl_memory_word(stack->walk->memory, address, &word))
        return word;
    if (!stack->missing_address && address - jl_walk_sp(stack->walk) < MAX_STEP_BYTES)
        stack->missing_address = address;
    return 0;
}

uint64_t jl_java_register(const struct jl_java_stack *stack, unsigned number)
{
    const struct jl_registers *registers = &stack->walk->registers;
    return jl_register_known(registers, number) ? registers->value[number] : 0;
}

uint64_t jl_java_fp(const struct jl_java_stack *stack)
{
    return jl_java_register(stack, stack->walk->cpu->fp);
}

static uint64_t return_address_at(struct jl_java_stack *stack, uint64_t slot)
{
    return jl_walk_code_address(stack->walk, jl_java_stack_word(stack, slot));
}

struct jl_java_frame jl_java_frame_above(struct jl_java_stack *stack, uint64_t top)
{
    uint64_t return_address = return_address_at(stack, top - 8);
    return (struct jl_java_frame){return_address, top, jl_java_stack_word(stack, top - 16)};
}

/* The frame pointer may be left over from a frame further up, and following it would skip those
 * between. */
static bool reaches_down_to(struct jl_java_stack *stack, struct jl_java_frame frame,
                            const struct jl_java_method *method)
{
    if (method->bytecode_size == 0) /* a native method, with room for arguments of its own */
        return frame.fp - frame.sp < JL_JAVA_MAX_ARGUMENT_BYTES;
    uint64_t operands = jl_java_stack_word(stack, frame.fp - jl_java_slots(stack)->monitors);
    if ((int64_t)operands < 0) /* from JDK 22 it counts words from the frame pointer */
        operands = frame.fp + 8 * operands;
    /* Arguments for compiled code are copied further down. */
    uint64_t room = frame.return_address || stack->cpu->reserves_operands
                        ? 16 * method->max_stack + SPARE_IN_CALL
                        : 8 * method->max_stack + SPARE_WHEN_INTERRUPTED;
    return operands < frame.fp && frame.sp + room >= operands;
}

bool jl_read_interpreted_frame(struct jl_java_stack *stack, struct jl_java_frame frame,
                               struct jl_interpreted_frame *found)
{
    if (frame.fp % 8 != 0 || frame.fp < frame.sp ||
        frame.fp - frame.sp < jl_java_slots(stack)->monitors)
        return false;
    uint64_t address = jl_java_stack_word(stack, frame.fp - jl_java_slots(stack)->method);
    uint64_t bytecode = jl_java_stack_word(stack, frame.fp - jl_java_slots(stack)->bytecode);
    struct jl_java_method *method = jl_java_method_at(stack->methods, address, false);
    if (method && method->bytecode_size && !jl_java_method_holds_bytecode(method, bytecode))
        method = jl_java_method_at(stack->methods, address, true);
    *found = (struct jl_interpreted_frame){0};
    if (!method)
        return jl_jvm_is_gone(stack->jvm) && address && frame.fp - frame.sp < SPARE_IN_CALL &&
               jl_jvm_is_in_code_cache(stack->jvm, return_address_at(stack, frame.fp + 8));
    if ((method->bytecode_size && !jl_java_method_holds_bytecode(method, bytecode)) ||
        !reaches_down_to(stack, frame, method))
        return false;
    *found = (struct jl_interpreted_frame){
        method, method->bytecode_size ? (uint32_t)(bytecode - method->bytecodes) : 0};
    return true;
}

/* A frame that is to be deoptimised returns to a handler, and keeps its own pc in a slot. */
struct jl_jvm_site *jl_java_site_of_caller(struct jl_java_stack *stack, uint64_t address,
                                           uint64_t sp)
{
    struct jl_jvm_site *site = jl_code_cache_site(stack->code, (struct jl_pc){address, true});
    if (!site ||
        (address != site->blob->deopt_handlers[0] && address != site->blob->deopt_handlers[1]))
        return site;
    const struct jl_blob *blob = site->blob;
    address = return_address_at(stack, sp + blob->original_pc_slot);
    return jl_range_holds(blob->range, address)
               ? jl_code_cache_site(stack->code, (struct jl_pc){address, true})
               : NULL;
}

bool jl_java_can_be_returned_to(const struct jl_jvm_site *site)
{
    return site->has_scope || site->follows_call || site->blob->kind == JL_BLOB_INTERPRETER ||
           site->is_return_barrier;
}

static bool is_real_caller(struct jl_java_stack *stack, struct jl_java_frame frame)
{
    const struct jl_runtime_host *host = jl_jvm_host(stack->jvm);
    for (unsigned depth = 0; depth < CALLERS_CHECKED; depth++) {
        const struct jl_jvm_site *site =
            jl_java_site_of_caller(stack, frame.return_address, frame.sp);
        if (!site)
            return jl_jvm_is_gone(stack->jvm) &&
                   jl_jvm_is_in_code_cache(stack->jvm, frame.return_address);
        struct jl_interpreted_frame interpreted;
        if (site->blob->kind == JL_BLOB_INTERPRETER)
            return jl_read_interpreted_frame(stack, frame, &interpreted);
        if (frame.return_address == jl_jvm_call_stub_return(stack->jvm))
            return frame.fp > frame.sp &&
                   host->is_code(host->context, return_address_at(stack, frame.fp + 8));
        if (!jl_java_can_be_returned_to(site))
            return false;
        if (site->blob->kind != JL_BLOB_COMPILED)
            return true;
        struct jl_java_frame next =
            jl_java_frame_above(stack, frame.sp + site->blob->frame_size + site->pushed_size);
        /* Around a call that has no record there may be more on the stack than the frame. */
        if (!site->has_scope && !jl_jvm_is_in_code_cache(stack->jvm, next.return_address))
            return depth == 0;
        if (!next.return_address && stack->missing_address)
            return true;
        frame = next;
    }
    return true;
}

void jl_java_set_caller(struct jl_java_stack *stack, struct jl_java_frame caller)
{
    jl_runtime_set_caller(stack->walk, caller.return_address, caller.sp, caller.fp);
}

bool jl_java_try_caller(struct jl_java_stack *stack, struct jl_java_frame caller)
{
    /* With the return address in a register, an interrupted callee may have no stack of its own. */
    uint64_t lowest = jl_walk_sp(stack->walk) + stack->walk->registers.pc.is_return;
    if (caller.sp % 8 != 0 || caller.sp - lowest >= MAX_STEP_BYTES ||
        !is_real_caller(stack, caller))
        return false;
    jl_java_set_caller(stack, caller);
    return true;
}
