#include "arch/x86_64/registers.h"
#include "runtimes/hotspot/stack.h"

enum {
    CALLERS_CHECKED = 3,
    LARGEST_STEP = 2 << 20
};

uint64_t jl_java_stack_word(struct jl_java_stack *stack, uint64_t address)
{
    uint64_t word;
    if (jl_memory_word(stack->walk->memory, address, &word))
        return word;
    if (!stack->missing_address && address - jl_walk_sp(stack->walk) < LARGEST_STEP)
        stack->missing_address = address;
    return 0;
}

uint64_t jl_java_register(const struct jl_java_stack *stack, unsigned number)
{
    const struct jl_registers *registers = &stack->walk->registers;
    return jl_register_known(registers, number) ? registers->value[number] : 0;
}

struct jl_java_frame jl_java_frame_above(struct jl_java_stack *stack, uint64_t top)
{
    uint64_t return_address = jl_java_stack_word(stack, top - 8);
    return (struct jl_java_frame){return_address, top, jl_java_stack_word(stack, top - 16)};
}

static int hex_digit(char digit)
{
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

bool jl_blob_matches(const struct jl_blob *blob, uint64_t address, const char *pattern)
{
    size_t size = (strlen(pattern) + 1) / 3;
    if (!jl_piece_holds(&blob->code, address, size))
        return false;
    const unsigned char *code = blob->code.bytes + (address - blob->code.address);
    for (size_t i = 0; i < size; i++) {
        const char *digits = pattern + 3 * i;
        if (digits[0] != '.' && code[i] != hex_digit(digits[0]) * 16 + hex_digit(digits[1]))
            return false;
    }
    return true;
}

/* A frame that is to be deoptimised returns to a handler, and keeps its own pc in a slot. */
static struct jl_jvm_site *site_of_caller(struct jl_java_stack *stack, uint64_t address,
                                          uint64_t sp)
{
    struct jl_jvm_site *site = jl_jvm_site(stack->jvm, (struct jl_pc){address, true});
    if (!site ||
        (address != site->blob->deopt_handlers[0] && address != site->blob->deopt_handlers[1]))
        return site;
    const struct jl_blob *blob = site->blob;
    address = jl_java_stack_word(stack, sp + blob->original_pc_slot);
    return jl_range_holds(blob->range, address)
               ? jl_jvm_site(stack->jvm, (struct jl_pc){address, true})
               : NULL;
}

static bool can_be_returned_to(const struct jl_jvm_site *site)
{
    return site->has_scope || site->follows_call || site->blob->kind == JL_BLOB_INTERPRETER ||
           jl_is_return_barrier(site);
}

static bool is_real_caller(struct jl_java_stack *stack, struct jl_java_frame frame)
{
    const struct jl_runtime_host *host = stack->jvm->host;
    for (unsigned depth = 0; depth < CALLERS_CHECKED; depth++) {
        const struct jl_jvm_site *site = site_of_caller(stack, frame.return_address, frame.sp);
        if (!site)
            return stack->jvm->is_gone && jl_jvm_heap_at(stack->jvm, frame.return_address);
        struct jl_interpreted_frame interpreted;
        if (site->blob->kind == JL_BLOB_INTERPRETER)
            return jl_read_interpreted_frame(stack, frame, &interpreted);
        if (frame.return_address == stack->jvm->call_stub_return)
            return frame.fp > frame.sp &&
                   host->is_code(host->context, jl_java_stack_word(stack, frame.fp + 8));
        if (!can_be_returned_to(site))
            return false;
        if (site->blob->kind != JL_BLOB_COMPILED)
            return true;
        struct jl_java_frame next =
            jl_java_frame_above(stack, frame.sp + site->blob->frame_size + site->pushed_size);
        /* Around a call that has no record there may be more on the stack than the frame. */
        if (!site->has_scope && !jl_jvm_heap_at(stack->jvm, next.return_address))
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
    if (caller.sp % 8 != 0 || caller.sp - lowest >= LARGEST_STEP || !is_real_caller(stack, caller))
        return false;
    jl_java_set_caller(stack, caller);
    return true;
}

/* While an adapter has the JVM patch the call that led to it, r13 holds the rsp of its entry. */
static bool step_patching(struct jl_java_stack *stack)
{
    enum {
        LARGEST_SAVED_STATE = 8 << 10
    };
    uint64_t entry_sp = jl_java_register(stack, JL_X86_R13);
    return entry_sp - jl_walk_sp(stack->walk) < LARGEST_SAVED_STATE &&
           jl_java_try_caller(stack, (struct jl_java_frame){jl_java_stack_word(stack, entry_sp),
                                                            entry_sp + 8,
                                                            jl_java_register(stack, JL_X86_RBP)});
}

static bool step_from(struct jl_java_stack *stack, struct jl_jvm_site *site, uint64_t *tag)
{
    const struct jl_blob *blob = site->blob;
    uint32_t offset = (uint32_t)(site->pc.address - blob->range.start);
    *tag = jl_jvm_tag(stack->jvm, blob->serial,
                      offset | (site->pc.is_return ? JL_JVM_RETURN_BIT : 0), blob->doubtful_until);
    switch (blob->kind) {
    case JL_BLOB_INTERPRETER:
        return jl_step_interpreted(stack, site, tag);
    case JL_BLOB_COMPILED:
    case JL_BLOB_WRAPPER:
        if (jl_is_continuation_entry(blob) && jl_step_to_carrier(stack, site))
            return true;
        return jl_step_compiled(stack, site);
    case JL_BLOB_ADAPTER:
    case JL_BLOB_DISPATCH:
        return (!site->pc.is_return && jl_step_adapter(stack)) ||
               (blob->kind == JL_BLOB_ADAPTER && step_patching(stack)) || jl_step_stub(stack, site);
    case JL_BLOB_STUB:
        break;
    }
    if (!jl_is_return_barrier(site))
        return jl_step_stub(stack, site);
    *tag = jl_frame_tag(JL_JVM_HEAP_GAP, 0);
    stack->walk->has_gap = true;
    return jl_step_to_carrier(stack, site);
}

bool jl_jvm_step(void *reader, struct jl_walk *walk, enum jl_ending *ending)
{
    struct jl_java_stack stack = {reader, walk, 0};
    struct jl_pc pc = walk->registers.pc;
    if (!jl_jvm_refresh(stack.jvm) || !jl_jvm_heap_at(stack.jvm, pc.address))
        return false;
    struct jl_jvm_site *site = pc.is_return ? site_of_caller(&stack, pc.address, jl_walk_sp(walk))
                                            : jl_jvm_site(stack.jvm, pc);
    uint64_t unused_tag;
    uint64_t *tag = walk->count ? &walk->frames[walk->count - 1].tag : &unused_tag;
    if (!site && (stack.jvm->is_gone || !pc.is_return)) {
        *ending = JL_END_NO_RULE;
    } else if (!site || (pc.is_return && !can_be_returned_to(site))) {
        walk->count -= walk->count > 1;
        *ending = JL_END_CHECK_FAILED;
    } else if (step_from(&stack, site, tag)) {
        *ending = JL_STEPPED;
    } else {
        *ending = stack.missing_address ? jl_walk_missed(walk, stack.missing_address)
                                        : JL_END_CHECK_FAILED;
    }
    return true;
}
