/* Frames of the template interpreter. Their layout is fixed, and is not in the JVM's tables. */
#include "runtimes/hotspot/stack.h"

#include "arch/x86_64/registers.h"
#include "base/text.h"
#include "support/must.h"

/* Bytes below rbp. */
enum {
    CALLER_SP_SLOT = 8,
    METHOD_SLOT = 24,
    BYTECODE_SLOT = 64,
    MONITORS_SLOT = 72
};

enum {
    MOST_CODELETS = 1024,
    LARGEST_ARGUMENTS = 4096,
    /* What the interpreter may have on the stack besides its operands. */
    SPARE_WHEN_INTERRUPTED = 64,
    SPARE_IN_CALL = 1024
};

static uint64_t find_code(const struct jl_blob *blob, struct jl_range range, const char *pattern)
{
    for (uint64_t at = range.start; at < range.end; at++) {
        if (jl_blob_matches(blob, at, pattern))
            return at;
    }
    return 0;
}

static void find_method_entries(struct jl_jvm *jvm, const struct jl_blob *blob)
{
    const struct jl_jvm_layout *layout = &jvm->layout;
    uint64_t queue = jl_jvm_word(jvm, layout->interpreter_code);
    uint64_t codelet = jl_jvm_word(jvm, queue + layout->queue_buffer);
    uint64_t end = codelet + jl_jvm_number(jvm->host, queue + layout->queue_end, 4);
    JL_PUSH(&jvm->entries, (struct jl_method_entry){0}); /* so that this is done once */
    for (unsigned i = 0; codelet < end && i < MOST_CODELETS; i++) {
        uint64_t offset = codelet - blob->code.address;
        uint64_t size = jl_jvm_field(&blob->code, offset + layout->codelet_size, 4);
        if (!size || !jl_piece_holds(&blob->code, codelet, size))
            return;
        char description[24];
        jl_jvm_text(jvm->host, jl_jvm_field(&blob->code, offset + layout->codelet_description, 8),
                    description, sizeof description);
        struct jl_method_entry entry = {.range = {codelet, codelet + size}};
        if (jl_starts_with(description, "method entry point")) {
            /* pop rax, and the address of the locals; push rax, push rbp, mov rbp, rsp */
            entry.takes_return_address = find_code(blob, entry.range, "58 4c 8d 74 cc f8");
            entry.builds_frame = find_code(blob, entry.range, "50 55 48 8b ec");
            JL_PUSH(&jvm->entries, entry);
        }
        codelet += size;
    }
}

static const struct jl_method_entry *method_entry_at(struct jl_jvm *jvm,
                                                     const struct jl_jvm_site *site)
{
    for (size_t i = 0; i < jvm->entries.count; i++) {
        if (jl_range_holds(jvm->entries.items[i].range, site->pc.address))
            return &jvm->entries.items[i];
    }
    return NULL;
}

static bool holds_bytecode(const struct jl_java_method *method, uint64_t address)
{
    return address - method->bytecodes < method->bytecode_size;
}

/* rbp may be left over from a frame further up, and following it would skip those between. */
static bool reaches_down_to(struct jl_java_stack *stack, struct jl_java_frame frame,
                            const struct jl_java_method *method)
{
    if (method->bytecode_size == 0) /* a native method, with room for arguments of its own */
        return frame.fp - frame.sp < LARGEST_ARGUMENTS;
    uint64_t operands = jl_java_stack_word(stack, frame.fp - MONITORS_SLOT);
    if ((int64_t)operands < 0) /* from JDK 22 it counts words from rbp */
        operands = frame.fp + 8 * operands;
    /* Arguments for compiled code are copied further down. */
    uint64_t room = frame.return_address ? 16 * method->max_stack + SPARE_IN_CALL
                                         : 8 * method->max_stack + SPARE_WHEN_INTERRUPTED;
    return operands < frame.fp && frame.sp + room >= operands;
}

bool jl_read_interpreted_frame(struct jl_java_stack *stack, struct jl_java_frame frame,
                               struct jl_interpreted_frame *found)
{
    if (frame.fp % 8 != 0 || frame.fp < frame.sp || frame.fp - frame.sp < MONITORS_SLOT)
        return false;
    uint64_t address = jl_java_stack_word(stack, frame.fp - METHOD_SLOT);
    uint64_t bytecode = jl_java_stack_word(stack, frame.fp - BYTECODE_SLOT);
    struct jl_java_method *method = jl_jvm_method(stack->jvm, address, false);
    if (method && method->bytecode_size && !holds_bytecode(method, bytecode))
        method = jl_jvm_method(stack->jvm, address, true);
    *found = (struct jl_interpreted_frame){0};
    if (!method)
        return stack->jvm->is_gone && address && frame.fp - frame.sp < SPARE_IN_CALL &&
               jl_jvm_heap_at(stack->jvm, jl_java_stack_word(stack, frame.fp + 8));
    if ((method->bytecode_size && !holds_bytecode(method, bytecode)) ||
        !reaches_down_to(stack, frame, method))
        return false;
    *found = (struct jl_interpreted_frame){
        method, method->bytecode_size ? (uint32_t)(bytecode - method->bytecodes) : 0};
    return true;
}

