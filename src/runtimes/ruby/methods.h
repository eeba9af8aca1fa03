/*
 * Method entries, which say who owns a frame's method. An entry is its own stamp. A C method's name
 * is read late.
 */
#ifndef JL_RUNTIMES_RUBY_METHODS_H
#define JL_RUNTIMES_RUBY_METHODS_H

#include "capture/plan_builder.h"
#include "runtimes/ruby/iseq.h"

struct jl_ruby_method {
    struct jl_script_code base; /* only a C method has a function */
    uint64_t name_hash;
    /* A class can get its name later. */
    uint64_t look_time;
    unsigned looks_left;
    struct jl_range code;  /* of a C method's function, if that is known */
    bool is_code_nameless; /* that function has no symbol */
    bool is_from_block;    /* by define_method */
    char name[]; /* with its class, as in "Foo#bar"; of an ordinary one only "Foo#" or "" */
};

/*
 * For a frame's iseq, which is NULL for a C method, and the word of its environment that may lead
 * to an entry. It is NULL if there is none, and then `is_unknown` is set if there may be one.
 */
const struct jl_ruby_method *jl_ruby_find_method(struct jl_ruby_vm *vm,
                                                 struct jl_sampled_memory *sample,
                                                 const struct jl_ruby_iseq *iseq, uint64_t word,
                                                 bool *is_unknown);

/* The method that such a frame last had, if it need not be read again; or NULL. */
const struct jl_ruby_method *jl_ruby_recall_method(const struct jl_ruby_vm *vm,
                                                   const struct jl_ruby_iseq *iseq, uint64_t word);

/* Adds steps that note the entry, and its class if it is new. They change the variable `word`. */
void jl_ruby_plan_method(const struct jl_ruby_layout *layout, struct jl_plan_builder *plan,
                         uint8_t word);

#endif
