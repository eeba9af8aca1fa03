#include "runtimes/hotspot/continuations.h"

#include "runtimes/hotspot/nmethods.h"

/* Arguments, or frames that are just being copied back, can lie below the entry's frame. */
enum {
    MAX_SEARCH_BYTES = 32 << 10
};

bool jl_is_continuation_entry(const struct jl_blob *blob)
{
    return blob->kind == JL_BLOB_WRAPPER &&
           strcmp(blob->method->name, "jdk.internal.vm.Continuation.enterSpecial") == 0;
}

bool jl_is_continuation_stub(const struct jl_blob *blob)
{
    return jl_starts_with(blob->name, "Cont ") || jl_starts_with(blob->name, "cont_");
}

static bool calls_entry(struct jl_java_stack *stack, struct jl_java_frame frame)
{
    static const char caller[] = "jdk.internal.vm.Continuation.run";
    const struct jl_jvm_site *site =
        jl_code_cache_site(stack->code, (struct jl_pc){frame.return_address, true});
    if (!site)
        return false;
    struct jl_interpreted_frame interpreted;
    if (site->blob->kind == JL_BLOB_INTERPRETER)
        return jl_read_interpreted_frame(stack, frame, &interpreted) && interpreted.method &&
               strcmp(interpreted.method->name, caller) == 0;
    if (!site->has_scope)
        return false;
    struct jl_frame_description found;
    jl_nmethod_describe_pc(stack->jvm, stack->methods, stack->cpu, site->blob, site->pc, &found);
    return strcmp(found.places[found.place_count - 1].function, caller) == 0;
}

bool jl_step_to_carrier(struct jl_java_stack *stack, const struct jl_jvm_site *site)
{
    struct jl_jvm *jvm = stack->jvm;
    bool is_at_entry = jl_is_continuation_entry(site->blob);
    if (is_at_entry && site->pc.is_return)
        jl_jvm_learn_continuation_return(jvm, site->pc.address);
    const struct jl_jvm_site *entry =
        is_at_entry ? site
                    : jl_code_cache_site(stack->code,
                                         (struct jl_pc){jl_jvm_continuation_return(jvm), true});
    uint64_t sp = jl_walk_sp(stack->walk), entry_size = entry ? entry->blob->frame_size : 0;
    uint64_t top = sp + (site->pc.is_return ? JL_MAX(entry_size, 16) : 8);
    for (; top - sp < MAX_SEARCH_BYTES && !stack->missing_address; top += 8) {
        struct jl_java_frame caller = jl_java_frame_above(stack, top);
        if (top == sp + 8)
            caller.fp = jl_java_fp(stack);
        if (!calls_entry(stack, caller) || !jl_java_try_caller(stack, caller))
            continue;
        if (!is_at_entry && entry && top - sp >= entry_size)
            jl_java_set_caller(
                stack, (struct jl_java_frame){entry->pc.address, top - entry_size, top - 16});
        return true;
    }
    return false;
}
