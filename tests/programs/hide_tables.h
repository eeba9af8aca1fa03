/* What hide_tables shares with its part for each CPU. */
#ifndef JL_TESTS_HIDE_TABLES_H
#define JL_TESTS_HIDE_TABLES_H

#include "arch/analysis/answer.h"
#include "symbols/image.h"
#include "unwind/code_source.h"
#include "unwind/table.h"

enum outcome {
    RIGHT,
    WRONG,
    REFUSED,
    UNCOMPARED, /* the table's rule is an expression, or on a register that cannot be related */
    OUTCOME_COUNT
};

struct binary {
    struct jl_image *image;
    const struct jl_cpu *cpu;
    const struct analysis *analysis;
    struct jl_piece text;
    struct jl_rule_set rules;
    struct jl_table *table;
    uint64_t outcomes[OUTCOME_COUNT], wrong_registers, shown;
};

struct analysis {
    /* The second source gives bounds, whatever the first does. */
    void (*begin)(const struct jl_code_source *source, const struct jl_code_source *bounded,
                  struct jl_rule_set *rules);
    uint64_t (*end)(void); /* gives the work done */
    const struct jl_answer *(*answer)(struct jl_pc pc);
    /* For rules that differ in form. */
    enum outcome (*judge)(struct jl_pc pc, const struct jl_rule *found,
                          const struct jl_rule *truth);
    /* Calls compare_at for each instruction that is not padding. */
    void (*compare_function)(struct binary *binary, const struct jl_code_source *source,
                             const struct jl_fde *fde);
};

extern const struct analysis x86_64_analysis, aarch64_analysis;

void compare_at(struct binary *binary, struct jl_pc pc);
const struct jl_formula *save_of(const struct jl_rule *rule, unsigned number); /* or NULL */

#endif
