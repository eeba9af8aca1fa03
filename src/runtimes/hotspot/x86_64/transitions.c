#include "runtimes/hotspot/x86_64/transitions.h"

#include "arch/x86_64/registers.h"
#include "runtimes/hotspot/x86_64/code.h"

static uint64_t find_code(const struct jl_blob *blob, struct jl_range range, const char *pattern)
{
    for (uint64_t at = range.start; at < range.end; at++) {
        if (jl_x86_blob_matches(blob, at, pattern))
            return at;
    }
    return 0;
}

void jl_x86_java_examine_method_entry(const struct jl_blob *blob, struct jl_method_entry *entry)
{
    /* pop rax, and the address of the locals; push rax, push rbp, mov rbp, rsp */
    entry->takes_return_address = find_code(blob, entry->range, "58 4c 8d 74 cc f8");
    entry->builds_frame = find_code(blob, entry->range, "50 55 48 8b ec");
}

static bool step_moving_arguments(struct jl_java_stack *stack)
{
    /* While arguments are moved, the return address may be in rax, and the caller's rsp in r13. */
    uint64_t sp = jl_walk_sp(stack->walk), fp = jl_java_register(stack, JL_X86_RBP);
    uint64_t on_stack = jl_java_stack_word(stack, sp), in_rax = jl_java_register(stack, JL_X86_RAX);
    uint64_t saved_sp = jl_java_register(stack, JL_X86_R13);
    const struct jl_java_frame callers[] = {
        {on_stack, saved_sp, fp}, {on_stack, sp + 8, fp}, {in_rax, saved_sp, fp}, {in_rax, sp, fp}};
    for (size_t i = 0; i < JL_COUNT_OF(callers); i++) {
        if (callers[i].sp - sp < JL_JAVA_MAX_ARGUMENT_BYTES &&
            jl_java_try_caller(stack, callers[i]))
            return true;
    }
    return false;
}

/* While an adapter has the JVM patch the call that led to it, r13 holds the rsp of its entry. */
static bool step_patching(struct jl_java_stack *stack)
{
    enum {
        MAX_SAVED_STATE_SIZE = 8 << 10
    };
    uint64_t entry_sp = jl_java_register(stack, JL_X86_R13);
    return entry_sp - jl_walk_sp(stack->walk) < MAX_SAVED_STATE_SIZE &&
           jl_java_try_caller(stack, (struct jl_java_frame){jl_java_stack_word(stack, entry_sp),
                                                            entry_sp + 8,
                                                            jl_java_register(stack, JL_X86_RBP)});
}

bool jl_x86_java_step_adapter(struct jl_java_stack *stack, const struct jl_jvm_site *site)
{
    return (!site->pc.is_return && step_moving_arguments(stack)) ||
           (site->blob->kind == JL_BLOB_ADAPTER && step_patching(stack));
}

bool jl_x86_java_is_entering(const struct jl_java_stack *stack, const struct jl_method_entry *entry)
{
    return !entry->builds_frame || stack->walk->registers.pc.address < entry->builds_frame + 5 ||
           jl_java_register(stack, JL_X86_RBP) - jl_walk_sp(stack->walk) <=
               jl_java_slots(stack)->monitors;
}

/* Until its frame is finished, the method is in rbx and the caller's rsp in r13. */
bool jl_x86_java_step_entering(struct jl_java_stack *stack, const struct jl_method_entry *entry,
                               const struct jl_jvm_site *site, uint64_t *tag)
{
    uint64_t pc = site->pc.address;
    uint64_t sp = jl_walk_sp(stack->walk), fp = jl_java_register(stack, JL_X86_RBP);
    bool has_set_fp = entry->builds_frame && pc >= entry->builds_frame + 5;
    uint64_t address = has_set_fp && fp - sp >= jl_java_slots(stack)->method
                           ? jl_java_stack_word(stack, fp - jl_java_slots(stack)->method)
                           : jl_java_register(stack, JL_X86_RBX);
    const struct jl_java_method *method = jl_java_method_at(stack->methods, address, false);
    if (method)
        *tag = jl_java_method_tag(stack->methods, method, 0);
    if (!entry->builds_frame)
        return step_moving_arguments(stack);

    struct jl_java_frame caller = {jl_java_stack_word(stack, sp),
                                   jl_java_register(stack, JL_X86_R13), fp};
    if (has_set_fp) {
        uint64_t caller_sp =
            sp == fp ? caller.sp : jl_java_stack_word(stack, fp - jl_java_slots(stack)->caller_sp);
        caller = jl_java_frame_above(stack, fp + 16);
        caller.sp = caller_sp;
    } else if (pc == entry->builds_frame + 2) {
        caller.return_address = jl_java_stack_word(stack, sp + 8);
    } else if (pc > entry->takes_return_address && pc <= entry->builds_frame) {
        caller.return_address = jl_java_register(stack, JL_X86_RAX);
    }
    return jl_java_try_caller(stack, caller);
}

/* After `leave` the return address is popped into a register, and rsp comes from another. */
bool jl_x86_java_find_caller_of_leaving(struct jl_java_stack *stack, const struct jl_jvm_site *site,
                                        struct jl_java_frame *caller)
{
    enum {
        ON_STACK = JL_REGISTER_COUNT
    };
    static const struct {
        const char *code;
        uint8_t return_address, sp;
    } endings[] = {
        {"41 5d 48 8b e3", ON_STACK, JL_X86_RBX},
        {"48 8b e3 41 ff e5", JL_X86_R13, JL_X86_RBX},
        {"41 ff e5", JL_X86_R13, JL_X86_RSP},
        {"5f 49 8b e3 ff e7", ON_STACK, JL_X86_R11}, /* from a native method */
        {"49 8b e3 ff e7", JL_X86_RDI, JL_X86_R11},
        {"ff e7", JL_X86_RDI, JL_X86_RSP},
    };
    for (size_t i = 0; i < JL_COUNT_OF(endings); i++) {
        if (!jl_x86_blob_matches(site->blob, site->pc.address, endings[i].code))
            continue;
        *caller = (struct jl_java_frame){endings[i].return_address == ON_STACK
                                             ? jl_java_stack_word(stack, jl_walk_sp(stack->walk))
                                             : jl_java_register(stack, endings[i].return_address),
                                         jl_java_register(stack, endings[i].sp),
                                         jl_java_register(stack, JL_X86_RBP)};
        return true;
    }
    return false;
}
