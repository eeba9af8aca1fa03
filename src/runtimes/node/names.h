/* V8's names for its code, in maps, dumps and its own binary. */
#ifndef JL_RUNTIMES_NODE_NAMES_H
#define JL_RUNTIMES_NODE_NAMES_H

#include "runtimes/runtime.h"

bool jl_v8_parse_name(const char *raw_name, struct jl_code_name *name);
enum jl_tier jl_v8_tier_of_symbol(const char *symbol);
/* Whether a symbol, or a name in a map, is the builtin that interpreted frames return to. */
bool jl_v8_is_interpreter_entry(const char *builtin);

#endif
