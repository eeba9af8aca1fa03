/* OpenJDK's HotSpot. It needs no switch: all is read from its memory. */
#include "runtimes/hotspot/continuations.h"
#include "runtimes/hotspot/idioms.h"
#include "runtimes/hotspot/interpreter.h"
#include "runtimes/hotspot/nmethods.h"
#include "runtimes/hotspot/threads.h"
#include "runtimes/runtime.h"
#include "support/must.h"

/* In a blob's tag, beside the offset of the pc. */
#define RETURN_BIT (UINT32_C(1) << 31)

struct reader {
    const struct jl_runtime_host *host;
    struct jl_jvm *jvm;
    struct jl_java_methods *methods;
    struct jl_java_interpreter *interpreter;
    const struct jl_jvm_cpu *cpu;
    struct jl_code_cache *code;
    struct jl_java_threads *threads;
    char *raw_name; /* of the last description */
};

static void *attach(const struct jl_runtime_host *host)
{
    const struct jl_jvm_cpu *cpu = jl_jvm_cpu_for(host->cpu->arch);
    if (!cpu)
        return NULL;
    struct jl_jvm *jvm = jl_jvm_create(host, cpu->known_versions);
    struct reader reader = {host, jvm, jl_java_methods_create(jvm), jl_java_interpreter_create(),
                            cpu};
    reader.code = jl_code_cache_create(jvm, reader.methods, cpu);
    reader.threads = jl_java_threads_create(jvm, cpu);
    return jl_must_copy(&reader, sizeof reader);
}

static void sweep(void *context)
{
    struct reader *reader = context;
    jl_code_cache_sweep(reader->code);
    jl_java_methods_sweep(reader->methods);
}

static void detach(void *context)
{
    struct reader *reader = context;
    jl_java_threads_destroy(reader->threads);
    jl_code_cache_destroy(reader->code);
    jl_java_interpreter_destroy(reader->interpreter);
    jl_java_methods_destroy(reader->methods);
    jl_jvm_destroy(reader->jvm);
    free(reader->raw_name);
    free(reader);
}

static bool step_from_recorded_call(struct jl_java_stack *stack, const struct jl_blob *blob)
{
    struct jl_java_frame caller =
        jl_java_frame_above(stack, jl_walk_sp(stack->walk) + blob->frame_size);
    if (!jl_jvm_is_in_code_cache(stack->jvm, caller.return_address))
        return false;
    jl_java_set_caller(stack, caller);
    return true;
}

static bool step_from(const struct reader *reader, struct jl_java_stack *stack,
                      struct jl_jvm_site *site, uint64_t *tag)
{
    const struct jl_blob *blob = site->blob;
    uint32_t offset = (uint32_t)(site->pc.address - blob->range.start);
    *tag = jl_jvm_tag(stack->jvm, blob->serial, offset | (site->pc.is_return ? RETURN_BIT : 0),
                      blob->doubtful_until);
    switch (blob->kind) {
    case JL_BLOB_INTERPRETER:
        return jl_java_interpreter_step(reader->interpreter, stack, site, tag);
    case JL_BLOB_COMPILED:
    case JL_BLOB_WRAPPER:
        if (jl_is_continuation_entry(blob) && jl_step_to_carrier(stack, site))
            return true;
        return site->has_scope && blob->frame_size >= 16 ? step_from_recorded_call(stack, blob)
                                                         : stack->cpu->step_compiled(stack, site);
    case JL_BLOB_ADAPTER:
    case JL_BLOB_DISPATCH:
        return stack->cpu->step_adapter(stack, site) || stack->cpu->step_stub(stack, site);
    case JL_BLOB_STUB:
        break;
    }
    if (!site->is_return_barrier)
        return stack->cpu->step_stub(stack, site);
    *tag = jl_frame_tag(JL_JVM_HEAP_GAP, 0);
    stack->walk->has_gap = true;
    return jl_step_to_carrier(stack, site);
}

/* The JVM is read only once it has generated code, which it does after it has set itself up. */
static bool owns(void *context, struct jl_pc pc)
{
    struct reader *reader = context;
    return reader->host->is_generated(reader->host->context, pc.address) &&
           (jl_jvm_refresh(reader->jvm) ? jl_jvm_is_in_code_cache(reader->jvm, pc.address)
                                        : jl_jvm_has_unknown_frames(reader->jvm));
}

