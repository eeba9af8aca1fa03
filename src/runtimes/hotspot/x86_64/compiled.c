#include "runtimes/hotspot/x86_64/compiled.h"

#include "arch/x86_64/analysis/forward.h"
#include "arch/x86_64/registers.h"
#include "runtimes/hotspot/continuations.h"
#include "runtimes/hotspot/x86_64/code.h"
#include "runtimes/peek.h"

enum {
    MAX_EXTRA_WORDS = 8 /* that compiled code pushes for a moment */
};

static struct jl_java_frame without_frame(struct jl_java_stack *stack)
{
    uint64_t sp = jl_walk_sp(stack->walk);
    return (struct jl_java_frame){jl_java_stack_word(stack, sp), sp + 8,
                                  jl_java_register(stack, JL_X86_RBP)};
}

static struct jl_java_frame above_bytes(struct jl_java_stack *stack, uint64_t size)
{
    return jl_java_frame_above(stack, jl_walk_sp(stack->walk) + size);
}

static size_t read_blob(void *context, uint64_t address, void *out, size_t size)
{
    const struct jl_piece *code = &((const struct jl_blob *)context)->code;
    if (!jl_piece_holds(code, address, 1))
        return 0;
    size = (size_t)JL_MIN(size, code->address + code->size - address);
    memcpy(out, code->bytes + (address - code->address), size);
    return size;
}

static bool step_by_analysis(struct jl_java_stack *stack, struct jl_jvm_site *site)
{
    const struct jl_runtime_host *host = jl_jvm_host(stack->jvm);
    if (!site->is_analysed) {
        struct jl_code_source source = {.context = site->blob, .read = read_blob};
        struct jl_rule rule;
        site->is_analysed = true;
        if (jl_analyse_forward(&source, site->pc, &rule))
            site->analysed_rule = jl_code_cache_keep_rule(stack->code, &rule);
    }
    struct jl_walk stepped = *stack->walk;
    if (!site->analysed_rule || jl_walk_step(&stepped, site->analysed_rule) != JL_STEPPED)
        return false;
    uint64_t return_address = stepped.registers.pc.address;
    /* Native code calls stubs too, and needs the registers that they preserve. */
    if (site->blob->kind == JL_BLOB_STUB && !jl_jvm_is_in_code_cache(stack->jvm, return_address) &&
        host->is_code(host->context, return_address)) {
        *stack->walk = stepped;
        return true;
    }
    uint64_t fp =
        jl_register_known(&stepped.registers, JL_X86_RBP) ? stepped.registers.value[JL_X86_RBP] : 0;
    return jl_java_try_caller(stack,
                              (struct jl_java_frame){return_address, jl_walk_sp(&stepped), fp});
}

/* The length of an instruction at the address that moves rsp by this many bytes, or 0. */
static unsigned moves_sp(const struct jl_blob *blob, uint64_t address, bool is_down, uint32_t bytes)
{
    uint64_t operand = address + 3 - blob->code.address;
    if (jl_x86_blob_matches(blob, address, is_down ? "48 83 ec" : "48 83 c4"))
        return jl_copy_field(&blob->code, operand, 1) == bytes ? 4 : 0;
    if (jl_x86_blob_matches(blob, address, is_down ? "48 81 ec" : "48 81 c4"))
        return jl_copy_field(&blob->code, operand, 4) == bytes ? 7 : 0;
    return 0;
}

static bool is_before_frame(const struct jl_blob *blob, uint64_t pc)
{
    if (jl_x86_blob_matches(blob, pc, "55") ||                   /* push rbp */
        jl_x86_blob_matches(blob, pc, "89 84 24 .. .. .. ff") || /* the probe of the stack */
        moves_sp(blob, pc, true, blob->frame_size - 8))
        return true;
    if (pc >= blob->frame_complete)
        return false;
    /* Replaced code has its first instruction overwritten, but then nothing runs its prologue. */
    for (uint64_t at = JL_MAX(blob->verified_entry, blob->range.start); at < pc; at++) {
        if (moves_sp(blob, at, true, blob->frame_size - 8) ||
            moves_sp(blob, at, true, blob->frame_size - 16))
            return false;
    }
    return true;
}

static bool is_after_frame(const struct jl_blob *blob, uint64_t pc)
{
    uint32_t locals = blob->frame_size - 16;
    return jl_x86_blob_matches(blob, pc, "c3") ||
           jl_x86_blob_matches(blob, pc, "0f 87 .. .. .. .. c3") || /* the poll, from JDK 16 */
           jl_x86_blob_matches(blob, pc, "41 85 02 c3") ||          /* and before */
           (jl_x86_blob_matches(blob, pc - 1, "5d") &&
            (moves_sp(blob, pc - 5, false, locals) == 4 ||
             moves_sp(blob, pc - 8, false, locals) == 7));
}

/* The JVM records where a prologue ends, but not its steps, nor where epilogues are. */
static struct jl_java_frame caller_of_interrupted(struct jl_java_stack *stack,
                                                  const struct jl_blob *blob, uint64_t pc)
{
    if (jl_x86_blob_matches(blob, pc, "5d") || jl_x86_blob_matches(blob, pc - 1, "55 48 8b ec") ||
        moves_sp(blob, pc, true, blob->frame_size - 16))
        return above_bytes(stack, 16);
    if (is_before_frame(blob, pc) || is_after_frame(blob, pc))
        return without_frame(stack);
    struct jl_java_frame caller = above_bytes(stack, blob->frame_size);
    /* A small frame is made first, and rbp is then stored in it. */
    if (moves_sp(blob, pc - 7, true, blob->frame_size - 8) == 7 ||
        moves_sp(blob, pc - 4, true, blob->frame_size - 8) == 4)
        caller.fp = jl_java_register(stack, JL_X86_RBP);
    return caller;
}

