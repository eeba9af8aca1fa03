/* The rules that code comes with: a binary's tables, and a generator's unwind data. */
#ifndef JL_UNWINDER_TABLES_H
#define JL_UNWINDER_TABLES_H

#include "arch/steps/steps.h"

/* Empty when zeroed, but for the CPU and its steps. */
struct jl_tables {
    const struct jl_cpu *cpu; /* NULL if it is not one that can be unwound */
    const struct jl_cpu_steps *steps;
    struct jl_rule_set rules;      /* all that the unwinder has made */
    struct jl_map generated_rules; /* by code and offset */
};

void jl_tables_deinit(struct jl_tables *tables);

const struct jl_rule *jl_root_rule(struct jl_tables *tables);

/* What a binary gives for a pc: from its tables, or as a signal return or its entry. Or NULL. */
const struct jl_rule *jl_native_rule(struct jl_tables *tables, const struct jl_place *place,
                                     struct jl_pc pc);

/* What the generator's own unwind data gives for an address in its code, or NULL. */
const struct jl_rule *jl_generated_rule(struct jl_tables *tables, struct jl_generated_code *code,
                                        uint64_t address);

#endif
