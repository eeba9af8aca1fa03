/* The names of IDs, from the VM's table of symbols. They are read late, since they never change. */
#ifndef JL_RUNTIMES_RUBY_SYMBOLS_H
#define JL_RUNTIMES_RUBY_SYMBOLS_H

#include "runtimes/ruby/vm.h"

/* NULL if it cannot be read. The caller frees it. */
char *jl_ruby_id_name(struct jl_ruby_vm *vm, uint64_t id);

#endif