static bool unwind(void *context, struct jl_walk *walk, struct jl_runtime_output *output,
                   enum jl_ending *ending)
{
    struct reader *reader = context;
    struct jl_pc pc = walk->registers.pc;
    if (jl_jvm_has_unknown_frames(reader->jvm)) {
        *ending = JL_END_NO_RULE;
        return true;
    }
    jl_code_cache_tidy(reader->code);
    struct jl_java_stack stack = {reader->jvm, reader->methods, reader->code, reader->cpu, walk};
    struct jl_jvm_site *site = pc.is_return
                                   ? jl_java_site_of_caller(&stack, pc.address, jl_walk_sp(walk))
                                   : jl_code_cache_site(stack.code, pc);
    uint64_t tag = 0;
    if (!site && (jl_jvm_is_gone(stack.jvm) || !pc.is_return)) {
        *ending = JL_END_NO_RULE;
    } else if (!site || (pc.is_return && !jl_java_can_be_returned_to(site))) {
        output->hides_native = walk->count > 1; /* it cannot be real */
        *ending = JL_END_CHECK_FAILED;
    } else if (step_from(reader, &stack, site, &tag)) {
        *ending = JL_STEPPED;
    } else {
        *ending = stack.missing_address ? jl_walk_missed(walk, stack.missing_address)
                                        : JL_END_CHECK_FAILED;
    }
    if (tag) {
        jl_give_frame(output, (uint32_t)((tag & ~JL_JVM_DOUBTFUL) >> 32), (uint32_t)tag,
                      tag & JL_JVM_DOUBTFUL ? JL_FRAME_DOUBTFUL : 0);
        output->hides_native = true;
    }
    return true;
}

static const char *spell(struct reader *reader, const struct jl_java_method *method,
                         const char *tier, bool is_osr)
{
    free(reader->raw_name);
    return reader->raw_name = jl_must_format("%s%s [%s%s]", method->name, method->signature, tier,
                                             is_osr ? ", OSR" : "");
}

static void describe_interpreted(struct reader *reader, struct jl_java_method *method,
                                 uint32_t bytecode_index, struct jl_frame_description *description)
{
    method->is_in_use = true;
    description->address = method->bytecodes;
    description->size = JL_MAX(method->bytecode_size, 1);
    description->offset = bytecode_index;
    description->raw_name = spell(reader, method, "interpreted", false);
    description->tier = JL_TIER_INTERPRETED;
    description->places[0] = jl_java_method_place(reader->methods, method, bytecode_index);
}

static void describe_blob(struct reader *reader, struct jl_blob *blob, uint32_t place,
                          struct jl_frame_description *description)
{
    static const char *const levels[] = {"native wrapper", "C1", "C1, counting", "C1, profiling",
                                         "C2"};
    uint32_t offset = place & ~RETURN_BIT;
    struct jl_pc pc = {blob->range.start + offset, (place & RETURN_BIT) && offset};
    blob->is_in_use = true;
    description->address = blob->range.start;
    description->size = (uint32_t)(blob->range.end - blob->range.start);
    description->offset = offset - pc.is_return;
    description->bytes = blob->code.bytes;
    description->tier = blob->kind == JL_BLOB_INTERPRETER ? JL_TIER_INTERPRETED : JL_TIER_STUB;
    description->places[0] = (struct jl_source_place){.function = blob->name};
    if (!blob->method)
        return;
    uint32_t top_level = JL_COUNT_OF(levels) - 1, level = JL_MIN(blob->level, top_level);
    if (blob->kind == JL_BLOB_COMPILED)
        description->tier = level == top_level ? JL_TIER_OPTIMISED : JL_TIER_BASELINE;
    description->raw_name = spell(reader, blob->method, levels[level], blob->is_osr);
    jl_nmethod_describe_pc(reader->jvm, reader->methods, reader->cpu, blob, pc, description);
}

static bool symbolize(void *context, uint32_t code, uint64_t position,
                      struct jl_frame_description *description)
{
    struct reader *reader = context;
    struct jl_java_method *method = jl_java_method_by_serial(reader->methods, code);
    struct jl_blob *blob = jl_code_cache_blob_by_serial(reader->code, code);
    description->place_count = 1;
    if (method) {
        describe_interpreted(reader, method, (uint32_t)position, description);
    } else if (blob) {
        describe_blob(reader, blob, (uint32_t)position, description);
    } else if (code == JL_JVM_HEAP_GAP) {
        description->gap = "frames in the Java heap";
    } else if (code == JL_JVM_UNKNOWN_METHOD) {
        description->size = 1;
        description->tier = JL_TIER_INTERPRETED;
        description->is_unnamed = true;
        description->places[0] = (struct jl_source_place){.function = "[interpreted Java method]"};
    } else {
        return false;
    }
    return true;
}

/* A thread is known by its stack, which every sampler gives, and which its compilers have too. */
static enum jl_ending note_thread(void *context, struct jl_walk *walk, uint64_t thread_pointer,
                                  struct jl_runtime_output *output, enum jl_ending ending)
{
    (void)thread_pointer;
    struct reader *reader = context;
    if (walk->count && !output->thread.object && jl_jvm_is_ready(reader->jvm))
        output->thread = (struct jl_runtime_thread){walk->frames[0].sp, output->runtime,
                                                    jl_java_threads_may_misread(reader->threads)};
    return ending;
}

static char *name_thread(void *context, uint64_t sp)
{
    return jl_java_thread_name(((struct reader *)context)->threads, sp);
}

const struct jl_runtime jl_hotspot_runtime = {
    .name = "Java",
    .idioms = &jl_hotspot_idioms,
    .binaries = (const char *const[]){"libjvm.so", NULL},
    .switch_advice =
        "names are read from the running JVM, so record it with jitlens itself, as its "
        "own user or as root",
    .ops = &(const struct jl_runtime_ops){attach, detach, NULL, owns, unwind, symbolize, sweep,
                                          note_thread, name_thread, .is_divisible = true},
};
