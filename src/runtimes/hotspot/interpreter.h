/* Frames of the template interpreter. */
#ifndef JL_RUNTIMES_HOTSPOT_INTERPRETER_H
#define JL_RUNTIMES_HOTSPOT_INTERPRETER_H

#include "runtimes/hotspot/stack.h"

struct jl_java_interpreter *jl_java_interpreter_create(void);
void jl_java_interpreter_destroy(struct jl_java_interpreter *interpreter);

/* Tags the frame with its method, if that is known. */
bool jl_java_interpreter_step(struct jl_java_interpreter *interpreter, struct jl_java_stack *stack,
                              const struct jl_jvm_site *site, uint64_t *tag);

#endif
