#include "runtimes/hotspot/aarch64/transitions.h"

#include "arch/aarch64/registers.h"
#include "runtimes/hotspot/aarch64/code.h"
#include "runtimes/hotspot/aarch64/exits.h"

enum {
    METHOD_REGISTER = 12
};

/* The interpreter may have moved sp up, into the room that an interpreted caller does not use. */
static uint64_t not_below_sp(const struct jl_java_stack *stack, uint64_t address)
{
    return JL_MAX(address, jl_walk_sp(stack->walk));
}

static struct jl_java_frame by_link_register(const struct jl_java_stack *stack, uint64_t sp)
{
    return (struct jl_java_frame){
        jl_walk_code_address(stack->walk, jl_java_register(stack, JL_ARM_LR)),
        not_below_sp(stack, sp), jl_java_fp(stack)};
}

/* The caller's sp, as the interpreter is given it. */
static uint64_t handed_sp(const struct jl_java_stack *stack)
{
    return jl_java_register(stack, jl_jvm_layout(stack->jvm)->version >= 20 ? 19 : 13);
}

/* Its return address is 0 if there is none. */
static struct jl_java_frame caller_at_exit(struct jl_java_stack *stack,
                                           const struct jl_jvm_site *site)
{
    struct jl_arm_exit found;
    if (!jl_arm_find_exit(stack, site, &found))
        return (struct jl_java_frame){0};
    found.caller.sp = not_below_sp(stack, found.caller.sp);
    return found.caller;
}

bool jl_arm_java_step_leaf(struct jl_java_stack *stack)
{
    return jl_java_try_caller(stack, by_link_register(stack, jl_walk_sp(stack->walk)));
}

bool jl_arm_java_step_adapter(struct jl_java_stack *stack, const struct jl_jvm_site *site)
{
    if (site->blob->kind == JL_BLOB_DISPATCH)
        return jl_arm_java_step_leaf(stack);
    unsigned holder = jl_arm_find_handed_sp(site->blob, site->pc.address);
    if (holder)
        return jl_java_try_caller(stack, by_link_register(stack, jl_java_register(stack, holder)));
    struct jl_java_frame caller = caller_at_exit(stack, site);
    if (jl_java_try_caller(stack, caller))
        return true;
    /* A compiled caller may have come through another adapter, which made room for arguments. */
    caller.sp = handed_sp(stack);
    return caller.sp - jl_walk_sp(stack->walk) < JL_JAVA_MAX_ARGUMENT_BYTES &&
           jl_java_try_caller(stack, caller);
}

bool jl_arm_java_is_entering(const struct jl_java_stack *stack, const struct jl_method_entry *entry)
{
    return !entry->builds_frame || stack->walk->registers.pc.address <= entry->stores_caller_sp;
}

bool jl_arm_java_step_entering(struct jl_java_stack *stack, const struct jl_method_entry *entry,
                               const struct jl_jvm_site *site, uint64_t *tag)
{
    const struct jl_java_method *method =
        jl_java_method_at(stack->methods, jl_java_register(stack, METHOD_REGISTER), false);
    if (method)
        *tag = jl_java_method_tag(stack->methods, method, 0);
    struct jl_java_frame caller = by_link_register(stack, handed_sp(stack));
    if (entry->builds_frame && site->pc.address > entry->builds_frame)
        caller.fp = jl_java_stack_word(stack, caller.fp);
    /* Reference.get has no frame, but pushes a frame record around the collector's barrier. */
    return jl_java_try_caller(stack, caller) ||
           (!entry->builds_frame && jl_java_try_caller(stack, caller_at_exit(stack, site)));
}

bool jl_arm_java_find_caller_of_leaving(struct jl_java_stack *stack, const struct jl_jvm_site *site,
                                        struct jl_java_frame *caller)
{
    if (!jl_arm_has_left_frame(site->blob, site->pc.address))
        return false;
    *caller = caller_at_exit(stack, site);
    return true;
}
