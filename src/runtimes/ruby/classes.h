/* The names of classes and modules, as they are now. */
#ifndef JL_RUNTIMES_RUBY_CLASSES_H
#define JL_RUNTIMES_RUBY_CLASSES_H

#include "runtimes/ruby/vm.h"

/*
 * What stands before the name of a method that the class owns: "Foo#", or "Foo." for a singleton
 * class. NULL if it has no lasting name. The caller frees it.
 */
char *jl_ruby_method_prefix(struct jl_ruby_vm *vm, uint64_t class);

#endif
