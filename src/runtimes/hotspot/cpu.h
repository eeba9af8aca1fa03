/* What HotSpot's frame reader needs to know about a CPU. */
#ifndef JL_RUNTIMES_HOTSPOT_CPU_H
#define JL_RUNTIMES_HOTSPOT_CPU_H

#include "runtimes/hotspot/blob.h"

struct jl_java_stack;

/* A caller. Java code preserves no other register. */
struct jl_java_frame {
    uint64_t return_address, sp, fp;
};

/* The interpreter's code for entering one kind of method. */
struct jl_method_entry {
    struct jl_range range;
    /* Instructions of it. Each is 0 if it makes no frame, or the CPU has no need to know. */
    uint64_t takes_return_address, builds_frame, stores_caller_sp;
};

struct jl_jvm_cpu {
    /* The JDKs whose frames are known, up to a 0. NULL for all whose tables can be read. */
    const uint8_t *known_versions;

    /* An interpreted frame's slots, in bytes below its frame pointer. The tables lack them. */
    struct jl_interpreter_slots {
        uint8_t caller_sp, method, bytecode, monitors;
    } slots, slots_in_8;
    uint8_t bytecode_register;
    /* The interpreter keeps sp below room for all operands. A callee's frame can reach into that.
     */
    bool reserves_operands;

    /* The address in one of generational ZGC's references. */
    uint64_t (*uncolour)(uint64_t reference);

    /* Fills in what the code around a return address shows. has_scope is already set. */
    void (*examine_return)(struct jl_jvm_site *site);
    /* Where an instruction leads if it takes no branch. 0 after a return, trap or indirect jump. */
    uint64_t (*next_pc)(const struct jl_blob *blob, uint64_t pc, bool *is_jump);
    /* Fills in the rest of an entry whose range is set. */
    void (*examine_method_entry)(const struct jl_blob *interpreter, struct jl_method_entry *entry);

    /* For an interpreter whose frame is already gone, or not yet finished. */
    bool (*find_caller_of_leaving)(struct jl_java_stack *stack, const struct jl_jvm_site *site,
                                   struct jl_java_frame *caller);
    bool (*is_entering)(const struct jl_java_stack *stack, const struct jl_method_entry *entry);
    bool (*step_entering)(struct jl_java_stack *stack, const struct jl_method_entry *entry,
                          const struct jl_jvm_site *site, uint64_t *tag);

    /* An adapter runs between a call and the frame that the callee will build. */
    bool (*step_adapter)(struct jl_java_stack *stack, const struct jl_jvm_site *site);
    bool (*step_compiled)(struct jl_java_stack *stack, struct jl_jvm_site *site);
    bool (*step_stub)(struct jl_java_stack *stack, struct jl_jvm_site *site);
};

extern const struct jl_jvm_cpu jl_jvm_x86_64, jl_jvm_aarch64;

/* NULL for a CPU whose frames are not known. */
static inline const struct jl_jvm_cpu *jl_jvm_cpu_for(enum jl_arch arch)
{
    if (arch == JL_ARCH_AARCH64)
        return &jl_jvm_aarch64;
    return arch == JL_ARCH_X86_64 ? &jl_jvm_x86_64 : NULL;
}

#endif
