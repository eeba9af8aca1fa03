/* The names of classes and modules, which are read late. */
#ifndef JL_RUNTIMES_RUBY_CLASSES_H
#define JL_RUNTIMES_RUBY_CLASSES_H

#include "runtimes/ruby/vm.h"

/*
 * What stands before the name of a method that the class owns: "Foo#", "Foo." for a singleton
 * class, or "" if it has no lasting name. The caller frees it. Unless the class is known to have
 * stayed since the sample, it must be too old to be another. NULL if it cannot be confirmed.
 */
char *jl_ruby_method_prefix(struct jl_ruby_vm *vm, uint64_t class, bool has_stayed);

#endif
