/* V8's names for its code, in maps, dumps and its own binary. */
#ifndef JL_RUNTIMES_NODE_NAMES_H
#define JL_RUNTIMES_NODE_NAMES_H

#include "runtimes/runtime.h"

bool jl_v8_parse_name(const char *raw_name, struct jl_code_name *name);
enum jl_tier jl_v8_tier_of_symbol(const char *symbol);
/* What a builtin is, as far as its frames go. */
enum jl_v8_role {
    JL_V8_NO_BUILTIN,
    JL_V8_INTERPRETER,        /* the entry that interpreted frames return to */
    JL_V8_INTERPRETER_RESUME, /* the same, for a frame that the deoptimiser has made */
    JL_V8_BYTECODE_HANDLER,
    JL_V8_DEOPTIMISER,
    JL_V8_CALLS_FROM_A_FRAME, /* whatever it calls */
    JL_V8_SAVES_REGISTERS,    /* an entry from C, or WebAssembly's, which may switch stacks */
    JL_V8_OTHER_BUILTIN,
};

/* By a symbol, or a name in a map. The name may be NULL. */
enum jl_v8_role jl_v8_role_of(const char *name);

#endif
