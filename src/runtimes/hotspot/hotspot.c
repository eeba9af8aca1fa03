/* OpenJDK's HotSpot. It needs no switch: all is read from its memory. */
#include "runtimes/hotspot/jvm.h"
#include "runtimes/setup.h"
#include "support/must.h"

static void *create(const struct jl_runtime_host *host)
{
    struct jl_jvm *jvm = jl_must_alloc(1, sizeof *jvm);
    jvm->host = host;
    jvm->last_serial = JL_JVM_LAST_FIXED_CODE;
    return jvm;
}

static void sweep(void *reader)
{
    jl_jvm_sweep_blobs(reader);
    jl_jvm_sweep_methods(reader);
}

static void destroy(void *reader)
{
    struct jl_jvm *jvm = reader;
    /* The first leaves nothing marked as in use. */
    sweep(jvm);
    sweep(jvm);
    jl_map_deinit(&jvm->methods);
    jl_map_deinit(&jvm->blobs);
    jl_map_deinit(&jvm->sites);
    jl_rule_set_deinit(&jvm->rules);
    free(jvm->entries.items);
    free(jvm->replaced_blobs.items);
    free(jvm->spelling);
    free(jvm);
}

static const char *spell(struct jl_jvm *jvm, const struct jl_java_method *method, const char *tier,
                         bool is_osr)
{
    free(jvm->spelling);
    return jvm->spelling = jl_must_format("%s%s [%s%s]", method->name, method->signature, tier,
                                          is_osr ? ", OSR" : "");
}

static void describe_interpreted(struct jl_jvm *jvm, struct jl_java_method *method,
                                 uint32_t bytecode_index, struct jl_frame_description *description)
{
    method->is_in_use = true;
    description->address = method->bytecodes;
    description->size = JL_MAX(method->bytecode_size, 1);
    description->offset = bytecode_index;
    description->spelling = spell(jvm, method, "interpreted", false);
    description->tier = JL_TIER_INTERPRETED;
    description->places[0] = jl_jvm_place(jvm, method, bytecode_index);
}

static void describe_blob(struct jl_jvm *jvm, struct jl_blob *blob, uint32_t place,
                          struct jl_frame_description *description)
{
    static const char *const levels[] = {"native wrapper", "C1", "C1, counting", "C1, profiling",
                                         "C2"};
    uint32_t offset = place & ~JL_JVM_RETURN_BIT;
    struct jl_pc pc = {blob->range.start + offset, (place & JL_JVM_RETURN_BIT) && offset};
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
    description->spelling = spell(jvm, blob->method, levels[level], blob->is_osr);
    jl_jvm_describe_pc(jvm, blob, pc, description);
}

static bool describe(void *reader, uint64_t tag, struct jl_frame_description *description)
{
    struct jl_jvm *jvm = reader;
    uint64_t code = tag >> 32;
    struct jl_java_method *method = jl_map_get_pointer(&jvm->methods_by_serial, code);
    struct jl_blob *blob = jl_map_get_pointer(&jvm->blobs_by_serial, code);
    memset(description, 0, offsetof(struct jl_frame_description, places));
    description->place_count = 1;
    if (method) {
        describe_interpreted(jvm, method, (uint32_t)tag, description);
    } else if (blob) {
        describe_blob(jvm, blob, (uint32_t)tag, description);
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

const struct jl_runtime jl_hotspot_runtime = {
    .name = "Java",
    .binaries = (const char *const[]){"libjvm.so", NULL},
    .switch_advice =
        "names are read from the running JVM, so record it with jitlens itself, as its "
        "own user or as root",
    .frames = &(const struct jl_frame_reader){create, destroy, jl_jvm_step, describe, sweep},
};
