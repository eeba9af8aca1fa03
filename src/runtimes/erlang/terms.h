/* The text of Erlang's atoms and strings. The caller frees each, and NULL is for what is neither.
 */
#ifndef JL_RUNTIMES_ERLANG_TERMS_H
#define JL_RUNTIMES_ERLANG_TERMS_H

#include "runtimes/ops.h"

/* Zero but for the host until the table is found. */
struct jl_erlang_atoms {
    const struct jl_runtime_host *host;
    uint64_t segments;
};

bool jl_erlang_is_atom(uint64_t term);

/* In quotes where Erlang would print it so. */
char *jl_erlang_atom(struct jl_erlang_atoms *atoms, uint64_t term);
char *jl_erlang_string(const struct jl_runtime_host *host, uint64_t term);

#endif
