/* Objects in the Java heap: their fields, their references, and the text of a String. */
#ifndef JL_RUNTIMES_HOTSPOT_OBJECTS_H
#define JL_RUNTIMES_HOTSPOT_OBJECTS_H

#include "runtimes/hotspot/cpu.h"

struct jl_java_objects {
    const struct jl_jvm *jvm;
    const struct jl_jvm_cpu *cpu;
    bool has_narrow_references, has_coloured_references;
    bool has_stale_references; /* ZGC moves objects, and mends a reference only when it is used */
    uint64_t narrow_base, narrow_shift;
    uint32_t header_size, string_value, string_coder;
};

/* False unless the JVM has set up its heap and its first classes. Borrows the JVM. */
bool jl_java_objects_init(struct jl_java_objects *objects, const struct jl_jvm *jvm,
                          const struct jl_jvm_cpu *cpu);

/* Where instances of the class in a variable of the JVM have a field, or 0. */
uint32_t jl_java_field_offset(const struct jl_jvm *jvm, uint64_t class_variable, const char *name,
                              const char *signature);

/* The object that a field refers to, and one that the JVM holds outside the heap; or 0. */
uint64_t jl_java_follow_field(const struct jl_java_objects *objects, uint64_t field);
uint64_t jl_java_follow_root(const struct jl_java_objects *objects, uint64_t slot);

/* In UTF-8 and cut to a length that suits a name, or NULL. The caller frees it. */
char *jl_java_string_text(const struct jl_java_objects *objects, uint64_t string);

/* It changes with each pause in which objects move, and is 0 during one. */
uint64_t jl_java_heap_epoch(const struct jl_java_objects *objects);

#endif
