/* The DWARF expressions that occur in CFI. */
#ifndef JL_UNWIND_EXPRESSION_H
#define JL_UNWIND_EXPRESSION_H

#include "base/cursor.h"
#include "unwind/rule.h"

/* Nearly all are sums and loads. Returns whether this one is, and then its formula. */
bool jl_expression_to_formula(struct jl_cursor code, struct jl_formula *formula);

struct jl_expression_inputs {
    const struct jl_cpu *cpu;
    const struct jl_registers *registers;
    const struct jl_memory *memory;
    const uint64_t *cfa; /* starts on the stack; NULL while it is being worked out */
};

enum jl_evaluation {
    JL_EVALUATION_DONE,
    JL_EVALUATION_INVALID,
    JL_EVALUATION_LACKS_MEMORY /* the result is the address that could not be read */
};

/* Evaluates any other. */
enum jl_evaluation jl_expression_evaluate(struct jl_cursor code,
                                          const struct jl_expression_inputs *inputs,
                                          uint64_t *result);

#endif
