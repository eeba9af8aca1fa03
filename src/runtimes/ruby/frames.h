/* A fiber's control frames, as they were at the sample. */
#ifndef JL_RUNTIMES_RUBY_FRAMES_H
#define JL_RUNTIMES_RUBY_FRAMES_H

#include "runtimes/ruby/context.h"

struct jl_ruby_frame {
    struct jl_script_frame script;
    bool is_c_method;
    bool is_entry;         /* a native call of the evaluator began with it */
    bool began_compiled;   /* YJIT's code entered it, though the interpreter may have taken over */
    bool is_code_nameless; /* see jl_ruby_method */
    struct jl_range code;
    size_t native; /* the index in the walk of the frame that it is hung on, once they are paired */
};

struct jl_ruby_frames {
    JL_ARRAY(struct jl_ruby_frame) list; /* innermost first */
    bool is_whole;                       /* else outer ones are missing */
    uint64_t top_iseq, top_pc;           /* of the first, unless that is a C method */
    uint64_t bytecode;                   /* of any of them, or 0 */
};

void jl_ruby_read_frames(struct jl_ruby_vm *vm, const struct jl_memory *memory,
                         const struct jl_ruby_context *context, struct jl_ruby_frames *frames);

/* Adds steps that note the context, and all that reading needs. */
void jl_ruby_plan_frames(const struct jl_ruby_vm *vm, struct jl_plan_builder *plan);

#endif
