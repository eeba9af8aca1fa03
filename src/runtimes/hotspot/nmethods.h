/*
 * What the compilers record about a method's code. Records, sorted by pc, each lead to a scope. A
 * scope is a method, a place in its bytecode, and the scope into which that was inlined.
 */
#ifndef JL_RUNTIMES_HOTSPOT_NMETHODS_H
#define JL_RUNTIMES_HOTSPOT_NMETHODS_H

#include "runtimes/hotspot/cpu.h"

/* Fills in the part of a blob that only a method's code has. Its method is already set. */
void jl_nmethod_read(const struct jl_jvm *jvm, struct jl_blob *blob, const struct jl_piece *header);
bool jl_nmethod_has_scope_at(const struct jl_jvm *jvm, const struct jl_blob *blob,
                             uint64_t address);
/* Fills in is_approximate and the places: the blob's method, and those inlined at the pc. */
void jl_nmethod_describe_pc(const struct jl_jvm *jvm, struct jl_java_methods *methods,
                            const struct jl_jvm_cpu *cpu, const struct jl_blob *blob,
                            struct jl_pc pc, struct jl_frame_description *description);

#endif
