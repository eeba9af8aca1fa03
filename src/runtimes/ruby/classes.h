/* The names of classes and modules, which before 3.3 are too hard to reach at a sample. */
#ifndef JL_RUNTIMES_RUBY_CLASSES_H
#define JL_RUNTIMES_RUBY_CLASSES_H

#include "capture/plan_builder.h"
#include "runtimes/ruby/vm.h"

/*
 * What stands before the name of a method that the class owns: "Foo#", "Foo." for a singleton
 * class, or "" if it has no lasting name. NULL if it cannot be confirmed. The caller frees it.
 * `has_stayed` says that the class is known to be where it was at the sample.
 */
char *jl_ruby_method_prefix(struct jl_ruby_vm *vm, struct jl_sampled_memory *sample, uint64_t class,
                            bool has_stayed);

/* Adds steps that note its name, or else what tells it from another. They change both variables. */
void jl_ruby_plan_class(const struct jl_ruby_layout *layout, struct jl_plan_builder *plan,
                        uint8_t class, uint8_t scratch);

#endif