static bool step_interrupted_wrapper(struct jl_java_stack *stack, struct jl_jvm_site *site)
{
    uint64_t fp = jl_java_register(stack, JL_X86_RBP), size = fp + 16 - jl_walk_sp(stack->walk);
    if (size == site->blob->frame_size || size == 16 ||
        jl_x86_blob_matches(site->blob, site->pc.address - 1, "55 48 8b ec"))
        return jl_java_try_caller(stack,
                                  above_bytes(stack, size == site->blob->frame_size ? size : 16));
    return jl_java_try_caller(stack, without_frame(stack));
}

bool jl_x86_java_step_compiled(struct jl_java_stack *stack, struct jl_jvm_site *site)
{
    const struct jl_blob *blob = site->blob;
    bool is_stepped =
        site->pc.is_return
            ? jl_java_try_caller(stack, above_bytes(stack, blob->frame_size + site->pushed_size))
        : blob->kind == JL_BLOB_WRAPPER
            ? step_interrupted_wrapper(stack, site)
            : jl_java_try_caller(stack, caller_of_interrupted(stack, blob, site->pc.address));
    if (is_stepped || stack->missing_address)
        return is_stepped;
    if (step_by_analysis(stack, site))
        return true;
    for (uint64_t extra = 1; extra <= MAX_EXTRA_WORDS; extra++) {
        if (jl_java_try_caller(stack, above_bytes(stack, blob->frame_size + 8 * extra)))
            return true;
    }
    return !site->pc.is_return && jl_java_try_caller(stack, without_frame(stack));
}

/* The stub through which native code calls Java. */
static bool step_call_stub(struct jl_java_stack *stack)
{
    static const uint8_t saved[] = {JL_X86_RBX, JL_X86_R12, JL_X86_R13, JL_X86_R14, JL_X86_R15};
    enum {
        FIRST_SAVED_WORD = 7
    };
    const struct jl_runtime_host *host = jl_jvm_host(stack->jvm);
    uint64_t fp = jl_java_register(stack, JL_X86_RBP);
    struct jl_java_frame caller = jl_java_frame_above(stack, fp + 16);
    if (fp <= jl_walk_sp(stack->walk) || !host->is_code(host->context, caller.return_address))
        return false;
    jl_java_set_caller(stack, caller);
    for (size_t i = 0; i < JL_COUNT_OF(saved); i++)
        jl_register_set(&stack->walk->registers, saved[i],
                        jl_java_stack_word(stack, fp - 8 * (FIRST_SAVED_WORD + i)));
    return true;
}

/* The call stub is recognised only where it has been told from the other stubs of its blob. */
static bool is_call_stub(const struct jl_jvm *jvm, const struct jl_blob *blob)
{
    return jl_range_holds(blob->range, jl_jvm_call_stub_return(jvm)) &&
           !jl_blob_holds_many_stubs(blob);
}

/* C1's stub that passes an exception to the caller has no frame, but aligns rsp for its call. */
static bool step_unwinding(struct jl_java_stack *stack, const struct jl_jvm_site *site)
{
    struct jl_java_frame caller = without_frame(stack);
    if (moves_sp(site->blob, site->pc.address, false, 8) ||
        moves_sp(site->blob, site->pc.address - 4, true, 8)) {
        caller.return_address = jl_java_stack_word(stack, caller.sp);
        caller.sp += 8;
    }
    return jl_java_try_caller(stack, caller);
}

bool jl_x86_java_step_stub(struct jl_java_stack *stack, struct jl_jvm_site *site)
{
    const struct jl_blob *blob = site->blob;
    bool is_return = site->pc.is_return;
    if (is_return && site->pc.address == jl_jvm_call_stub_return(stack->jvm))
        return step_call_stub(stack);
    if (is_return && blob->frame_size &&
        jl_java_try_caller(stack, above_bytes(stack, blob->frame_size)))
        return true;
    if (jl_is_continuation_stub(blob))
        return jl_step_to_carrier(stack, site);
    if (step_by_analysis(stack, site))
        return true;
    if (is_call_stub(stack->jvm, blob))
        return step_call_stub(stack);
    if (strstr(blob->name, "unwind_exception"))
        return step_unwinding(stack, site);
    /* In a stub with no frame rbp is an ancestor's, so that is the last thing to try. */
    if (!is_return &&
        (jl_java_try_caller(stack, without_frame(stack)) ||
         (blob->frame_size && jl_java_try_caller(stack, above_bytes(stack, blob->frame_size)))))
        return true;
    uint64_t fp = jl_java_register(stack, JL_X86_RBP);
    struct jl_java_frame by_fp = jl_java_frame_above(stack, fp + 16);
    struct jl_interpreted_frame ancestor;
    return !jl_read_interpreted_frame(stack, (struct jl_java_frame){0, fp - 80, fp}, &ancestor) &&
           jl_java_try_caller(stack, by_fp);
}
