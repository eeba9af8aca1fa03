/*
 * Java methods: their names, files and lines. A method is copied when it is first met, so that its
 * name outlasts it and the JVM.
 */
#ifndef JL_RUNTIMES_HOTSPOT_METHODS_H
#define JL_RUNTIMES_HOTSPOT_METHODS_H

#include "runtimes/hotspot/jvm.h"

struct jl_java_method {
    uint64_t address, bytecodes;
    uint32_t serial;
    uint32_t bytecode_size, max_stack;
    uint32_t first_line;
    char *name, *signature, *file; /* the file may be NULL */
    struct jl_piece lines;         /* as the JVM packs them */
    struct jl_jvm_check check;
    uint64_t doubtful_until;
    bool is_at_reused_address;
    bool is_in_use;
};

static inline bool jl_java_method_holds_bytecode(const struct jl_java_method *method,
                                                 uint64_t address)
{
    return address - method->bytecodes < method->bytecode_size;
}

struct jl_java_methods *jl_java_methods_create(struct jl_jvm *jvm); /* borrows the JVM */
void jl_java_methods_destroy(struct jl_java_methods *methods);

/* NULL if there is no method there. is_suspect: do not rely on an earlier look. */
struct jl_java_method *jl_java_method_at(struct jl_java_methods *methods, uint64_t address,
                                         bool is_suspect);
struct jl_java_method *jl_java_method_by_serial(const struct jl_java_methods *methods,
                                                uint32_t serial);
/* Frees the methods that are not marked as in use, and unmarks the others. */
void jl_java_methods_sweep(struct jl_java_methods *methods);

/* The method may be NULL, for one that is not known. */
uint64_t jl_java_method_tag(const struct jl_java_methods *methods,
                            const struct jl_java_method *method, uint32_t bytecode_index);
struct jl_source_place jl_java_method_place(const struct jl_java_methods *methods,
                                            const struct jl_java_method *method,
                                            uint32_t bytecode_index);

#endif