bool jl_step_adapter(struct jl_java_stack *stack)
{
    /* While arguments are moved, the return address may be in rax, and the caller's rsp in r13. */
    uint64_t sp = jl_walk_sp(stack->walk), fp = jl_java_register(stack, JL_X86_RBP);
    uint64_t on_stack = jl_java_stack_word(stack, sp), in_rax = jl_java_register(stack, JL_X86_RAX);
    uint64_t saved_sp = jl_java_register(stack, JL_X86_R13);
    const struct jl_java_frame callers[] = {
        {on_stack, saved_sp, fp}, {on_stack, sp + 8, fp}, {in_rax, saved_sp, fp}, {in_rax, sp, fp}};
    for (size_t i = 0; i < JL_COUNT_OF(callers); i++) {
        if (callers[i].sp - sp < LARGEST_ARGUMENTS && jl_java_try_caller(stack, callers[i]))
            return true;
    }
    return false;
}

static uint64_t tag_of(const struct jl_jvm *jvm, const struct jl_java_method *method,
                       uint32_t bytecode_index)
{
    return method ? jl_jvm_tag(jvm, method->serial, bytecode_index, method->doubtful_until)
                  : jl_frame_tag(JL_JVM_UNKNOWN_METHOD, 0);
}

/* Until its frame is finished, the method is in rbx and the caller's rsp in r13. */
static bool step_entering(struct jl_java_stack *stack, const struct jl_method_entry *entry,
                          uint64_t pc, uint64_t *tag)
{
    uint64_t sp = jl_walk_sp(stack->walk), fp = jl_java_register(stack, JL_X86_RBP);
    bool has_set_fp = entry->builds_frame && pc >= entry->builds_frame + 5;
    uint64_t address = has_set_fp && fp - sp >= METHOD_SLOT
                           ? jl_java_stack_word(stack, fp - METHOD_SLOT)
                           : jl_java_register(stack, JL_X86_RBX);
    const struct jl_java_method *method = jl_jvm_method(stack->jvm, address, false);
    if (method)
        *tag = tag_of(stack->jvm, method, 0);
    if (!entry->builds_frame)
        return jl_step_adapter(stack);

    struct jl_java_frame caller = {jl_java_stack_word(stack, sp),
                                   jl_java_register(stack, JL_X86_R13), fp};
    if (has_set_fp) {
        uint64_t caller_sp = sp == fp ? caller.sp : jl_java_stack_word(stack, fp - CALLER_SP_SLOT);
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
static bool find_caller_of_leaving(struct jl_java_stack *stack, const struct jl_jvm_site *site,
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
        if (!jl_blob_matches(site->blob, site->pc.address, endings[i].code))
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

bool jl_step_interpreted(struct jl_java_stack *stack, const struct jl_jvm_site *site, uint64_t *tag)
{
    uint64_t pc = site->pc.address;
    struct jl_java_frame frame = {site->pc.is_return ? pc : 0, jl_walk_sp(stack->walk),
                                  jl_java_register(stack, JL_X86_RBP)};
    struct jl_java_frame caller;
    if (stack->jvm->entries.count == 0) /* while the JVM is still there */
        find_method_entries(stack->jvm, site->blob);
    if (!site->pc.is_return) {
        if (find_caller_of_leaving(stack, site, &caller))
            return jl_java_try_caller(stack, caller);
        const struct jl_method_entry *entry = method_entry_at(stack->jvm, site);
        if (entry && (!entry->builds_frame || pc < entry->builds_frame + 5 ||
                      frame.fp - frame.sp <= MONITORS_SLOT))
            return step_entering(stack, entry, pc, tag);
    }
    struct jl_interpreted_frame found;
    if (!jl_read_interpreted_frame(stack, frame, &found))
        return false;
    /* The slot is only brought up to date for a call. */
    uint64_t current = jl_java_register(stack, JL_X86_R13);
    if (!site->pc.is_return && found.method && holds_bytecode(found.method, current))
        found.bytecode_index = (uint32_t)(current - found.method->bytecodes);
    *tag = tag_of(stack->jvm, found.method, found.bytecode_index);

    /* The interpreter extends its caller's frame, whose size counts from where it ended before. */
    caller = jl_java_frame_above(stack, frame.fp + 16);
    caller.sp = jl_java_stack_word(stack, frame.fp - CALLER_SP_SLOT);
    if (caller.sp <= frame.fp || !jl_jvm_heap_at(stack->jvm, caller.return_address))
        return false;
    jl_java_set_caller(stack, caller);
    return true;
}
