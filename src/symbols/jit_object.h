/*
 * The ELF object in which a JIT describes code that it has made: names, lines, inlined calls and
 * unwind rules. Addresses are the process's. What is returned lasts as long as the object.
 */
#ifndef JL_SYMBOLS_JIT_OBJECT_H
#define JL_SYMBOLS_JIT_OBJECT_H

#include "symbols/wasm_file.h"
#include "unwind/rule.h"

struct jl_jit_object;

/* Takes over what jl_object_copy gave. */
struct jl_jit_object *jl_jit_object_create(struct jl_elf *elf);
void jl_jit_object_destroy(struct jl_jit_object *object); /* accepts NULL */

/* Its name is raw, as in a perf map. */
bool jl_jit_object_function(struct jl_jit_object *object, uint64_t address,
                            struct jl_symbol *function);

/* As jl_image_source_at. */
size_t jl_jit_object_source_at(struct jl_jit_object *object, uint64_t address,
                               struct jl_source_frame *frames, size_t capacity);

/* Whether those are the frames of a nearby instruction. */
bool jl_jit_object_is_approximate(const struct jl_jit_object *object, uint64_t address);

/* The rule borrows nothing. */
bool jl_jit_object_rule(struct jl_jit_object *object, const struct jl_cpu *cpu, uint64_t address,
                        struct jl_rule *rule);

bool jl_jit_object_is_wasmtime(const struct jl_jit_object *object);

/* Whether it is Wasmtime's, and could have lines by the DWARF in its module's file. */
bool jl_jit_object_needs_module(const struct jl_jit_object *object);

/* By the place of every function, and by all their names. */
bool jl_jit_object_is_compiled_from(struct jl_jit_object *object, const struct jl_wasm_file *file);

/* Copies the file's DWARF, and returns the size of that. */
size_t jl_jit_object_add_module(struct jl_jit_object *object, const struct jl_wasm_file *file);

#endif
