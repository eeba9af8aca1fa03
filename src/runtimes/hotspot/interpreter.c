#include "runtimes/hotspot/interpreter.h"

#include "runtimes/peek.h"
#include "support/must.h"

enum {
    MAX_CODELETS = 1024
};

struct jl_java_interpreter {
    JL_ARRAY(struct jl_method_entry) entries;
};

struct jl_java_interpreter *jl_java_interpreter_create(void)
{
    return jl_must_alloc(1, sizeof(struct jl_java_interpreter));
}

void jl_java_interpreter_destroy(struct jl_java_interpreter *interpreter)
{
    free(interpreter->entries.items);
    free(interpreter);
}

static void find_method_entries(struct jl_java_interpreter *interpreter,
                                const struct jl_java_stack *stack, const struct jl_blob *blob)
{
    const struct jl_runtime_host *host = jl_jvm_host(stack->jvm);
    const struct jl_jvm_layout *layout = jl_jvm_layout(stack->jvm);
    uint64_t queue = jl_peek_word(host, layout->interpreter_code);
    uint64_t codelet = jl_peek_word(host, queue + layout->queue_buffer);
    uint64_t end = codelet + jl_peek_number(host, queue + layout->queue_end, 4);
    JL_PUSH(&interpreter->entries, (struct jl_method_entry){0}); /* so that this is done once */
    for (unsigned i = 0; codelet < end && i < MAX_CODELETS; i++) {
        uint64_t offset = codelet - blob->code.address;
        uint64_t size = jl_copy_field(&blob->code, offset + layout->codelet_size, 4);
        if (!size || !jl_piece_holds(&blob->code, codelet, size))
            return;
        char description[32];
        jl_peek_text(host, jl_copy_field(&blob->code, offset + layout->codelet_description, 8),
                     description, sizeof description);
        struct jl_method_entry entry = {.range = {codelet, codelet + size}};
        if (strstr(description, "method entry point")) { /* "native" may come first */
            stack->cpu->examine_method_entry(blob, &entry);
            JL_PUSH(&interpreter->entries, entry);
        }
        codelet += size;
    }
}

static const struct jl_method_entry *method_entry_at(const struct jl_java_interpreter *interpreter,
                                                     const struct jl_jvm_site *site)
{
    for (size_t i = 0; i < interpreter->entries.count; i++) {
        if (jl_range_holds(interpreter->entries.items[i].range, site->pc.address))
            return &interpreter->entries.items[i];
    }
    return NULL;
}

bool jl_java_interpreter_step(struct jl_java_interpreter *interpreter, struct jl_java_stack *stack,
                              const struct jl_jvm_site *site, uint64_t *tag)
{
    struct jl_java_frame frame = {site->pc.is_return ? site->pc.address : 0,
                                  jl_walk_sp(stack->walk), jl_java_fp(stack)};
    struct jl_java_frame caller;
    if (interpreter->entries.count == 0) /* while the JVM is still there */
        find_method_entries(interpreter, stack, site->blob);
    if ((!site->pc.is_return || site->has_left_frame) &&
        stack->cpu->find_caller_of_leaving(stack, site, &caller))
        return jl_java_try_caller(stack, caller);
    if (!site->pc.is_return) {
        const struct jl_method_entry *entry = method_entry_at(interpreter, site);
        if (entry && stack->cpu->is_entering(stack, entry))
            return stack->cpu->step_entering(stack, entry, site, tag);
    }
    struct jl_interpreted_frame found;
    if (!jl_read_interpreted_frame(stack, frame, &found))
        return false;
    /* The bytecode slot is only brought up to date for a call. */
    uint64_t current = jl_java_register(stack, stack->cpu->bytecode_register);
    if (!site->pc.is_return && found.method && jl_java_method_holds_bytecode(found.method, current))
        found.bytecode_index = (uint32_t)(current - found.method->bytecodes);
    *tag = jl_java_method_tag(stack->methods, found.method, found.bytecode_index);

    /* The interpreter extends its caller's frame, whose size counts from where it ended before. */
    caller = jl_java_frame_above(stack, frame.fp + 16);
    caller.sp = jl_java_stack_word(stack, frame.fp - jl_java_slots(stack)->caller_sp);
    if (stack->cpu->reserves_operands && caller.sp && caller.sp <= frame.fp)
        caller.sp = frame.fp + 16;
    if (caller.sp <= frame.fp || !jl_jvm_is_in_code_cache(stack->jvm, caller.return_address))
        return false;
    jl_java_set_caller(stack, caller);
    return true;
}
