#include "runtimes/hotspot/aarch64/compiled.h"

#include "runtimes/hotspot/aarch64/exits.h"
#include "runtimes/hotspot/aarch64/transitions.h"
#include "runtimes/hotspot/continuations.h"

static struct jl_java_frame above_whole_frame(struct jl_java_stack *stack,
                                              const struct jl_blob *blob)
{
    return jl_java_frame_above(stack, jl_walk_sp(stack->walk) + blob->frame_size);
}

bool jl_arm_java_step_compiled(struct jl_java_stack *stack, struct jl_jvm_site *site)
{
    const struct jl_blob *blob = site->blob;
    struct jl_arm_exit found;
    if (!site->has_whole_frame && jl_arm_find_exit(stack, site, &found)) {
        if (!jl_java_try_caller(stack, found.caller))
            return false;
        /* A wrapper is left by x29, which holds even if native code has not given back its sp. */
        site->has_whole_frame = found.is_from_whole_frame && blob->kind == JL_BLOB_COMPILED;
        return true;
    }
    /* An epilogue is short, so a pc from which no exit is in reach is not in one. */
    return (site->has_whole_frame || site->pc.address >= blob->frame_complete) &&
           jl_java_try_caller(stack, above_whole_frame(stack, blob));
}

/* Native code calls stubs too, and needs the registers that they preserve. */
static bool step_to_native(struct jl_java_stack *stack, const struct jl_arm_exit *found)
{
    const struct jl_runtime_host *host = jl_jvm_host(stack->jvm);
    struct jl_walk *walk = stack->walk;
    struct jl_java_frame caller = found->caller;
    if (caller.sp < jl_walk_sp(walk) + walk->registers.pc.is_return ||
        !host->is_code(host->context, caller.return_address))
        return false;
    walk->registers = found->preserved;
    jl_java_set_caller(stack, caller);
    walk->registers.known |= found->preserved.known;
    return true;
}

bool jl_arm_java_step_stub(struct jl_java_stack *stack, struct jl_jvm_site *site)
{
    const struct jl_blob *blob = site->blob;
    if (site->pc.is_return && blob->frame_size &&
        jl_java_try_caller(stack, above_whole_frame(stack, blob)))
        return true;
    if (jl_is_continuation_stub(blob))
        return jl_step_to_carrier(stack, site);
    /* These are added to their blob bit by bit, so its copy may lack them. */
    if (strcmp(blob->name, "native signature handlers") == 0)
        return jl_arm_java_step_leaf(stack);
    struct jl_arm_exit found;
    if (!jl_arm_find_exit(stack, site, &found))
        return blob->frame_size && jl_java_try_caller(stack, above_whole_frame(stack, blob));
    return jl_jvm_is_in_code_cache(stack->jvm, found.caller.return_address)
               ? jl_java_try_caller(stack, found.caller)
               : step_to_native(stack, &found);
}
