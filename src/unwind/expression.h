/* The DWARF expressions that occur in CFI. */
#ifndef JL_UNWIND_EXPRESSION_H
#define JL_UNWIND_EXPRESSION_H

#include "base/cursor.h"
#include "unwind/walk.h"

/* Nearly all are sums and loads. Returns whether this one is, and then its formula. */
bool jl_expression_to_formula(struct jl_cursor code, struct jl_formula *formula);

/* Evaluates any other. The CFA, where there is one yet, starts on the stack. */
enum jl_ending jl_expression_evaluate(struct jl_cursor code, struct jl_walk *walk,
                                      const uint64_t *cfa, uint64_t *result);

#endif
